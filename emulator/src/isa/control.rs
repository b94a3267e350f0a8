//! Program flow, barriers, messages, clocks and the hardware registers.

use std::sync::Mutex;
use std::sync::atomic::{Ordering, fence};

use super::syntax::{Instruction, Kind, Scalar, arguments, integer};
use super::wave::{FLAT_SCRATCH, VCC};
use super::{Class, Context, Lowered, Step, Stop, Wave};
use crate::fault::{self, Fault};
use crate::{lock, signal};

/// The real-time counter runs at 100 MHz. The shader clock counts nanoseconds.
pub const REAL_TIME_TICK_NS: u64 = 10;

/// The global wave sync unit's barrier, which grid-wide syncs use on RDNA 2 and CDNA 2.
#[derive(Default)]
pub struct GlobalBarrier {
    /// The round, and how many waves have arrived in it.
    state: Mutex<(u64, u32)>,
}

pub fn lower(instruction: &Instruction) -> Option<Lowered> {
    flow(instruction).or_else(|| state(instruction))
}

/// Every access completes at once, so waits and hints have nothing to do. The host orders all
/// accesses but a load after a store, so cache control, which fences are made of, orders that too.
pub fn ordering(name: &str) -> Option<Lowered> {
    const HINTS: [&str; 14] = [
        "s_wait",
        "s_nop",
        "v_nop",
        "ds_nop",
        "s_delay_alu",
        "s_clause",
        "s_setprio",
        "s_version",
        "s_prefetch",
        "s_inst_prefetch",
        "s_set_inst_prefetch",
        "s_singleuse",
        "s_wakeup",
        "s_icache_inv",
    ];
    const CACHE_CONTROL: [&str; 7] = [
        "buffer_gl",
        "buffer_inv",
        "buffer_wb",
        "global_inv",
        "global_wb",
        "s_dcache",
        "s_gl1_inv",
    ];
    if CACHE_CONTROL.iter().any(|prefix| name.starts_with(prefix)) {
        return Some(simple(Class::Wait, |_| fence(Ordering::SeqCst)));
    }
    HINTS.iter().any(|prefix| name.starts_with(prefix)).then(|| Lowered::nothing(Class::Wait))
}

fn simple(class: Class, body: impl Fn(&mut Wave) + Send + Sync + 'static) -> Lowered {
    let op = move |wave: &mut Wave, _: &mut Context| {
        body(wave);
        Ok(())
    };
    Lowered::new(class, Box::new(op))
}

fn jump(body: impl Fn(&mut Wave) + Send + Sync + 'static) -> Lowered {
    Lowered { ends_block: true, ..simple(Class::Control, body) }
}

fn stopping(body: impl Fn(&mut Wave, &mut Context) -> Step + Send + Sync + 'static) -> Lowered {
    Lowered { ends_block: true, ..Lowered::new(Class::Control, Box::new(body)) }
}

fn flow(instruction: &Instruction) -> Option<Lowered> {
    let distance = |index| Some(i64::from(instruction.immediate(index)? as i16) * 4);
    macro_rules! branch {
        (|$wave:ident| $taken:expr) => {{
            let distance = distance(0)?;
            jump(move |$wave| {
                if $taken {
                    $wave.pc = $wave.pc.wrapping_add_signed(distance);
                }
            })
        }};
    }
    let is_workgroup_barrier = || instruction.immediate(0).is_some_and(|id| id as i16 == -1);
    Some(match instruction.name {
        "s_branch" => branch!(|wave| true),
        "s_cbranch_scc0" => branch!(|wave| !wave.scc()),
        "s_cbranch_scc1" => branch!(|wave| wave.scc()),
        "s_cbranch_vccz" => branch!(|wave| wave.mask(VCC) == 0),
        "s_cbranch_vccnz" => branch!(|wave| wave.mask(VCC) != 0),
        "s_cbranch_execz" => branch!(|wave| wave.exec() == 0),
        "s_cbranch_execnz" => branch!(|wave| wave.exec() != 0),
        "s_getpc_b64" => {
            let to = instruction.destination(0)?;
            Lowered { class: Class::Scalar, ..jump(move |wave| wave.set_pair(to, wave.pc)) }
        }
        "s_setpc_b64" => {
            let target = instruction.scalar(0, Kind::B64)?;
            jump(move |wave| wave.pc = target.read(wave))
        }
        "s_swappc_b64" => {
            let (link, target) = (instruction.destination(0)?, instruction.scalar(1, Kind::B64)?);
            jump(move |wave| {
                let target = target.read(wave);
                wave.set_pair(link, wave.pc);
                wave.pc = target;
            })
        }
        "s_call_b64" => {
            let (link, distance) = (instruction.destination(0)?, distance(1)?);
            jump(move |wave| {
                wave.set_pair(link, wave.pc);
                wave.pc = wave.pc.wrapping_add_signed(distance);
            })
        }
        "s_endpgm" => stopping(|_, _| Err(Stop::End)),
        "s_sleep" | "s_sleep_var" => stopping(|_, _| Err(Stop::Sleep)),
        "s_barrier" => stopping(|_, _| Err(Stop::Barrier)),
        "s_barrier_signal" if is_workgroup_barrier() => stopping(|_, _| Err(Stop::Arrive)),
        "s_barrier_wait" if is_workgroup_barrier() => stopping(|_, _| Err(Stop::Wait)),
        // With no debugger attached, the trap handler returns from a debug trap.
        "s_trap" if instruction.immediate(0)? == 3 => Lowered::nothing(Class::Control),
        "s_trap" => {
            stopping(|_, _| Err(Fault::new(fault::Kind::Trap, "the kernel trapped").into()))
        }
        // Each launch has a new barrier, and each arrival brings the count.
        "ds_gws_init" if instruction.flag("gds") => Lowered::nothing(Class::Control),
        "ds_gws_barrier" if instruction.flag("gds") => {
            let others = instruction.vgpr(0)?;
            stopping(move |wave, context| global_barrier(wave, context, others))
        }
        _ => return None,
    })
}

/// Repeats itself until the round is over.
fn global_barrier(wave: &mut Wave, context: &mut Context, others: u16) -> Step {
    const INSTRUCTION_BYTES: u64 = 8;
    let (round, arrived) = &mut *lock(&context.barrier.state);
    if wave.awaited_round.is_none() {
        context.changed_memory = true;
        wave.awaited_round = Some(*round);
        *arrived += 1;
        if *arrived > wave.lane(others, wave.exec().trailing_zeros() as usize % wave.lanes()) {
            (*round, *arrived) = (*round + 1, 0);
        }
    }
    if wave.awaited_round == Some(*round) {
        wave.pc -= INSTRUCTION_BYTES;
        return Err(Stop::Sleep);
    }
    wave.awaited_round = None;
    Ok(())
}

fn state(instruction: &Instruction) -> Option<Lowered> {
    let clock = |tick: u64| {
        let to = instruction.scalar(0, Kind::B64)?;
        Some(simple(Class::Scalar, move |wave| _ = to.write(wave, signal::now() / tick)))
    };
    let immediate = || Some(Scalar::Constant(instruction.immediate(0)? as u64));
    match (instruction.name, instruction.operands.last().copied()?) {
        ("s_memtime", _) => clock(1),
        ("s_memrealtime", _) | (_, "sendmsg(MSG_RTN_GET_REALTIME)") => clock(REAL_TIME_TICK_NS),
        ("s_sendmsg", "sendmsg(MSG_INTERRUPT)") => {
            Some(simple(Class::Control, |_| signal::interrupt()))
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
    Some(simple(Class::Scalar, move |wave| {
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
    Some(simple(Class::Scalar, move |wave| wave.set_sgpr(to, read(wave) >> first & mask)))
}
