//! What a host program or library asks of CUDA, and whether Carmine's libraries have it.

use std::collections::HashSet;

use anyhow::Result;
use cuda_static::StaticRuntime;
use install::{DROP_IN_LIBRARIES, Install};
use object::elf::{DT_NEEDED, EM_CUDA};
use object::read::elf::{Dyn, ElfFile64, FileHeader};
use object::{Endianness, Object, ObjectSymbol};
use serde::Serialize;

use crate::input::Input;

/// The functions that our libraries export only to refuse them, one a line.
const REFUSED: &[&str] = &[
    include_str!("../../../runtime/refused.txt"),
    include_str!("../../../runtime/cudart/refused.txt"),
    include_str!("../../../runtime/cublas/refused.txt"),
];

/// NVIDIA's libraries that need its driver, by the start of their names. Its compilers need none.
const NVIDIA_LIBRARIES: [&str; 12] = [
    "libcuda.so",
    "libcudart.so",
    "libcublas",
    "libcudnn",
    "libcufft",
    "libcurand",
    "libcusolver",
    "libcusparse",
    "libcutensor",
    "libnccl",
    "libnpp",
    "libnvidia-ml",
];

#[derive(Serialize)]
pub struct Needs {
    /// NVIDIA's `libcudart` is inside it.
    pub static_runtime: bool,
    /// `carmine run` replaces that copy.
    pub static_runtime_is_replaced: bool,
    /// The CUDA libraries that it links.
    pub libraries: Vec<String>,
    pub missing_libraries: Vec<String>,
    pub missing_functions: Vec<String>,
}

impl Needs {
    /// The needs of a host ELF file; other files have none.
    pub fn of(bytes: &[u8]) -> Result<Option<Needs>> {
        let Ok(elf) = ElfFile64::<Endianness>::parse(bytes) else { return Ok(None) };
        if elf.elf_header().e_machine(elf.endian()) == EM_CUDA {
            return Ok(None);
        }
        let mut libraries = needed_libraries(&elf)?;
        libraries.retain(|name| NVIDIA_LIBRARIES.iter().any(|start| name.starts_with(start)));
        let is_ours =
            |name: &String| DROP_IN_LIBRARIES.iter().any(|library| library.soname == name);
        let (ours, missing_libraries): (Vec<_>, _) = libraries.iter().cloned().partition(is_ours);
        let imports = elf.dynamic_symbols().filter(|symbol| symbol.is_undefined());
        let imports: Vec<_> = imports.filter_map(|symbol| symbol.name().ok()).collect();
        let available = implemented(&ours)?;
        let lacking = |name: &&&str| {
            provider(name).is_some_and(|start| ours.iter().any(|ours| ours.starts_with(start)))
                && !available.contains(**name)
        };
        let mut missing_functions: Vec<_> =
            imports.iter().filter(lacking).map(|&name| name.into()).collect();
        missing_functions.sort();
        // A linked file that registers kernels without importing the means to has them built in.
        let registers_kernels = elf.kind() != object::ObjectKind::Relocatable
            && elf.section_by_name(".nvFatBinSegment").is_some()
            && !imports.contains(&"__cudaRegisterFatBinary");
        let static_runtime_is_replaced = StaticRuntime::find(bytes).is_some();
        let static_runtime = registers_kernels || static_runtime_is_replaced;
        Ok(Some(Needs {
            static_runtime,
            static_runtime_is_replaced,
            libraries,
            missing_libraries,
            missing_functions,
        }))
    }

    pub fn uses_cuda(&self) -> bool {
        self.static_runtime || !self.libraries.is_empty()
    }

    pub fn are_met(&self) -> bool {
        self.static_runtime == self.static_runtime_is_replaced
            && self.missing_libraries.is_empty()
            && self.missing_functions.is_empty()
    }
}

/// The start of the name of the library that a function belongs to, among those that we stand in for.
fn provider(function: &str) -> Option<&'static str> {
    let prefixes = [
        ("cublasLt", "libcublasLt.so"),
        ("cublas", "libcublas.so"),
        ("cuda", "libcudart.so"),
        ("cu", "libcuda.so"),
    ];
    prefixes.into_iter().find_map(|(prefix, library)| {
        let rest = function.trim_start_matches('_').strip_prefix(prefix)?;
        rest.starts_with(char::is_uppercase).then_some(library)
    })
}

fn needed_libraries(elf: &ElfFile64<Endianness>) -> Result<Vec<String>> {
    let (endian, sections) = (elf.endian(), elf.elf_section_table());
    let Some((entries, link)) = sections.dynamic(endian, elf.data())? else {
        return Ok(Vec::new());
    };
    let strings = sections.strings(endian, elf.data(), link)?;
    let needed = entries.iter().filter(|entry| entry.tag32(endian) == Some(DT_NEEDED));
    needed.map(|entry| Ok(String::from_utf8_lossy(entry.string(endian, strings)?).into())).collect()
}

/// What these libraries of ours export and do not refuse.
fn implemented(sonames: &[String]) -> Result<HashSet<String>> {
    let mut names = HashSet::new();
    for soname in sonames {
        let library = Input::read(&Install::locate()?.library_dir()?.join(soname))?;
        let elf = ElfFile64::<Endianness>::parse(&**library.bytes)?;
        let exports = elf.dynamic_symbols().filter(|symbol| symbol.is_definition());
        names.extend(exports.filter_map(|symbol| symbol.name().ok().map(String::from)));
    }
    for refused in REFUSED.iter().flat_map(|list| list.lines()) {
        names.remove(refused.trim());
    }
    Ok(names)
}
