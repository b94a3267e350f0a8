//! Arithmetic that is compiled according to where its operands come from. tests/sweep has each
//! form by itself.

use conformance::{Case, test_ptx};

use crate::{hash, hashes};

const THREADS: u32 = 96;
/// As f16, a 1 with a 0 above it.
const ONE_AND_ZERO: u32 = 0x0000_3c00;

test_ptx!(
    opposite_differences,
    Case::threads(THREADS, opposite_differences).input(&hashes(4 * THREADS))
);
test_ptx!(
    narrow_division,
    Case::threads(THREADS, narrow_division)
        .input(&(0..THREADS).flat_map(division_operands).collect::<Vec<_>>())
);
test_ptx!(
    halves_as_a_single,
    Case::threads(THREADS, |_| [0f32, -0f32]).input(&[ONE_AND_ZERO; 2 * THREADS as usize])
);
test_ptx!(
    known_bits,
    Case::threads(THREADS, known_bits).input(&(0..THREADS).flat_map(words).collect::<Vec<_>>())
);
test_ptx!(
    constant_choices,
    Case::threads(THREADS, |_| [3 * u64::from(ONE_AND_ZERO), 2.5f64.to_bits()])
        .input(&[0, ONE_AND_ZERO].repeat(THREADS as usize))
);

/// Some have 32 ones, and some 32 leading zeros.
fn words(t: u32) -> [u32; 2] {
    [[u32::MAX, hash(t), hash(t)][t as usize % 3], hash(t) * u32::from(t % 5 != 1)]
}

fn known_bits(t: u32) -> [u64; 8] {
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

fn opposite_differences(t: u32) -> [u32; 2] {
    let [a, b] = [4 * t, 4 * t + 1].map(|at| hash(at) as i32 >> 16);
    [(a - b) as u32, (b - a) as u32]
}

fn division_operands(t: u32) -> [u32; 4] {
    let divisor = t + 3;
    [hash(t), hash(t) >> 20, 0xff_ffff / divisor * divisor - 1, divisor]
}

fn narrow_division(t: u32) -> [u32; 7] {
    let [word, byte, large, divisor] = division_operands(t);
    let (short, long, byte) = (word as i16 as u32, word as i32 as u64, byte & 0xff | 1);
    let (rest, quotient) = (|by: u32| (long % u64::from(by)) as u32, large / divisor);
    [short / byte, short % byte, rest(byte), rest(7), quotient, quotient, quotient]
}
