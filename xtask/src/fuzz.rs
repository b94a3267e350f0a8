//! `cargo xtask fuzz`: runs a target of `fuzz/` under cargo-fuzz, from seeds made on the spot.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use test_support::{cargo, nvcc};

use crate::{build, process, toolchain};

const CARGO_FUZZ: &str = "cargo-fuzz@0.13.2";

#[derive(clap::Args)]
pub struct Args {
    /// What to fuzz.
    #[arg(value_parser = ["ptx", "fatbin", "loader"])]
    target: String,
    /// For how long.
    #[arg(long, default_value_t = 20)]
    minutes: u32,
}

pub fn run(Args { target, minutes }: Args) -> Result<()> {
    toolchain::ROCM.ensure()?;
    let tool = toolchain::ensure("cargo-fuzz", CARGO_FUZZ, |root| {
        process::run(
            cargo().args(["install", "--quiet", "--locked", CARGO_FUZZ, "--root"]).arg(root),
        )
    })?;
    let corpus = install::checkout().join("fuzz/corpus").join(&target);
    fs::create_dir_all(&corpus)?;
    let mut fuzz = Command::new(tool.join("bin/cargo-fuzz"));
    fuzz.current_dir(install::checkout())
        .args(["fuzz", "run", "--sanitizer", "none", &target])
        .arg(&corpus);
    match &*target {
        // Further folders are read as seeds, with all below them.
        "ptx" => _ = fuzz.args(["tests/ptx", "tests/cli/inputs"]),
        "fatbin" => container_seeds(&corpus)?,
        _ => code_object_seeds(&corpus)?,
    }
    process::run(fuzz.args([
        "--",
        "-max_len=20000",
        "-timeout=20",
        "-rss_limit_mb=4096",
        &format!("-max_total_time={}", minutes * 60),
    ]))
}

fn container_seeds(corpus: &Path) -> Result<()> {
    toolchain::CUDA_12.ensure()?;
    let forms = [
        "-fatbin",
        "-fatbin -no-compress",
        "-fatbin -compress-mode=size",
        "-cubin -lineinfo",
        "-c",
        "-dc",
        "-lib",
    ];
    forms.iter().enumerate().try_for_each(|(index, form)| {
        let source = install::checkout().join("tests/cli/inputs/app.cu");
        process::run(
            nvcc()
                .args(form.split(' '))
                .arg("-arch=sm_86")
                .arg(source)
                .arg("-o")
                .arg(corpus.join(format!("seed{index}"))),
        )
    })
}

fn code_object_seeds(corpus: &Path) -> Result<()> {
    let carmine = build::product("debug")?.binary()?;
    [("gfx1100", "memory/variables"), ("gfx942", "control/recursion")].iter().try_for_each(
        |(target, case)| {
            let source = install::checkout().join(format!("tests/ptx/{case}.ptx"));
            process::run(
                Command::new(&carmine)
                    .args(["compile", "--arch", target, "-o"])
                    .arg(corpus.join(target))
                    .arg(source),
            )
        },
    )
}
