//! Bad input gives one clear message, the stated exit status, and no output file.

use std::{fs, io};

use test_support::{exit_with, fail};

use crate::{Folder, SCALE, assert_has};

#[track_caller]
fn refusal(name: &str, ptx: &str) -> String {
    let folder = Folder::new(name);
    folder.write("bad.ptx", ptx);
    folder.write("kept", "old");
    let files = || fs::read_dir(&folder.0).unwrap().count();
    let before = files();
    let message = folder.fail(1, "compile bad.ptx --arch gfx1100 -o out");
    assert_eq!(folder.fail(1, "compile bad.ptx --arch gfx1100 -o kept"), message);
    assert_eq!((files(), &*folder.read("kept")), (before, &b"old"[..]));
    assert!(message.starts_with("error: ") && !message.contains("\nerror:"), "{message}");

    let check = exit_with(1, &mut folder.carmine("check bad.ptx --arch gfx1100"));
    let told = String::from_utf8([check.stderr, check.stdout].concat()).unwrap();
    assert_eq!(told.matches(message.lines().next().unwrap()).count(), 1, "{told}");
    message
}

#[test]
fn a_syntax_error() {
    let message = refusal("syntax", &SCALE.replace("%r0, %ctaid.x;", "%r0 %ctaid.x;"));
    assert_has(&message, &["bad.ptx:17:17", "mov.u32 %r0 %ctaid.x;", "expected"]);
}

#[test]
fn a_syntax_error_in_a_function_that_no_kernel_calls() {
    assert_has(
        &refusal("unreached", &format!("{SCALE}.func unused() {{ mov.u32 , ; }}")),
        &["bad.ptx:32:"],
    );
}

#[test]
fn an_unknown_instruction() {
    let message = refusal("instruction", &SCALE.replace("fma.rn", "frobnicate.rn"));
    assert_has(&message, &["bad.ptx:23:5", "unknown instruction", "frobnicate"]);
}

#[test]
fn an_undeclared_register() {
    let message = refusal("register", &SCALE.replace("%r2, %tid.x", "%r3, %tid.x"));
    assert_has(&message, &["bad.ptx:19:13", "`%r3`", "declared"]);
}

#[test]
fn an_empty_file() {
    assert_has(&refusal("empty", ""), &["bad.ptx", "empty"]);
}

#[test]
fn bad_usage() {
    let folder = Folder::new("usage");
    let message = folder.fail(2, "compile scale.ptx --arch gfx9999 -o out");
    assert_has(&message, &["unknown target `gfx9999`", "gfx1100"]);
    assert!(!folder.0.join("out").exists());
    assert_has(&folder.fail(2, "check scale.ptx --arch gfx1100:xnack+"), &["takes no features"]);
    assert_has(&folder.fail(2, "compile scale.ptx --arch gfx1100 -j 0"), &["--jobs"]);
}

#[test]
fn a_missing_file_or_a_folder() {
    let folder = Folder::new("missing");
    assert_has(
        &folder.fail(1, "compile nothing.ptx --arch gfx1100"),
        &["cannot read nothing.ptx: No such file"],
    );
    assert_has(&folder.fail(1, "compile . --arch gfx1100"), &["cannot read .: Is a directory"]);
}

#[test]
fn a_closed_pipe_is_no_crash() {
    let folder = Folder::new("closed");
    let closed = || io::pipe().unwrap().1;
    for words in
        ["targets", "check mixed.ptx --arch gfx1100", "compile scale.ptx --arch gfx1100 --emit asm"]
    {
        assert_eq!(fail(1, folder.carmine(words).stdout(closed())), "");
    }
    for (status, words) in [
        (0, "compile mixed.ptx --arch gfx1100 --skip-unsupported"),
        (1, "compile nothing.ptx --arch gfx1100"),
        (1, "launch scale.ptx --kernel scale --emulate gfx1100 u64:16 f32:1"),
    ] {
        exit_with(status, folder.carmine(words).stderr(closed()));
    }
    assert_eq!(folder.kernels("mixed.hsaco"), ["good"]);
}
