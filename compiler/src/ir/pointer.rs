//! Pointers, loads and stores.

use inkwell::types::BasicType;
use inkwell::values::{BasicValue, InstructionOpcode as Op};

use super::value::Like;
use super::{Memory, Ty, Val};

impl<'a> Val<'a> {
    /// This integer as an address in `memory`.
    pub fn as_pointer(self, memory: Memory) -> Val<'a> {
        self.zext(memory.pointer_bits()).convert(Op::IntToPtr, self.ir.pointer(memory))
    }

    /// This pointer in another address space.
    pub fn in_memory(self, memory: Memory) -> Val<'a> {
        self.convert(Op::AddrSpaceCast, self.ir.pointer(memory))
    }

    pub fn points_to(self, memory: Memory) -> bool {
        self.ty() == self.ir.pointer(memory)
    }

    /// This pointer plus a signed number of bytes.
    pub fn offset(self, bytes: impl Like<'a>) -> Val<'a> {
        let bytes = bytes.like(self.ir.constant(self.bits(), 0));
        if bytes.known() == Some(0) {
            return self;
        }
        // Indexing an array lets the back end pull constants out of the index.
        let (index, stride) = bytes.as_scaled().unwrap_or((bytes, 1));
        let (element, index) =
            (self.ir.bytes(stride), index.sext(self.bits()).raw.into_int_value());
        let element = if stride == 1 { self.ir.int(8) } else { element };
        // SAFETY: one index is valid for any pointer and any sized element.
        self.ir.built(unsafe {
            self.ir.builder.build_gep(element, self.raw.into_pointer_value(), &[index], "")
        })
    }

    /// If this 64-bit value is another times a small constant, the two.
    fn as_scaled(self) -> Option<(Val<'a>, u64)> {
        let source = self.raw.as_instruction_value().filter(|_| self.bits() == 64)?;
        let operand = |at| Some(self.ir.val(source.get_operand(at)?.value()?));
        let stride = match source.get_opcode() {
            Op::Mul => operand(1)?.known()?,
            Op::Shl => 1u64.checked_shl(operand(1)?.known()? as u32)?,
            _ => return None,
        };
        Some((operand(0)?, stride)).filter(|_| (2..=1 << 16).contains(&stride))
    }

    pub fn load(self, ty: Ty<'a>, align: u32) -> Val<'a> {
        let loaded = self.ir.built(self.ir.builder.build_load(
            ty.as_basic_type_enum(),
            self.raw.into_pointer_value(),
            "",
        ));
        loaded.raw.as_instruction_value().map(|load| self.ir.done(load.set_alignment(align)));
        loaded
    }

    pub fn store(self, value: Val<'a>, align: u32) {
        let store =
            self.ir.done(self.ir.builder.build_store(self.raw.into_pointer_value(), value.raw));
        store.map(|store| self.ir.done(store.set_alignment(align)));
    }
}
