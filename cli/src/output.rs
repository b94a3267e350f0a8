//! Writes a result whole or not at all.

use std::fs::{self, Permissions};
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::Usage;

/// Where output goes: `chosen`, else the first input's name with this extension, else standard output.
pub fn destination(
    chosen: Option<PathBuf>,
    inputs: &[PathBuf],
    extension: Option<&str>,
) -> Result<PathBuf> {
    let derived = || {
        let name = inputs.first().filter(|&input| input != "-")?.file_name()?;
        Some(Path::new(name).with_extension(extension?))
    };
    let path = chosen.or_else(derived).unwrap_or_else(|| "-".into());
    if let Ok(existing) = path.canonicalize()
        && existing.is_file()
        && inputs.iter().any(|input| input.canonicalize().is_ok_and(|input| input == existing))
    {
        return Err(Usage(format!("{} is both input and output", path.display())).into());
    }
    Ok(path)
}

/// Writes a file, or standard output for `-`.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    if path == "-" {
        let mut out = io::stdout().lock();
        if out.is_terminal() && bytes.contains(&0) {
            return Err(Usage(
                "a code object is not for the terminal; name a file with `-o`".into(),
            )
            .into());
        }
        return Ok(out.write_all(bytes).and_then(|()| out.flush())?);
    }
    replace(path, bytes).with_context(|| format!("cannot write {}", path.display()))
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // A device or a pipe is written to, and a link is followed, rather than replaced.
    if fs::metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
        return fs::write(path, bytes);
    }
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    // Asked first, since tempfile's own errors name its temporary file.
    fs::metadata(folder)?;
    let mut file =
        tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    file.write_all(bytes)?;
    file.persist(&path)?;
    Ok(())
}
