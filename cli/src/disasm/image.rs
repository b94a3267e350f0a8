//! A code object, cut at its symbols into labelled pieces.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Context, Result, bail, ensure};
use object::elf::{self, FileHeader64};
use object::read::elf::{ElfFile64, FileHeader, SectionHeader};
use object::{
    LittleEndian as LE, Object, ObjectKind, ObjectSection, ObjectSymbol, ObjectSymbolTable,
};
use object::{RelocationFlags, RelocationTarget, SymbolKind};
use targets::TargetId;

use super::metadata::Metadata;

const NT_AMDGPU_METADATA: u32 = 32;
const R_AMDGPU_ABS64: u32 = 3;
const R_AMDGPU_RELATIVE64: u32 = 13;

pub struct Image<'a> {
    pub target: TargetId,
    pub sections: Vec<Section<'a>>,
    pub metadata: Metadata,
    /// Where the loader stores an address, and the address that it stores.
    pub pointers: BTreeMap<u64, u64>,
    /// The label of each piece, by its address.
    labels: BTreeMap<u64, String>,
}

pub struct Section<'a> {
    /// The operands of its `.section` directive.
    pub declaration: &'static str,
    pub align: u64,
    pub is_code: bool,
    pub pieces: Vec<Piece<'a>>,
}

/// A symbol's bytes, or bytes between symbols.
pub struct Piece<'a> {
    pub label: String,
    pub symbol: Option<Symbol<'a>>,
    pub address: u64,
    pub size: u64,
    /// Empty where the file holds none, as for zeroed variables.
    pub bytes: &'a [u8],
}

pub struct Symbol<'a> {
    pub name: &'a str,
    pub global: bool,
}

impl<'a> Image<'a> {
    /// The target of a code object; other files have none.
    pub fn target_of(bytes: &[u8]) -> Option<TargetId> {
        let header = FileHeader64::<LE>::parse(bytes).ok()?;
        TargetId::from_elf_flags(header.e_flags(LE))
            .filter(|_| header.e_machine(LE) == elf::EM_AMDGPU)
    }

    pub fn parse(bytes: &'a [u8]) -> Result<Image<'a>> {
        let target = Image::target_of(bytes).context(
            "not a code object for one of `carmine targets`; `carmine compile --emit asm` takes PTX",
        )?;
        let file = ElfFile64::<LE>::parse(bytes).context("damaged code object")?;
        ensure!(file.kind() == ObjectKind::Dynamic, "it is not linked");
        let mut taken = HashSet::new();
        let sections =
            file.sections().filter_map(|section| cut(&file, &section, &mut taken).transpose());
        let sections = sections.collect::<Result<Vec<_>>>().context("damaged code object")?;
        let pieces = sections.iter().flat_map(|section| &section.pieces);
        let labels = pieces.map(|piece| (piece.address, piece.label.clone())).collect();
        Ok(Image {
            target,
            sections,
            metadata: metadata(&file)?,
            pointers: pointers(&file)?,
            labels,
        })
    }

    /// The nearest label at or before an address, and the distance from it.
    pub fn locate(&self, address: u64) -> Option<(&str, u64)> {
        self.labels.range(..=address).next_back().map(|(start, label)| (&**label, address - start))
    }
}

/// Cuts a section of code or data; the loader's own tables give nothing.
fn cut<'a>(
    file: &ElfFile64<'a, LE>,
    section: &object::read::elf::ElfSection64<'a, '_, LE>,
    taken: &mut HashSet<&'a str>,
) -> Result<Option<Section<'a>>> {
    let header = section.elf_section_header();
    let has = |flag: u32| header.sh_flags(LE) & u64::from(flag) != 0;
    let declaration = match header.sh_type(LE) {
        _ if !has(elf::SHF_ALLOC) || section.name()? == ".relro_padding" => return Ok(None),
        elf::SHT_PROGBITS if has(elf::SHF_EXECINSTR) => ".text",
        elf::SHT_PROGBITS if has(elf::SHF_WRITE) => ".data",
        elf::SHT_PROGBITS => ".rodata",
        elf::SHT_NOBITS => ".bss",
        _ => return Ok(None),
    };
    let (start, data) = (section.address(), section.data()?);
    let end = start.checked_add(section.size()).context("a section ends past the last address")?;
    let mut symbols: Vec<_> = (file.symbols().chain(file.dynamic_symbols()))
        .filter(|symbol| symbol.section_index() == Some(section.index()))
        .filter(|symbol| matches!(symbol.kind(), SymbolKind::Text | SymbolKind::Data))
        .collect();
    symbols.sort_by_key(|symbol| (symbol.address(), symbol.is_local(), symbol.size()));
    let piece = |address: u64, size: u64, label: Option<String>, symbol| {
        let bytes = data.get((address - start) as usize..(address - start + size) as usize);
        let label = label.unwrap_or_else(|| format!(".Lat_{address:x}"));
        Piece { label, symbol, address, size, bytes: bytes.unwrap_or_default() }
    };
    let (mut pieces, mut at) = (Vec::new(), start);
    for symbol in symbols {
        let (address, name) = (symbol.address(), symbol.name()?);
        let is_first = !name.is_empty() && taken.insert(name);
        // Both symbol tables list a global, and an alias has no bytes of its own.
        if !(at..=end).contains(&address)
            || symbol.size() > end - address
            || !is_first && symbol.size() == 0
        {
            continue;
        }
        if address > at {
            pieces.push(piece(at, address - at, None, None));
        }
        let label = if is_first { quoted(name) } else { quoted(&format!("{name}.{address:x}")) };
        pieces.push(piece(
            address,
            symbol.size(),
            Some(label),
            Some(Symbol { name, global: symbol.is_global() }),
        ));
        at = address + symbol.size();
    }
    if end > at {
        pieces.push(piece(at, end - at, None, None));
    }
    Ok(Some(Section {
        declaration,
        align: section.align().max(1),
        is_code: declaration == ".text",
        pieces,
    }))
}

/// A name as the assembler takes it, whatever its characters.
fn quoted(name: &str) -> String {
    let plain = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.$".contains(c));
    if plain { name.into() } else { format!("{name:?}") }
}

fn metadata(file: &ElfFile64<LE>) -> Result<Metadata> {
    let mut metadata = Metadata::default();
    for section in file.elf_section_table().iter() {
        let Some(mut notes) = section.notes(LE, file.data())? else { continue };
        while let Some(note) = notes.next()? {
            if note.n_type(LE) == NT_AMDGPU_METADATA {
                metadata.add(note.desc()).context("damaged metadata")?;
            }
        }
    }
    Ok(metadata)
}

fn pointers(file: &ElfFile64<LE>) -> Result<BTreeMap<u64, u64>> {
    let mut pointers = BTreeMap::new();
    for (place, relocation) in file.dynamic_relocations().into_iter().flatten() {
        let base = match (relocation.flags(), relocation.target(), file.dynamic_symbol_table()) {
            (RelocationFlags::Elf { r_type: R_AMDGPU_RELATIVE64 }, ..) => 0,
            (
                RelocationFlags::Elf { r_type: R_AMDGPU_ABS64 },
                RelocationTarget::Symbol(index),
                Some(table),
            ) => {
                let symbol = table.symbol_by_index(index)?;
                ensure!(!symbol.is_undefined(), "undefined symbol: {}", symbol.name()?);
                symbol.address()
            }
            _ => bail!("unknown relocation at {place:#x}"),
        };
        pointers.insert(place, base.wrapping_add_signed(relocation.addend()));
    }
    Ok(pointers)
}
