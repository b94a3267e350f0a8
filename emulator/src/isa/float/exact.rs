//! Binary formats, and exact values that are rounded to them once.

#[derive(Clone, Copy, PartialEq)]
pub enum Rounding {
    Nearest,
    Up,
    Down,
    TowardZero,
}

/// A binary format with subnormals. The code after `largest` stands for overflow.
#[derive(Clone, Copy)]
pub struct Format {
    pub fraction_bits: i32,
    pub bias: i32,
    pub sign: u64,
    pub largest: u64,
}

impl Format {
    pub const fn ieee(exponent_bits: i32, fraction_bits: i32) -> Format {
        let sign = 1 << (exponent_bits + fraction_bits);
        let bias = (1 << (exponent_bits - 1)) - 1;
        Format { fraction_bits, bias, sign, largest: sign - (1 << fraction_bits) - 1 }
    }

    /// The code of a finite value, rounded.
    pub fn round(self, value: f64, rounding: Rounding) -> u64 {
        self.round_exact(Exact::from(value), rounding)
    }

    pub fn round_exact(self, value: Exact, rounding: Rounding) -> u64 {
        let sign = if value.negative { self.sign } else { 0 };
        if value.magnitude == 0 {
            return sign;
        }
        let Exact { magnitude, exponent, negative } = value.normalised();
        let least = 1 - self.bias;
        let leading = (exponent + Exact::TOP).clamp(least, 2 * self.bias);
        let away = rounding == if negative { Rounding::Down } else { Rounding::Up };
        let dropped = (leading - self.fraction_bits - exponent).clamp(64, 127);
        let (rest, half) = (magnitude & ((1 << dropped) - 1), 1 << (dropped - 1));
        let kept = (magnitude >> dropped) as u64;
        let increment = match rounding {
            Rounding::Nearest => rest > half || (rest == half && kept & 1 == 1),
            _ => away && rest != 0,
        };
        // The leading bit, and any carry out of the fraction, add themselves to the exponent.
        let code = (((leading - least) as u64) << self.fraction_bits) + kept + u64::from(increment);
        sign | code.min(self.largest + u64::from(away || rounding == Rounding::Nearest))
    }

    /// The value of a finite code.
    pub fn value(self, code: u64) -> f64 {
        let (magnitude, implicit) = (code & (self.sign - 1), 1 << self.fraction_bits);
        let exponent = (magnitude >> self.fraction_bits).max(1);
        let significand = magnitude - (exponent - 1) * implicit;
        let value =
            significand as f64 * power_of_two(exponent as i32 - self.bias - self.fraction_bits);
        if code & self.sign == 0 { value } else { -value }
    }
}

pub const HALF: Format = Format::ieee(5, 10);

/// For exponents of normal doubles.
#[inline(always)]
pub fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// A finite number, `magnitude` times two to the `exponent`.
#[derive(Clone, Copy)]
pub struct Exact {
    pub negative: bool,
    pub magnitude: u128,
    pub exponent: i32,
}

impl From<f64> for Exact {
    fn from(value: f64) -> Exact {
        let bits = value.abs().to_bits();
        let exponent = (bits >> 52).max(1);
        Exact {
            negative: value.is_sign_negative(),
            magnitude: (bits - ((exponent - 1) << 52)).into(),
            exponent: exponent as i32 - 1075,
        }
    }
}

impl Exact {
    /// Where a normalised magnitude's leading bit is. A sum has room above it.
    const TOP: i32 = 124;

    fn normalised(self) -> Exact {
        let shift = Exact::TOP - (127 - self.magnitude.leading_zeros() as i32);
        if shift < 0 {
            return self.aligned(self.exponent - shift);
        }
        Exact { magnitude: self.magnitude << shift, exponent: self.exponent - shift, ..self }
    }

    /// At a higher exponent. What is shifted out sticks in the lowest bit.
    fn aligned(self, exponent: i32) -> Exact {
        let shift = (exponent - self.exponent).min(127);
        let kept = self.magnitude >> shift;
        Exact { magnitude: kept | u128::from(kept << shift != self.magnitude), exponent, ..self }
    }

    pub fn scaled(self, by: i32) -> Exact {
        Exact { exponent: self.exponent + by, ..self }
    }

    /// `a * b + c`, close enough to exact to round as the exact value does.
    pub fn fused(a: f64, b: f64, c: f64, rounding: Rounding) -> Exact {
        let (a, b, addend) = (Exact::from(a), Exact::from(b), Exact::from(c));
        let product = Exact {
            negative: a.negative != b.negative,
            magnitude: a.magnitude * b.magnitude,
            exponent: a.exponent + b.exponent,
        };
        let cancelled = Exact { negative: rounding == Rounding::Down, magnitude: 0, exponent: 0 };
        match (product.magnitude, addend.magnitude) {
            (0, 0) if product.negative != addend.negative => return cancelled,
            (0, _) => return addend,
            (_, 0) => return product,
            _ => {}
        }
        let (product, addend) = (product.normalised(), addend.normalised());
        let exponent = product.exponent.max(addend.exponent);
        let signed = |term: Exact| {
            let magnitude = term.aligned(exponent).magnitude as i128;
            if term.negative { -magnitude } else { magnitude }
        };
        match signed(product) + signed(addend) {
            0 => cancelled,
            sum => Exact { negative: sum < 0, magnitude: sum.unsigned_abs(), exponent },
        }
    }
}
