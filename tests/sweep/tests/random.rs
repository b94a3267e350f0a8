//! Random kernels against their direct evaluation.

/// `CARMINE_RANDOM_SEEDS=FROM..TO` picks other seeds. `CARMINE_RANDOM_REDUCE=SEED` prints the
/// smallest failing part of one kernel instead.
#[test]
fn random_kernels_compute_what_they_say() {
    if let Ok(seed) = std::env::var("CARMINE_RANDOM_REDUCE") {
        panic!("{}", sweep::random::reduce(seed.parse().unwrap(), &conformance::Gpu::all()[0]));
    }
    sweep::random::check(sweep::seeds("CARMINE_RANDOM_SEEDS", 0..240));
}

#[test]
fn a_shuffle_stays_ahead_of_the_branch_that_uses_it() {
    sweep::random::check_everywhere(&[1313, 2001, 2040]);
}

#[test]
fn values_survive_a_jump_out_of_nested_loops() {
    sweep::random::check_everywhere(&[774, 1193, 1778]);
}

#[test]
fn a_wide_factor_is_not_taken_for_a_byte() {
    sweep::random::check_everywhere(&[6498]);
}
