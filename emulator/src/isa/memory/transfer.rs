//! Loads and stores.
//!
//! Kernels may race, so each lane's access is one volatile access of the host: nothing is torn
//! that the GPU would keep whole, and nothing is assumed of what other threads do.

use std::arch::x86_64::__m128i;

use super::address::{Access, Address, Places, for_each_half};
use crate::isa::wave::{Row, WIDTH, lanes_of};
use crate::isa::{Op, wide_op};

/// What a lane moves, from the end of a mnemonic.
#[derive(Clone, Copy, Default)]
pub struct Shape {
    pub bytes: u32,
    pub signed: bool,
    /// Whether it uses only one half of the register, and whether that is the upper one.
    half: bool,
    high: bool,
}

impl Shape {
    pub fn parse(text: &str) -> Option<Shape> {
        let mut shape = Shape::default();
        for word in text.split('_') {
            match word {
                "d16" => shape.half = true,
                "hi" => shape.high = true,
                "b8" | "u8" | "byte" | "ubyte" => shape.bytes = 1,
                "b16" | "u16" | "short" | "ushort" => shape.bytes = 2,
                "i8" | "sbyte" => (shape.bytes, shape.signed) = (1, true),
                "i16" | "sshort" => (shape.bytes, shape.signed) = (2, true),
                "dword" => shape.bytes = 4,
                _ => match word.strip_prefix("dwordx") {
                    Some(words) => shape.bytes = words.parse::<u32>().ok()? * 4,
                    None => shape.bytes = word.strip_prefix('b')?.parse::<u32>().ok()? / 8,
                },
            }
        }
        Some(shape)
    }
}

#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Unaligned<T>(T);

/// # Safety
/// The address must be readable for a `T`.
#[inline(always)]
unsafe fn read<T: Copy>(address: u64) -> T {
    // SAFETY: the caller's promise.
    unsafe { (address as *const Unaligned<T>).read_volatile().0 }
}

/// # Safety
/// The address must be writable for a `T`.
#[inline(always)]
unsafe fn write<T: Copy>(address: u64, value: T) {
    // SAFETY: the caller's promise.
    unsafe { (address as *mut Unaligned<T>).write_volatile(Unaligned(value)) }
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
            (1, false) => read::<u8>(address).into(),
            (1, true) => read::<i8>(address) as u32,
            (2, false) => read::<u16>(address).into(),
            (2, true) => read::<i16>(address) as u32,
            _ => read(address),
        }
    }
}

/// A type of the host that is moved in one access, as so many registers.
trait Unit<const WORDS: usize>: Copy + 'static {
    fn to_words(self) -> [u32; WORDS];
    fn from_words(words: [u32; WORDS]) -> Self;
}

macro_rules! units {
    ($($small:ty),*; $($large:ty: $words:literal),*) => {
        $(impl Unit<1> for $small {
            #[inline(always)]
            fn to_words(self) -> [u32; 1] {
                [self as u32]
            }
            #[inline(always)]
            fn from_words([word]: [u32; 1]) -> Self {
                word as Self
            }
        })*
        $(impl Unit<$words> for $large {
            #[inline(always)]
            fn to_words(self) -> [u32; $words] {
                // SAFETY: both are plain bits of one size.
                unsafe { std::mem::transmute_copy(&self) }
            }
            #[inline(always)]
            fn from_words(words: [u32; $words]) -> Self {
                // SAFETY: as above.
                unsafe { std::mem::transmute_copy(&words) }
            }
        })*
    };
}

units!(u8, i8, u16, i16, i32; u64: 2, [u32; 3]: 3, __m128i: 4);

/// Calls a generic method with the unit for the transfer's shape.
macro_rules! with_unit {
    ($transfer:ident.$method:ident) => {
        match ($transfer.shape.bytes, $transfer.shape.signed) {
            (1, false) => $transfer.$method::<u8, 1>(),
            (1, true) => $transfer.$method::<i8, 1>(),
            (2, false) => $transfer.$method::<u16, 1>(),
            (2, true) => $transfer.$method::<i16, 1>(),
            (4, _) => $transfer.$method::<i32, 1>(),
            (8, _) => $transfer.$method::<u64, 2>(),
            (12, _) => $transfer.$method::<[u32; 3], 3>(),
            _ => $transfer.$method::<__m128i, 4>(),
        }
    };
}

/// A load into, or a store from, the registers that start at `register`.
pub struct Transfer {
    address: Address,
    shape: Shape,
    register: u16,
}

impl Transfer {
    pub fn new(address: Address, shape: Shape, register: u16) -> Transfer {
        Transfer { address, shape, register }
    }

    pub fn overwrites(&self, register: u16) -> bool {
        (self.register..self.register + self.shape.bytes.div_ceil(4) as u16).contains(&register)
    }

    pub fn load(self) -> Op {
        with_unit!(self.load_as)
    }

    pub fn store(self) -> Op {
        with_unit!(self.store_as)
    }

    fn load_as<T: Unit<WORDS>, const WORDS: usize>(self) -> Op {
        let Transfer { address, shape, register } = self;
        let shift = if shape.high { 16 } else { 0 };
        wide_op(
            #[inline(always)]
            move |wave, context| {
                for_each_half!(
                    address,
                    Access::load(size_of::<T>() as u32),
                    wave,
                    context,
                    |half, places| {
                        static NOTHING: [u32; 4] = [0; 4];
                        for lane in lanes_of((!places.active).into()) {
                            places.addresses[lane % WIDTH] = NOTHING.as_ptr() as u64;
                        }
                        let mut rows = [Row::default(); WORDS];
                        for (lane, &at) in places.addresses.iter().enumerate() {
                            // SAFETY: the address was checked, or is that of a static.
                            let words = unsafe { read::<T>(at) }.to_words();
                            for word in 0..WORDS {
                                rows[word][lane] = words[word];
                            }
                        }
                        if size_of::<T>() < 4 && shape.half {
                            let old = wave.row(register, half);
                            for lane in 0..WIDTH {
                                rows[0][lane] = old[lane] & !(0xffff << shift)
                                    | (rows[0][lane] & 0xffff) << shift;
                            }
                        }
                        for (word, row) in (0..).zip(&rows) {
                            wave.merge(register + word, half, places.active | places.outside, row);
                        }
                    }
                );
                Ok(())
            },
        )
    }

    fn store_as<T: Unit<WORDS>, const WORDS: usize>(self) -> Op {
        let Transfer { address, shape, register } = self;
        let shift = if shape.high { 16 } else { 0 };
        wide_op(
            #[inline(always)]
            move |wave, context| {
                for_each_half!(
                    address,
                    Access::store(size_of::<T>() as u32),
                    wave,
                    context,
                    |half, places| {
                        context.changed_memory |= places.global;
                        let rows: [&Row; WORDS] =
                            std::array::from_fn(|word| wave.row(register + word as u16, half));
                        for lane in lanes_of(places.active.into()) {
                            let value = T::from_words(rows.map(|row| row[lane % WIDTH] >> shift));
                            // SAFETY: the address was checked.
                            unsafe { write(places.addresses[lane % WIDTH], value) };
                        }
                    }
                );
                Ok(())
            },
        )
    }
}
