//! `cargo xtask sweep`: the long forms of the tests in tests/sweep and tests/emulator.

use anyhow::Result;
use test_support::{EMULATED_TARGETS, cargo};

use crate::{process, test};

#[derive(clap::Args)]
pub struct Args {
    /// Force this code generator on every target.
    #[arg(long, value_parser = ["comgr", "llvm22"])]
    generator: Option<String>,
    /// How many random expressions of each of two kinds to run after the forms.
    #[arg(long, value_name = "N", default_value_t = 20_000)]
    chains: u64,
    /// How many random kernels to run after those.
    #[arg(long, value_name = "N", default_value_t = 10_000)]
    random: u64,
}

pub fn run(args: Args) -> Result<()> {
    test::setup()?;
    let test = |name| {
        let mut test = cargo();
        test.args(["test", "--package", "sweep", "--test", name]);
        if let Some(generator) = &args.generator {
            test.env("CARMINE_CODE_GENERATOR", generator);
        }
        // On RDNA 4, LLVM 19 can be checked for everything but the hazard that it does not know.
        if args.generator.as_deref() == Some("comgr") {
            test.env("CARMINE_EMULATOR_ALLOW", "sgpr-hazard");
        }
        test
    };
    process::run(cargo().args(["test", "--package", "emulator_tests", "--", "--ignored"]))?;
    process::run(test("forms").env("CARMINE_SWEEP", "full"))?;
    process::run(
        test("chains")
            .env("CARMINE_CHAINS", format!("0..{}", args.chains))
            .env("CARMINE_TEST_TARGETS", EMULATED_TARGETS.join(",")),
    )?;
    process::run(test("random").env("CARMINE_RANDOM_SEEDS", format!("0..{}", args.random)))
}
