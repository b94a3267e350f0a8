//! Images in memory. CUDA's interfaces pass them as a bare pointer, so their size is in them.

use std::ffi::CStr;
use std::slice;

use object::LittleEndian;
use object::read::elf::{FileHeader, SectionHeader};

use crate::{Error, Format, Module, container, elf};

const WRAPPER_MAGIC: [u8; 4] = 0x4662_43B1_u32.to_le_bytes();
const WRAPPER_OF_LINKED_CODE: u32 = 2;

/// What nvcc's start-up code registers.
#[repr(C)]
#[derive(Clone, Copy)]
struct Wrapper {
    magic: u32,
    version: u32,
    fatbin: *const u8,
    /// For linked code, a null-terminated list of the relocatable fatbins that went into it.
    parts: *const *const u8,
}

/// The first four bytes of an image, or fewer if it is a shorter text.
unsafe fn magic<'a>(image: *const u8) -> &'a [u8] {
    // SAFETY: every image has four bytes or ends with a NUL, and this reads no further.
    unsafe { slice::from_raw_parts(image, (0..4).find(|&at| *image.add(at) == 0).unwrap_or(4)) }
}

/// The bytes of the fatbin, cubin or NUL-terminated text at `image`.
///
/// # Safety
/// `image` points to a whole image of one of those kinds, which lives for `'a`.
pub unsafe fn image_at<'a>(image: *const u8) -> Result<&'a [u8], Error> {
    let bytes = |size: u64| match isize::try_from(size) {
        // SAFETY: each size comes from the image's own headers, which the caller vouches for.
        Ok(_) => Ok(unsafe { slice::from_raw_parts(image, size as usize) }),
        Err(_) => Err(Error::TooLarge(size)),
    };
    // SAFETY: the caller's promise.
    match Format::of(unsafe { magic(image) }) {
        Format::Fatbin => {
            let (header, entries) = container::sizes(bytes(container::HEADER_SIZE as u64)?)?;
            if entries > u64::from(u32::MAX) {
                return Err(Error::TooLarge(entries));
            }
            bytes(header + entries)
        }
        Format::Elf => {
            let header = elf::Header::parse(bytes(size_of::<elf::Header>() as u64)?)?;
            let table_size = u64::from(header.e_shnum(LittleEndian))
                * u64::from(header.e_shentsize(LittleEndian));
            let table_end = header.e_shoff(LittleEndian).saturating_add(table_size);
            let sections = header.section_headers(LittleEndian, bytes(table_end)?)?;
            let ranges = sections.iter().filter_map(|section| section.file_range(LittleEndian));
            bytes(ranges.map(|(start, size)| start.saturating_add(size)).fold(table_end, u64::max))
        }
        // SAFETY: what is neither of the above is NUL-terminated text.
        Format::Archive | Format::Text => Ok(unsafe { CStr::from_ptr(image.cast()) }.to_bytes()),
    }
}

/// Like [`modules`](crate::modules), for what [`image_at`] takes and for nvcc's fatbin wrappers.
///
/// # Safety
/// `image` points to a whole image or wrapper, which lives for `'a` with all that it points to.
pub unsafe fn modules_at<'a>(image: *const u8) -> Result<Vec<Module<'a>>, Error> {
    // SAFETY: the caller's promise covers the wrapper, its list and each fatbin.
    unsafe {
        if magic(image) != WRAPPER_MAGIC {
            return crate::modules(image_at(image)?);
        }
        let wrapper = image.cast::<Wrapper>().read_unaligned();
        if wrapper.fatbin.is_null() {
            return Err(Error::Fatbin("its wrapper points to nothing"));
        }
        if wrapper.version != WRAPPER_OF_LINKED_CODE || wrapper.parts.is_null() {
            return crate::modules(image_at(wrapper.fatbin)?);
        }
        let mut parts = Vec::new();
        for part in (0..).map(|at| *wrapper.parts.add(at)).take_while(|part| !part.is_null()) {
            parts.extend(crate::modules(image_at(part)?)?);
        }
        Ok(vec![Module::link(parts)])
    }
}
