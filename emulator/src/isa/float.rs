//! Floating-point formats, and arithmetic in every rounding direction.
//!
//! The host does what rounds to nearest. The rest is done exactly on integers and rounded once.

use super::Mode;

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
pub const BRAIN: Format = Format::ieee(8, 7);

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

/// IEEE's 16-bit format. Its conversions are free of branches, so that lane loops vectorise.
#[derive(Clone, Copy)]
pub struct Half(pub u16);

impl Half {
    #[inline(always)]
    pub fn single(self) -> f32 {
        let (sign, magnitude) = (u32::from(self.0 & 0x8000) << 16, u32::from(self.0 & 0x7fff));
        let bits = match magnitude {
            ..0x400 => (magnitude as i32 as f32 * (1.0 / 16_777_216.0)).to_bits(),
            0x400..0x7c00 => (magnitude << 13) + (112 << 23),
            _ => magnitude << 13 | 0x7f80_0000,
        };
        f32::from_bits(sign | bits)
    }

    #[inline(always)]
    pub fn from_single(value: f32) -> Half {
        let (sign, magnitude) = (value.to_bits() >> 16 & 0x8000, value.abs().to_bits());
        let code = match magnitude {
            // Adding 0.5 rounds to the step of subnormal halves.
            ..0x3880_0000 => (value.abs() + 0.5).to_bits().wrapping_sub(0.5f32.to_bits()),
            0x3880_0000..=0x7f80_0000 => {
                ((magnitude - (112 << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13).min(0x7c00)
            }
            _ => 0x7e00 | magnitude >> 13 & 0x3ff,
        };
        Half((sign | code) as u16)
    }
}

#[inline(always)]
pub fn brain_value(code: u16) -> f32 {
    f32::from_bits(u32::from(code) << 16)
}

/// The nearest bf16.
pub fn brain_code(value: f64) -> u16 {
    if value.is_finite() {
        return BRAIN.round(value, Rounding::Nearest) as u16;
    }
    ((value as f32).to_bits() >> 16) as u16
}

/// A type that the ALU computes in.
pub trait Real: Copy + Send + Sync + 'static {
    const FORMAT: Format;
    /// Whether MODE's fields for f32 govern it, rather than those for f16 and f64.
    const SINGLE: bool = false;
    const INFINITY: u64 = Self::FORMAT.largest + 1;
    const QUIET: u64 = 1 << (Self::FORMAT.fraction_bits - 1);

    fn code(self) -> u64;
    fn from_code(code: u64) -> Self;
    /// Exact.
    fn wide(self) -> f64;
    fn nearest(value: f64) -> Self;
    fn nearest_sum(a: Self, b: Self) -> Self;
    fn nearest_product(a: Self, b: Self) -> Self;
    fn nearest_fused(a: Self, b: Self, c: Self) -> Self;
    fn is_nan(self) -> bool;
    fn is_below(self, other: Self) -> bool;

    /// Whether the host's rounding is right in this mode.
    #[inline(always)]
    fn is_plain(mode: Mode) -> bool {
        mode.rounding(Self::SINGLE) == Rounding::Nearest && !Self::saturates(mode)
    }

    #[inline(always)]
    fn saturates(mode: Mode) -> bool {
        size_of::<Self>() == 2 && mode.saturates()
    }

    #[inline(always)]
    fn magnitude(self) -> u64 {
        self.code() & !Self::FORMAT.sign
    }

    /// The exponent field.
    #[inline(always)]
    fn exponent(self) -> i32 {
        (self.magnitude() >> Self::FORMAT.fraction_bits) as i32
    }

    #[inline(always)]
    fn is_finite(self) -> bool {
        self.magnitude() < Self::INFINITY
    }

    #[inline(always)]
    fn negated(self) -> Self {
        Self::from_code(self.code() ^ Self::FORMAT.sign)
    }

    #[inline(always)]
    fn quieted(self) -> Self {
        Self::from_code(self.code() | Self::QUIET)
    }

    /// Zero of the same sign, if it is subnormal.
    #[inline(always)]
    fn flushed(self) -> Self {
        if self.exponent() == 0 { Self::from_code(self.code() & Self::FORMAT.sign) } else { self }
    }

    /// The NaN that an invalid operation gives.
    fn invalid() -> Self {
        Self::from_code(Self::FORMAT.sign | Self::INFINITY | Self::QUIET)
    }

    #[inline(never)]
    fn rounded(mode: Mode, value: Exact) -> Self {
        let code = Self::FORMAT.round_exact(value, mode.rounding(Self::SINGLE));
        Self::from_code(
            code - u64::from(Self::saturates(mode) && !Self::from_code(code).is_finite()),
        )
    }

    #[inline(always)]
    fn converted(mode: Mode, value: f64) -> Self {
        if Self::is_plain(mode) || !value.is_finite() {
            return Self::nearest(value);
        }
        Self::rounded(mode, value.into())
    }

    /// `(a * b + c)` times two to the `scale`, rounded once.
    #[inline(never)]
    fn scaled_fused(mode: Mode, a: Self, b: Self, c: Self, scale: i32) -> Self {
        if !(a.is_finite() && b.is_finite() && c.is_finite()) {
            return Self::nearest_fused(a, b, c);
        }
        let exact = Exact::fused(a.wide(), b.wide(), c.wide(), mode.rounding(Self::SINGLE));
        Self::rounded(mode, exact.scaled(scale))
    }

    #[inline(always)]
    fn sum(mode: Mode, a: Self, b: Self) -> Self {
        if Self::is_plain(mode) {
            return Self::nearest_sum(a, b);
        }
        Self::scaled_fused(mode, a, Self::nearest(1.0), b, 0)
    }

    #[inline(always)]
    fn product(mode: Mode, a: Self, b: Self) -> Self {
        if Self::is_plain(mode) {
            return Self::nearest_product(a, b);
        }
        let zero = Self::from_code((a.code() ^ b.code()) & Self::FORMAT.sign);
        Self::scaled_fused(mode, a, b, zero, 0)
    }

    #[inline(always)]
    fn fused(mode: Mode, a: Self, b: Self, c: Self) -> Self {
        if Self::is_plain(mode) {
            return Self::nearest_fused(a, b, c);
        }
        Self::scaled_fused(mode, a, b, c, 0)
    }
}

macro_rules! host_real {
    ($type:ty, $format:expr) => {
        impl Real for $type {
            const FORMAT: Format = $format;
            const SINGLE: bool = size_of::<$type>() == 4;

            #[inline(always)]
            fn code(self) -> u64 {
                self.to_bits().into()
            }
            #[inline(always)]
            fn from_code(code: u64) -> Self {
                Self::from_bits(code as _)
            }
            #[inline(always)]
            fn wide(self) -> f64 {
                self.into()
            }
            #[inline(always)]
            fn nearest(value: f64) -> Self {
                value as _
            }
            #[inline(always)]
            fn nearest_sum(a: Self, b: Self) -> Self {
                a + b
            }
            #[inline(always)]
            fn nearest_product(a: Self, b: Self) -> Self {
                a * b
            }
            #[inline(always)]
            fn nearest_fused(a: Self, b: Self, c: Self) -> Self {
                a.mul_add(b, c)
            }
            #[inline(always)]
            fn is_nan(self) -> bool {
                <$type>::is_nan(self)
            }
            #[inline(always)]
            fn is_below(self, other: Self) -> bool {
                self < other
            }
        }
    };
}

host_real!(f32, Format::ieee(8, 23));
host_real!(f64, Format::ieee(11, 52));

// f32 has over twice f16's precision, so rounding a sum or product twice does no harm. The same
// holds for a fused result in f64.
impl Real for Half {
    const FORMAT: Format = HALF;

    #[inline(always)]
    fn code(self) -> u64 {
        self.0.into()
    }
    #[inline(always)]
    fn from_code(code: u64) -> Half {
        Half(code as u16)
    }
    #[inline(always)]
    fn wide(self) -> f64 {
        self.single().into()
    }
    #[inline(always)]
    fn nearest(value: f64) -> Half {
        // Rounding to odd on the way to f32 keeps what the second rounding needs to know.
        const DROPPED: u64 = (1 << 29) - 1;
        let bits = value.to_bits();
        Half::from_single(f64::from_bits((bits | ((bits & DROPPED) + DROPPED)) & !DROPPED) as f32)
    }
    #[inline(always)]
    fn nearest_sum(a: Half, b: Half) -> Half {
        Half::from_single(a.single() + b.single())
    }
    #[inline(always)]
    fn nearest_product(a: Half, b: Half) -> Half {
        Half::from_single(a.single() * b.single())
    }
    #[inline(always)]
    fn nearest_fused(a: Half, b: Half, c: Half) -> Half {
        Half::nearest(f64::from(a.single() * b.single()) + c.wide())
    }
    #[inline(always)]
    fn is_nan(self) -> bool {
        self.0 & 0x7fff > 0x7c00
    }
    #[inline(always)]
    fn is_below(self, other: Half) -> bool {
        self.single() < other.single()
    }
}

/// An 8-bit format. RDNA 4 has the OCP formats. CDNA 3's have a bias one higher, and one NaN in
/// place of the negative zero.
#[derive(Clone, Copy)]
pub struct Minifloat {
    format: Format,
    unsigned_zero: bool,
}

impl Minifloat {
    /// `name` is `fp8` (E4M3) or `bf8` (E5M2).
    pub fn named(name: &str, cdna3: bool) -> Option<Minifloat> {
        let (fraction_bits, bias, largest) = match (name, cdna3) {
            ("fp8", false) => (3, 7, 0x7e),
            ("bf8", false) => (2, 15, 0x7b),
            ("fp8", true) => (3, 8, 0x7f),
            ("bf8", true) => (2, 16, 0x7f),
            _ => return None,
        };
        let format = Format { fraction_bits, bias, sign: 0x80, largest };
        Some(Minifloat { format, unsigned_zero: cdna3 })
    }

    pub fn value(self, code: u8) -> f32 {
        match code & 0x7f {
            0 if self.unsigned_zero && code != 0 => f32::invalid(),
            magnitude if u64::from(magnitude) <= self.format.largest => {
                self.format.value(code.into()) as f32
            }
            0x7c => Half(u16::from(code) << 8).single(),
            _ => f32::invalid(),
        }
    }

    pub fn code(self, value: f32, saturate: bool) -> u8 {
        let sign = if value.is_sign_negative() { 0x80 } else { 0 };
        if value.is_nan() {
            return if self.unsigned_zero { 0x80 } else { sign | 0x7f };
        }
        let finite = value.abs().min(f32::MAX).into();
        let overflow = self.format.largest + u64::from(!saturate);
        let wide = Format { sign: 0x100, ..self.format };
        match wide.round(finite, Rounding::Nearest).min(overflow) as u8 {
            0 if self.unsigned_zero => 0,
            magnitude => sign | magnitude,
        }
    }
}
