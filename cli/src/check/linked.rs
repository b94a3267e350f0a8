//! The libraries that a program would load, as the system's loader finds them.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::host::is_cuda_library;

/// The same on every Linux for x86-64, by its ABI.
const LOADER: &str = "/lib64/ld-linux-x86-64.so.2";

/// What a file links, directly or not, besides CUDA's own libraries.
#[derive(Default)]
pub struct Linked {
    pub found: Vec<PathBuf>,
    pub not_found: Vec<String>,
}

impl Linked {
    /// Asks the loader as `ldd` does. It runs no code of the files, unless one names an audit library.
    pub fn by(path: &Path) -> Result<Linked> {
        let mut loader = Command::new(LOADER);
        loader.arg(path.canonicalize()?).env("LD_TRACE_LOADED_OBJECTS", "1").env("LC_ALL", "C");
        let output = loader.output().with_context(|| format!("cannot run {LOADER}"))?;
        let mut linked = Linked::default();
        for line in String::from_utf8_lossy(&output.stdout).lines().map(str::trim) {
            let line = line.rsplit_once(" (0x").map_or(line, |(start, _address)| start);
            let (name, place) = line.split_once(" => ").unwrap_or((line, line));
            let name = name.rsplit('/').next().unwrap_or(name);
            match place {
                _ if is_cuda_library(name) || install::is_nvidia_compiler(name) => {}
                "not found" => linked.not_found.push(name.into()),
                _ if Path::new(place).is_file() => linked.found.push(place.into()),
                _ => {}
            }
        }
        linked.not_found.sort();
        linked.not_found.dedup();
        Ok(linked)
    }
}
