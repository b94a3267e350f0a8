//! PTX as people really save it, and input past the stated limits.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;

use test_support::{command, exit_with, fail, product};

use crate::{Folder, SCALE, assert_has};

#[test]
fn however_a_file_is_saved_it_gives_the_same_code() {
    let folder = Folder::new("saved");
    let compile = || folder.carmine("compile --arch gfx1100 -o -");
    let expected = exit_with(0, compile().arg("scale.ptx")).stdout;
    let variants: [(&[u8], Vec<u8>); 8] = [
        (b"crlf.ptx", SCALE.replace('\n', "\r\n").into()),
        (b"bom.ptx", format!("\u{feff}{SCALE}").into()),
        (b"nul.ptx", format!("{SCALE}\0\0").into()),
        (b"no newline.ptx", SCALE.trim_end().into()),
        (b"tabs.PTX", SCALE.replace(' ', "\t").into()),
        ("grüße 核.ptx".as_bytes(), format!("// é 核\n{SCALE}/* ü */").into()),
        (b"latin\xe9.ptx", [b"// caf\xe9 \xff\n", SCALE.as_bytes()].concat()),
        (b"-dash", format!("{SCALE}.file 1 \"C:\\\\Übung\\\\核.cu\"").into()),
    ];
    for (name, text) in variants {
        let name = OsStr::from_bytes(name);
        fs::write(folder.0.join(name), text).unwrap();
        assert!(exit_with(0, compile().arg("--").arg(name)).stdout == expected, "{name:?}");
        assert!(
            exit_with(0, compile().arg("-").stdin(File::open(folder.0.join(name)).unwrap())).stdout
                == expected
        );
    }
}

/// The error for a file, with 2 GB of address space and ten seconds of CPU time for each process.
#[track_caller]
fn refusal_under_limits(folder: &Folder, file: &str) -> String {
    let mut shell = command("sh");
    shell
        .args(["-c", "ulimit -v 2000000 && ulimit -t 10 && exec \"$0\" \"$@\""])
        .arg(product().binary().unwrap());
    fail(1, &mut folder.inside(shell, &format!("compile {file} --arch gfx1100 -o out")))
}

#[test]
fn ptx_past_a_limit_is_refused_quickly() {
    let folder = Folder::new("limits");
    let in_kernel =
        |text: &str| SCALE.replace(".reg .b64 %place;", &format!(".reg .b64 %place; {text}"));
    let nested = |open: &str, inner: &str, close: &str| {
        open.repeat(100_000) + inner + &close.repeat(100_000)
    };
    for ptx in [
        in_kernel(".reg .b32 %many<2000000000>;"),
        in_kernel(&nested("{", "", "}")),
        in_kernel(".local .b8 frame[1000000000000];"),
        in_kernel(".shared .b8 tile[4000000000];"),
        format!("{SCALE}.global .b64 huge[1000000][1000000][1000000];"),
        format!("{SCALE}.global .b8 deep[1] = {};", nested("{", "1", "}")),
        format!("{SCALE}.global .align 1073741824 .b8 aligned;"),
    ] {
        folder.write("big.ptx", ptx);
        assert_has(&refusal_under_limits(&folder, "big.ptx"), &["big.ptx:"]);
    }
}

#[test]
fn long_expressions_do_not_exhaust_the_stack() {
    let folder = Folder::new("expressions");
    for value in [
        "(".repeat(100_000) + "0.5" + &")".repeat(100_000),
        "0.5".to_owned() + &" * 1.0".repeat(100_000),
    ] {
        folder.write("long.ptx", SCALE.replace("0.5", &value));
        assert_eq!(
            folder.run("launch long.ptx --kernel scale --emulate gfx1100 f32[1] f32:1"),
            "0: f32[1] 0.5\n"
        );
    }
}

#[test]
fn a_fatbin_that_claims_a_terabyte_is_refused() {
    let folder = Folder::new("terabyte");
    // One entry of PTX for sm_86, in 8 bytes of zstd.
    let words: [u64; 11] =
        [0x0010_0001_ba55_ed50, 72, 0x40_0101_0001, 8, 8, 86 << 32, 0, 0x8000, 0, 1 << 40, 0];
    folder.write("huge.fatbin", words.map(u64::to_le_bytes).as_flattened());
    assert_has(&refusal_under_limits(&folder, "huge.fatbin"), &["claims 1099511627776 bytes"]);
}

#[test]
fn a_huge_or_endless_file_is_refused() {
    let folder = Folder::new("huge");
    File::create(folder.0.join("sparse.ptx")).unwrap().set_len(8 << 30).unwrap();
    assert_has(&refusal_under_limits(&folder, "sparse.ptx"), &["8589934592 bytes are too many"]);
    fs::remove_file(folder.0.join("sparse.ptx")).unwrap();
    assert_has(&refusal_under_limits(&folder, "/dev/zero"), &["cannot read /dev/zero"]);
}
