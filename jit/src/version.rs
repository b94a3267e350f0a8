//! Tells one compiler from another without starting it, for cache keys.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use install::Install;
use object::read::elf::{FileHeader, ProgramHeader};
use object::{LittleEndian, ReadCache};

use crate::Error;

/// A hash of the worker's build id, the sizes of the code generators, and the device bitcode.
/// It leaves out paths and times, so that copies of one release agree.
pub fn fingerprint(worker: &Path) -> Result<blake3::Hash, Error> {
    let install = Install::locate()?;
    let mut hasher = blake3::Hasher::new();
    let unreadable = |path: &Path, cause| Error::Setup(format!("{}: {cause}", path.display()));
    hash_program(worker, &mut hasher).map_err(|cause| unreadable(worker, cause))?;
    for generator in ["libamd_comgr.so.2", comgr::LLVM_22_LIBRARY] {
        let path = install.pinned(generator)?;
        let size = fs::metadata(&path).map_err(|cause| unreadable(&path, cause))?.len();
        hasher.update(&size.to_le_bytes());
    }
    for library in ["ocml.bc", "ockl.bc"] {
        let path = install.pinned("amdgcn/bitcode")?.join(library);
        hasher.update(&fs::read(&path).map_err(|cause| unreadable(&path, cause))?);
    }
    Ok(hasher.finalize())
}

/// Hashes the linker's build id, or the whole file if it has none.
fn hash_program(path: &Path, hasher: &mut blake3::Hasher) -> io::Result<()> {
    match build_id(&ReadCache::new(File::open(path)?)) {
        Some(id) => hasher.update(id),
        None => hasher.update_reader(File::open(path)?)?,
    };
    Ok(())
}

fn build_id(file: &ReadCache<File>) -> Option<&[u8]> {
    let header = object::elf::FileHeader64::<LittleEndian>::parse(file).ok()?;
    for segment in header.program_headers(LittleEndian, file).ok()? {
        let Some(mut notes) = segment.notes(LittleEndian, file).ok()? else { continue };
        while let Some(note) = notes.next().ok()? {
            if note.name() == b"GNU" && note.n_type(LittleEndian) == object::elf::NT_GNU_BUILD_ID {
                return Some(note.desc());
            }
        }
    }
    None
}
