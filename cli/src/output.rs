//! Writes a result whole or not at all.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::Usage;

/// Where output goes: `chosen`, else the first input's name with this extension, else standard output.
pub fn destination<'a>(
    chosen: Option<PathBuf>,
    inputs: impl IntoIterator<Item = &'a PathBuf> + Clone,
    extension: Option<&str>,
) -> Result<PathBuf> {
    let derived = || {
        let name = inputs.clone().into_iter().next().filter(|&input| input != "-")?.file_name()?;
        Some(Path::new(name).with_extension(extension?))
    };
    let path = chosen.or_else(derived).unwrap_or_else(|| "-".into());
    check(&path, inputs)?;
    Ok(path)
}

/// Refuses, before any work is done, a place that is an input's or has no folder.
pub fn check<'a>(path: &Path, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
    if path == "-" {
        return Ok(());
    }
    let place = resolve(path).with_context(|| cannot_write(path))?;
    let is_input = |input: &PathBuf| input.canonicalize().is_ok_and(|input| input == place);
    ensure!(
        !(place.is_file() && inputs.into_iter().any(is_input)),
        Usage(format!("{} is both input and output", path.display()))
    );
    Ok(())
}

/// Writes a file, or standard output for `-`.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    if path == "-" {
        let mut out = io::stdout().lock();
        ensure!(
            !(out.is_terminal() && bytes.contains(&0)),
            Usage("binary output is not for the terminal; name a file".into())
        );
        let written = out.write_all(bytes).and_then(|()| out.flush());
        return written.context("cannot write to standard output");
    }
    replace(path, bytes).with_context(|| cannot_write(path))
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

/// The file that a path stands for, through any links. Its folder must exist.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    let place = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    fs::metadata(place.parent().unwrap_or(&place))?;
    Ok(place)
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // A device or a pipe is written to, rather than replaced.
    if fs::metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
        return fs::write(path, bytes);
    }
    let path = resolve(path)?;
    // Made and written as a plain file, it gets the usual permissions, and errors do not name it.
    let create = |temporary: &Path| File::create_new(temporary);
    let mut file = tempfile::Builder::new().make_in(path.parent().unwrap_or(&path), create)?;
    file.as_file_mut().write_all(bytes)?;
    file.persist(&path)?;
    Ok(())
}
