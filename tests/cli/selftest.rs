//! `carmine selftest`, on a few checks of its own. `cargo xtask dist` runs a release's.

use std::fs;

use ::selftest::{Check, Expected, Launch};
use test_support::exit_with;

use crate::{Folder, assert_has};

/// A check whose kernel has this body, and must leave 7 at `out`.
fn save(folder: &Folder, name: &str, body: &str, error: Option<&str>) {
    let ptx = format!(
        ".version 8.0\n.target sm_80\n.address_size 64\n\
         .visible .entry k(.param .u64 input, .param .u64 output) {{\n\
         .reg .b64 out; ld.param.u64 out, [output]; {body} }}"
    );
    let launch = Launch {
        kernel: "k".into(),
        grid: [1; 3],
        block: [1; 3],
        shared_bytes: 0,
        is_on_host: false,
        input: Vec::new(),
        output: Expected::exactly(7u32.to_le_bytes().into(), 4),
    };
    let (group, name, error) = ("trial".into(), name.into(), error.map(String::from));
    let checks = folder.0.join("checks");
    fs::create_dir_all(&checks).unwrap();
    Check { group, name, ptx, launches: vec![launch], error, ..Check::default() }
        .save(&checks)
        .unwrap();
}

#[test]
fn the_report_names_the_machine_and_each_failure() {
    let folder = Folder::new("selftest");
    save(&folder, "good_value", "st.global.u32 [out], 7;", None);
    save(&folder, "good_trap", "trap;", Some("CUDA_ERROR_LAUNCH_FAILED"));
    save(&folder, "wrong_value", "st.global.u32 [out], 8;", None);
    save(&folder, "wrong_place", "st.global.u32 [out + 4], 7;", None);
    save(&folder, "wrong_address", "st.global.u32 [out + 0x7000000000], 7;", None);
    save(&folder, "wrong_success", "", Some("CUDA_ERROR_ASSERT"));
    let selftest = "selftest --emulate gfx942 --checks checks";
    let summary = folder.run(&format!("{selftest} --only good -o good.txt"));
    assert_has(&summary, &["2 of   2 passed: trial", "The report is in good.txt."]);

    exit_with(1, &mut folder.carmine(selftest));
    assert_has(
        &String::from_utf8(folder.read("carmine-selftest.txt")).unwrap(),
        &[
            concat!("Carmine    ", env!("CARGO_PKG_VERSION")),
            "GPU        Carmine emulator (gfx942), gfx942",
            "HIP        6.3 at ",
            "generator  comgr, LLVM 19",
            "2 of   6 passed: trial",
            "FAIL wrong_value\nkernel k: 1 outputs differ:\n  [0] is 0x8, not 0x7",
            "FAIL wrong_place\nkernel k: it wrote past its output",
            "FAIL wrong_address\nkernel k: cuCtxSynchronize failed with CUDA_ERROR_ILLEGAL_ADDRESS\ncarmine emulator:",
            "FAIL wrong_success\nthe launch succeeded; expected CUDA_ERROR_ASSERT",
        ],
    );
}

#[test]
fn a_hang_and_a_gpu_that_does_not_start_are_findings() {
    let folder = Folder::new("selftest-lost");
    save(&folder, "endless", "again: red.global.add.u32 [out], 1; bra again;", None);
    let report = |words: &str, hip: &str| {
        let mut selftest =
            folder.carmine(&format!("selftest --checks checks -o - --emulate {words}"));
        String::from_utf8(exit_with(1, selftest.env("CARMINE_HIP", hip)).stdout).unwrap()
    };
    assert_has(&report("gfx1100 --timeout 2", ""), &["FAIL ", "no answer after 2 s"]);
    assert_has(
        &report("gfx1100", "/absent"),
        &["FAIL starting the GPU", "cannot load HIP: /absent"],
    );
}

#[test]
fn checks_that_are_missing_or_damaged_are_errors() {
    let folder = Folder::new("selftest-damaged");
    assert_has(&folder.fail(1, "selftest --checks checks"), &["cannot read the checks in checks"]);
    save(&folder, "any", "", None);
    assert_has(&folder.fail(1, "selftest --checks checks --only other"), &["is named `other`"]);
    folder.write("checks/damaged", "text");
    assert_has(&folder.fail(1, "selftest --checks checks"), &["checks/damaged"]);
}
