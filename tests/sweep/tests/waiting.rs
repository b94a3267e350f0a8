//! Random kernels whose threads wait for each other across branches.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

use sweep::waiting::check;

/// `CARMINE_WAITING_KERNELS=N` runs more of them.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("CARMINE_WAITING_KERNELS").map_or(96, |count| count.parse().unwrap())
}

#[test]
fn threads_meet_wherever_each_of_them_stands() {
    check(seeds());
}
