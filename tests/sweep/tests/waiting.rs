//! Random kernels whose threads wait for each other across branches.

/// `CARMINE_WAITING_KERNELS=N` runs more of them.
#[test]
fn threads_meet_wherever_each_of_them_stands() {
    let count = std::env::var("CARMINE_WAITING_KERNELS").map_or(96, |count| count.parse().unwrap());
    sweep::waiting::check(0..count);
}
