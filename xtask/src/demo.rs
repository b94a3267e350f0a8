//! `cargo xtask demo`: CUDA source to PTX to an AMD code object, run and checked against the CPU.

use std::fs;
use std::process::Command;

use anyhow::Result;

use crate::{build, process, toolchain};

pub fn run() -> Result<()> {
    toolchain::CUDA_12.ensure()?;
    let install = build::product("debug")?;
    let folder = test_support::output_dir().with_file_name("demo");
    fs::create_dir_all(&folder)?;
    println!("\nnvcc and cc build the files of examples/ in {}", folder.display());
    for mut step in test_support::example_build(&folder, &install.library_dir()?) {
        process::run(&mut step)?;
    }
    let mut hello = test_support::nvcc();
    hello.arg(install::checkout().join("examples/hello.cu")).arg("-Wno-deprecated-gpu-targets");
    process::run(hello.args(["-o", "hello"]).current_dir(&folder))?;
    for arguments in [
        "run -- ./hello",
        "check kernels.ptx --arch gfx1100",
        "compile kernels.ptx --arch gfx1100 -o kernels.hsaco",
        "run -- ./host kernels.ptx",
    ] {
        println!("\n$ carmine {arguments}");
        let mut carmine = Command::new(install.binary()?);
        process::run(
            carmine
                .args(arguments.split(' '))
                .current_dir(&folder)
                .env("CARMINE_CACHE_DIR", folder.join("cache")),
        )?;
    }
    Ok(())
}
