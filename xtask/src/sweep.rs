//! `cargo xtask sweep`: the long forms of the tests in tests/sweep.

use anyhow::Result;
use test_support::cargo;

use crate::{process, toolchain};

#[derive(clap::Args)]
pub struct Args {
    /// How many random kernels to run after the forms.
    #[arg(long, value_name = "N", default_value_t = 10_000)]
    random: u64,
}

pub fn run(args: Args) -> Result<()> {
    toolchain::ROCM.ensure()?;
    toolchain::CUDA_12.ensure()?;
    let mut tests = cargo();
    tests.args([
        "test",
        "--package",
        "sweep",
        "--no-fail-fast",
        "--test",
        "forms",
        "--test",
        "random",
    ]);
    process::run(
        tests
            .env("CARMINE_SWEEP", "full")
            .env("CARMINE_RANDOM_SEEDS", format!("0..{}", args.random)),
    )
}
