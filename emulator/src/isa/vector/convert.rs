//! Conversions. From a float to an integer they truncate and saturate and make a NaN zero, as
//! Rust's casts do.

use super::lanes::{Lane, Operation, binary, ternary, unary};
use crate::isa::Mode;
use crate::isa::float::{Half, Minifloat, Real, brain_code};
use crate::isa::syntax::Machine;

/// `name` is what follows `v_cvt_`.
pub fn operation(name: &str, machine: Machine) -> Option<Operation> {
    let name = name.replace("pkrtz", "pk_rtz").replace("pknorm", "pk_norm");
    Some(match name.as_str() {
        "f16_f32" => unary(|mode, a: f32| {
            if Half::is_plain(mode) {
                Half::from_single(a)
            } else {
                Half::converted(mode, a.into())
            }
        }),
        "f32_f16" => unary(|_, a: Half| widen(a)),
        "hi_f32_f16" => unary(|_, a: u32| widen(Half((a >> 16) as u16))),
        "f32_f64" => unary(f32::converted),
        "f64_f32" => unary(|_, a: f32| f64::from(a)),
        "f16_i16" => from_integer::<i16, Half>(),
        "f16_u16" => from_integer::<u16, Half>(),
        "f32_i32" => from_integer::<i32, f32>(),
        "f32_u32" => from_integer::<u32, f32>(),
        "f64_i32" => from_integer::<i32, f64>(),
        "f64_u32" => from_integer::<u32, f64>(),
        "i16_f16" => unary(|_, a: Half| a.single() as i16),
        "u16_f16" => unary(|_, a: Half| a.single() as u16),
        "i32_f32" => unary(|_, a: f32| a as i32),
        "u32_f32" => unary(|_, a: f32| a as u32),
        "i32_f64" => unary(|_, a: f64| a as i32),
        "u32_f64" => unary(|_, a: f64| a as u32),
        "flr_i32_f32" | "floor_i32_f32" => unary(|_, a: f32| a.floor() as i32),
        "rpi_i32_f32" | "nearest_i32_f32" => unary(|_, a: f32| (a.wide() + 0.5).floor() as i32),
        "i32_i16" => unary(|_, a: i16| i32::from(a)),
        "u32_u16" => unary(|_, a: u16| u32::from(a)),
        "off_f32_i4" => unary(|_, a: i32| (a << 28 >> 28) as f32 / 16.0),
        "pk_rtz_f16_f32" => binary(|mode: Mode, a, b| pack_halves(Mode(mode.0 | 0xf), [a, b])),
        "pk_f16_f32" => binary(|mode: Mode, a, b| pack_halves(Mode(mode.0 & !0xf), [a, b])),
        "f32_bf16" => unary(|_, a: u16| f32::from_bits(u32::from(a) << 16)).flushing(false, false),
        "pk_bf16_f32" => {
            binary(|_, a: f32, b: f32| pack([a, b].map(|value| brain_code(value.into()))))
        }
        "pk_u16_u32" => binary(|_, a: u32, b| pack([a, b].map(|value| value.min(0xffff) as u16))),
        "pk_i16_i32" => {
            binary(|_, a: i32, b| pack([a, b].map(|value| value.clamp(-0x8000, 0x7fff) as u16)))
        }
        "pk_u16_f32" => binary(|_, a: f32, b| pack([a, b].map(|value| value as u16))),
        "pk_i16_f32" => binary(|_, a: f32, b| pack([a, b].map(|value| value as i16 as u16))),
        "pk_norm_u16_f32" => {
            binary(|_, a: f32, b| pack([a, b].map(|value| normal(value, 0.0, 65535.0))))
        }
        "pk_norm_i16_f32" => {
            binary(|_, a: f32, b| pack([a, b].map(|value| normal(value, -1.0, 32767.0))))
        }
        "pk_u8_f32" => ternary(|_, a: f32, byte: u32, word: u32| {
            let shift = byte % 4 * 8;
            word & !(0xff << shift) | u32::from(a.round_ties_even() as u8) << shift
        }),
        name => match name.strip_prefix("f32_ubyte") {
            Some(byte) => {
                let shift = 8 * byte.parse::<u32>().ok()?;
                unary(move |_, a: u32| f32::from((a >> shift) as u8))
            }
            None => return minifloat(name, machine),
        },
    })
}

#[inline(always)]
fn widen(value: Half) -> f32 {
    if value.is_nan() { value.quieted() } else { value }.single()
}

fn from_integer<From: Lane + Into<f64>, To: Lane + Real>() -> Operation {
    unary(|mode, a: From| To::converted(mode, a.into()))
}

#[inline(always)]
fn pack([low, high]: [u16; 2]) -> u32 {
    u32::from(low) | u32::from(high) << 16
}

#[inline(always)]
fn pack_halves(mode: Mode, values: [f32; 2]) -> u32 {
    let keeps = mode.0 & Mode::KEEPS_HALF_AND_DOUBLE << 1 != 0;
    let halves = values.map(|value| Half::converted(mode, value.into()));
    pack(halves.map(|half| if keeps { half.0 } else { half.flushed().0 }))
}

fn normal(value: f32, least: f64, scale: f64) -> u16 {
    (value.wide().clamp(least, 1.0) * scale).round_ties_even() as i32 as u16
}

fn minifloat(name: &str, machine: Machine) -> Option<Operation> {
    let format = |name| Minifloat::named(name, machine.has_own_minifloats());
    Some(match name.split('_').collect::<Vec<_>>()[..] {
        ["f32", from] => {
            let format = format(from)?;
            unary(move |_, a: u32| format.value(a as u8))
        }
        ["pk", "f32", from] => {
            let format = format(from)?;
            unary(move |_, a: u16| {
                let [low, high] = a.to_le_bytes().map(|code| format.value(code).code());
                low | high << 32
            })
        }
        ["pk", to, "f32"] => {
            let format = format(to)?;
            binary(move |mode: Mode, a: f32, b| {
                u16::from_le_bytes([a, b].map(|value| format.code(value.into(), mode.saturates())))
            })
        }
        _ => return None,
    })
}
