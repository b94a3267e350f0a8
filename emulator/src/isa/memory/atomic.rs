//! Atomic operations, lane after lane, as compare-and-swap loops of the host.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};

use super::address::{Access, Address, Places, Space, for_each_half};
use super::link::Needs;
use crate::fault::{Fault, Kind};
use crate::isa::float::{Half, Real, brain_code, brain_value};
use crate::isa::syntax::Instruction;
use crate::isa::vector::{Nan, extreme};
use crate::isa::wave::{WIDTH, lanes_of};
use crate::isa::{Mode, Op, Wave};

/// From the old value, the data and the second data to the new value, all zero-extended.
type Function = fn(u64, u64, u64) -> u64;

pub struct Atomic {
    function: Function,
    wide: bool,
    /// The first registers of the data and of the second data.
    data: [u16; 2],
    /// What an f32 addition does when subnormals are flushed, and whether they always are.
    flushing: Option<(Function, bool)>,
    needs: Needs,
}

impl Atomic {
    /// `name` follows `atomic_`. A second operand is in the registers after the first.
    pub fn global(name: &str, data: u16, instruction: &Instruction) -> Option<Atomic> {
        let (stem, bits) = name.strip_suffix("_x2").map_or((name, 32), |stem| (stem, 64));
        let name = match stem {
            "smin" | "smax" => format!("{}_i{bits}", &stem[1..]),
            "umin" | "umax" => format!("{}_u{bits}", &stem[1..]),
            "fmin" | "fmax" | "fcmpswap" => format!("{}_f{bits}", &stem[1..]),
            _ if stem.contains('_') => stem.to_owned(),
            _ => format!("{stem}_u{bits}"),
        };
        let second =
            if name.starts_with("cmpswap") { 1 + u16::from(name.ends_with("64")) } else { 0 };
        let machine = instruction.machine;
        let atomic =
            Atomic::new(&name, [data, data + second], machine.generation == 9 && !machine.cdna3)?;
        Some(Atomic { needs: Needs::of(&name, instruction), ..atomic })
    }

    /// The data are the operands from `first` on.
    pub fn lds(name: &str, first: usize, instruction: &Instruction) -> Option<Atomic> {
        let data = instruction.vgpr(first)?;
        let second = instruction.vgpr(first + 1).unwrap_or(data);
        // The older name has the value to compare with first.
        Atomic::new(
            name,
            if name.starts_with("cmpst_") { [second, data] } else { [data, second] },
            false,
        )
    }

    fn new(name: &str, data: [u16; 2], always_flushes: bool) -> Option<Atomic> {
        let (stem, kind) = name.rsplit_once('_')?;
        let flushed: Function = |old, data, _| {
            (f32::from_code(old).flushed() + f32::from_code(data).flushed()).flushed().code()
        };
        Some(Atomic {
            function: function(stem.trim_end_matches("_num"), kind)?,
            wide: kind.ends_with("64"),
            data,
            flushing: (name == "add_f32").then_some((flushed, always_flushes)),
            needs: Needs::Nothing,
        })
    }

    pub fn into_op(self, address: Address, result: Option<u16>) -> Op {
        let bytes = if self.wide { 8 } else { 4 };
        Box::new(move |wave, context| {
            let mode_flushes =
                matches!(address.space, Space::Lds) && wave.mode.0 & Mode::KEEPS_SINGLE == 0;
            let flushing = self.flushing.filter(|(_, always)| *always || mode_flushes);
            let function = flushing.map_or(self.function, |(function, _)| function);
            for_each_half!(address, Access::atomic(bytes), wave, context, |half, places| {
                self.needs.check(context, half, &places)?;
                if result.is_none() {
                    wave.unsettled.note(&places, bytes, context.spread);
                }
                if let Some(caches) = context.caches.as_mut().filter(|_| places.global != 0) {
                    caches.write_through(wave, &places, bytes as usize);
                }
                for index in lanes_of((places.active | places.outside).into()) {
                    let lane = half * WIDTH + index;
                    let (old, new) = match places.outside >> index & 1 {
                        0 => self.apply(function, wave, lane, places.addresses[index])?,
                        _ => (0, 0),
                    };
                    context.changed_memory |= places.global != 0 && old != new;
                    for word in result.into_iter().flat_map(|first| (first..).zip(0..bytes / 4)) {
                        wave.set_lane(word.0, lane, (old >> (32 * word.1)) as u32);
                    }
                }
            });
            Ok(())
        })
    }

    /// Returns the old and the new value at a checked address.
    fn apply(
        &self,
        function: Function,
        wave: &Wave,
        lane: usize,
        at: u64,
    ) -> Result<(u64, u64), Box<Fault>> {
        let [data, second] = self.data.map(|register| {
            let high = if self.wide { wave.lane(register + 1, lane) } else { 0 };
            u64::from(wave.lane(register, lane)) | u64::from(high) << 32
        });
        let bytes = if self.wide { 8 } else { 4 };
        if !at.is_multiple_of(bytes) {
            let message =
                format!("an atomic on {bytes} bytes, {} past a multiple of that", at % bytes);
            return Err(Fault::in_lane(Kind::Misaligned, lane, message));
        }
        if self.wide {
            // SAFETY: the address is checked and aligned.
            let cell = unsafe { AtomicU64::from_ptr(at as *mut u64) };
            let old = cell.update(SeqCst, SeqCst, |old| function(old, data, second));
            return Ok((old, function(old, data, second)));
        }
        let narrow = |old: u32| function(old.into(), data, second) as u32;
        // SAFETY: as above.
        let old = unsafe { AtomicU32::from_ptr(at as *mut u32) }.update(SeqCst, SeqCst, narrow);
        Ok((old.into(), narrow(old).into()))
    }
}

fn function(stem: &str, kind: &str) -> Option<Function> {
    Some(match (stem, kind) {
        (_, "f32") => return real::<f32>(stem),
        (_, "f64") => return real::<f64>(stem),
        ("pk_add", "f16") => {
            |old, data, _| halves(old, data, |a, b| Half::nearest_sum(Half(a), Half(b)).0)
        }
        ("pk_add", "bf16") => |old, data, _| {
            halves(old, data, |a, b| brain_code(brain_value(a).wide() + brain_value(b).wide()))
        },
        ("add", _) => |old, data, _| old.wrapping_add(data),
        ("sub", _) => |old, data, _| old.wrapping_sub(data),
        ("rsub", _) => |old, data, _| data.wrapping_sub(old),
        ("csub" | "sub_clamp", _) => |old, data, _| old.saturating_sub(data),
        ("cond_sub", _) => |old, data, _| old.checked_sub(data).unwrap_or(old),
        ("inc", _) => |old, data, _| if old >= data { 0 } else { old + 1 },
        ("dec", _) => |old, data, _| if old == 0 || old > data { data } else { old - 1 },
        ("min", "i32") => |old, data, _| (old as i32).min(data as i32) as u64,
        ("max", "i32") => |old, data, _| (old as i32).max(data as i32) as u64,
        ("min", "i64") => |old, data, _| (old as i64).min(data as i64) as u64,
        ("max", "i64") => |old, data, _| (old as i64).max(data as i64) as u64,
        ("min", _) => |old, data, _| old.min(data),
        ("max", _) => |old, data, _| old.max(data),
        ("and", _) => |old, data, _| old & data,
        ("or", _) => |old, data, _| old | data,
        ("xor", _) => |old, data, _| old ^ data,
        ("mskor", _) => |old, mask, bits| old & !mask | bits,
        ("swap" | "wrxchg" | "storexchg", _) => |_, data, _| data,
        ("cmpswap" | "cmpst" | "cmpstore", _) => {
            |old, data, expected| if old == expected { data } else { old }
        }
        _ => return None,
    })
}

/// Atomics round to nearest, whatever the mode.
fn real<T: Real>(stem: &str) -> Option<Function> {
    fn choose<T: Real>(larger: bool, old: u64, data: u64) -> u64 {
        extreme(Mode::default(), Nan::Loses, larger, T::from_code(old), T::from_code(data)).code()
    }
    Some(match stem {
        "add" => |old, data, _| T::nearest_sum(T::from_code(old), T::from_code(data)).code(),
        "min" => |old, data, _| choose::<T>(false, old, data),
        "max" => |old, data, _| choose::<T>(true, old, data),
        "cmpswap" | "cmpst" | "cmpstore" => |old, data, expected| {
            if T::from_code(old).wide() == T::from_code(expected).wide() { data } else { old }
        },
        _ => return None,
    })
}

fn halves(a: u64, b: u64, function: fn(u16, u16) -> u16) -> u64 {
    let half = |shift: u32| u64::from(function((a >> shift) as u16, (b >> shift) as u16)) << shift;
    half(0) | half(16)
}
