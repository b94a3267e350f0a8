//! Keeps small `.local` arrays in registers even when they are indexed at run time, as NVIDIA's
//! `sin` and `cos` do with one. LLVM manages that only for constant indices.
//!
//! If an array's address goes nowhere but into loads and stores, it can be any number. It becomes
//! a constant, and each access becomes `array[address - constant]` on a vector.

use ptx_parser::Space;
use ptx_parser::isa::{Mod, Opcode};
use ptx_parser::tree::{Address, Base, Instruction, LocalId, Reg, Symbol, Value};
use rustc_hash::FxHashSet;

use crate::flow::{Kernel, Routine};

const MOST_BYTES: u64 = 64;
/// Not zero, which a program may compare an address with.
const ADDRESS: i64 = 4096;

struct Addresses {
    array: Base,
    registers: FxHashSet<Reg>,
}

impl Addresses {
    fn holds(&self, value: &Value) -> bool {
        match value {
            Value::Register(register) => self.registers.contains(register),
            Value::AddressOf(address) | Value::Memory(address) => match address.base {
                Base::Register(register) => self.registers.contains(&register),
                base => base == self.array,
            },
            _ => false,
        }
    }

    /// The register that `instruction` writes an address in the array to.
    fn derives(&self, instruction: &Instruction) -> Option<Reg> {
        let holds = |at: usize| self.holds(&instruction.operands[at].value);
        let is_plain = instruction.ty().bits() >= 32
            && !instruction.ty().is_float()
            && instruction.modifiers.is_empty();
        let derives = match instruction.opcode {
            Opcode::Mov => is_plain && holds(1),
            Opcode::Cvta => instruction.space() == Some(Space::Local) && holds(1),
            Opcode::Add => is_plain && holds(1) != holds(2),
            Opcode::Sub => is_plain && holds(1) && !holds(2),
            Opcode::Or => {
                holds(1) && matches!(instruction.operands[2].value, Value::Immediate(..64))
            }
            Opcode::Mad => {
                !instruction.has(Mod::Hi)
                    && instruction.operands.len() == 4
                    && holds(3)
                    && !holds(1)
                    && !holds(2)
            }
            _ => false,
        };
        instruction.operands.first()?.value.register().filter(|_| derives)
    }

    /// The position of the address, if `instruction` accesses whole words of the array.
    fn access(&self, instruction: &Instruction) -> Option<usize> {
        let at =
            [Opcode::St, Opcode::Ld].iter().position(|opcode| *opcode == instruction.opcode)?;
        let is_plain =
            matches!(instruction.operands[at].value, Value::Memory(Address { index: None, .. }));
        let is_in_words = instruction.ty().bits() >= 32
            && matches!(instruction.space(), None | Some(Space::Local));
        (is_plain && is_in_words && self.holds(&instruction.operands[at].value)).then_some(at)
    }

    fn is_allowed(&self, instruction: &Instruction) -> bool {
        let mentions = |value: &Value| {
            let mut found = value.elements().iter().any(|it| self.holds(it));
            value.each_register(&mut |register| found |= self.registers.contains(&register));
            found
        };
        let mentioned = instruction.operands.iter().filter(|it| mentions(&it.value)).count();
        match (self.derives(instruction), self.access(instruction)) {
            (Some(_), _) => {
                mentioned == 2
                    && !instruction.operands.iter().any(|it| {
                        matches!(it.value, Value::AddressOf(Address { index: Some(_), .. }))
                    })
            }
            (_, Some(_)) => mentioned == 1,
            _ => mentioned == 0 || instruction.opcode == Opcode::Setp && mentioned == 2,
        }
    }

    fn moves_at_run_time(&self, instruction: &Instruction) -> bool {
        let is_varying = |value: &Value| value.register().is_some() && !self.holds(value);
        self.derives(instruction).is_some()
            && instruction.operands[1..].iter().any(|it| is_varying(&it.value))
    }
}

fn promote(routine: &mut Routine, id: LocalId) {
    let mut addresses =
        Addresses { array: Base::Variable(Symbol::Local(id)), registers: FxHashSet::default() };
    loop {
        let before = addresses.registers.len();
        for instruction in routine.instructions() {
            addresses.registers.extend(addresses.derives(instruction));
        }
        if addresses.registers.len() == before {
            break;
        }
    }
    let mut is_formal = false;
    for formal in routine.parameters.iter().chain(&routine.results) {
        formal
            .value
            .each_register(&mut |register| is_formal |= addresses.registers.contains(&register));
    }
    if is_formal
        || !routine.instructions().any(|it| addresses.moves_at_run_time(it))
        || !routine.instructions().all(|it| addresses.is_allowed(it))
    {
        return;
    }

    for instruction in routine.blocks.iter_mut().flat_map(|block| &mut block.instructions) {
        if let Some(at) = addresses.access(instruction) {
            if let Value::Memory(address) = &mut instruction.operands[at].value
                && let Base::Register(register) = address.base
            {
                *address = Address {
                    base: addresses.array,
                    index: Some((register, 1)),
                    offset: address.offset - ADDRESS,
                };
            }
        } else if addresses.derives(instruction).is_some() || instruction.opcode == Opcode::Setp {
            if instruction.opcode == Opcode::Cvta {
                (instruction.opcode, instruction.modifiers) =
                    (Opcode::Mov, std::iter::empty().collect());
            }
            for operand in &mut instruction.operands {
                if let Value::AddressOf(address) = operand.value
                    && address.base == addresses.array
                {
                    operand.value = Value::Immediate((ADDRESS + address.offset) as u64);
                }
            }
        }
    }
    routine.vector_arrays.push(id);
}

pub fn promote_local_arrays(kernel: &mut Kernel) {
    for routine in std::iter::once(&mut kernel.entry).chain(kernel.callees.values_mut()) {
        let is_small = |id: &LocalId| {
            let variable = &routine.variables[id.index()];
            variable.space == Space::Local
                && (8..=MOST_BYTES).contains(&variable.size)
                && (4..=ADDRESS as u64).contains(&variable.align)
        };
        // Each attempt reads the whole routine, and real code has one such array at most.
        let candidates: Vec<_> =
            (0..routine.variables.len() as u32).map(LocalId).filter(is_small).take(8).collect();
        candidates.into_iter().for_each(|id| promote(routine, id));
    }
}
