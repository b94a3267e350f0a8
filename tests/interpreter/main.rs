//! The PTX interpreter by itself, and under `carmine run --sanitize` and `--verify`.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod progress;
mod values;

use std::path::{Path, PathBuf};

use interpreter::{Host, Launch, Outcome};
use ptx_parser::{Program, Source};
use test_support::{nvcc, succeed};

const HEADER: &str = ".version 8.0\n.target sm_80\n.address_size 64\n";

/// A file of this package.
fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

fn load(ptx: &str) -> Host {
    Host::load(Program::new(vec![Source::new("test.ptx", ptx.into())]).unwrap()).unwrap()
}

fn ptx_of(name: &str, options: &[&str]) -> String {
    succeed(
        nvcc()
            .args(["-ptx", "-arch=compute_86", "-o", "/dev/stdout"])
            .args(options)
            .arg(source(name)),
    )
}

fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

/// Runs `body` in a kernel whose register `data` points to these words, and gives them afterwards.
fn run_body(body: &str, data: &[u32], adjust: impl FnOnce(&mut Launch)) -> (Vec<u32>, Outcome) {
    let mut host = load(&format!(
        "{HEADER}.entry k(.param .u64 pointer) {{
        .reg .b32 a, b, c, d, t; .reg .b64 data, w; .reg .b16 h; .reg .f32 f; .reg .pred p;
        ld.param.u64 data, [pointer]; mov.u32 t, %tid.x;\n{body}\n}}"
    ));
    let data = host.upload(&data.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>());
    let mut launch = Launch::new([1; 3], [1; 3], data.to_le_bytes().into());
    adjust(&mut launch);
    let outcome = host.run(&host.kernel("k").unwrap(), &launch);
    (words(&host.download(data)), outcome)
}
