//! Comparisons and class tests.

use super::lanes::{Lane, Operation, binary};
use crate::isa::float::{Half, Real};

// A comparison is the set of relations for which it holds.
const LESS: u32 = 1;
const EQUAL: u32 = 2;
const GREATER: u32 = 4;
const UNORDERED: u32 = 8;

/// `name` is such as `lt_f32`.
pub fn operation(name: &str) -> Option<Operation> {
    let (test, kind) = name.split_once('_')?;
    if test == "class" {
        let operation = match kind {
            "f16" => binary(|_, a: Half, classes: u16| classes >> class(a) & 1 == 1),
            "f32" => binary(|_, a: f32, classes: u32| classes >> class(a) & 1 == 1),
            "f64" => binary(|_, a: f64, classes: u32| classes >> class(a) & 1 == 1),
            _ => return None,
        };
        return Some(operation.flushing(false, false));
    }
    let holds = relations(test)?;
    Some(match kind {
        "u16" => integers::<u16>(holds),
        "i16" => integers::<i16>(holds),
        "u32" => integers::<u32>(holds),
        "i32" => integers::<i32>(holds),
        "u64" => integers::<u64>(holds),
        "i64" => integers::<i64>(holds),
        "f16" => reals::<Half>(holds),
        "f32" => reals::<f32>(holds),
        "f64" => reals::<f64>(holds),
        _ => return None,
    })
}

fn relations(test: &str) -> Option<u32> {
    Some(match test {
        "f" => 0,
        "lt" => LESS,
        "eq" => EQUAL,
        "le" => LESS | EQUAL,
        "gt" => GREATER,
        "lg" | "ne" => LESS | GREATER,
        "ge" => GREATER | EQUAL,
        "o" => LESS | EQUAL | GREATER,
        "u" => UNORDERED,
        "t" | "tru" => u32::MAX,
        _ => !relations(test.strip_prefix('n')?)?,
    })
}

fn integers<T: Lane + Ord>(holds: u32) -> Operation {
    binary(move |_, a: T, b: T| {
        let relation = if a < b {
            LESS
        } else if a == b {
            EQUAL
        } else {
            GREATER
        };
        holds & relation != 0
    })
}

fn reals<T: Lane + Real>(holds: u32) -> Operation {
    binary(move |_, a: T, b: T| {
        let otherwise = if a.is_nan() | b.is_nan() { UNORDERED } else { EQUAL };
        let relation = if a.is_below(b) {
            LESS
        } else if b.is_below(a) {
            GREATER
        } else {
            otherwise
        };
        holds & relation != 0
    })
}

/// Its bit in a class mask: two for NaNs, then from negative infinity up to positive.
#[inline(always)]
fn class<T: Real>(value: T) -> u32 {
    let magnitude = value.magnitude();
    let size = u32::from(magnitude != 0)
        + u32::from(value.exponent() != 0)
        + u32::from(!value.is_finite());
    match () {
        () if value.is_nan() => u32::from(magnitude & T::QUIET != 0),
        () if magnitude == value.code() => 6 + size,
        () => 5 - size,
    }
}
