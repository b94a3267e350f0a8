//! `cargo xtask record`: a folder to carry to a machine with an NVIDIA GPU, which runs the
//! conformance kernels and the sweeps' slice there and writes their outputs.

use std::fs;

use anyhow::Result;
use test_support::{Part, cargo, output_dir};

use crate::{process, toolchain};

pub fn run() -> Result<()> {
    toolchain::ROCM.ensure()?;
    toolchain::CUDA_12.ensure()?;
    let folder = output_dir().with_file_name("record");
    let requests = folder.join("requests");
    if requests.exists() {
        fs::remove_dir_all(&requests)?;
    }
    fs::create_dir_all(&requests)?;
    // With this variable the tests write out what they would give to a CUDA driver.
    for selection in [
        &["conformance", "--test", "ptx", "--", "--skip", "_hip"][..],
        &["sweep", "--test", "forms", "--test", "chains"],
    ] {
        let mut tests = cargo();
        process::output(
            tests
                .args(["test", "--quiet", "--package"])
                .args(selection)
                .env("CARMINE_TEST_EXPORT", &requests),
        )?;
    }
    Part::Package("launcher").build(output_dir())?;
    fs::copy(output_dir().join("cuda-launcher"), folder.join("cuda-launcher"))?;
    println!(
        "{} holds {} requests and a program that needs only NVIDIA's driver. In that folder, run\n\n    \
         ./cuda-launcher record requests GPU.msgpack\n\nand commit the file in tests/ptx/recorded/.",
        folder.display(),
        fs::read_dir(&requests)?.count(),
    );
    Ok(())
}
