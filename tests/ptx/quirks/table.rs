//! The table's own tests: each row is needed, and the docs show it.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

use std::fmt::Write;
use std::{env, fs};

use conformance::{Case, Launch, interpret, verdict_with};
use quirks::{Generator, Quirk, Row, TABLE};
use test_support::{announce, has_hip_for};

use super::reproducer;

const SYMPTOMS: [&str; 3] = ["outputs differ", "in kernel `", "code generation failed"];

/// A reduced random kernel. Its threads rewrite their input, and the interpreter says how.
fn regression(name: &str) -> (&'static str, String, Case) {
    let path = install::checkout().join("tests/sweep/regressions").join(name);
    let ptx = fs::read_to_string(path.with_extension("ptx")).unwrap();
    let input = fs::read(path.with_extension("input")).unwrap();
    let (kernel, grid, block) =
        ("regression", [1; 3], [(input.len() / sweep::random::STATE_BYTES) as u32, 1, 1]);
    let (output_size, bytes) = (input.len(), input.clone().into());
    let launch = Launch { kernel: kernel.into(), grid, block, input: bytes, output_size };
    let expected = interpret(name, &ptx, &[launch], 0).unwrap().outputs.remove(0);
    (kernel, ptx, Case::expecting(&expected).input(&input).shape(grid, block))
}

fn check(row: &Row, (name, version, target): (&str, u32, &str)) -> Result<(), String> {
    let generator = Generator::PINNED.into_iter().find(|it| it.version() == Some(version));
    // One answer is the choice of generator.
    let is_free = row.quirk == Quirk::SgprHazard;
    let generator = generator.filter(|_| !is_free).map_or("", Generator::name);
    let (kernel, ptx, case) = match reproducer(name) {
        Some((ptx, case)) => (name, ptx.into(), case),
        None => regression(name),
    };
    let run = |own| {
        let without: Vec<_> = row.hidden_by.iter().map(|it| it.row().name).chain([own]).collect();
        let without = without.join(",");
        let settings =
            [("CARMINE_CODE_GENERATOR", generator), ("CARMINE_WITHOUT_ANSWER", &without)];
        verdict_with(&settings, version == 19 && !is_free, (kernel, &ptx, &case), target)
    };
    let place = format!("{name} with LLVM {version} on {target}");
    run("").map_err(|failure| format!("{place}: {failure}"))?;
    match run(row.name) {
        Ok(()) => Err(format!("{place} passes without `{}`", row.name)),
        // A launcher that never started would show nothing.
        Err(failure) if !SYMPTOMS.iter().any(|symptom| failure.contains(symptom)) => {
            Err(format!("{place} did not run without `{}`: {failure}", row.name))
        }
        Err(_) => Ok(()),
    }
}

#[test]
fn each_reproducer_fails_without_its_answer() {
    let mut runs = Vec::new();
    for row in TABLE {
        assert!(!row.reproducers.is_empty(), "`{}` has no reproducer", row.name);
        for &run @ (name, _, target) in row.reproducers {
            match has_hip_for(target) && targets::TargetId::parse_emulated(target).is_ok() {
                true => runs.push((row, run)),
                false => announce(&format!("skipped: {name} on {target} needs `cargo xtask rocm`")),
            }
        }
    }
    let verdicts = jit::parallel_map(2, &runs, |(row, run)| check(row, *run));
    let failures: Vec<_> = verdicts.into_iter().filter_map(Result::err).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// `CARMINE_UPDATE_DOCS=1` writes the page's table anew.
#[test]
fn the_docs_show_the_table() {
    const HEAD: &str =
        "| name | fault | answer | targets | shown in LLVM |\n|---|---|---|---|---|\n";
    let mut table = String::from(HEAD);
    for Row { name, fault, answer, targets: (targets, _), reproducers, .. } in TABLE {
        let mut versions: Vec<_> = reproducers.iter().map(|it| it.1.to_string()).collect();
        versions.sort();
        versions.dedup();
        let (fault, versions) = (fault.replace('|', "\\|"), versions.join(", "));
        writeln!(table, "| `{name}` | {fault} | {answer} | {targets} | {versions} |").unwrap();
    }
    let path = install::checkout().join("docs/llvm.md");
    let page = fs::read_to_string(&path).unwrap();
    let (before, rest) = page.split_once(HEAD).unwrap();
    let wanted = [before, &table, &rest[rest.find("\n#").unwrap()..]].concat();
    if env::var_os("CARMINE_UPDATE_DOCS").is_some() {
        fs::write(path, &wanted).unwrap();
    } else {
        assert!(page == wanted, "docs/llvm.md is out of date; run with CARMINE_UPDATE_DOCS=1");
    }
}
