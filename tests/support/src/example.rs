//! The example in `examples/`, which the demo runs and the tests run too.

use std::path::Path;
use std::process::Command;

use crate::{command, nvcc, toolchain};

/// The commands that build `kernels.ptx` and `host` in a folder, against the `libcuda` in another.
pub fn example_build(folder: &Path, libraries: &Path) -> [Command; 2] {
    let sources = install::checkout().join("examples");
    let mut device = nvcc();
    device
        .args(["-ptx", "-arch=sm_86", "-o"])
        .arg(folder.join("kernels.ptx"))
        .arg(sources.join("kernels.cu"));
    let mut host = command("cc");
    host.args(["-O1", "-Wall", "-o"]).arg(folder.join("host")).arg(sources.join("host.c"));
    host.arg("-I").arg(toolchain("cuda12/targets/x86_64-linux/include"));
    host.arg("-L").arg(libraries).args(["-lcuda", "-lm"]);
    [device, host]
}
