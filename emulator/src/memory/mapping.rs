//! Pages from the operating system.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::LazyLock;

use libc::{MAP_ANONYMOUS, MAP_FIXED, MAP_NORESERVE, MAP_PRIVATE, MAP_SHARED};

pub const PAGE: usize = 4096;

/// Each byte of fresh registers and memory. Words made of it are huge as integers and as
/// floats of any width, and are never a valid address.
pub const POISON: u8 = 0x7a;

/// Allocations from this size are poisoned by copy-on-write, and cost nothing until touched.
const POISON_FILE_BYTES: usize = 4 << 20;

/// AMD's runtime aligns allocations of this size or more to it. Device `malloc` relies on that.
const LARGE: usize = 2 << 20;

const READ_WRITE: i32 = libc::PROT_READ | libc::PROT_WRITE;

/// Address space that is given back on drop. An unused page follows it, so that an overrun never
/// lands in a neighbour.
pub struct Mapping {
    address: u64,
    length: usize,
    /// The start and size of what was mapped, with the room for aligning it.
    whole: (usize, usize),
}

impl Mapping {
    pub fn zeroed(length: usize) -> io::Result<Mapping> {
        Mapping::new(0, length, READ_WRITE)
    }

    /// Address space with no memory behind it, at `hint` if that is free.
    pub fn reserved(hint: u64, length: usize) -> io::Result<Mapping> {
        Mapping::new(hint, length, libc::PROT_NONE)
    }

    pub fn reserved_aligned(length: usize, alignment: usize) -> io::Result<Mapping> {
        Mapping::aligned(0, length, libc::PROT_NONE, alignment.max(PAGE))
    }

    pub fn poisoned(length: usize) -> io::Result<Mapping> {
        static FILE: LazyLock<io::Result<File>> =
            LazyLock::new(|| poisoned_file(POISON_FILE_BYTES));
        let mut mapping = Mapping::zeroed(length)?;
        let whole = length - length % POISON_FILE_BYTES;
        for offset in (0..whole).step_by(POISON_FILE_BYTES) {
            let file = FILE.as_ref().map_err(|error| io::Error::from(error.kind()))?;
            let flags = MAP_PRIVATE | MAP_NORESERVE;
            mapping.replace(offset, POISON_FILE_BYTES, READ_WRITE, flags, file.as_raw_fd(), 0)?;
        }
        mapping.bytes_mut()[whole..].fill(POISON);
        Ok(mapping)
    }

    fn new(hint: u64, length: usize, protection: i32) -> io::Result<Mapping> {
        let alignment = if length >= LARGE && hint == 0 { LARGE } else { PAGE };
        Mapping::aligned(hint, length, protection, alignment)
    }

    fn aligned(hint: u64, length: usize, protection: i32, alignment: usize) -> io::Result<Mapping> {
        let size =
            length.checked_next_multiple_of(PAGE).and_then(|size| size.checked_add(alignment));
        let size = size.ok_or(io::ErrorKind::OutOfMemory)?;
        let flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
        // SAFETY: without MAP_FIXED, no existing mapping is touched.
        let start = unsafe { libc::mmap(hint as _, size, protection, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        let address = (start as u64).next_multiple_of(alignment as u64);
        Ok(Mapping { address, length, whole: (start as usize, size) })
    }

    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn length(&self) -> usize {
        self.length
    }

    /// The contents. Not for a reservation.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the pages are this value's own, and nothing else knows them until it is shared.
        unsafe { std::slice::from_raw_parts_mut(self.address as *mut u8, self.length) }
    }

    /// Puts part of a file at `offset`, shared with its other mappings.
    pub fn attach(&self, offset: usize, length: usize, file: &File, from: i64) -> io::Result<()> {
        self.replace(offset, length, READ_WRITE, MAP_SHARED, file.as_raw_fd(), from)
    }

    /// Moves the contents to a file that other processes can map. The address stays.
    pub fn move_to_file(&self) -> io::Result<File> {
        let mut file = poisoned_file(0)?;
        // SAFETY: the pages are this value's own, and only the system reads through the slice.
        file.write_all(unsafe { std::slice::from_raw_parts(self.address as _, self.length) })?;
        self.attach(0, self.length, &file, 0)?;
        Ok(file)
    }

    /// Undoes [`Mapping::attach`].
    pub fn detach(&self, offset: usize, length: usize) -> io::Result<()> {
        let flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
        self.replace(offset, length, libc::PROT_NONE, flags, -1, 0)
    }

    fn replace(
        &self,
        offset: usize,
        length: usize,
        protection: i32,
        flags: i32,
        file: i32,
        from: i64,
    ) -> io::Result<()> {
        if offset.saturating_add(length) > self.length {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        let at = (self.address + offset as u64) as _;
        // SAFETY: the range was just checked to lie in this mapping.
        match unsafe { libc::mmap(at, length, protection, flags | MAP_FIXED, file, from) } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            _ => Ok(()),
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: exactly the pages that `new` mapped.
        unsafe { libc::munmap(self.whole.0 as _, self.whole.1) };
    }
}

/// Memory with no address yet.
pub fn poisoned_file(length: usize) -> io::Result<File> {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"carmine-emulator".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new and has no other owner.
    let mut file = unsafe { File::from_raw_fd(descriptor) };
    let chunk = vec![POISON; 1 << 16];
    for offset in (0..length).step_by(chunk.len()) {
        file.write_all(&chunk[..chunk.len().min(length - offset)])?;
    }
    Ok(file)
}
