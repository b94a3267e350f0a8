//! Floating-point arithmetic that is exact or correctly rounded.

use super::lanes::{Lane, Operation, binary, ternary, unary};
use crate::isa::Mode;
use crate::isa::float::{Exact, Half, Real, power_of_two};

pub fn operation(name: &str) -> Option<Operation> {
    Some(match name {
        "fma_mix_f32" => return operation("fma_f32"),
        "fma_mixlo_f16" | "fma_mixhi_f16" => {
            ternary(|mode, a, b, c| Half::converted(mode, f32::fused(mode, a, b, c).into()))
        }
        "fma_legacy_f16" => return operation("fma_f16"),
        "mad_f32" | "mac_f32" | "madak_f32" | "madmk_f32" => ternary(unfused::<f32>),
        "mad_f16" | "mac_f16" | "madak_f16" | "madmk_f16" | "mad_legacy_f16" => {
            ternary(unfused::<Half>)
        }
        "mul_legacy_f32" | "mul_dx9_zero_f32" => {
            binary(
                |mode, a: f32, b: f32| {
                    if a == 0.0 || b == 0.0 { 0.0 } else { f32::product(mode, a, b) }
                },
            )
        }
        "fma_legacy_f32" | "fmac_legacy_f32" | "fma_dx9_zero_f32" | "fmac_dx9_zero_f32" => ternary(
            |mode, a: f32, b: f32, c| {
                if a == 0.0 || b == 0.0 { c } else { f32::fused(mode, a, b, c) }
            },
        ),
        "pack_b32_f16" => binary(|_, Half(low), Half(high)| u32::from(low) | u32::from(high) << 16),
        "ldexp_f16" => binary(|mode, a: Half, by: i16| scale(mode, a, by.into())),
        "ldexp_f32" => binary(scale::<f32>),
        "ldexp_f64" => binary(scale::<f64>),
        "frexp_exp_i16_f16" => unary(|_, a: Half| decompose(a).1 as i16),
        "frexp_exp_i32_f32" => unary(|_, a: f32| decompose(a).1),
        "frexp_exp_i32_f64" => unary(|_, a: f64| decompose(a).1),
        _ => match name.rsplit_once('_')? {
            (stem, "f16") => common::<Half>(stem).or_else(|| of_three::<Half>(stem))?,
            (stem, "f32") => common::<f32>(stem).or_else(|| of_three::<f32>(stem))?,
            (stem, "f64") => common::<f64>(stem)?,
            _ => return None,
        },
    })
}

/// The old multiply-add, which rounds twice and knows no subnormals.
#[inline(always)]
fn unfused<T: Real>(mode: Mode, a: T, b: T, c: T) -> T {
    T::sum(mode, T::product(mode, a.flushed(), b.flushed()).flushed(), c.flushed()).flushed()
}

#[inline(always)]
pub fn scale<T: Real>(mode: Mode, value: T, by: i32) -> T {
    if size_of::<T>() < 8 {
        return T::converted(mode, value.wide() * power_of_two(by.clamp(-400, 400)));
    }
    if !value.is_finite() || (-1022..=1023).contains(&by) {
        return T::product(mode, value, T::nearest(power_of_two(by.clamp(-1022, 1023))));
    }
    T::rounded(mode, Exact::from(value.wide()).scaled(by.clamp(-4000, 4000)))
}

/// A mantissa from a half to one, and its exponent.
fn decompose<T: Real>(value: T) -> (T, i32) {
    if value.magnitude() == 0 || !value.is_finite() {
        return (T::nearest(value.wide()), 0);
    }
    let Exact { magnitude, exponent, .. } = value.wide().into();
    let length = 128 - magnitude.leading_zeros() as i32;
    let mantissa = magnitude as u64 as f64 * power_of_two(-length);
    (T::nearest(mantissa.copysign(value.wide())), exponent + length)
}

/// How minimum and maximum treat a NaN.
#[derive(Clone, Copy)]
pub enum Nan {
    /// It loses, unless it signals and the mode is IEEE.
    Loses,
    Wins,
}

/// The smaller or larger of two. Negative zero is below positive.
#[inline(always)]
pub fn extreme<T: Real>(mode: Mode, nan: Nan, larger: bool, a: T, b: T) -> T {
    let wins = |value: T| {
        let signals = mode.is_ieee() & (value.code() & T::QUIET == 0);
        value.is_nan() & (matches!(nan, Nan::Wins) | signals)
    };
    let tie = T::from_code(if larger { a.code() & b.code() } else { a.code() | b.code() });
    match () {
        () if wins(a) | (a.is_nan() & b.is_nan() & !wins(b)) => a.quieted(),
        () if wins(b) => b.quieted(),
        () if a.is_nan() => b,
        () if b.is_nan() => a,
        () if a.is_below(b) | b.is_below(a) => {
            if a.is_below(b) == larger {
                b
            } else {
                a
            }
        }
        () => tie,
    }
}

fn common<T: Real + Lane>(stem: &str) -> Option<Operation> {
    let choose = |nan, larger| binary(move |mode, a: T, b| extreme(mode, nan, larger, a, b));
    Some(match stem {
        "add" => binary(T::sum),
        "sub" => binary(|mode, a, b: T| T::sum(mode, a, b.negated())),
        "subrev" => binary(|mode, a: T, b| T::sum(mode, b, a.negated())),
        "mul" => binary(T::product),
        "fma" | "fmac" | "fmaak" | "fmamk" => ternary(T::fused),
        "min" | "min_num" => choose(Nan::Loses, false),
        "max" | "max_num" => choose(Nan::Loses, true),
        "minimum" => choose(Nan::Wins, false),
        "maximum" => choose(Nan::Wins, true),
        "floor" => unary(|_, a: T| T::nearest(a.wide().floor())),
        "ceil" => unary(|_, a: T| T::nearest(a.wide().ceil())),
        "trunc" => unary(|_, a: T| T::nearest(a.wide().trunc())),
        "rndne" => unary(|_, a: T| T::nearest(a.wide().round_ties_even())),
        "fract" => unary(|mode, a: T| {
            let (fraction, one) = (T::sum(mode, a, T::nearest(-a.wide().floor())), T::nearest(1.0));
            T::from_code(fraction.code() - u64::from(fraction.code() == one.code()))
        }),
        "frexp_mant" => unary(|_, a: T| decompose(a).0),
        _ => return None,
    })
}

fn of_three<T: Real + Lane>(stem: &str) -> Option<Operation> {
    let chain = |nan, first, second| {
        ternary(move |mode, a: T, b, c| {
            extreme(mode, nan, second, extreme(mode, nan, first, a, b), c)
        })
    };
    Some(match stem.trim_end_matches("_num") {
        "min3" => chain(Nan::Loses, false, false),
        "max3" => chain(Nan::Loses, true, true),
        "minmax" => chain(Nan::Loses, false, true),
        "maxmin" => chain(Nan::Loses, true, false),
        "minimum3" => chain(Nan::Wins, false, false),
        "maximum3" => chain(Nan::Wins, true, true),
        "minimummaximum" => chain(Nan::Wins, false, true),
        "maximumminimum" => chain(Nan::Wins, true, false),
        "med3" => ternary(median::<T>),
        _ => return None,
    })
}

/// With a NaN among them, the least.
fn median<T: Real>(mode: Mode, a: T, b: T, c: T) -> T {
    let pick = |larger, a, b| extreme(mode, Nan::Loses, larger, a, b);
    if a.is_nan() || b.is_nan() || c.is_nan() {
        return pick(false, pick(false, a, b), c);
    }
    pick(true, pick(false, a, b), pick(false, pick(true, a, b), c))
}
