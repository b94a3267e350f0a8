//! From a kernel's PTX to code that HIP has loaded.

use std::ffi::CStr;

use cuda_abi::types::{
    CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
};
use cuda_abi::{Error, Result};
use object::LittleEndian;
use object::elf::{FileHeader64, SHT_SYMTAB};
use object::read::elf::{FileHeader, SectionHeader, Sym};

use super::Module;
use super::logs::code_of;
use crate::{driver, hip};

pub struct Code {
    pub function: hip::Raw,
    pub max_threads: u32,
    pub static_shared: u32,
    _module: hip::Owned,
    /// HIP reads the code object for as long as it is loaded.
    _bytes: Vec<u8>,
}

impl Code {
    pub fn load(module: &Module, c_name: &CStr) -> Result<Self> {
        let (name, device) = (c_name.to_string_lossy(), module.context.device);
        let program = module.image.program_with(&name)?;
        let (jit, limit) = (driver::get()?.jit(), module.image.register_limits.of(&name));
        let compiled = jit.and_then(|jit| jit.kernel_within(program, &name, device.target, limit));
        let mut bytes = compiled.map_err(|error| explain(&name, &error))?.code;
        let slots = slots(&bytes).map_err(|cause| Error::INVALID_IMAGE.because(cause))?;
        for (variable, offset) in slots {
            let address = match variable == ptx_parser::FAULT_VARIABLE {
                true => module.context.fault_address(),
                false => module.variables()?.address_of(&variable)?,
            };
            let slot = bytes.get_mut(offset..offset + size_of_val(&address));
            slot.ok_or(Error::INVALID_IMAGE)?.copy_from_slice(&address.to_le_bytes());
        }
        device.select()?;
        let loaded = hip::call!(hipModuleLoadData(_, bytes.as_ptr())).map_err(|error| {
            error.because(format_args!("HIP cannot load {name} for {}", device.target))
        })?;
        let loaded = hip::Owned::new(loaded, hip::hipModuleUnload);
        let function = hip::call!(hipModuleGetFunction(_, loaded.raw, c_name.as_ptr()))?;
        Ok(Self {
            function,
            max_threads: attribute(function, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)? as u32,
            static_shared: attribute(function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)? as u32,
            _module: loaded,
            _bytes: bytes,
        })
    }
}

/// HIP numbers the attributes of a function as CUDA does.
pub fn attribute(function: hip::Raw, which: u32) -> Result<i32> {
    hip::call!(hipFuncGetAttribute(_, which, function))
}

fn explain(kernel: &str, error: &jit::Error) -> Error {
    let code = match error {
        jit::Error::Ptx(diagnostic) => code_of(diagnostic),
        jit::Error::Setup(_) => Error::JIT_COMPILER_NOT_FOUND,
        _ => Error::INVALID_PTX,
    };
    code.because(format_args!("cannot compile {kernel}:\n{error}"))
}

/// The variables whose addresses the code needs, each with the file offset of its slot.
fn slots(bytes: &[u8]) -> object::Result<Vec<(String, usize)>> {
    let prefix = ptx_parser::address_symbol("");
    let sections = FileHeader64::<LittleEndian>::parse(bytes)?.sections(LittleEndian, bytes)?;
    let symbols = sections.symbols(LittleEndian, bytes, SHT_SYMTAB)?;
    let mut slots = Vec::new();
    for (index, symbol) in symbols.enumerate() {
        let name = symbols.symbol_name(LittleEndian, symbol)?.strip_prefix(prefix.as_bytes());
        if let (Some(name), Some(section)) =
            (name, symbols.symbol_section(LittleEndian, symbol, index)?)
        {
            let section = sections.section(section)?;
            let within = symbol.st_value(LittleEndian) - section.sh_addr(LittleEndian);
            let offset = section.sh_offset(LittleEndian) + within;
            slots.push((String::from_utf8_lossy(name).into(), offset as usize));
        }
    }
    Ok(slots)
}
