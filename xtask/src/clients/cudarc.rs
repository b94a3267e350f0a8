//! cudarc's own tests of the driver API and NVRTC.

use std::process::Command;

use anyhow::Result;

use super::{Bench, nvrtc_folder};
use crate::{process, toolchain};

/// cudarc's tests that time the hardware, and why each cannot hold without it.
const LEFT_OUT: [(&str, &str); 2] = [
    (
        "test_pinned_copy_is_faster",
        "it wants pinned copies 1.5 times as fast as pageable ones, and both are copies by the CPU",
    ),
    (
        "test_default_pinned_host_reads_are_faster_than_write_combined",
        "it wants write-combined memory to read half as fast, and it is ordinary memory",
    ),
];

pub(super) fn run(bench: Bench) -> Result<()> {
    let source = toolchain::crate_source("cudarc", "0.19.10")?;
    // Cargo would take a folder inside the checkout for a member of its workspace.
    let copy = tempfile::tempdir()?;
    process::run(Command::new("cp").arg("-R").arg(source.join(".")).arg(copy.path()))?;
    let tests = |bench: &Bench| -> Result<Command> {
        let mut cargo = bench.command(test_support::cargo().get_program())?;
        cargo.env("LD_LIBRARY_PATH", nvrtc_folder()?);
        cargo.current_dir(copy.path()).env("CARGO_TARGET_DIR", bench.folder.join("cudarc"));
        cargo.args(["test", "--quiet", "--lib", "--no-default-features"]);
        cargo.args(["--features", "std,driver,nvrtc,dynamic-loading,cuda-12090", "--", "--exact"]);
        Ok(cargo)
    };

    // They share one context, which one test may not wait for while another captures a stream in it.
    let mut usual = tests(&bench)?;
    usual.arg("--test-threads=1");
    for (test, reason) in LEFT_OUT {
        println!("left out, as it fails on the emulator: {test}\n    {reason}");
        usual.arg("--skip").arg(format!("driver::safe::core::tests::{test}"));
    }
    process::run(&mut usual)?;

    // Those that cudarc ignores need two GPUs, or a process of their own.
    let two_gpus = Bench { target: format!("{0},{0}", bench.target), ..bench };
    let ignored = process::output(tests(&two_gpus)?.args(["--ignored", "--list"]))?;
    let names = ignored.lines().filter_map(|line| line.strip_suffix(": test"));
    let outcomes: Vec<_> =
        names.map(|name| process::run(tests(&two_gpus)?.args(["--ignored", name]))).collect();
    outcomes.into_iter().collect()
}
