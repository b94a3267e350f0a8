//! IEEE 754's operations, correctly rounded in every format and mode.
//!
//! Operands narrower than `f64` have an exact product in it, and exact residuals. Directed rounding
//! of `f64` itself is left to `rustc_apfloat`.

use std::cmp::Ordering;

use rustc_apfloat::ieee::Double;
use rustc_apfloat::{Float, Round, StatusAnd};

use super::{Format, Rounding};

fn wide(value: f64) -> Double {
    Double::from_bits(value.to_bits().into())
}

fn double(rounding: Rounding, nearest: f64, directed: impl Fn(Round) -> StatusAnd<Double>) -> u64 {
    let result = |round| f64::from_bits(directed(round).value.to_bits() as u64);
    let value = match rounding {
        Rounding::NearestEven | Rounding::NearestAway => nearest,
        Rounding::TowardZero => result(Round::TowardZero),
        Rounding::Down => result(Round::TowardNegative),
        Rounding::Up => result(Round::TowardPositive),
    };
    Format::F64.round(value, rounding)
}

#[inline]
pub fn add(format: Format, a: f64, b: f64, rounding: Rounding) -> u64 {
    let sum = a + b;
    if format == Format::F64 {
        return double(rounding, sum, |round| wide(a).add_r(wide(b), round));
    }
    if sum == 0.0 && rounding == Rounding::Down {
        return format.round(-(-a - b), rounding);
    }
    // Knuth's two-sum.
    let part = sum - a;
    let error = (a - (sum - part)) + (b - part);
    format.round_beside(sum, error.partial_cmp(&0.0), rounding)
}

#[inline]
pub fn multiply(format: Format, a: f64, b: f64, rounding: Rounding) -> u64 {
    match format == Format::F64 {
        true => double(rounding, a * b, |round| wide(a).mul_r(wide(b), round)),
        false => format.round(a * b, rounding),
    }
}

#[inline]
pub fn multiply_add(format: Format, [a, b, c]: [f64; 3], rounding: Rounding) -> u64 {
    match format == Format::F64 {
        true => {
            double(rounding, a.mul_add(b, c), |round| wide(a).mul_add_r(wide(b), wide(c), round))
        }
        false => add(format, a * b, c, rounding),
    }
}

pub fn divide(format: Format, a: f64, b: f64, rounding: Rounding) -> u64 {
    let quotient = a / b;
    if format == Format::F64 {
        return double(rounding, quotient, |round| wide(a).div_r(wide(b), round));
    }
    let residual = (-quotient).mul_add(b, a) * b.signum();
    format.round_beside(quotient, residual.partial_cmp(&0.0), rounding)
}

pub fn square_root(format: Format, a: f64, rounding: Rounding) -> u64 {
    // Scaled, so that the residual of a tiny number does not underflow.
    let scale = if a < 1.0 { 2f64.powi(256) } else { 1.0 };
    let root = a.sqrt();
    let residual = (-root * scale).mul_add(root * scale, a * scale * scale);
    format.round_beside(root, residual.partial_cmp(&0.0), rounding)
}

pub fn from_integer(format: Format, value: i128, rounding: Rounding) -> u64 {
    match i32::try_from(value) {
        Ok(small) => format.round(small.into(), rounding),
        Err(_) => {
            let nearest = value as f64;
            format.round_beside(nearest, Some(value.cmp(&(nearest as i128))), rounding)
        }
    }
}

/// `min` for `Less` and `max` for `Greater`. A NaN loses to a number unless `keeps_nan`.
pub fn extreme(format: Format, a: u64, b: u64, wanted: Ordering, keeps_nan: bool) -> u64 {
    let (x, y) = (format.value(a), format.value(b));
    match (x.is_nan(), y.is_nan()) {
        (false, false) if x.total_cmp(&y) == wanted => a,
        (false, false) => b,
        (true, false) if !keeps_nan => b,
        (false, true) if !keeps_nan => a,
        _ => format.nan(),
    }
}
