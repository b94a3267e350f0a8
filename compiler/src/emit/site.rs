//! The view that a lowering has of one instruction.

use std::ops::Deref;

use ptx_parser::tree::{Instruction, Problem, Value};

use super::Emitter;
use crate::ir::{Ir, Memory, Val};

/// An instruction, at the place where its code is being built. Operands go by their position.
#[derive(Clone, Copy)]
pub struct Site<'a, 's> {
    pub ir: &'a Ir<'a>,
    pub emitter: &'s Emitter<'a, 's>,
    pub instruction: &'s Instruction,
}

impl Deref for Site<'_, '_> {
    type Target = Instruction;

    fn deref(&self) -> &Instruction {
        self.instruction
    }
}

impl<'a> Site<'a, '_> {
    /// The operand's bits, in whichever type they are at hand.
    pub fn raw(self, at: usize) -> Val<'a> {
        self.emitter.read(&self.operands[at].value, self.operands[at].ty.bits())
    }

    /// The operand as one integer of its type's width.
    pub fn int(self, at: usize) -> Val<'a> {
        self.raw(at).as_int()
    }

    /// The operand, if the instruction has it.
    pub fn optional(self, at: usize) -> Option<Val<'a>> {
        self.operands.get(at).filter(|operand| operand.value != Value::Absent).map(|_| self.int(at))
    }

    /// The operand as an integer, or a vector of two if its type is packed.
    pub fn lanes(self, at: usize) -> Val<'a> {
        let ty = self.operands[at].ty;
        if ty.element() == ty {
            self.int(at)
        } else {
            self.raw(at).cast(self.ir.vector(self.ir.int(ty.element().bits()), 2))
        }
    }

    /// The operand as a float, or a vector of two if its type is packed.
    pub fn float(self, at: usize) -> Val<'a> {
        let ty = self.operands[at].ty;
        let element = self.ir.float(ty.element().bits());
        self.raw(at).cast(if ty.element() == ty { element } else { self.ir.vector(element, 2) })
    }

    pub fn vector(self, at: usize) -> Vec<Val<'a>> {
        self.emitter.read_elements(&self.operands[at])
    }

    pub fn set(self, at: usize, value: Val<'a>) {
        self.emitter.write_elements(&self.operands[at], [value]);
    }

    pub fn set_vector(self, at: usize, values: impl IntoIterator<Item = Val<'a>>) {
        self.emitter.write_elements(&self.operands[at], values);
    }

    /// The memory that an operand in brackets names.
    pub fn pointer(self, at: usize) -> Val<'a> {
        self.emitter.pointer(&self.operands[at].value, self.space())
    }

    /// The same for memory that is written. Only a device function can write a parameter.
    pub fn destination(self, at: usize) -> Result<Val<'a>, Problem> {
        let pointer = self.pointer(at);
        if pointer.points_to(Memory::Constant) {
            return Err(Problem::invalid(
                self.span,
                "this writes a kernel's parameter or a constant, which are read-only",
            ));
        }
        Ok(pointer)
    }

    pub fn is_signed(self) -> bool {
        self.ty().is_signed()
    }

    pub fn refuse<T>(self, why: &str) -> Result<T, Problem> {
        Err(Problem::unsupported(
            self.span,
            format!("`{}` is not supported {why}", self.opcode.name()),
        ))
    }
}
