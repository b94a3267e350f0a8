//! What nvcc makes of real CUDA sources.

use std::fs;

use conformance::{Gpu, Request};
use test_support::{EMULATED_TARGETS, example_build, fail, product, succeed, toolchain};

use crate::{Folder, assert_has};

#[test]
fn a_c_program_runs_six_kernels_and_matches_the_cpu() {
    let folder = Folder::new("example");
    for mut step in example_build(&folder.0, &product().library_dir().unwrap()) {
        succeed(&mut step);
    }
    for target in EMULATED_TARGETS {
        let printed = folder.run(&format!("run --emulate {target} -- ./host kernels.ptx"));
        assert_has(&printed, &[target, "all 6 kernels match the CPU"]);
    }

    // The program does notice a wrong result.
    let ptx = String::from_utf8(folder.read("kernels.ptx")).unwrap();
    folder.write("wrong.ptx", ptx.replace("rsqrt.approx", "sqrt.approx"));
    fail(1, &mut folder.carmine("run --emulate gfx1100 -- ./host wrong.ptx"));
}

#[test]
fn all_of_candles_core_kernels_compile_to_code_objects_that_hip_loads() {
    let (folder, gpu) = (Folder::new("candle"), Gpu::emulated("gfx1100", &[]));
    let mut total = 0;
    for name in ["unary", "binary", "reduce"] {
        let source = toolchain(&format!("corpus/candle-core/{name}.ptx"));
        succeed(folder.carmine("compile --arch gfx1100 --skip-unsupported -o out").arg(&source));
        let text = fs::read_to_string(source).unwrap();
        let mut entries: Vec<_> =
            text.split(".entry ").skip(1).map(|rest| rest.split('(').next().unwrap()).collect();
        entries.sort_unstable();
        assert_eq!(folder.kernels("out"), entries);
        gpu.run_code(&Request { image: folder.read("out").into(), launches: Vec::new() }).unwrap();
        total += entries.len();
    }
    assert_eq!(total, 266);
}

#[test]
fn the_output_does_not_depend_on_the_number_of_workers() {
    let folder = Folder::new("jobs");
    for jobs in ["1", "3"] {
        let mut compile = folder.carmine(&format!("compile --arch gfx942 -j {jobs} -o {jobs}"));
        succeed(compile.arg(toolchain("corpus/candle-core/unary.ptx")));
    }
    assert!(folder.read("1") == folder.read("3"));
}
