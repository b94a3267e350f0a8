//! Floating-point arithmetic in every rounding direction.
//!
//! The host does what rounds to nearest. The rest is done exactly on integers and rounded once.

mod exact;
mod narrow;

use exact::Format;
pub use exact::{Exact, HALF, Rounding, power_of_two};
pub use narrow::{Half, Minifloat, brain_code, brain_value, scale_value};

use super::Mode;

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
