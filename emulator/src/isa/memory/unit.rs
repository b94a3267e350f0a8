//! Reading and writing what one lane moves.
//!
//! Kernels may race, so each lane's access is one access of the host: nothing is torn
//! that the GPU would keep whole, and nothing is assumed of what other threads do.

use std::arch::asm;
use std::arch::x86_64::{
    __m128i, _mm256_i32gather_epi32, _mm256_loadu2_m128i, _mm256_unpackhi_epi32,
    _mm256_unpackhi_epi64, _mm256_unpacklo_epi32, _mm256_unpacklo_epi64,
};

/// A type of the host that is moved in one access, as so many registers.
pub trait Unit<const WORDS: usize>: Copy + 'static {
    fn to_words(self) -> [u32; WORDS];
    fn from_words(words: [u32; WORDS]) -> Self;

    /// # Safety
    /// The address must be readable for a `Self`. It need not be aligned.
    unsafe fn read(address: u64) -> Self;

    /// # Safety
    /// The address must be writable for a `Self`. It need not be aligned.
    unsafe fn write(self, address: u64);
}

/// Rust has no access that is both unaligned and safe from races, so these are assembly.
macro_rules! units {
    ($($type:ty, $words:literal: $class:ident, $load:literal, $store:literal,
       |$value:ident| $to:expr, |$from_words:pat_param| $from:expr;)*) => {$(
        impl Unit<$words> for $type {
            #[inline(always)]
            fn to_words(self) -> [u32; $words] {
                let $value = self;
                $to
            }

            #[inline(always)]
            fn from_words($from_words: [u32; $words]) -> Self {
                $from
            }

            #[inline(always)]
            unsafe fn read(address: u64) -> Self {
                let value;
                // SAFETY: the caller's promise.
                unsafe { asm!($load, out($class) value, in(reg) address, options(nostack, readonly, preserves_flags)) };
                value
            }

            #[inline(always)]
            unsafe fn write(self, address: u64) {
                // SAFETY: the caller's promise.
                unsafe { asm!($store, in($class) self, in(reg) address, options(nostack, preserves_flags)) };
            }
        }
    )*};
}

units! {
    u8, 1: reg_byte, "mov {0}, [{1}]", "mov [{1}], {0}", |v| [v.into()], |[w]| w as u8;
    i8, 1: reg_byte, "mov {0}, [{1}]", "mov [{1}], {0}", |v| [v as u32], |[w]| w as i8;
    u16, 1: reg, "movzx {0:e}, word ptr [{1}]", "mov [{1}], {0:x}", |v| [v.into()], |[w]| w as u16;
    i16, 1: reg, "movzx {0:e}, word ptr [{1}]", "mov [{1}], {0:x}", |v| [v as u32], |[w]| w as i16;
    u32, 1: reg, "mov {0:e}, [{1}]", "mov [{1}], {0:e}", |v| [v], |[w]| w;
    u64, 2: reg, "mov {0}, [{1}]", "mov [{1}], {0}",
        |v| [v as u32, (v >> 32) as u32], |[low, high]| u64::from(low) | u64::from(high) << 32;
    __m128i, 4: xmm_reg, "vmovdqu {0}, [{1}]", "vmovdqu [{1}], {0}",
        |v| bytemuck::cast(v), |words| bytemuck::cast(words);
}

/// No GPU promises to keep three words whole.
impl Unit<3> for [u32; 3] {
    #[inline(always)]
    fn to_words(self) -> [u32; 3] {
        self
    }

    #[inline(always)]
    fn from_words(words: [u32; 3]) -> Self {
        words
    }

    #[inline(always)]
    unsafe fn read(address: u64) -> Self {
        // SAFETY: the caller's promise.
        [0, 4, 8].map(|offset| unsafe { u32::read(address + offset) })
    }

    #[inline(always)]
    unsafe fn write(self, address: u64) {
        // SAFETY: the caller's promise.
        (0..).zip(self).for_each(|(index, word)| unsafe { word.write(address + 4 * index) });
    }
}

/// Reads 1, 2 or 4 bytes and extends them.
///
/// # Safety
/// The address must be readable for that many.
#[inline(always)]
pub unsafe fn read_small(address: u64, bytes: u32, signed: bool) -> u32 {
    // SAFETY: the caller's promise.
    unsafe {
        match (bytes, signed) {
            (1, false) => u8::read(address).into(),
            (1, true) => i8::read(address) as u32,
            (2, false) => u16::read(address).into(),
            (2, true) => i16::read(address) as u32,
            _ => u32::read(address),
        }
    }
}

/// Reads a unit for each of eight lanes, and gives each of its words for all the lanes.
///
/// # Safety
/// Each offset from `base` must be readable for a `T`, and the host must have AVX2.
#[inline(always)]
pub unsafe fn read_eight<T: Unit<WORDS>, const WORDS: usize>(
    base: *const u8,
    offsets: &[u32; 8],
) -> [[u32; 8]; WORDS] {
    let at = |lane: usize| base.wrapping_add(offsets[lane] as usize);
    let mut words = [[0; 8]; WORDS];
    // SAFETY: the caller's promise.
    unsafe {
        if WORDS == 4 {
            // Two 4x4 transpositions side by side, which the compiler does not find by itself.
            let a = _mm256_loadu2_m128i(at(4).cast(), at(0).cast());
            let b = _mm256_loadu2_m128i(at(5).cast(), at(1).cast());
            let c = _mm256_loadu2_m128i(at(6).cast(), at(2).cast());
            let d = _mm256_loadu2_m128i(at(7).cast(), at(3).cast());
            let low = (_mm256_unpacklo_epi32(a, b), _mm256_unpacklo_epi32(c, d));
            let high = (_mm256_unpackhi_epi32(a, b), _mm256_unpackhi_epi32(c, d));
            for (words, (first, second)) in words.chunks_exact_mut(2).zip([low, high]) {
                words[0] = bytemuck::cast(_mm256_unpacklo_epi64(first, second));
                words[1] = bytemuck::cast(_mm256_unpackhi_epi64(first, second));
            }
        } else if size_of::<T>() >= 4 {
            for (word, values) in words.iter_mut().enumerate() {
                let start = base.wrapping_add(4 * word).cast();
                *values =
                    bytemuck::cast(_mm256_i32gather_epi32::<1>(start, bytemuck::cast(*offsets)));
            }
        } else {
            words[0] =
                std::array::from_fn(|lane| at(lane).cast::<T>().read_unaligned().to_words()[0]);
        }
    }
    words
}
