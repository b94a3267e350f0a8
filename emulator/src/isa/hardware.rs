//! Hardware registers, clocks and messages.

use super::syntax::{Instruction, Kind, Machine, Scalar, arguments, integer};
use super::wave::FLAT_SCRATCH;
use super::{Class, Lowered, Wave, infallible};
use crate::signal;

/// The real-time counter runs at 100 MHz, and on CDNA 2 at 25. The shader clock counts nanoseconds.
pub fn real_time_tick_ns(machine: Machine) -> u64 {
    if machine.generation == 9 && !machine.cdna3 { 40 } else { 10 }
}

pub fn lower(instruction: &Instruction) -> Option<Lowered> {
    let clock = |tick: u64| {
        let to = instruction.scalar(0, Kind::B64)?;
        Some(scalar(move |wave| _ = to.write(wave, signal::now() / tick)))
    };
    let immediate = || Some(Scalar::Constant(instruction.immediate(0)? as u64));
    match (instruction.name, instruction.operands.last().copied()?) {
        ("s_memtime", _) => clock(1),
        ("s_memrealtime", _) | (_, "sendmsg(MSG_RTN_GET_REALTIME)") => {
            clock(real_time_tick_ns(instruction.machine))
        }
        ("s_sendmsg", "sendmsg(MSG_INTERRUPT)") => {
            Some(Lowered::new(Class::Control, infallible(|_| signal::interrupt())))
        }
        ("s_sendmsg", "sendmsg(MSG_DEALLOC_VGPRS)") => Some(Lowered::nothing(Class::Wait)),
        ("s_round_mode", _) => set_register(("HW_REG_MODE", 0, 0xf), immediate()?),
        ("s_denorm_mode", _) => set_register(("HW_REG_MODE", 4, 0xf), immediate()?),
        ("s_setreg_b32" | "s_setreg_imm32_b32", _) => {
            set_register(field(instruction.operands[0])?, instruction.scalar(1, Kind::B32)?)
        }
        ("s_getreg_b32", register) => get_register(field(register)?, instruction.destination(0)?),
        _ => None,
    }
}

/// A hardware register's name, and the first bit and the mask of a field in it.
type Field<'a> = (&'a str, u32, u32);

fn field(text: &str) -> Option<Field<'_>> {
    match arguments(text, "hwreg")?[..] {
        [name] => Some((name, 0, u32::MAX)),
        [name, first, bits] => {
            Some((name, integer(first)? as u32, ((1u64 << integer(bits)?) - 1) as u32))
        }
        _ => None,
    }
}

fn set_register((name, first, mask): Field, value: Scalar) -> Option<Lowered> {
    let place: fn(&mut Wave) -> &mut u32 = match name {
        "HW_REG_MODE" => |wave| &mut wave.mode.0,
        "HW_REG_FLAT_SCR_LO" => |wave| &mut wave.sgprs[usize::from(FLAT_SCRATCH)],
        "HW_REG_FLAT_SCR_HI" => |wave| &mut wave.sgprs[usize::from(FLAT_SCRATCH) + 1],
        _ => return None,
    };
    Some(scalar(move |wave| {
        let bits = (value.read(wave) as u32 & mask) << first;
        let register = place(wave);
        *register = *register & !(mask << first) | bits;
    }))
}

fn get_register((name, first, mask): Field, to: u8) -> Option<Lowered> {
    let read: fn(&Wave) -> u32 = match name {
        "HW_REG_MODE" => |wave| wave.mode.0,
        "HW_REG_SHADER_CYCLES" => |_| signal::now() as u32 & 0xf_ffff,
        "HW_REG_SHADER_CYCLES_LO" => |_| signal::now() as u32,
        "HW_REG_SHADER_CYCLES_HI" => |_| (signal::now() >> 32) as u32,
        // Every workgroup is on the first compute unit.
        "HW_REG_HW_ID" | "HW_REG_HW_ID1" => |wave| wave.slot,
        "HW_REG_HW_ID2" | "HW_REG_XCC_ID" => |_| 0,
        _ => return None,
    };
    Some(scalar(move |wave| wave.set_sgpr(to, read(wave) >> first & mask)))
}

fn scalar(body: impl Fn(&mut Wave) + Send + Sync + 'static) -> Lowered {
    Lowered::new(Class::Scalar, infallible(body))
}
