//! Turns PTX's addresses into pointers.

use ptx_parser::Space;
use ptx_parser::isa::{Mod, Opcode};
use ptx_parser::tree::{Address, Base, Instruction, Reg, Symbol, Value};

use super::Emitter;
use crate::ir::{Memory, Val};
use crate::passes::provenance::Origin;

impl<'a> Emitter<'a, '_> {
    pub fn variable(&self, symbol: Symbol) -> Val<'a> {
        match symbol {
            Symbol::Global(id) => self.shared.variable(id),
            Symbol::Local(id) => *self.variables[id.index()].get_or_init(|| {
                // Calls copy `.param` variables by whole words.
                let variable = &self.routine.variables[id.index()];
                self.ir.slot(
                    self.ir.bytes(variable.size.next_multiple_of(4)),
                    variable.align.max(4) as u32,
                )
            }),
        }
    }

    fn displace(&self, pointer: Val<'a>, address: &Address) -> Val<'a> {
        let index = address
            .index
            .map(|(index, scale)| self.register(index).as_int().sext(pointer.bits()) * scale);
        index.map_or(pointer, |index| pointer.offset(index)).offset(address.offset)
    }

    /// The address of a variable, in the memory where it lives.
    pub(super) fn own_address(&self, address: &Address) -> Val<'a> {
        let Base::Variable(symbol) = address.base else {
            return self.ir.zero(self.ir.pointer(Memory::Flat));
        };
        self.displace(self.variable(symbol), address)
    }

    fn carried_pointer(&self, register: Reg) -> Option<Val<'a>> {
        self.registers[register.index()].pointer.as_ref().map(|(place, _)| place.get(self.ir))
    }

    /// The memory that `value` names in `space`, or as a generic address.
    pub fn pointer(&self, value: &Value, space: Option<Space>) -> Val<'a> {
        let Value::Memory(address) = value else {
            return self.ir.zero(self.ir.pointer(Memory::Flat));
        };
        let may_be_anywhere = self.provenance.reach.may_bridge(value)
            && matches!(self.provenance.origin(value), Origin::Host | Origin::Address { .. });
        if let (None, Base::Register(register), true) = (space, address.base, may_be_anywhere) {
            // LLVM would take the sum back to the space of its base.
            let number = self.register(register).as_int().zext(64).opaque();
            return self.displace(number.as_pointer(Memory::Flat), address);
        }
        let wanted = match (space, self.provenance.origin(value)) {
            (Some(Space::Param), Origin::Address { memory: Memory::Scratch, .. }) => {
                Memory::Scratch
            }
            (Some(Space::Param), origin)
                if !self.provenance.is_entry() && !matches!(origin, Origin::Address { .. }) =>
            {
                Memory::Scratch
            }
            (Some(space), _) => self.provenance.memory_of(space),
            (None, Origin::Address { memory, is_generic: true }) => memory,
            (None, Origin::Host) => Memory::Global,
            (None, _) => self.provenance.generic,
        };
        let base = match address.base {
            Base::Variable(symbol) => self.variable(symbol),
            Base::Zero => self.ir.constant(64, 0).as_pointer(wanted),
            Base::Register(register) => match self.carried_pointer(register) {
                Some(pointer) if pointer.points_to(wanted) => pointer,
                Some(pointer) if pointer.bits() == 64 && wanted.pointer_bits() == 64 => {
                    pointer.in_memory(wanted)
                }
                _ => self.register(register).as_int().as_pointer(wanted),
            },
        };
        self.displace(base, address)
    }

    /// A value as a pointer into `memory`, keeping the pointer that it came from if there is one.
    pub fn value_as_pointer(&self, value: &Value, memory: Memory) -> Val<'a> {
        let known = match value {
            Value::Register(register) => self.carried_pointer(*register),
            Value::AddressOf(address) => Some(self.own_address(address)),
            _ => None,
        };
        known
            .filter(|pointer| pointer.points_to(memory))
            .unwrap_or_else(|| self.read(value, memory.pointer_bits()).as_int().as_pointer(memory))
    }

    /// If the instruction makes an address from another, the new pointer and the register it is for.
    pub(super) fn derive_pointer(&self, instruction: &Instruction) -> Option<(Reg, Val<'a>)> {
        let register = instruction.operands.first().filter(|it| it.is_written)?.value.register()?;
        let (place, memory) = self.registers[register.index()].pointer.as_ref()?;
        let site = self.site(instruction);
        let operand = |at: usize| self.value_as_pointer(&instruction.operands[at].value, *memory);
        let pointer = if instruction.opcode == Opcode::Selp {
            site.int(3).select(operand(1), operand(2))
        } else {
            let at = self.provenance.base_operand(instruction)?;
            let base = operand(at);
            match instruction.opcode {
                Opcode::Add => base.offset(site.int(3 - at)),
                Opcode::Sub => base.offset(-site.int(2)),
                Opcode::Mad => {
                    let bits = if instruction.has(Mod::Wide) {
                        2 * instruction.ty().bits()
                    } else {
                        instruction.ty().bits()
                    };
                    base.offset(
                        site.int(1).resize(bits, site.is_signed())
                            * site.int(2).resize(bits, site.is_signed()),
                    )
                }
                // Compilers add to an aligned address this way; LLVM knows the alignment too.
                Opcode::Or => base.offset(!base.as_int() & site.int(2).zext(base.bits())),
                _ => base,
            }
        };
        Some((register, self.guarded(pointer, || place.get(self.ir))))
    }
}
