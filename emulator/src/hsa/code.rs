//! Loading code objects and looking up their symbols.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::{Agent, Answer, Array, Error, Out, Status};
use crate::executable::{self, Executable};
use crate::{complain, lock};

/// By handle; empty until a code object is loaded into it.
static EXECUTABLES: Mutex<BTreeMap<u64, Option<Arc<Executable>>>> = Mutex::new(BTreeMap::new());

fn loaded(handle: u64) -> Result<Arc<Executable>, Error> {
    lock(&EXECUTABLES).get(&handle).cloned().flatten().ok_or(Error::EXECUTABLE)
}

/// An `hsa_executable_symbol_t`: its executable, and its index there in the low half.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct SymbolHandle(u64);

impl SymbolHandle {
    fn new(executable: u64, index: usize) -> SymbolHandle {
        SymbolHandle(executable << 32 | index as u64)
    }
}

/// The caller's bytes, which it keeps for as long as the reader.
struct Reader(Array<u8>, usize);

#[unsafe(no_mangle)]
extern "C" fn hsa_code_object_reader_create_from_memory(
    bytes: Array<u8>,
    size: usize,
    reader: Out<Box<Reader>>,
) -> Status {
    reader.set(Box::new(Reader(bytes, size)))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_code_object_reader_destroy(reader: Option<Box<Reader>>) -> Status {
    reader.map(drop).ok_or(Error::ARGUMENT)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_create_alt(_: u32, _: u32, _: *const c_char, out: Out<u64>) -> Status {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    let handle = NEXT.fetch_add(1, Relaxed).into();
    lock(&EXECUTABLES).insert(handle, None);
    out.set(handle)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_destroy(handle: u64) -> Status {
    lock(&EXECUTABLES).remove(&handle).map(drop).ok_or(Error::EXECUTABLE)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_load_agent_code_object(
    handle: u64,
    agent: Agent,
    Reader(bytes, size): &Reader,
) -> Status {
    let (device, target) = agent.gpu()?;
    let executable = Executable::load(bytes.of(*size), device, target).map_err(|error| {
        complain(format_args!("cannot load a code object: {error}"));
        Error::CODE_OBJECT
    })?;
    let mut executables = lock(&EXECUTABLES);
    let slot = executables.get_mut(&handle).filter(|slot| slot.is_none());
    *slot.ok_or(Error::EXECUTABLE)? = Some(Arc::new(executable));
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_get_symbol_by_name(
    handle: u64,
    name: *const c_char,
    _: *const Agent,
    out: Out<SymbolHandle>,
) -> Status {
    // SAFETY: the caller gives a C string.
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
    let found = loaded(handle)?.symbols.binary_search_by(|symbol| (*symbol.name).cmp(&name));
    out.set(SymbolHandle::new(handle, found.map_err(|_| Error::SYMBOL_NAME)?))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_iterate_symbols(
    handle: u64,
    visit: extern "C" fn(u64, SymbolHandle, *mut c_void) -> Status,
    data: *mut c_void,
) -> Status {
    let count = loaded(handle)?.symbols.len();
    (0..count).try_for_each(|index| visit(handle, SymbolHandle::new(handle, index), data))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_symbol_get_info(
    handle: SymbolHandle,
    attribute: u32,
    answer: Answer,
) -> Status {
    let owner = loaded(handle.0 >> 32)?;
    let symbol = owner.symbols.get(handle.0 as u32 as usize).ok_or(Error::ARGUMENT)?;
    let address = owner.base + symbol.range.start as u64;
    let descriptor =
        || Ok::<_, Error>(executable::kernel(address).ok_or(Error::ARGUMENT)?.descriptor);
    match attribute {
        0 => answer.give(u32::from(symbol.kernel().is_some())), // kind
        1 => answer.give(symbol.name.len() as u32),
        2 => answer.give_text(&symbol.name, symbol.name.len()),
        9 => answer.give(symbol.range.len() as u32),
        10 => answer.give(false), // whether it is constant: the host may write any variable
        15 => answer.give(descriptor()?.has_dynamic_stack()),
        21 | 22 => answer.give(address), // a variable's address, a kernel's handle
        _ => Err(Error::ARGUMENT),
    }
}
