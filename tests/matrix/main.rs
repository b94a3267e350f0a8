//! Tensor-core PTX on each kind of matrix unit, and on a GPU with none. All on the emulator.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use test_support::{
    can_run, carmine, emulated_python, nvcc, on_targets, output_dir, product, ptxas, scratch,
    succeed, toolchain,
};

/// A kernel for every form, accepted by NVIDIA's assembler.
static FORMS: LazyLock<PathBuf> = LazyLock::new(|| {
    let ptx = scratch("matrix-forms").join("forms.ptx");
    succeed(emulated_python("tests/matrix/forms.py", "gfx1100").arg("write").arg(&ptx));
    succeed(
        ptxas().args(["-arch=sm_90", "-O0"]).arg(&ptx).arg("-o").arg(ptx.with_extension("cubin")),
    );
    ptx
});

static GEMM: LazyLock<PathBuf> = LazyLock::new(|| {
    let program = scratch("matrix-gemm").join("gemm");
    let mut command = nvcc();
    command
        .args(["-arch=compute_80", "-cudart", "shared", "-L"])
        .arg(product().library_dir().unwrap());
    succeed(command.arg(install::checkout().join("tests/matrix/gemm.cu")).arg("-o").arg(&program));
    program
});

fn run_on(target: &str) -> Command {
    let mut command = carmine();
    command.args(["run", "--emulate", target, "--"]);
    command
}

fn triton(command: &mut Command) {
    succeed(command.env("TRITON_CACHE_DIR", output_dir().join("triton-cache")));
}

fn every_form_matches_its_model(target: &str) {
    if !can_run(target) {
        return;
    }
    let object = FORMS.with_extension(target);
    succeed(carmine().arg("compile").arg(&*FORMS).args(["--arch", target, "-o"]).arg(&object));
    succeed(emulated_python("tests/matrix/forms.py", target).arg("check").arg(object));
}

/// Checks the emulator's matrix units with kernels that our compiler has no part in.
fn tritons_amd_builds_match_numpy(target: &str) {
    if !can_run(target) {
        return;
    }
    let mut command = emulated_python("tests/matrix/triton_clients.py", target);
    if target == "gfx1100" {
        // In the i8 kernel, LLVM drops the wait of a release fence at the head of the loop.
        command.env("CARMINE_EMULATOR_ALLOW", "barrier-wait");
    }
    triton(command.args(["native", target]));
}

fn tritons_ptx_matches_numpy(target: &str) {
    let (mut command, tests) = (run_on(target), install::checkout().join("tests"));
    command.arg(toolchain("triton/bin/python")).arg(tests.join("matrix/triton_clients.py"));
    triton(command.arg("cuda").env("PYTHONPATH", tests.join("support/python")));
}

fn a_wmma_gemm_matches_the_cpu(target: &str) {
    assert_eq!(succeed(run_on(target).arg(&*GEMM)), "3072 of 3072 right\n");
}

#[test]
fn every_form_matches_its_model_on_the_interpreter() {
    let (mut command, tests) = (carmine(), install::checkout().join("tests"));
    command
        .args(["run", "--emulate", "gfx1100", "--sanitize", "--"])
        .arg(toolchain("triton/bin/python"));
    command.arg(tests.join("matrix/forms.py")).arg("check").arg(&*FORMS);
    succeed(command.env("PYTHONPATH", tests.join("support/python")));
}

on_targets!(every_form_matches_its_model: gfx1030 gfx1100 gfx1201 gfx90a gfx942 gfx950);
on_targets!(tritons_amd_builds_match_numpy: gfx1100 gfx1201 gfx90a gfx942 gfx950);
on_targets!(tritons_ptx_matches_numpy: gfx1030 gfx1100 gfx1201 gfx90a gfx942);
on_targets!(a_wmma_gemm_matches_the_cpu: gfx1030 gfx1100 gfx1201 gfx90a gfx942);
