//! Integers and bit fields in 64-bit words.

use ptx_parser::Type;

/// The lowest `bits` bits set.
#[inline]
pub fn mask(bits: u32) -> u64 {
    if bits >= 64 { u64::MAX } else { (1 << bits) - 1 }
}

/// The positions of the set bits.
pub fn each_bit(mut bits: u32) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}

/// The number in up to 8 little-endian bytes.
#[inline]
pub fn from_bytes(bytes: &[u8]) -> u64 {
    match *bytes {
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
        _ => bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}

/// Fills up to 8 bytes with the low bytes of `word`.
#[inline]
pub fn to_bytes(word: u64, bytes: &mut [u8]) {
    match bytes.len() {
        4 => bytes.copy_from_slice(&word.to_le_bytes()[..4]),
        8 => bytes.copy_from_slice(&word.to_le_bytes()),
        length => bytes.copy_from_slice(&word.to_le_bytes()[..length]),
    }
}

/// Applies `operation` to the elements, `bits` wide, that are packed in `total` bits.
#[inline]
pub fn each_element<const N: usize>(
    (bits, total): (u32, u32),
    operands: [u64; N],
    operation: impl Fn([u64; N]) -> u64,
) -> u64 {
    let element =
        |at: u32| (operation(operands.map(|it| it >> at & mask(bits))) & mask(bits)) << at;
    if bits == total { operation(operands) } else { element(0) | element(bits) }
}

/// An integer type of at most 64 bits.
#[derive(Clone, Copy)]
pub struct Integer {
    pub bits: u32,
    pub is_signed: bool,
}

impl Integer {
    pub const S32: Integer = Integer { bits: 32, is_signed: true };

    /// The type, or that of its elements.
    pub fn of(ty: Type) -> Integer {
        Integer { bits: ty.element().bits().min(64), is_signed: ty.is_signed() }
    }

    pub fn with_bits(self, bits: u32) -> Integer {
        Integer { bits, ..self }
    }

    /// Extends the low bits of `word` to 64, by sign or by zero.
    #[inline]
    pub fn extend(self, word: u64) -> u64 {
        let unused = 64 - self.bits;
        match self.is_signed {
            true => ((word << unused) as i64 >> unused) as u64,
            false => word << unused >> unused,
        }
    }

    /// The number in the low bits of `word`.
    #[inline]
    pub fn value(self, word: u64) -> i128 {
        if self.is_signed { (self.extend(word) as i64).into() } else { self.extend(word).into() }
    }

    /// The number in the `nth` field of this type's width.
    #[inline]
    pub fn field(self, word: u64, nth: u32) -> i128 {
        self.value(word >> (nth * self.bits))
    }

    #[inline]
    pub fn saturate(self, value: i128) -> i128 {
        let lowest = if self.is_signed { -1 << (self.bits - 1) } else { 0 };
        value.clamp(lowest, lowest + i128::from(mask(self.bits)))
    }
}
