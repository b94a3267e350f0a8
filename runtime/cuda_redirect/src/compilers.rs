//! Makes NVIDIA's run-time compilers give PTX where a program asks them for machine code. Their
//! exported names are pointed elsewhere before anything is bound to them.

use std::mem::offset_of;

use object::elf::Sym64;
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object as _, ObjectSection, ObjectSymbol};

use crate::dispatch;
use crate::object::Object;

pub fn redirect(object: &Object) -> Option<()> {
    let file = object.path.file_name()?.to_str()?;
    ["libnvrtc", "libnvJitLink"].iter().find(|start| file.starts_with(*start))?;
    let elf = ElfFile64::<LittleEndian>::parse(&*object.file).ok()?;
    let table = elf.section_by_name(".dynsym")?.address() as usize;
    let defined = || elf.dynamic_symbols().filter(|symbol| symbol.is_definition());
    let replacement = |name: &str| {
        // NVRTC keeps the PTX that it made a cubin from, and the driver takes either.
        if let Some(rest) = name.strip_prefix("nvrtcGetCUBIN") {
            let twin = format!("nvrtcGetPTX{rest}");
            return Some(defined().find(|it| it.name() == Ok(&twin))?.address() as usize);
        }
        // As in `__nvJitLinkCreate_12_9`.
        let plain = name.trim_start_matches('_').split('_').next()?;
        Some(dispatch::entry(&format!("carmine_{plain}"))?.wrapping_sub(object.base))
    };
    for symbol in defined() {
        if let Some(value) = symbol.name().ok().and_then(replacement) {
            type Entry = Sym64<LittleEndian>;
            let place = table + symbol.index().0 * size_of::<Entry>() + offset_of!(Entry, st_value);
            object.write(place, &value.to_le_bytes());
        }
    }
    Some(())
}
