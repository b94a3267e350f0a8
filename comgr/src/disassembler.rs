//! Decodes machine code one instruction at a time.

use std::ffi::{CStr, CString, c_char, c_void};
use std::slice;

use quirks::Generator;
use targets::TargetId;

use crate::ffi::{Api, Owned};
use crate::{Error, llvm22};

/// A decoder for one target. On gfx10 and later it prints operands as for wave32.
pub struct Disassembler(Decoder);

/// comgr decodes all that it knows, whichever LLVM generated it, so that a target has one syntax.
enum Decoder {
    Comgr(&'static Api, Owned),
    Llvm22(llvm22::Disassembler),
}

/// One decoded instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instruction {
    /// As LLVM prints it, such as `v_add_f32_e32 v0, v1, v2`. A branch shows its raw 16-bit offset.
    pub text: String,
    /// Bytes of encoding, with any literal.
    pub size: usize,
}

/// What the callbacks share during one call.
struct Exchange<'a> {
    code: &'a [u8],
    text: String,
}

impl Disassembler {
    pub(crate) fn new(api: &'static Api, target: TargetId) -> Result<Disassembler, Error> {
        if !Generator::Comgr.knows(target) {
            return Ok(Disassembler(Decoder::Llvm22(llvm22::Disassembler::new(target)?)));
        }
        // Features do not change decoding, and comgr garbles their names and complains of them.
        let isa = CString::new(TargetId::from(target.processor()).isa_name())?;
        // SAFETY: the callbacks have the declared types, and the two functions are a pair.
        let info = unsafe {
            let create =
                |info| (api.create_disassembly_info)(isa.as_ptr(), read, print, annotate, info);
            Owned::new(create, api.destroy_disassembly_info)?
        };
        Ok(Disassembler(Decoder::Comgr(api, info)))
    }

    /// The instruction at the start of `code`, or `None` if those bytes are not one.
    pub fn decode(&mut self, code: &[u8]) -> Option<Instruction> {
        let (api, info) = match &mut self.0 {
            Decoder::Comgr(api, info) => (api, info),
            Decoder::Llvm22(decoder) => return decoder.decode(code),
        };
        let mut exchange = Exchange { code, text: String::new() };
        let mut size = 0;
        // SAFETY: the callbacks use `exchange` only until the call returns.
        let status = unsafe {
            (api.disassemble_instruction)(info.handle, 0, (&raw mut exchange).cast(), &mut size)
        };
        (status == 0).then_some(Instruction { text: exchange.text, size: size as usize })
    }
}

unsafe extern "C" fn read(from: u64, to: *mut c_char, size: u64, exchange: *mut c_void) -> u64 {
    // SAFETY: comgr passes on the pointer from `decode`, and a buffer of `size` bytes.
    let (exchange, buffer) = unsafe {
        (&*exchange.cast::<Exchange>(), slice::from_raw_parts_mut(to.cast::<u8>(), size as usize))
    };
    let rest = exchange.code.get(from as usize..).unwrap_or_default();
    let count = rest.len().min(buffer.len());
    buffer[..count].copy_from_slice(&rest[..count]);
    count as u64
}

unsafe extern "C" fn print(text: *const c_char, exchange: *mut c_void) {
    // SAFETY: comgr passes on the pointer from `decode`, and a C string.
    let (exchange, text) = unsafe { (&mut *exchange.cast::<Exchange>(), CStr::from_ptr(text)) };
    exchange.text = text.to_string_lossy().trim().into();
}

unsafe extern "C" fn annotate(_target: u64, _exchange: *mut c_void) {}
