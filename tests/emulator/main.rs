//! The emulator under AMD's HIP, with none of our compiler in the loop: hiprtc builds the kernels.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod rules;

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use test_support::{
    can_run, emulated_python, exit_with, fail, on_targets, output_dir, scratch, succeed,
};

fn native(target: &str) -> Command {
    emulated_python("tests/emulator/native.py", target)
}

fn scenario(name: &str, target: &str) -> Command {
    let mut command = emulated_python("tests/emulator/system.py", target);
    command.arg(name);
    command
}

/// The folder with what the kernels give on the CPU.
static REFERENCE: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = scratch("emulator-reference");
    succeed(native("gfx1100").arg("reference").arg(&folder));
    folder
});

fn matches_the_cpu(target: &str, level: &str) {
    let count = succeed(native(target).arg("kernels").arg(&*REFERENCE).arg(level));
    assert!(count.trim().parse::<u32>().unwrap() >= 60);
    // The library must keep its bounds even where the hardware is as inexact as it may be.
    let stress = if level == "-O0" { "0" } else { "1" };
    succeed(native(target).args(["math", level]).env("CARMINE_EMULATOR_STRESS", stress));
}

fn unoptimised(target: &str) {
    matches_the_cpu(target, "-O0");
}

fn optimised(target: &str) {
    matches_the_cpu(target, "-O3");
}

fn through_llvm_22(target: &str) {
    if can_run(target) {
        matches_the_cpu(target, "llvm22");
    }
}

on_targets!(through_llvm_22: gfx1030 gfx1100 gfx1153 gfx1201 gfx90a gfx942 gfx950);
on_targets!(unoptimised: gfx1030 gfx1100 gfx1151 gfx1200 gfx1201 gfx90a gfx942);
on_targets!(optimised: gfx1030 gfx1100 gfx1151 gfx1200 gfx1201 gfx90a gfx942);

#[test]
fn the_new_instructions_of_gfx950_match_their_models() {
    if can_run("gfx950") {
        let mut command = emulated_python("tests/emulator/cdna4.py", "gfx950");
        let count = succeed(command.env("TRITON_CACHE_DIR", output_dir().join("triton-cache")));
        assert!(count.trim().parse::<u32>().unwrap() >= 40);
    }
}

/// Poison, waiting blocks, grid sync, malloc and printf.
fn serves_kernels(target: &str) {
    let printed = succeed(&mut scenario("services", target));
    let mut lines: Vec<_> = printed.lines().collect();
    lines.sort_unstable();
    assert_eq!(lines, ["block 0 says hello 1.50", "block 1 says hello 1.50"]);
}

on_targets!(serves_kernels: gfx1030 gfx1100 gfx1201 gfx90a gfx942);

fn names_each_fault(target: &str) {
    let mut command = scenario("faults", target);
    command.env("CARMINE_EMULATOR_PATIENCE", "1").env("CARMINE_EMULATOR_THREADS", "1");
    let output = exit_with(0, &mut command);
    assert_eq!(String::from_utf8_lossy(&output.stdout), "[1, 1, 1, 2, 3, 4, 5, 1]\n");
    let messages = String::from_utf8_lossy(&output.stderr);
    let mut messages = messages.split("carmine emulator: ").skip(1);
    for parts in [
        &[
            "4-byte store at 0x",
            "0 bytes past the end of the allocation of 600 bytes",
            "`fill`, block (2, 0, 0), thread (22, 0, 0)",
            "global_store",
        ][..],
        &["at 0x28 in LDS, outside the launch's 40 bytes", "thread (10, 0, 0)", ": ds_"],
        &[
            "in scratch, outside the thread's",
            "`overrun_scratch`, block (0, 0, 0), thread (5, 0, 0)",
        ],
        &["an atomic on 4 bytes, 2 past a multiple of that", "global_atomic_add"],
        &["does not know this form of `s_sethalt`", "kernel `unknown`", "at 0x"],
        &["the kernel trapped", "s_trap 2"],
        &["every wave has been waiting for 1 s", "`wait_for_ever`"],
        &["4-byte store at 0x", "`fill`"],
    ] {
        let message = messages.next().unwrap();
        parts.iter().for_each(|part| assert!(message.contains(part), "no `{part}` in {message}"));
    }
}

on_targets!(names_each_fault: gfx1030 gfx1100 gfx942);

#[test]
fn a_fault_with_no_handler_aborts() {
    let output = scenario("unhandled_fault", "gfx1100").output().unwrap();
    assert_eq!(output.status.signal(), Some(6));
    assert!(String::from_utf8_lossy(&output.stderr).contains("at 0x0, outside any allocation"));
}

#[test]
fn a_seed_gives_its_own_repeatable_order() {
    let order = |seed| {
        let mut command = scenario("tickets", "gfx1100");
        succeed(command.env("CARMINE_EMULATOR_THREADS", "1").env("CARMINE_EMULATOR_SEED", seed))
    };
    let shuffled = order("1");
    assert_eq!(shuffled, order("1"));
    assert_ne!(shuffled, order("2"));
}

#[test]
fn stress_uses_the_room_that_the_manuals_give() {
    let errors = |stress| -> Vec<f64> {
        let mut command = scenario("reciprocal_errors", "gfx1100");
        let printed = succeed(command.env("CARMINE_EMULATOR_STRESS", stress));
        printed.split_whitespace().map(|error| error.parse().unwrap()).collect()
    };
    assert!(errors("0").iter().all(|&error| error <= 0.5));
    let stressed = errors("1");
    assert!((0.9..=1.0).contains(&stressed[0]), "{stressed:?}");
    assert!((2f64.powi(28)..=2f64.powi(29)).contains(&stressed[1]), "{stressed:?}");
}

#[test]
fn statistics_count_a_launch() {
    let path = scratch("emulator-statistics").join("launches.jsonl");
    succeed(scenario("fill", "gfx942").env("CARMINE_EMULATOR_STATS", &path));
    let text = fs::read_to_string(path).unwrap();
    let line: serde_json::Value = serde_json::from_str(text.lines().last().unwrap()).unwrap();
    // Five blocks of 96 threads are ten waves of 64, and each stores once.
    assert_eq!((&line["kernel"], &line["waves"]), (&"fill".into(), &10.into()));
    assert_eq!(line["classes"]["global"], 10);
    let classes = line["classes"].as_object().unwrap().values();
    assert_eq!(line["instructions"], classes.map(|count| count.as_u64().unwrap()).sum::<u64>());
}

#[test]
fn copies_and_fills() {
    succeed(&mut scenario("copies", "gfx1100"));
    succeed(&mut scenario("copies", "gfx942"));
}

#[test]
fn streams_wait_for_each_other() {
    succeed(&mut scenario("streams", "gfx1100"));
    succeed(&mut scenario("streams", "gfx942"));
}

#[test]
fn two_different_devices() {
    succeed(&mut scenario("two_devices", "gfx1100,gfx942"));
}

#[test]
fn memory_is_shared_with_another_process() {
    succeed(&mut scenario("share_memory", "gfx1100"));
}

#[test]
fn a_process_can_exit_while_a_kernel_runs() {
    succeed(&mut scenario("exit_while_running", "gfx1100"));
}

#[test]
fn bad_settings_are_named() {
    assert!(fail(1, &mut scenario("initialise", "gfx906")).contains("gfx906 is not emulated"));
    let message = fail(1, scenario("initialise", "gfx1100").env("CARMINE_EMULATOR_THREADS", "0"));
    assert!(message.contains("CARMINE_EMULATOR_THREADS is `0`, but must be a number above 0"));
}
