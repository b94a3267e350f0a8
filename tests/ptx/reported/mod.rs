//! Wrong code that has been reported of LLVM and needs control flow or memory to show.
//! tests/sweep/reported.txt has the expressions.

use conformance::{Case, test_ptx};

test_ptx!(counter_leaves_loop, Case::threads(96, counter_leaves_loop).input(&[0u32]));
test_ptx!(ballot_leaves_loop, Case::threads(64, |t| [0xaaaa_aaaa, t % 4 + 1]).input(&[0u32]));
test_ptx!(break_in_unrolled_loop, Case::threads(96, break_in_unrolled_loop).input(&[2u32, 5, 2]));

fn counter_leaves_loop(t: u32) -> [u32; 2] {
    let rounds = (1..=t).find(|i| i * i >= t).unwrap_or(1);
    [2 * rounds * rounds, rounds + t]
}

fn break_in_unrolled_loop(t: u32) -> [u32; 2] {
    match t {
        0 => [1, 1],
        1..=40 => [5, 1],
        _ => [0, 0],
    }
}
