//! Finds the files that `check` and `precompile` are asked about, folders included.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Result;
use fatbin::Format;
use object::elf::{ELFCLASS64, ELFDATA2LSB};

/// A file that [`files`] found.
pub struct Found {
    pub path: PathBuf,
    /// Whether the user named it, rather than its folder.
    pub named: bool,
}

/// The files among `paths`, and below its folders those that may hold device code, in name order.
pub fn files(paths: &[PathBuf]) -> Result<Vec<Found>> {
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    for path in paths {
        if !path.is_dir() {
            found.push(Found { path: path.clone(), named: true });
            continue;
        }
        for entry in walkdir::WalkDir::new(path).sort_by_file_name() {
            let path = entry?.into_path();
            // A link to a file counts as that file, so a library and its aliases count once.
            if path.is_file() && may_hold_device_code(&path) && seen.insert(path.canonicalize()?) {
                found.push(Found { path, named: false });
            }
        }
    }
    Ok(found)
}

/// A file that cannot be read may: whoever reads it next says why.
fn may_hold_device_code(path: &Path) -> bool {
    let mut start = Vec::new();
    if File::open(path).and_then(|file| file.take(8).read_to_end(&mut start)).is_err() {
        return true;
    }
    match Format::of(&start) {
        Format::Text => path.extension().is_some_and(|end| end.eq_ignore_ascii_case("ptx")),
        // Library folders also hold 32-bit builds, which CUDA does not serve.
        Format::Elf => start[4..].starts_with(&[ELFCLASS64, ELFDATA2LSB]),
        Format::Fatbin | Format::Archive => true,
    }
}
