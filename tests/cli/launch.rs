//! `carmine launch`, `doctor`, `targets` and `completions`.

use test_support::{exit_with, fail, succeed};

use crate::{Folder, assert_has};

/// A NumPy file of format 1.0.
fn npy(description: &str, fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header =
        format!("{{'descr': '{description}', 'fortran_order': {fortran}, 'shape': {shape}, }}");
    [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes(), data].concat()
}

const LAUNCH: &str = "launch scale.ptx --kernel scale --emulate gfx1100";

#[test]
fn arguments_come_from_the_command_line() {
    let printed =
        Folder::new("launch").run(&format!("{LAUNCH} --grid 2 --block 2 f32[]:1,-2,3,4,5 f32:10"));
    assert_eq!(printed, "0: f32[5] 10.5 -19.5 30.5 40.5 5.0\n");
}

#[test]
fn buffers_are_read_from_and_saved_to_numpy_files() {
    let folder = Folder::new("npy");
    let values = [1f32, 2.0, 3.0, 4.0, 5.0, 6.0];
    folder.write(
        "big.npy",
        npy(">f4", "False", "(2, 3)", values.map(f32::to_be_bytes).as_flattened()),
    );
    assert_eq!(folder.run(&format!("{LAUNCH} --block 6 big.npy f32:2 --save 0=out.npy")), "");
    assert!(
        folder
            .read("out.npy")
            .ends_with(values.map(|x| (2.0 * x + 0.5).to_le_bytes()).as_flattened())
    );
    assert_eq!(
        folder.run(&format!("{LAUNCH} out.npy f32:0")),
        "0: f32[2, 3] 0.5 4.5 6.5 8.5 10.5 12.5\n"
    );

    for (file, complaint) in [
        (npy("<f4", "True", "(2, 3)", &[0; 24]), "Fortran order"),
        (npy("<f4", "False", "(1000000000000,)", &[0; 24]), "not a whole NumPy file"),
        (npy("<U3", "False", "(2,)", &[0; 24]), "no integer or float type"),
    ] {
        folder.write("bad.npy", file);
        assert_has(&folder.fail(1, &format!("{LAUNCH} bad.npy f32:2")), &["bad.npy", complaint]);
    }
}

#[test]
fn arguments_must_fit_the_kernel() {
    let folder = Folder::new("launch-usage");
    for (words, complaint) in [
        ("f32[1]", "`scale` takes 2 arguments of [8, 4] bytes, not 1"),
        ("f32[1] f64:2", "argument 1 has 8 bytes"),
        ("f32[1] u8:256", "`256` is not a value of u8"),
        ("f32[1] f32:1 --save 1=x.npy", "argument 1 is not a buffer"),
    ] {
        assert_has(&folder.fail(2, &format!("{LAUNCH} {words}")), &[complaint]);
    }
    assert_has(&folder.fail(2, "launch scale.ptx --emulate gfx1100"), &["--kernel", "scale, idle"]);
}

#[test]
fn a_kernel_that_faults_is_an_error_and_not_a_crash() {
    let message = Folder::new("fault").fail(1, &format!("{LAUNCH} u64:16 f32:1"));
    assert_has(&message, &["in kernel `scale`", "error: the kernel faulted or trapped"]);
}

#[test]
fn a_code_object_runs_only_on_its_own_target() {
    let folder = Folder::new("launch-object");
    folder.run("compile scale.ptx --arch gfx1201");
    assert_eq!(
        folder.run("launch scale.hsaco --kernel scale --emulate gfx1201 f32[]:3 f32:2"),
        "0: f32[1] 6.5\n"
    );
    let message = folder.fail(1, "launch scale.hsaco --kernel idle --emulate gfx1030");
    assert_has(&message, &["scale.hsaco is for gfx1201, and the GPU is gfx1030"]);
}

#[test]
fn the_doctor_runs_a_kernel_and_says_how_to_mend_a_fault() {
    let folder = Folder::new("doctor");
    assert_has(
        &folder.run("doctor"),
        &["ok   comgr     2.8 with LLVM 19", "gave the right result"],
    );
    let output = exit_with(1, folder.carmine("doctor").env("CARMINE_CACHE_DIR", "scale.ptx/cache"));
    assert_has(&String::from_utf8_lossy(&output.stdout), &["FAIL cache", "set CARMINE_CACHE_DIR"]);
}

#[test]
fn targets_are_listed_and_detected() {
    let folder = Folder::new("targets");
    let table = folder.run("targets");
    let row = table.lines().find(|line| line.starts_with("gfx942 ")).unwrap();
    assert_has(row, &["CDNA 3", " 64 ", "gfx9-4-generic", "fine-grained memory, HMM, no textures"]);
    let detect = || folder.carmine("targets --detect");
    assert_eq!(succeed(detect().env("CARMINE_EMULATE", "gfx1030")), "gfx1030\n");
    assert_has(&fail(1, detect().env("CARMINE_EMULATE", "voodoo")), &["voodoo"]);
}

#[test]
fn completions_offer_the_public_commands() {
    let script = Folder::new("completions").run("completions bash");
    assert!(script.contains("--skip-unsupported") && !script.contains("worker"));
}
