//! `cargo xtask selftest`, and the checks that a release carries.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use test_support::cargo;

use crate::{build, process};

#[derive(clap::Args)]
pub struct Args {
    /// The options of `carmine selftest`.
    #[arg(allow_hyphen_values = true)]
    options: Vec<String>,
}

pub fn run(args: Args) -> Result<()> {
    let install = build::product("debug")?;
    export(&install.selftest_checks())?;
    process::run(Command::new(install.binary()?).arg("selftest").args(args.options))
}

/// Has the test suites write their checks into `folder`, in place of what it held. CUB's cases stay
/// out, since their PTX is the output of NVIDIA's compiler.
pub fn export(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    fs::create_dir_all(folder)?;
    for words in [
        "test --quiet --package conformance --test ptx -- _hip --skip cub::",
        "run --quiet --package sweep --example export",
    ] {
        process::output(cargo().args(words.split(' ')).env(::selftest::EXPORT_VARIABLE, folder))?;
    }
    Ok(())
}
