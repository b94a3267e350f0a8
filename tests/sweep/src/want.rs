//! What the manual allows a result to be.

use std::fmt;

use crate::format::{Format, Rounding};
use crate::mask;

#[derive(Clone, Debug)]
pub enum Want {
    /// These bits, cut to the register's width.
    Bits(u64),
    /// The manual can be read both ways.
    Either(u64, u64),
    /// Any NaN.
    Nan(Format),
    Near(Near),
    /// The manual leaves it open.
    Any,
    /// Two results of this many bits each, the low one first.
    Pair(u32, Box<[Want; 2]>),
}

/// An approximate result.
#[derive(Clone, Debug)]
pub struct Near {
    pub format: Format,
    pub value: f64,
    pub error: f64,
    /// Subnormal results are flushed.
    pub ftz: bool,
    /// Low bits that must be zero.
    pub zero_bits: u32,
}

impl Want {
    /// The two's complement of an integer.
    pub fn int(value: impl Into<i128>) -> Want {
        Want::Bits(value.into() as u64)
    }

    pub fn pair(width: u32, lane: impl Fn(u32) -> Want) -> Want {
        Want::Pair(width, Box::new([lane(0), lane(1)]))
    }

    /// Whether any value would do, so that agreement shows nothing.
    pub fn is_open(&self) -> bool {
        match self {
            Want::Any => true,
            Want::Near(near) => near.error.is_infinite(),
            Want::Pair(_, lanes) => lanes.iter().all(Want::is_open),
            _ => false,
        }
    }

    /// Whether a register of `width` bits may hold `actual`.
    pub fn accepts(&self, actual: u64, width: u32) -> bool {
        match self {
            Want::Bits(bits) => actual == bits & mask(width),
            Want::Either(one, other) => actual == *one || actual == *other,
            Want::Nan(format) => format.value(actual).is_nan() && actual <= mask(format.bits()),
            Want::Near(near) => near.accepts(actual),
            Want::Any => true,
            Want::Pair(half, lanes) => {
                lanes[0].accepts(actual & mask(*half), *half)
                    && lanes[1].accepts(actual >> half, *half)
            }
        }
    }
}

impl Near {
    /// The least and the greatest value, and whether a flushed one will do too.
    pub fn interval(&self) -> (f64, f64, bool) {
        let Near { format, value, error, ftz, .. } = *self;
        // An end of the interval that overflows or is flushed takes the results beyond it along.
        let end = |end: f64| {
            let bits = format.encode(end, Rounding::NearestEven);
            let rounded = format.value(bits);
            if rounded.is_infinite() { rounded } else { end }
        };
        let (low, high) = (end(value - error), end(value + error));
        let tiny = format.value(format.smallest_normal());
        (low, high, ftz && low < tiny && high > -tiny)
    }

    fn accepts(&self, actual: u64) -> bool {
        let Near { format, ftz, zero_bits, .. } = *self;
        let (low, high, may_flush) = self.interval();
        let flushed = may_flush && format.value(actual) == 0.0;
        ((low..=high).contains(&format.value(actual)) || flushed)
            && !(ftz && format.is_subnormal(actual))
            && actual & mask(zero_bits) == 0
    }
}

impl fmt::Display for Want {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Want::Bits(bits) => write!(out, "{bits:#x}"),
            Want::Either(one, other) => write!(out, "{one:#x} or {other:#x}"),
            Want::Nan(_) => write!(out, "a NaN"),
            Want::Near(Near { format, value, error, .. }) => {
                write!(
                    out,
                    "{value:e} ({:#x}) within {error:.1e}",
                    format.encode(*value, Rounding::NearestEven)
                )
            }
            Want::Any => write!(out, "anything"),
            Want::Pair(_, lanes) => write!(out, "(high {}, low {})", lanes[1], lanes[0]),
        }
    }
}
