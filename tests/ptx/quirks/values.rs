//! What the longer reproducers must give.

use crate::hash;

/// Some have 32 ones, and some 32 leading zeros.
pub fn words(t: u32) -> [u32; 2] {
    [[u32::MAX, hash(t), hash(t)][t as usize % 3], hash(t) * u32::from(t % 5 != 1)]
}

pub fn known_bits(t: u32) -> [u64; 8] {
    let [low, high] = words(t);
    let pair = |low: u32, high: u32| u64::from(high) << 32 | u64::from(low);
    let x = pair(low, high);
    let extended = |word: u32, width: u32| {
        ((word.unbounded_shl(32 - width) as i32).unbounded_shr(32 - width) as u32).into()
    };
    let most = x | -1000i64 as u64;
    [
        x | pair(high, u32::MAX),
        x | pair(u32::MAX, low),
        !pair(high, 0),
        x | !pair(high, 0),
        x | [-1000i64, -100][t as usize % 2] as u64,
        most | most.wrapping_add(77),
        extended(high, low.count_ones()),
        extended(low, high.leading_zeros()),
    ]
}

pub fn opposite_differences(t: u32) -> [u32; 2] {
    let [a, b] = [4 * t, 4 * t + 1].map(|at| hash(at) as i32 >> 16);
    [(a - b) as u32, (b - a) as u32]
}

pub fn division_operands(t: u32) -> [u32; 4] {
    let divisor = t + 3;
    [hash(t), hash(t) >> 20, 0xff_ffff / divisor * divisor - 1, divisor]
}

pub fn narrow_division(t: u32) -> [u32; 7] {
    let [word, byte, large, divisor] = division_operands(t);
    let (short, long, byte) = (word as i16 as u32, word as i32 as u64, byte & 0xff | 1);
    let (rest, quotient) = (|by: u32| (long % u64::from(by)) as u32, large / divisor);
    [short / byte, short % byte, rest(byte), rest(7), quotient, quotient, quotient]
}
