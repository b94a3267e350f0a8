//! Arithmetic with no rounding. Bits that fall off the end are ORed into the lowest one, far below
//! any format's precision, so that rounding still sees that they were there.

use crate::format::Rounding;

#[derive(Clone, Copy, Debug)]
pub enum Exact {
    Nan,
    Infinite { negative: bool },
    Finite { negative: bool, significand: u128, exponent: i32 },
}

use Exact::Finite;

impl From<f64> for Exact {
    fn from(value: f64) -> Exact {
        let negative = value.is_sign_negative();
        let (biased, fraction) = (value.abs().to_bits() >> 52, value.to_bits() & crate::mask(52));
        match biased {
            0x7ff if fraction == 0 => Exact::Infinite { negative },
            0x7ff => Exact::Nan,
            0 => Finite { negative, significand: fraction.into(), exponent: -1074 },
            _ => Finite {
                negative,
                significand: (fraction | 1 << 52).into(),
                exponent: biased as i32 - 1075,
            },
        }
    }
}

impl From<i128> for Exact {
    fn from(value: i128) -> Exact {
        Finite { negative: value < 0, significand: value.unsigned_abs(), exponent: 0 }
    }
}

/// The sign, significand and exponent of a finite value that is not zero, with its top bit at `top`.
fn normalised(value: Exact, top: u32) -> Option<(bool, u128, i32)> {
    let Finite { negative, significand, exponent } = value else { return None };
    let shift = top - significand.checked_ilog2()?;
    Some((negative, significand << shift, exponent - shift as i32))
}

fn operand(value: f64) -> Option<(bool, u128, i32)> {
    normalised(value.into(), 52)
}

// With a zero, an infinity or a NaN among the operands, the host's result is exact.

pub fn multiply(a: f64, b: f64) -> Exact {
    let Some((a, b)) = operand(a).zip(operand(b)) else { return (a * b).into() };
    Finite { negative: a.0 != b.0, significand: a.1 * b.1, exponent: a.2 + b.2 }
}

pub fn divide(a: f64, b: f64) -> Exact {
    let Some((a, b)) = normalised(a.into(), 126).zip(operand(b)) else { return (a / b).into() };
    Finite {
        negative: a.0 != b.0,
        significand: (a.1 / b.1) | u128::from(a.1 % b.1 != 0),
        exponent: a.2 - b.2,
    }
}

pub fn square_root(a: f64) -> Exact {
    let Some((false, significand, exponent)) = normalised(a.into(), 124) else {
        return a.sqrt().into();
    };
    let square = significand << (exponent & 1);
    let root = square.isqrt();
    Finite {
        negative: false,
        significand: root | u128::from(root * root != square),
        exponent: exponent >> 1,
    }
}

/// The rounding decides only the sign of a zero that opposite values add up to.
pub fn add(a: Exact, b: Exact, rounding: Rounding) -> Exact {
    let cancelled = Finite { negative: rounding == Rounding::Down, significand: 0, exponent: 0 };
    let (mut large, mut small) = match (a, b, normalised(a, 125), normalised(b, 125)) {
        (.., Some(a), Some(b)) => (a, b),
        (Exact::Nan, ..) | (_, Exact::Nan, ..) => return Exact::Nan,
        (Exact::Infinite { negative: a }, Exact::Infinite { negative: b }, ..) if a != b => {
            return Exact::Nan;
        }
        (Finite { negative: a, .. }, Finite { negative: b, .. }, None, None) if a != b => {
            return cancelled;
        }
        (Exact::Infinite { .. }, ..) | (_, Finite { .. }, _, None) => return a,
        _ => return b,
    };
    if (large.2, large.1) < (small.2, small.1) {
        (large, small) = (small, large);
    }
    let distance = (large.2 - small.2) as u32;
    let aligned = small.1.unbounded_shr(distance);
    let aligned = aligned | u128::from(aligned.unbounded_shl(distance) != small.1);
    match if large.0 == small.0 { large.1 + aligned } else { large.1 - aligned } {
        0 => cancelled,
        significand => Finite { negative: large.0, significand, exponent: large.2 },
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::form::Type;
    use crate::format::{F32, F64};

    /// The host is a second opinion for rounding to nearest, and brackets the directed modes.
    #[test]
    fn agrees_with_the_host() {
        let nearest = Rounding::NearestEven;
        for [a, b, c, _] in crate::inputs::rows(&[Type::named("f64"); 3], 50_000) {
            let [a, b, c] = [a, b, c].map(f64::from_bits);
            for (exact, host) in [
                (add(a.into(), b.into(), nearest), a + b),
                (multiply(a, b), a * b),
                (add(multiply(a, b), c.into(), nearest), a.mul_add(b, c)),
                (divide(a, b), a / b),
                (square_root(a), a.sqrt()),
            ] {
                let [rounded, down, up] = [nearest, Rounding::Down, Rounding::Up]
                    .map(|mode| F64.value(F64.round(exact, mode)));
                if !(host.is_nan() && rounded.is_nan()) {
                    assert_eq!(rounded.to_bits(), host.to_bits(), "{a:e} {b:e} {c:e}");
                    assert!((down == host || up == host) && (down == up || down.next_up() == up));
                }
            }
            assert!(a.is_nan() || F32.encode(a, nearest) == u64::from((a as f32).to_bits()));
        }
    }
}
