//! Where the values of PTX's registers are kept.
//!
//! Most registers are written once, ahead of every read; those are simply LLVM values. The rest
//! get a stack slot, which LLVM turns into values later.

use std::cell::Cell;

use ptx_parser::Type;
use ptx_parser::tree::Reg;

use crate::flow::{Graph, Routine};
use crate::ir::{Ir, Memory, Ty, Val};
use crate::passes::provenance::Provenance;

/// One LLVM-typed variable.
pub struct Place<'a> {
    pub ty: Ty<'a>,
    is_direct: bool,
    /// The value if it is direct, else the slot.
    held: Cell<Option<Val<'a>>>,
}

impl<'a> Place<'a> {
    pub fn in_slot(ty: Ty<'a>) -> Self {
        Place { ty, is_direct: false, held: Cell::new(None) }
    }

    fn slot(&self, ir: &'a Ir<'a>) -> Val<'a> {
        let slot = self.held.get().unwrap_or_else(|| {
            let slot = ir.slot(self.ty, 4);
            // Reading an unwritten register gives some value, not undefined behaviour.
            ir.at_entry(|| slot.store(ir.zero(self.ty), 4));
            slot
        });
        self.held.set(Some(slot));
        slot
    }

    pub fn get(&self, ir: &'a Ir<'a>) -> Val<'a> {
        self.held.get().filter(|_| self.is_direct).unwrap_or_else(|| self.slot(ir).load(self.ty, 4))
    }

    pub fn set(&self, value: Val<'a>) {
        if self.is_direct {
            self.held.set(Some(value))
        } else {
            self.slot(value.ir).store(value.cast(self.ty), 4)
        }
    }
}

/// A register is a number, a pointer, or both when the pointer is too narrow to hold the number.
pub struct Register<'a> {
    pub number: Option<Place<'a>>,
    pub pointer: Option<(Place<'a>, Memory)>,
}

impl<'a> Register<'a> {
    pub fn places(&self) -> impl Iterator<Item = &Place<'a>> {
        self.number.iter().chain(self.pointer.as_ref().map(|(place, _)| place))
    }
}

/// For each register, whether its only write dominates all its reads.
pub fn written_once(routine: &Routine, graph: &Graph) -> Vec<bool> {
    let mut is_direct: Vec<_> = routine.sole_definitions().iter().map(Option::is_some).collect();
    let mut written_in = vec![None; routine.registers.len()];
    for &id in &graph.order {
        let block = &routine.blocks[id];
        let mut read = |register: Reg, written_in: &[Option<usize>]| {
            is_direct[register.index()] &=
                written_in[register.index()].is_some_and(|source| graph.dominates(source, id));
        };
        for instruction in &block.instructions {
            instruction.each_read(|register| read(register, &written_in));
            instruction.each_written(|register| written_in[register.index()] = Some(id));
        }
        block.end.condition().into_iter().for_each(|register| read(register, &written_in));
    }
    for result in &routine.results {
        result.value.each_register(&mut |register| is_direct[register.index()] = false);
    }
    is_direct
}

pub fn allocate<'a>(
    ir: &'a Ir<'a>,
    routine: &Routine,
    provenance: &Provenance,
    is_direct: &[bool],
) -> Vec<Register<'a>> {
    let register = |((ty, is_direct), id): ((&Type, &bool), u32)| {
        let place = |ty| Place { is_direct: *is_direct, ..Place::in_slot(ty) };
        let memory = provenance.pointer(Reg(id));
        let number = if matches!(ty, Type::F32 | Type::F64) {
            ir.float(ty.bits())
        } else {
            ir.int(ty.bits())
        };
        Register {
            number: memory
                .is_none_or(|memory| memory.pointer_bits() != ty.bits())
                .then(|| place(number)),
            pointer: memory.map(|memory| (place(ir.pointer(memory)), memory)),
        }
    };
    routine.registers.iter().zip(is_direct).zip(0..).map(register).collect()
}
