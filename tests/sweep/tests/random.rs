//! Random kernels against their direct evaluation.

/// `CARMINE_RANDOM_SEEDS=FROM..TO` picks other seeds.
#[test]
fn random_kernels_compute_what_they_say() {
    let seeds = std::env::var("CARMINE_RANDOM_SEEDS").unwrap_or("0..240".into());
    let (from, to) = seeds.split_once("..").expect("seeds are written FROM..TO");
    sweep::random::check(from.parse().unwrap()..to.parse().unwrap());
}
