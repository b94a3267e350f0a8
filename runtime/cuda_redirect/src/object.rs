//! An object that the loader has mapped and not yet run. Only the process's copy of it is changed.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use memmap2::Mmap;
use object::LittleEndian as Endian;
use object::elf::{FileHeader64, PF_W, PF_X, PT_DYNAMIC, PT_LOAD, ProgramHeader64};
use object::read::elf::{FileHeader, ProgramHeader};

const PAGE: usize = 4096;

pub struct Object<'p> {
    pub path: &'p Path,
    pub file: Mmap,
    pub base: usize,
}

pub fn map(path: &Path) -> Option<Mmap> {
    // SAFETY: the loader maps these files too, so whoever rewrites one ends the process anyway.
    unsafe { Mmap::map(&File::open(path).ok()?) }.ok()
}

pub fn give_up(message: std::fmt::Arguments) -> ! {
    _ = writeln!(io::stderr(), "carmine: {message}");
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(1) }
}

impl<'p> Object<'p> {
    /// The file at `path`, if that has its dynamic section where the object does.
    ///
    /// # Safety
    /// An object is mapped at `base`, and no thread uses it while the result lives.
    pub unsafe fn open(path: &'p Path, base: usize, dynamic: usize) -> Option<Self> {
        let object = Object { path, file: map(path)?, base };
        let own = object.segments(PT_DYNAMIC).next()?.p_vaddr(Endian) as usize;
        (base.wrapping_add(own) == dynamic).then_some(object)
    }

    fn segments(&self, kind: u32) -> impl Iterator<Item = &ProgramHeader64<Endian>> {
        let header = FileHeader64::<Endian>::parse(&*self.file);
        let all = header.and_then(|it| it.program_headers(Endian, &*self.file)).unwrap_or_default();
        all.iter().filter(move |segment| segment.p_type(Endian) == kind)
    }

    /// Writes at an address as the file has it. A failure ends the process, whose object is half changed.
    pub fn write(&self, address: usize, bytes: &[u8]) {
        if let Err(cause) = self.try_write(address, bytes) {
            give_up(format_args!("cannot change {} in memory: {cause}", self.path.display()));
        }
    }

    fn try_write(&self, address: usize, bytes: &[u8]) -> io::Result<()> {
        let holds = |segment: &&ProgramHeader64<Endian>| {
            let within = (address as u64).checked_sub(segment.p_vaddr(Endian));
            within
                .is_some_and(|it| it.saturating_add(bytes.len() as u64) <= segment.p_memsz(Endian))
        };
        let segment = self.segments(PT_LOAD).find(holds);
        let flags = segment.ok_or(io::Error::other("its symbol table is damaged"))?.p_flags(Endian);
        let (place, page) = (self.base + address, (self.base + address) / PAGE * PAGE);
        let protect = |flags: u32| {
            let allows = |flag, right| if flags & flag != 0 { right } else { 0 };
            let rights =
                libc::PROT_READ | allows(PF_W, libc::PROT_WRITE) | allows(PF_X, libc::PROT_EXEC);
            // SAFETY: the pages are in a segment of the object, which nothing uses yet.
            match unsafe { libc::mprotect(page as _, place + bytes.len() - page, rights) } {
                0 => Ok(()),
                _ => Err(io::Error::last_os_error()),
            }
        };
        protect(PF_W)?;
        // SAFETY: the pages have just been made writable.
        unsafe { bytes.as_ptr().copy_to_nonoverlapping(place as *mut u8, bytes.len()) };
        protect(flags)
    }
}
