//! ELF files: host binaries hold fatbins in sections, and cubins may hold a copy of their PTX.

use object::LittleEndian;
use object::elf::FileHeader64;
use object::read::archive::ArchiveFile;
use object::read::elf::{FileHeader, SectionHeader};

use crate::module::{Choice, Module, Packed, Packing};
use crate::{Error, Format, container};

pub(crate) type Header = FileHeader64<LittleEndian>;
const EM_CUDA: u16 = 190;

/// The contents of the sections whose names start with `prefix`.
fn sections<'a>(bytes: &'a [u8], prefix: &str) -> Result<Vec<&'a [u8]>, Error> {
    let table = Header::parse(bytes)?.sections(LittleEndian, bytes)?;
    let mut found = Vec::new();
    for section in table.iter() {
        if table.section_name(LittleEndian, section)?.starts_with(prefix.as_bytes()) {
            found.push(section.data(LittleEndian, bytes)?);
        }
    }
    Ok(found)
}

/// The PTX that `ptxas` keeps in a cubin when it is asked for line information.
pub(crate) fn embedded_ptx(cubin: &[u8]) -> Result<Option<Choice<'_>>, Error> {
    let texts = sections(cubin, ".nv_debug_ptx_txt")?;
    let files: Vec<_> =
        texts.into_iter().map(|payload| Packed { payload, packing: Packing::Lines }).collect();
    Ok((!files.is_empty()).then_some(Choice { sm: 0, files }))
}

fn fatbins<'a>(bytes: &'a [u8], section: &str) -> Result<Vec<Module<'a>>, Error> {
    let mut modules = Vec::new();
    for data in sections(bytes, section)? {
        modules.extend(container::modules(data)?);
    }
    Ok(modules)
}

pub(crate) fn modules(bytes: &[u8]) -> Result<Vec<Module<'_>>, Error> {
    if Header::parse(bytes)?.e_machine(LittleEndian) == EM_CUDA {
        return Ok(vec![Module::new(embedded_ptx(bytes)?.into_iter().collect())]);
    }
    let mut modules = fatbins(bytes, ".nv_fatbin")?;
    let relocatable = fatbins(bytes, "__nv_relfatbin")?;
    if !relocatable.is_empty() {
        // The device linker's output, which is only machine code, stands for these.
        if let Some(linked) = modules.iter().position(|module| !module.has_ptx()) {
            modules.remove(linked);
        }
        modules.push(Module::link(relocatable));
    }
    Ok(modules)
}

pub(crate) fn archive_modules(bytes: &[u8]) -> Result<Vec<Module<'_>>, Error> {
    let mut found = Vec::new();
    for member in ArchiveFile::parse(bytes)?.members() {
        let data = member?.data(bytes)?;
        if Format::of(data) == Format::Elf {
            found.extend(modules(data)?);
        }
    }
    Ok(found)
}
