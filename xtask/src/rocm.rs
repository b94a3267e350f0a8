//! `cargo xtask rocm`: the tests under versions of ROCm that are newer than the pinned one.

use std::os::unix::fs::symlink;

use anyhow::Result;
use test_support::{NEWEST_ROCM, cargo};

use crate::debian::Debian;
use crate::{process, test};

const ROCM_6_4: Debian =
    Debian { name: "rocm-6.4", suite: "sid", packages: &["libamdhip64-6=6.4.*"] };
const ROCM_7_2: Debian = Debian {
    name: "rocm-7.2",
    suite: "experimental",
    packages: &["libamdhip64-7=7.2.*", "libhiprtc7=7.2.*", "librocblas5=7.2.*"],
};

#[derive(clap::Args)]
pub struct Args {
    /// Run the conformance and program suites under this version alone.
    #[arg(value_parser = ["6.4", NEWEST_ROCM])]
    version: Option<String>,
    /// Only download and unpack, which is all that the tests of gfx950 need.
    #[arg(long)]
    unpack: bool,
}

pub fn run(args: Args) -> Result<()> {
    ROCM_6_4.ensure(|_| Ok(()))?;
    // The tests' launcher is linked with HIP 6, and calls nothing that HIP 7 has changed.
    ROCM_7_2.ensure(|tree| {
        Ok(symlink("libamdhip64.so.7", tree.join("usr/lib/x86_64-linux-gnu/libamdhip64.so.6"))?)
    })?;
    if args.unpack {
        return Ok(());
    }
    test::setup()?;
    let tests = |selection: &str| {
        let mut tests = cargo();
        tests.args(["test", "--no-fail-fast"]).args(selection.split(' '));
        tests
    };
    process::run(&mut tests("--package programs --test rocm -- --ignored"))?;
    for version in args.version.as_deref().map_or(vec![NEWEST_ROCM, "6.4"], |one| vec![one]) {
        eprintln!("the suites under ROCm {version}");
        for suite in [
            "conformance --test ptx",
            "programs --test driver --test runtime --test static_runtime",
        ] {
            process::run(tests(&format!("--package {suite}")).env("CARMINE_TEST_ROCM", version))?;
        }
    }
    Ok(())
}
