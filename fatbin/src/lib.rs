//! Finds PTX in the files that carry it: fatbins, cubins, host binaries and archives.
//!
//! Finding reads headers only. Nothing is unpacked until [`Choice::unpack`], so a library that
//! carries hundreds of megabytes of PTX is listed in microseconds. Machine code for NVIDIA GPUs
//! is never looked at.

mod container;
mod elf;
mod memory;
mod module;

pub use elf::cubin_of;
pub use memory::{image_at, modules_at};
pub use module::{Choice, Module};

/// The most bytes that one PTX file may unpack to.
pub const MAX_UNPACKED_SIZE: u64 = 1 << 30;

/// What to tell a user whose file holds no PTX.
pub const REBUILD_ADVICE: &str = "it holds only machine code for NVIDIA GPUs; rebuild it with PTX, \
     for example with `nvcc -gencode arch=compute_86,code=compute_86`";

/// Why a container cannot be read.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A header is cut short or contradicts itself.
    #[error("damaged fatbin: {0}")]
    Fatbin(&'static str),
    /// The ELF file or archive around the fatbins is malformed.
    #[error("damaged binary: {0}")]
    Binary(#[from] object::read::Error),
    /// The PTX is past [`MAX_UNPACKED_SIZE`].
    #[error("the fatbin claims {0} bytes of PTX; the limit is {MAX_UNPACKED_SIZE}")]
    TooLarge(u64),
    /// The payload does not unpack to what its header says.
    #[error("damaged fatbin: cannot unpack its PTX: {0}")]
    Unpack(String),
}

/// The kind of a file, by its first bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// One or more fatbins.
    Fatbin,
    /// A cubin, or a host executable, library or object.
    Elf,
    /// A static library.
    Archive,
    /// Anything else, which is taken to be PTX.
    Text,
}

impl Format {
    /// Tells the format of a file that starts with `bytes`.
    pub fn of(bytes: &[u8]) -> Self {
        if bytes.starts_with(&container::MAGIC) {
            Self::Fatbin
        } else if bytes.starts_with(&object::elf::ELFMAG) {
            Self::Elf
        } else if bytes.starts_with(&object::archive::MAGIC) {
            Self::Archive
        } else {
            Self::Text
        }
    }
}

/// Lists the modules of a file in any [`Format`], in file order.
///
/// Modules with only machine code are listed too, see [`Module::has_ptx`]. A host binary with no
/// device code gives an empty list.
pub fn modules(bytes: &[u8]) -> Result<Vec<Module<'_>>, Error> {
    match Format::of(bytes) {
        Format::Fatbin => container::modules(bytes),
        Format::Elf => elf::modules(bytes),
        Format::Archive => elf::archive_modules(bytes),
        Format::Text => Ok(vec![Module::from_text(bytes)]),
    }
}
