//! Floating-point formats, and rounding an exact value into one.

use crate::exact::Exact;
use crate::mask;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    NearestEven,
    NearestAway,
    Zero,
    Down,
    Up,
}

/// What the highest exponent encodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Top {
    InfinityAndNan,
    /// Numbers, except that all ones is NaN.
    OneNan,
    Numbers,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Format {
    exponent: u32,
    pub mantissa: u32,
    top: Top,
}

pub const F16: Format = Format::ieee(5, 10);
pub const BF16: Format = Format::ieee(8, 7);
pub const TF32: Format = Format::ieee(8, 10);
pub const F32: Format = Format::ieee(8, 23);
pub const F64: Format = Format::ieee(11, 52);

impl Format {
    const fn ieee(exponent: u32, mantissa: u32) -> Format {
        Format { exponent, mantissa, top: Top::InfinityAndNan }
    }

    pub fn named(name: &str) -> Option<Format> {
        let small = |exponent, mantissa, top| Format { exponent, mantissa, top };
        Some(match name {
            "f16" => F16,
            "bf16" => BF16,
            "f32" => F32,
            "f64" => F64,
            "e5m2" => Format::ieee(5, 2),
            "e4m3" => small(4, 3, Top::OneNan),
            "e3m2" => small(3, 2, Top::Numbers),
            "e2m3" => small(2, 3, Top::Numbers),
            "e2m1" => small(2, 1, Top::Numbers),
            _ => return None,
        })
    }

    pub fn bits(self) -> u32 {
        1 + self.exponent + self.mantissa
    }

    pub fn sign(self) -> u64 {
        1 << (self.bits() - 1)
    }

    pub fn has_nan(self) -> bool {
        self.top != Top::Numbers
    }

    /// The NaN that the manual calls canonical.
    pub fn nan(self) -> u64 {
        self.sign() - 1
    }

    pub fn infinity(self) -> u64 {
        mask(self.exponent) << self.mantissa
    }

    pub fn largest(self) -> u64 {
        match self.top {
            Top::InfinityAndNan => self.infinity() - 1,
            Top::OneNan => self.nan() - 1,
            Top::Numbers => self.nan(),
        }
    }

    pub fn smallest_normal(self) -> u64 {
        1 << self.mantissa
    }

    pub fn bias(self) -> i32 {
        mask(self.exponent - 1) as i32
    }

    pub fn is_subnormal(self, bits: u64) -> bool {
        (1..self.smallest_normal()).contains(&(bits & !self.sign()))
    }

    /// A subnormal becomes a zero of its sign.
    pub fn flush(self, bits: u64) -> u64 {
        if self.is_subnormal(bits) { bits & self.sign() } else { bits }
    }

    /// The value of an encoding. Every format's values are exact in an `f64`.
    pub fn value(self, bits: u64) -> f64 {
        if self == F64 {
            return f64::from_bits(bits);
        }
        let magnitude = bits & (self.sign() - 1);
        let value = match (magnitude >> self.mantissa, magnitude & mask(self.mantissa)) {
            _ if magnitude == self.infinity() && self.top == Top::InfinityAndNan => f64::INFINITY,
            _ if magnitude > self.largest() => f64::NAN,
            (0, fraction) => fraction as f64 * self.step(1),
            (exponent, fraction) => {
                (fraction | self.smallest_normal()) as f64 * self.step(exponent)
            }
        };
        if bits & self.sign() == 0 { value } else { -value }
    }

    /// The distance between neighbours that have this encoded exponent.
    fn step(self, exponent: u64) -> f64 {
        f64::from_bits(((exponent as i32 - self.bias() - self.mantissa as i32 + 1023) as u64) << 52)
    }

    /// The unit in the last place at a value.
    pub fn ulp(self, value: f64) -> f64 {
        let below = self.encode(value.abs(), Rounding::Zero).min(self.largest() - 1);
        self.value(below + 1) - self.value(below)
    }

    pub fn encode(self, value: f64, rounding: Rounding) -> u64 {
        self.round(Exact::from(value), rounding)
    }

    pub fn round(self, exact: Exact, rounding: Rounding) -> u64 {
        let (negative, magnitude) = match exact {
            Exact::Nan => return self.nan(),
            Exact::Infinite { negative } => (negative, self.infinity()),
            Exact::Finite { negative, significand: 0, .. } => (negative, 0),
            Exact::Finite { negative, significand, exponent } => {
                (negative, self.round_magnitude(negative, significand, exponent, rounding))
            }
        };
        magnitude | if negative { self.sign() } else { 0 }
    }

    fn round_magnitude(
        self,
        negative: bool,
        significand: u128,
        exponent: i32,
        rounding: Rounding,
    ) -> u64 {
        let biased = (exponent + significand.ilog2() as i32 + self.bias()).max(1);
        let dropped = biased - self.bias() - self.mantissa as i32 - exponent;
        let (kept, half, rest) = match u32::try_from(dropped - 1) {
            Ok(below_half) => {
                let with_half = significand.unbounded_shr(below_half);
                (
                    with_half >> 1,
                    with_half & 1 == 1,
                    with_half.unbounded_shl(below_half) != significand,
                )
            }
            Err(_) => (significand << -dropped, false, false),
        };
        let outward = rounding == if negative { Rounding::Down } else { Rounding::Up };
        let (increment, overflows_to_infinity) = match rounding {
            Rounding::NearestEven => (half && (rest || kept & 1 == 1), true),
            Rounding::NearestAway => (half, true),
            _ => (outward && (half || rest), outward),
        };
        // The leading one of `kept` carries into the exponent field.
        let encoded = ((biased as u128 - 1) << self.mantissa) + kept + u128::from(increment);
        match u64::try_from(encoded) {
            Ok(encoded) if encoded <= self.largest() => encoded,
            _ if overflows_to_infinity => self.infinity(),
            _ => self.largest(),
        }
    }
}
