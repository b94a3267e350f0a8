//! Workers that crash, hang or are missing. Shell scripts stand in for them.
#![allow(clippy::unwrap_used, reason = "test helpers")]

use std::fs;
use std::num::NonZeroUsize;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use jit::{Emit, Error, Linkage, Options, Pool};
use ptx_parser::{Program, Source};

const PTX: &str = ".version 8.0\n.target sm_80\n.address_size 64\n\
    .entry a() { ret; }\n.entry b() { ret; }\n.entry c() { ret; }\n";

// One test, since writing a script while another thread forks makes it "text file busy".
#[test]
fn a_lost_worker_is_reported_for_each_kernel() {
    let folder = tempfile::tempdir().unwrap();
    let program = Program::new(vec![Source::new("k.ptx", PTX.into())]).unwrap();
    let target = "gfx1100".parse().unwrap();
    let options =
        Options { target, linkage: Linkage::Patched, emit: Emit::Check, max_registers: None };
    let outcomes = |name: &str, script: Option<&str>, timeout| {
        let path = folder.path().join(name);
        if let Some(script) = script {
            fs::write(&path, format!("#!/bin/sh\n{script}\n")).unwrap();
            fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        }
        let pool = Pool::of(path, NonZeroUsize::MIN, timeout);
        let outputs = pool.compile(&program, &["a", "b", "c"], options, |_| {})?;
        let reports = outputs.into_iter().flat_map(|output| output.kernels);
        Ok(reports.map(|k| format!("{}: {}", k.name, k.outcome.unwrap_err())).collect::<Vec<_>>())
    };
    let long = Duration::from_secs(60);

    let crashed = outcomes("crash", Some("echo LLVM ERROR >&2; kill -SEGV $$"), long).unwrap();
    assert_eq!(crashed.len(), 3);
    assert!(crashed[2].starts_with("c: the compiler crashed: signal: 11"), "{crashed:?}");
    assert!(crashed[2].ends_with("\nLLVM ERROR"), "{crashed:?}");

    let hung = outcomes("hang", Some("exec sleep 600"), Duration::from_millis(50)).unwrap();
    assert_eq!(hung.len(), 3);
    assert!(hung[0].starts_with("a: the compiler took more than"), "{hung:?}");

    assert!(matches!(outcomes("absent", None, long), Err(Error::Setup(_))));
}
