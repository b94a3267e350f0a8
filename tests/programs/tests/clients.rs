//! A quick slice of `cargo xtask clients`: real programs, unmodified.

use std::process::Command;

use programs::run;
use test_support::{scratch, succeed, toolchain};

fn python(environment: &str, script: &str) -> Command {
    let mut python = run("gfx1100", &toolchain(&format!("{environment}/bin/python")));
    python.arg(install::checkout().join("xtask/clients").join(script));
    python.env("PYTHONPATH", install::checkout().join("tests/support/python"));
    python
}

#[test]
fn some_of_numbas_tests_pass() {
    let outcomes = scratch("clients-numba").join("outcomes.jsonl");
    let files = ["cudadrv/test_streams.py", "cudapy/test_matmul.py"];
    let report = succeed(python("numba-tests", "numba_suite.py").arg(outcomes).args(files));
    assert!(report.contains("100.0% of those not skipped pass"), "{report}");
}

#[test]
fn triton_matches_numpy() {
    succeed(python("triton", "triton_numpy.py").env("TRITON_CACHE_DIR", scratch("clients-triton")));
}

#[test]
fn cuda_core_runs_a_kernel_and_a_graph() {
    succeed(&mut python("numba-tests", "cuda_core.py"));
}

#[test]
fn llama_cpp_agrees_with_its_cpu_back_end_on_a_tiny_model() {
    let model = scratch("clients-llama").join("Q8_0.gguf");
    let mut quantise = run("gfx1100", &toolchain("llama/bin/llama-quantize"));
    succeed(quantise.args([&toolchain("models/tiny/f32.gguf"), &model]).arg("Q8_0"));
    let mut compare = python("gguf", "llama_compare.py");
    succeed(compare.args([toolchain("llama/bin/llama-server"), model]).args(["1,5,9", "8"]));
}
