//! LLVM 22's disassembler, through its C API. Its symbols are versioned, so it can be loaded beside
//! comgr's LLVM.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr;
use std::sync::LazyLock;

use install::Install;
use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use targets::TargetId;

use super::{LIBRARY, TRIPLE, WHOLE_REGISTERS};
use crate::{Error, Instruction};

type Context = *mut c_void;
type Text = *const c_char;
type Unused = *const c_void;

struct Api {
    create: unsafe extern "C" fn(Text, Text, Text, Unused, c_int, Unused, Unused) -> Context,
    decode: unsafe extern "C" fn(Context, *const u8, u64, u64, *mut u8, usize) -> usize,
    dispose: unsafe extern "C" fn(Context),
}

static API: LazyLock<Result<Api, String>> = LazyLock::new(|| open().map_err(|it| it.to_string()));

/// Loads the library for the rest of the process's life: LLVM does not survive being unloaded.
fn open() -> Result<Api, Box<dyn std::error::Error>> {
    let path = Install::locate()?.pinned(LIBRARY)?;
    // SAFETY: LLVM's initialisers have no preconditions, and the signatures are its headers'.
    unsafe {
        // The user's ROCm may have brought an LLVM 22 of its own, which this one must not bind to.
        let flags = RTLD_NOW | RTLD_LOCAL | libc::RTLD_DEEPBIND;
        let library = Box::leak(Box::new(Library::open(Some(path), flags)?));
        for part in ["TargetInfo", "TargetMC", "Disassembler"] {
            let name = format!("LLVMInitializeAMDGPU{part}");
            library.get::<unsafe extern "C" fn()>(name.as_bytes())?();
        }
        Ok(Api {
            create: *library.get(b"LLVMCreateDisasmCPUFeatures")?,
            decode: *library.get(b"LLVMDisasmInstruction")?,
            dispose: *library.get(b"LLVMDisasmDispose")?,
        })
    }
}

pub struct Disassembler {
    api: &'static Api,
    context: Context,
}

// SAFETY: a context belongs to no thread, and is used only through `&mut`.
unsafe impl Send for Disassembler {}
// SAFETY: as above.
unsafe impl Sync for Disassembler {}

impl Disassembler {
    pub fn new(target: TargetId) -> Result<Disassembler, Error> {
        let api = API.as_ref().map_err(|why| Error::Load(why.clone()))?;
        let [triple, processor, features] =
            [TRIPLE, target.name, WHOLE_REGISTERS].map(CString::new);
        let (triple, processor, features, none) = (triple?, processor?, features?, ptr::null());
        // SAFETY: the texts are C strings, and the callbacks may be null.
        let context = unsafe {
            let (triple, processor) = (triple.as_ptr(), processor.as_ptr());
            (api.create)(triple, processor, features.as_ptr(), none, 0, none, none)
        };
        if context.is_null() {
            return Err(Error::NoDisassembler(target));
        }
        Ok(Disassembler { api, context })
    }

    pub fn decode(&mut self, code: &[u8]) -> Option<Instruction> {
        let mut text = [0; 512];
        // SAFETY: the context is alive, and both buffers come with their lengths.
        let size = unsafe {
            let (length, out) = (code.len() as u64, text.as_mut_ptr());
            (self.api.decode)(self.context, code.as_ptr(), length, 0, out, text.len())
        };
        let text = CStr::from_bytes_until_nul(&text).ok()?.to_string_lossy().trim().into();
        (size > 0).then_some(Instruction { text, size })
    }
}

impl Drop for Disassembler {
    fn drop(&mut self) {
        // SAFETY: the context is alive, and is not used again.
        unsafe { (self.api.dispose)(self.context) };
    }
}
