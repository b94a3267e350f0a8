//! Programs on the runtime API, built with `nvcc -cudart shared`. Each checks its own results.
//!
//! They are linked with an RPATH to NVIDIA's own libraries, which `carmine run` must overcome.

use std::fs;
use std::path::PathBuf;
use std::process::Output;

use programs::{nvidia, run, source};
use serde_json::Value;
use test_support::{
    EMULATED_TARGETS, carmine, command, exit_with, fail, scratch, succeed, toolchain,
};

/// Has nvcc build for its own default, sm_52, where CUB's blocks talk through `ld.cg` and `st.cg`.
const DEFAULT_TARGET: &str = "-Wno-deprecated-gpu-targets";

fn build(toolkit: &str, name: &str, options: &[&str]) -> PathBuf {
    let is_default = options.contains(&DEFAULT_TARGET);
    let program = scratch(&format!("runtime-{toolkit}-{name}-{is_default}")).join(name);
    let mut nvcc = command(toolchain(&format!("{toolkit}/bin/nvcc")));
    nvcc.current_dir(source("runtime")).arg(format!("{name}.cu")).args(options);
    if !is_default {
        nvcc.arg("-arch=compute_86");
    }
    nvcc.args(["-cudart", "shared", "-o"]).arg(&program);
    let libraries = nvidia(toolkit, "lib");
    nvcc.arg("-L")
        .arg(&libraries)
        .arg(format!("-Xlinker=--disable-new-dtags,-rpath,{}", libraries.display()));
    nvcc.arg("-L").arg(libraries.join("stubs"));
    if options.contains(&"-lcublas") {
        let package = toolkit.replace("cuda", "cublas");
        nvcc.arg("-I")
            .arg(nvidia(&package, "include"))
            .arg("-L")
            .arg(nvidia(&package, "lib/stubs"));
    }
    succeed(&mut nvcc);
    program
}

fn passes(toolkit: &str, name: &str, options: &[&str]) -> [Output; 2] {
    let program = build(toolkit, name, options);
    // Their work waits for later work, and the sanitizer runs one launch at a time.
    if !["per_thread", "no_waiting"].contains(&name) {
        let mut sanitized = carmine();
        sanitized.args(["run", "--emulate", "gfx1100", "--sanitize", "--"]).arg(&program);
        let said = fail(0, &mut sanitized);
        assert!(said.contains(": 0 errors, ") && !said.contains("not judged"), "{said}");
    }
    ["gfx1100", "gfx942"].map(|target| exit_with(0, &mut run(target, &program)))
}

macro_rules! programs {
    ($toolkit:ident: $($name:ident $($option:literal)*),* $(,)?) => {
        mod $toolkit {$(
            #[test]
            fn $name() {
                super::passes(stringify!($toolkit), stringify!($name), &[$($option),*]);
            }
        )*}
    };
}

programs! {
    cuda12:
    big_arguments, blas "-lcublas", cub_scan, cub_sort, debug_build "-G", errors, function_pointers,
    graph_capture, graph_conditions, graph_nodes, grid_sync, limits "-lcuda", managed, meetings, no_waiting, occupancy, per_thread "--default-stream=per-thread",
    pitched, properties, separate "separate_part.cu" "-rdc=true" "-code=sm_86,compute_86", streams,
    symbols, thrust, vector_add, virtual_functions,
}

programs! {
    cuda13: blas "-lcublas", graph_nodes, managed, properties, vector_add,
}

#[test]
fn a_call_through_a_pointer_to_no_function_is_an_error() {
    exit_with(0, &mut run("gfx1100", &build("cuda12", "stray_call", &[])));
}

#[test]
fn cub_and_thrust_for_nvccs_default_target() {
    for name in ["cub_scan", "cub_sort", "thrust"] {
        passes("cuda12", name, &[DEFAULT_TARGET]);
    }
}

#[test]
fn print() {
    for output in passes("cuda12", "print", &[]) {
        let text = String::from_utf8_lossy(&output.stdout);
        assert_eq!(text, "thread 33: pi  3.14 0xff -1099511627776 z%\ndone\n");
    }
}

#[test]
fn assertion() {
    for output in passes("cuda12", "assertion", &[]) {
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert_eq!(said.matches("threadIdx.x < limit").count(), 1, "{said}");
        assert!(said.contains("assertion.cu:") && said.contains("[39,0,0]"), "{said}");
    }
}

#[test]
fn a_failed_kernel_ends_its_launch_and_the_work_behind_it() {
    let program = build("cuda12", "faults", &["-lcuda"]);
    for target in EMULATED_TARGETS {
        let said = fail(0, &mut run(target, &program));
        // The two bad accesses. Anything more is a wave that waited in vain, or broke a rule.
        assert_eq!(said.matches("carmine emulator: ").count(), 2, "{target}: {said}");
    }
}

#[test]
fn atomics_are_never_lost_and_are_single_instructions_on_device_memory() {
    let program = build("cuda12", "remote_atomics", &[]);
    for target in ["gfx1100", "gfx942", "gfx1201"] {
        let stats = program.with_file_name(target);
        let two = format!("{target},{target}");
        succeed(run(&two, &program).env("CARMINE_EMULATOR_STATS", &stats));
        // For each wave: the pointer, and four atomics that each may look at the table first.
        let accesses = |kernel: &str| {
            let launches = fs::read_to_string(&stats).unwrap();
            let all = launches.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
            let own = all.filter(|launch| launch["kernel"] == kernel);
            let count = |launch: Value| {
                let [global, flat] = ["global", "flat"].map(|it| launch["classes"][it].as_u64());
                (global.unwrap_or(0) + flat.unwrap_or(0))
                    .div_ceil(launch["waves"].as_u64().unwrap())
            };
            own.map(count).collect::<Vec<_>>()
        };
        let (near, far) = (accesses("on_device"), accesses("elsewhere"));
        assert!(near.len() == 2 && near.iter().all(|count| *count <= 9), "{target}: {near:?}");
        assert!(far.len() == 5 && far.iter().all(|count| *count > 9), "{target}: {far:?}");
        let mut unmended = run(&two, &program);
        let said = fail(1, unmended.env("CARMINE_WITHOUT_ANSWER", "remote_atomic"));
        assert!(said.contains("rule `host-atomic` is broken"), "{said}");
    }
}

#[test]
fn kernels_that_may_print_start_on_a_machine_with_no_pcie_atomics() {
    let program = build("cuda12", "no_host_calls", &[]);
    for target in ["gfx1100", "gfx942"] {
        let output = exit_with(0, run(target, &program).env("CARMINE_EMULATOR_PCIE_ATOMICS", "0"));
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.stdout.is_empty() && said.lines().count() == 1, "{said}");
        assert!(
            said.contains("no PCIe atomics") && said.contains("printf prints nothing"),
            "{said}"
        );
    }
}

#[test]
fn a_kernel_that_never_ends_does_not_keep_the_process() {
    let mut endless = run("gfx1100", &build("cuda12", "endless", &[]));
    assert_eq!(exit_with(7, &mut endless).stdout, b"left in the buffer");
}

#[test]
fn calls_from_exit_handlers_can_be_logged() {
    let mut traced = run("gfx1100", &build("cuda13", "print", &[]));
    assert!(fail(0, traced.env("CARMINE_LOG", "trace")).contains("carmine: cuLibraryUnload["));
}
