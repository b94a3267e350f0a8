//! Reads an AMDGPU code object: its segments, relocations and symbols. Any bytes may be given.

use std::ops::Range;

use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, Sym, SymbolTable};
use object::{LittleEndian as LE, SymbolIndex, elf};
use targets::TargetId;

type Header = elf::FileHeader64<LE>;

/// The most address space that a code object may ask for, zero-filled variables included.
const MAX_IMAGE_BYTES: u64 = 1 << 34;

/// The size of a kernel descriptor.
pub const DESCRIPTOR_BYTES: usize = 64;

/// Why bytes are not a code object that can be loaded.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The ELF structure is damaged.
    #[error("not a valid ELF file: {0}")]
    Elf(#[from] object::Error),
    /// It is ELF, but not of the right kind, or its parts do not fit together.
    #[error("{0}")]
    Invalid(&'static str),
    /// Code objects cannot be linked to each other when they are loaded.
    #[error("undefined symbol `{0}`")]
    Undefined(String),
    /// The linker does not leave this kind for a loader.
    #[error("unsupported relocation type {0}")]
    Relocation(u32),
}

/// A kernel's descriptor or a variable.
#[derive(Clone, Debug)]
pub struct Symbol {
    /// A kernel's ends in `.kd`.
    pub name: String,
    /// Its bytes in the image.
    pub range: Range<usize>,
}

impl Symbol {
    /// The kernel's name, if this is a kernel's descriptor.
    pub fn kernel(&self) -> Option<&str> {
        self.name.strip_suffix(".kd").filter(|_| self.range.len() == DESCRIPTOR_BYTES)
    }
}

/// Some bytes of an address, to be written once the image's own address is known.
struct Relocation {
    at: usize,
    bytes: Range<usize>,
    value: u64,
    relative: bool,
}

/// A checked code object. Every range in it lies within `size`.
pub struct CodeObject<'a> {
    /// What it was compiled for.
    pub target: TargetId,
    /// Bytes of the loaded image.
    pub size: usize,
    /// Where the machine code is in the image.
    pub text: Range<usize>,
    /// What the host can look up.
    pub symbols: Vec<Symbol>,
    /// The names of the tools that made it.
    pub comment: String,
    segments: Vec<(usize, &'a [u8])>,
    relocations: Vec<Relocation>,
}

impl<'a> CodeObject<'a> {
    /// Reads and checks a code object.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        let header = Header::parse(bytes)?;
        if header.e_machine(LE) != elf::EM_AMDGPU || header.e_type(LE) != elf::ET_DYN {
            return Err(Error::Invalid("not a linked AMDGPU code object"));
        }
        let target = TargetId::from_elf_flags(header.e_flags(LE))
            .ok_or(Error::Invalid("its target is unknown"))?;
        let mut object = CodeObject {
            target,
            size: 0,
            text: 0..0,
            symbols: Vec::new(),
            comment: String::new(),
            segments: Vec::new(),
            relocations: Vec::new(),
        };
        for segment in header.program_headers(LE, bytes)? {
            if segment.p_type(LE) == elf::PT_LOAD {
                object.add_segment(segment, bytes)?;
            }
        }
        let sections = header.sections(LE, bytes)?;
        if let Some((_, section)) = sections.section_by_name(LE, b".comment") {
            object.comment = String::from_utf8_lossy(section.data(LE, bytes)?).into_owned();
        }
        let symbols = sections.symbols(LE, bytes, elf::SHT_DYNSYM)?;
        for symbol in symbols.iter() {
            if symbol.st_type() == elf::STT_OBJECT && !symbol.is_undefined(LE) {
                let range = object.range(symbol.st_value(LE), symbol.st_size(LE))?;
                object.symbols.push(Symbol { name: name(&symbols, symbol)?, range });
            }
        }
        let dynamic = sections.iter().find(|section| {
            section.sh_type(LE) == elf::SHT_RELA
                && section.sh_flags(LE) & u64::from(elf::SHF_ALLOC) != 0
        });
        if let Some(section) = dynamic {
            for entry in section.data_as_array(LE, bytes)? {
                object.add_relocation(entry, &symbols)?;
            }
        }
        Ok(object)
    }

    /// Fills a zeroed image of `size` bytes for running at the address where it is.
    pub fn place(&self, image: &mut [u8]) {
        let base = image.as_ptr() as u64;
        for (at, data) in &self.segments {
            image[*at..][..data.len()].copy_from_slice(data);
        }
        for Relocation { at, bytes, value, relative } in &self.relocations {
            let value = value.wrapping_add(if *relative { base } else { 0 }).to_le_bytes();
            image[*at..][..bytes.len()].copy_from_slice(&value[bytes.clone()]);
        }
    }

    fn range(&self, start: u64, bytes: u64) -> Result<Range<usize>, Error> {
        let end = start.checked_add(bytes).filter(|end| *end <= self.size as u64);
        let end = end.ok_or(Error::Invalid("a symbol or relocation lies outside the segments"))?;
        Ok(start as usize..end as usize)
    }

    fn add_segment(
        &mut self,
        segment: &elf::ProgramHeader64<LE>,
        bytes: &'a [u8],
    ) -> Result<(), Error> {
        let data = segment.data(LE, bytes).map_err(|()| Error::Invalid("it is cut short"))?;
        let (start, length) = (segment.p_vaddr(LE), segment.p_memsz(LE));
        if start.saturating_add(length) > MAX_IMAGE_BYTES {
            return Err(Error::Invalid("its segments take more than 16 GiB"));
        }
        let (start, length) = (start as usize, length as usize);
        if start < self.size || data.len() > length {
            return Err(Error::Invalid("its segments overlap"));
        }
        if segment.p_flags(LE) & elf::PF_X != 0 {
            if !self.text.is_empty() {
                return Err(Error::Invalid("it has more than one segment of code"));
            }
            self.text = start..start + data.len();
        }
        self.size = start + length;
        self.segments.push((start, data));
        Ok(())
    }

    fn add_relocation(
        &mut self,
        entry: &elf::Rela64<LE>,
        symbols: &SymbolTable<Header>,
    ) -> Result<(), Error> {
        const ABS32_LO: u32 = 1;
        const ABS32_HI: u32 = 2;
        const ABS64: u32 = 3;
        const RELATIVE64: u32 = 13;
        let kind = entry.r_type(LE, false);
        let bytes = match kind {
            0 => return Ok(()),
            ABS32_LO => 0..4,
            ABS32_HI => 4..8,
            ABS64 | RELATIVE64 => 0..8,
            _ => return Err(Error::Relocation(kind)),
        };
        let (mut value, mut relative) = (entry.r_addend.get(LE) as u64, true);
        if kind != RELATIVE64 {
            let symbol = symbols.symbol(SymbolIndex(entry.r_sym(LE, false) as usize))?;
            if symbol.is_undefined(LE) {
                return Err(Error::Undefined(name(symbols, symbol)?));
            }
            value = value.wrapping_add(symbol.st_value(LE));
            relative = symbol.st_shndx(LE) != elf::SHN_ABS;
        }
        let at = self.range(entry.r_offset.get(LE), bytes.len() as u64)?.start;
        self.relocations.push(Relocation { at, bytes, value, relative });
        Ok(())
    }
}

fn name(symbols: &SymbolTable<Header>, symbol: &elf::Sym64<LE>) -> Result<String, Error> {
    Ok(String::from_utf8_lossy(symbols.symbol_name(LE, symbol)?).into_owned())
}
