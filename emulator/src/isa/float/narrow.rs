//! The formats that the host lacks: f16, bf16, and those of 8 bits and fewer.

use super::{Format, HALF, Real, Rounding, power_of_two};

const BRAIN: Format = Format::ieee(8, 7);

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

/// An E8M0 scale: a power of two, or NaN.
pub fn scale_value(code: u8) -> f64 {
    if code == u8::MAX { f64::NAN } else { power_of_two(i32::from(code) - 127) }
}

/// A format of 8 bits or fewer. RDNA 4 and CDNA 4 have the OCP formats. CDNA 3's have a bias one higher, and one NaN in
/// place of the negative zero.
#[derive(Clone, Copy)]
pub struct Minifloat {
    format: Format,
    unsigned_zero: bool,
}

impl Minifloat {
    /// `name` is `fp8` (E4M3), `bf8` (E5M2), `fp6` (E2M3), `bf6` (E3M2) or `fp4` (E2M1).
    pub fn named(name: &str, cdna3: bool) -> Option<Minifloat> {
        let (fraction_bits, bias, largest) = match (name, cdna3) {
            ("fp8", false) => (3, 7, 0x7e),
            ("bf8", false) => (2, 15, 0x7b),
            ("fp8", true) => (3, 8, 0x7f),
            ("bf8", true) => (2, 16, 0x7f),
            ("fp6", false) => (3, 1, 0x1f),
            ("bf6", false) => (2, 3, 0x1f),
            ("fp4", false) => (1, 1, 0x7),
            _ => return None,
        };
        let format = Format { fraction_bits, bias, sign: u64::next_power_of_two(largest), largest };
        Some(Minifloat { format, unsigned_zero: cdna3 })
    }

    pub fn bits(self) -> usize {
        self.format.sign.ilog2() as usize + 1
    }

    /// Of the low bits of `code`.
    pub fn value(self, code: u8) -> f32 {
        match code & (self.format.sign - 1) as u8 {
            0 if self.unsigned_zero && code != 0 => f32::invalid(),
            magnitude if u64::from(magnitude) <= self.format.largest => {
                self.format.value(code.into()) as f32
            }
            0x7c => Half(u16::from(code) << 8).single(),
            _ => f32::invalid(),
        }
    }

    /// Formats of under 8 bits have no infinity and no NaN, and always saturate.
    pub fn code(self, value: f64, saturate: bool) -> u8 {
        let sign = if value.is_sign_negative() { self.format.sign as u8 } else { 0 };
        if value.is_nan() {
            return if self.unsigned_zero { 0x80 } else { sign | (self.format.sign - 1) as u8 };
        }
        let finite = value.abs().min(f32::MAX.into());
        let overflow = self.format.largest + u64::from(!saturate && self.bits() == 8);
        let wide = Format { sign: 0x100, ..self.format };
        match wide.round(finite, Rounding::Nearest).min(overflow) as u8 {
            0 if self.unsigned_zero => 0,
            magnitude => sign | magnitude,
        }
    }
}
