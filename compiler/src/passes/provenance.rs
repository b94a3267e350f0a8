//! Recovers pointers from PTX's plain integers.
//!
//! A forward pass finds where each register's value comes from. A backward pass then picks the
//! registers that lead to an address; those are carried as LLVM pointers, which gives the back end
//! address spaces, offsets to fold, and `.local` arrays that it can keep in registers.

use ptx_parser::Space;
use ptx_parser::isa::{Mod, Opcode};
use ptx_parser::tree::{Base, Instruction, Reg, Symbol, Value};

use super::reach::Reach;
use crate::flow::{Graph, Kernel, Routine, effects};
use crate::ir::Memory;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Origin {
    Unset,
    /// Owes nothing to an address.
    Number,
    /// From the kernel's arguments: a number, or an address in global memory.
    Host,
    /// Loaded or passed in: a number, or an address anywhere.
    Opaque,
    /// An address in `memory`, as a generic one or within its state space.
    Address {
        memory: Memory,
        is_generic: bool,
    },
    /// Made from addresses in some other way. It may bridge two variables.
    Tainted,
}

use Origin::{Address, Host, Number, Opaque, Tainted, Unset};

const GLOBAL: Origin = Address { memory: Memory::Global, is_generic: true };

impl Origin {
    fn address(memory: Memory, is_generic: bool) -> Origin {
        Address { memory, is_generic: is_generic || memory.pointer_bits() == 64 }
    }

    fn join(self, other: Origin) -> Origin {
        match (self, other) {
            (Unset, known) | (known, Unset) => known,
            (a, b) if a == b => a,
            (Number | Host | GLOBAL, Number | Host | GLOBAL) => Host,
            (Number | Host | GLOBAL | Opaque, Number | Host | GLOBAL | Opaque) => Opaque,
            _ => Tainted,
        }
    }

    fn sum(self, other: Origin) -> Origin {
        match (self, other) {
            (Tainted, _) | (_, Tainted) | (Address { .. }, Address { .. }) => Tainted,
            (address @ Address { .. }, _) | (_, address @ Address { .. }) => address,
            (Unset, _) | (_, Unset) => Unset,
            (Number, known) | (known, Number) => known,
            _ => self.join(other),
        }
    }

    /// What is left after arithmetic that does not keep an address one.
    fn scrambled(self) -> Origin {
        if matches!(self, Address { .. } | Tainted) { Tainted } else { Number }
    }
}

pub struct Provenance<'r> {
    kernel: &'r Kernel<'r>,
    routine: &'r Routine,
    origins: Vec<Origin>,
    is_pointer: Vec<bool>,
    pub reach: Reach,
    /// Where a generic address of unknown origin may point.
    pub generic: Memory,
}

/// Whether the kernel ever makes a generic address of shared or local memory.
pub fn has_windows(kernel: &Kernel) -> bool {
    let is_window = |it: &Instruction| {
        it.opcode == Opcode::Cvta
            && !it.has(Mod::To)
            && matches!(it.space(), Some(Space::Shared | Space::Local))
    };
    kernel.instructions().any(is_window)
}

impl<'r> Provenance<'r> {
    pub fn new(
        kernel: &'r Kernel<'r>,
        routine: &'r Routine,
        graph: &Graph,
        has_windows: bool,
    ) -> Self {
        let count = routine.registers.len();
        let generic = if has_windows { Memory::Flat } else { Memory::Global };
        let body: Vec<_> =
            graph.order.iter().flat_map(|block| &routine.blocks[*block].instructions).collect();
        let mut this = Provenance {
            kernel,
            routine,
            origins: vec![Unset; count],
            is_pointer: vec![false; count],
            reach: Reach::new(routine, &body, std::ptr::eq(routine, &kernel.entry), has_windows),
            generic,
        };
        for parameter in &routine.parameters {
            parameter.value.each_register(&mut |register| this.origins[register.index()] = Opaque);
        }
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for instruction in &body {
                let origin = this.result(instruction);
                instruction.each_written(|register| {
                    let is_narrow = routine.registers[register.index()].bits() < 64
                        && matches!(origin, Host | Opaque);
                    let joined = this.origins[register.index()].join(if is_narrow {
                        Number
                    } else {
                        origin
                    });
                    changed |=
                        std::mem::replace(&mut this.origins[register.index()], joined) != joined;
                });
            }
        }
        this.choose_pointers(&body);
        this
    }

    /// Where a variable lives.
    pub fn home(&self, symbol: Symbol) -> Memory {
        match symbol {
            Symbol::Local(id) if self.is_entry() && id.index() < self.routine.parameters.len() => {
                Memory::Constant
            }
            Symbol::Local(_) => Memory::Scratch,
            Symbol::Global(id) => self.memory_of(self.kernel.variables[id.index()].space),
        }
    }

    pub fn is_entry(&self) -> bool {
        std::ptr::eq(self.routine, &self.kernel.entry)
    }

    pub fn memory_of(&self, space: Space) -> Memory {
        match space {
            Space::Global => Memory::Global,
            Space::Shared => Memory::Lds,
            Space::Const | Space::Param => Memory::Constant,
            Space::Local | Space::Reg => Memory::Scratch,
        }
    }

    pub fn origin(&self, value: &Value) -> Origin {
        match value {
            Value::Register(register) | Value::Sum(register, _) => self.origins[register.index()],
            Value::AddressOf(address) | Value::Memory(address) => match address.base {
                Base::Variable(symbol) => Origin::address(self.home(symbol), false),
                Base::Register(register) => self.origins[register.index()],
                Base::Zero => Number,
            },
            Value::Vector(elements) => elements.iter().fold(Opaque, |all, it| {
                if self.origin(it).scrambled() == Tainted { Tainted } else { all }
            }),
            Value::Aggregate(_) => Opaque,
            _ => Number,
        }
    }

    /// The memory that a `cvta` is about. A device function's parameters lie in its frame.
    pub fn window(&self, cvta: &Instruction) -> Memory {
        match (cvta.space(), self.origin(&cvta.operands[1].value)) {
            (Some(Space::Param), Address { memory: Memory::Scratch, .. }) => Memory::Scratch,
            (space, _) => self.memory_of(space.unwrap_or(Space::Global)),
        }
    }

    fn result(&self, instruction: &Instruction) -> Origin {
        let bridges = || match instruction.opcode {
            Opcode::Mad => self.reach.product_may_bridge(instruction),
            _ => instruction.operands[1..].iter().any(|it| self.reach.may_bridge(&it.value)),
        };
        let is_sum = matches!(instruction.opcode, Opcode::Add | Opcode::Sub | Opcode::Mad);
        match self.derived(instruction) {
            // The pointer that stands for such an address is too short to leave its window.
            Address { memory, is_generic: true }
                if memory.pointer_bits() == 32 && is_sum && bridges() =>
            {
                Tainted
            }
            origin => origin,
        }
    }

    fn derived(&self, instruction: &Instruction) -> Origin {
        use Opcode::*;
        let operands = &instruction.operands;
        let of = |at: usize| self.origin(&operands[at].value);
        let inputs =
            || operands.iter().filter(|it| !it.is_written).map(|it| self.origin(&it.value));
        let scrambled =
            || if inputs().any(|it| it.scrambled() == Tainted) { Tainted } else { Number };
        let ty = instruction.ty();
        let is_plain = !ty.is_float()
            && ty.bits() >= 32
            && ty.element() == ty
            && instruction.choice(&[Mod::Sat, Mod::Hi, Mod::Cc]).is_none();
        let is_immediate = |at: usize| matches!(operands[at].value, Value::Immediate(_));
        match instruction.opcode {
            Setp | Set | Testp | Isspacep => Number,
            Mov if operands[0].value.register().is_some() => of(1),
            Selp => of(1).join(of(2)),
            Cvta => Origin::address(self.window(instruction), !instruction.has(Mod::To)),
            Cvt if is_plain
                && instruction.types[1].is_integer()
                && instruction.types[1].bits() >= 32 =>
            {
                match of(1) {
                    same if ty.bits() == instruction.types[1].bits() || same == Unset => same,
                    // The low half of a generic address is the address within the state space.
                    Address { memory, .. } if memory.pointer_bits() == 32 => {
                        Origin::address(memory, false)
                    }
                    other => other.scrambled(),
                }
            }
            Add if is_plain => of(1).sum(of(2)),
            Or if is_plain && is_immediate(2) => of(1),
            Mad if is_plain => {
                if of(1).scrambled() == Number && of(2).scrambled() == Number {
                    of(3)
                } else {
                    Tainted
                }
            }
            Sub if is_plain && matches!(of(2), Number | Unset) => of(1),
            Sub | Neg | Not | Shr | Div if is_plain && inputs().any(|it| it == Opaque) => Tainted,
            Sub if is_plain && scrambled() == Number => Host,
            Shl if matches!(operands[2].value, Value::Immediate(32..)) && scrambled() == Number => {
                Opaque
            }
            Mul | Shl | Shr | Div | Rem | Cvt => scrambled(),
            Ld if matches!(of(1), Address { memory: Memory::Constant, .. })
                && instruction.space() == Some(Space::Param) =>
            {
                Host
            }
            Ld | Ldu | Atom | Call => Opaque,
            Alloca => Origin::address(Memory::Scratch, false),
            _ if scrambled() == Tainted => Tainted,
            _ => inputs().fold(Number, Origin::join),
        }
    }

    /// The operand that an instruction adds an offset to, or passes on, if it makes an address so.
    pub fn base_operand(&self, instruction: &Instruction) -> Option<usize> {
        let result = self.origin(
            instruction
                .operands
                .first()
                .map(|it| &it.value)
                .filter(|it| it.register().is_some())?,
        );
        let is_base = |at: &usize| {
            self.memory(self.origin(&instruction.operands[*at].value)) == self.memory(result)
        };
        let is_plain = !instruction.ty().is_float()
            && instruction.choice(&[Mod::Sat, Mod::Hi, Mod::Cc]).is_none();
        let is_named = |at: &usize| {
            matches!(instruction.operands[*at].value, Value::Register(_) | Value::AddressOf(_))
        };
        let candidates: &[usize] = match instruction.opcode {
            Opcode::Mov | Opcode::Cvta => &[1],
            Opcode::Cvt
                if is_plain
                    && instruction.types[..2]
                        .iter()
                        .all(|ty| ty.is_integer() && ty.bits() >= 32) =>
            {
                &[1]
            }
            Opcode::Or if matches!(instruction.operands[2].value, Value::Immediate(_)) => &[1],
            Opcode::Sub if is_plain => &[1],
            Opcode::Add if is_plain => &[1, 2],
            Opcode::Mad if is_plain => &[3],
            _ => &[],
        };
        // A true address goes before an argument that may be a mere number.
        let is_address =
            |at: &usize| matches!(self.origin(&instruction.operands[*at].value), Address { .. });
        candidates.iter().copied().filter(is_named).filter(is_base).min_by_key(|at| !is_address(at))
    }

    fn memory(&self, origin: Origin) -> Option<Memory> {
        match origin {
            Host => Some(Memory::Global),
            Opaque => Some(self.generic),
            Address { memory, .. } => Some(memory),
            _ => None,
        }
    }

    fn choose_pointers(&mut self, body: &[&Instruction]) {
        let mut sources = vec![Vec::new(); self.origins.len()];
        let mut pending = Vec::new();
        for instruction in body {
            for operand in &instruction.operands {
                if let Value::Memory(ptx_parser::tree::Address {
                    base: Base::Register(register),
                    ..
                }) = operand.value
                {
                    pending.push(register);
                }
            }
            let Some(result) = instruction
                .operands
                .first()
                .and_then(|it| it.value.register())
                .filter(|_| effects::is_pure(instruction))
            else {
                continue;
            };
            let bases = if instruction.opcode == Opcode::Selp {
                [Some(1), Some(2)]
            } else {
                [self.base_operand(instruction), None]
            };
            sources[result.index()].extend(
                bases
                    .into_iter()
                    .flatten()
                    .filter_map(|at| instruction.operands[at].value.register()),
            );
        }
        while let Some(register) = pending.pop() {
            let memory = self.memory(self.origins[register.index()]);
            let fits = memory.is_some_and(|memory| {
                (memory.pointer_bits()..=64)
                    .contains(&self.routine.registers[register.index()].bits())
            });
            if fits && !std::mem::replace(&mut self.is_pointer[register.index()], true) {
                pending.extend(&sources[register.index()]);
            }
        }
    }

    /// The address space of the pointer that stands for `register`, if one does.
    pub fn pointer(&self, register: Reg) -> Option<Memory> {
        self.memory(self.origins[register.index()]).filter(|_| self.is_pointer[register.index()])
    }
}
