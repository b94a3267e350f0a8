//! Seeded damage to good input: each reader gives a result or an error, and never crashes.
//! `fuzz/` does the same with coverage guidance.

use std::fs;

use fastrand::Rng;
use jit::{Emit, Job, Linkage, Options, Pool};
use ptx_parser::{Program, Source};
use test_support::{nvcc, product, succeed};

use crate::{Folder, conformance_files};

/// Replaces, drops or repeats a few words or lines, taking replacements from another file.
fn damaged_text(rng: &mut Rng, text: &str, donor: &str) -> String {
    let separators: &[char] = if rng.bool() { &['\n'] } else { &[' ', '.', '\n'] };
    let mut parts: Vec<_> = text.split_inclusive(separators).collect();
    let spare: Vec<_> = donor.split_inclusive(separators).chain(parts.clone()).collect();
    for _ in 0..rng.usize(1..3) {
        let at = rng.usize(parts.len() / 4..parts.len());
        let replacement = rng.bool().then(|| spare[rng.usize(..spare.len())]);
        parts.splice(at..at + rng.usize(..2), replacement);
    }
    parts.concat()
}

fn damaged_bytes(rng: &mut Rng, bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..rng.usize(1..6) {
        // Headers and tables are at the two ends.
        let reach = bytes.len().min([128, 2048, usize::MAX][rng.usize(..3)]);
        let at = if rng.bool() { rng.usize(..reach) } else { bytes.len() - 1 - rng.usize(..reach) };
        bytes[at] = [0, 0xff, 0x80, rng.u8(..)][rng.usize(..4)];
    }
    bytes
}

#[test]
fn damaged_ptx_is_translated_or_diagnosed() {
    product();
    let (pool, mut rng) = (Pool::new(None).unwrap(), Rng::with_seed(1));
    let texts: Vec<_> =
        conformance_files().iter().map(|file| fs::read_to_string(file).unwrap()).collect();
    let mut translated = 0;
    for round in 0..5000 {
        let [text, donor] = [(); 2].map(|()| &texts[rng.usize(..texts.len())]);
        let ptx = damaged_text(&mut rng, text, donor);
        let target = ["gfx1100", "gfx942"][round % 2].parse().unwrap();
        let Ok(program) = Program::new(vec![Source::new("damaged.ptx", ptx.clone().into())]) else {
            continue;
        };
        let Ok(unit) = program.unit(&program.kernels().collect::<Vec<_>>()) else { continue };
        let output = pool.run(&Job::Kernels(
            unit,
            Options {
                target,
                linkage: Linkage::SelfContained,
                emit: Emit::Check,
                max_registers: None,
            },
        ));
        match output.and_then(|output| jit::all_succeeded(&[output])) {
            Ok(()) => translated += 1,
            Err(jit::Error::Ptx(diagnostic)) if !diagnostic.message.contains("internal") => {}
            Err(error) => panic!("{error}\n{ptx}"),
        }
    }
    assert!(translated > 500, "only {translated} reached the compiler");
}

#[test]
fn damaged_containers_are_read_or_refused() {
    let (folder, mut rng) = (Folder::new("damaged-containers"), Rng::with_seed(1));
    for form in ["-fatbin", "-c"] {
        succeed(&mut folder.inside(nvcc(), &format!("{form} -arch=sm_86 app.cu -o container")));
        let (good, mut unpacked) = (folder.read("container"), 0);
        for _ in 0..10_000 {
            let bytes = damaged_bytes(&mut rng, &good);
            let choices =
                fatbin::modules(&bytes).into_iter().flatten().flat_map(|module| module.choices(86));
            unpacked += choices.filter(|choice| choice.unpack().is_ok()).count();
        }
        assert!((1000..10_000).contains(&unpacked), "{unpacked}");
    }
}

#[test]
fn damaged_code_objects_are_listed_or_refused() {
    let (folder, mut rng) = (Folder::new("damaged-objects"), Rng::with_seed(1));
    folder.run("compile scale.ptx --arch gfx1100");
    for _ in 0..60 {
        folder.write("damaged", damaged_bytes(&mut rng, &folder.read("scale.hsaco")));
        let output = folder.carmine("disasm damaged").output().unwrap();
        assert!(
            matches!(output.status.code(), Some(0 | 1)),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
}
