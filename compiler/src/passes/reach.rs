//! How far a value that came from memory can move an address.
//!
//! The generic addresses of shared and of local memory lie in windows that are at least 2^47 bytes
//! from each other and from all global memory. A number that is loaded, or made of such addresses,
//! may be just that distance, and then a sum lies in another space than its base. A short one cannot.

use ptx_parser::Space;
use ptx_parser::isa::{Mod, Opcode};
use ptx_parser::tree::{Base, Instruction, Value};

use crate::flow::Routine;

/// The most bits of a number that bridges no two spaces, also when a loop adds it many times.
const SHORT: u8 = 40;

/// For each register, the bits of the part of its magnitude that may come from memory.
pub struct Reach(Vec<u8>);

impl Reach {
    /// Without windows, no number bridges anything.
    pub fn new(
        routine: &Routine,
        body: &[&Instruction],
        is_entry: bool,
        has_windows: bool,
    ) -> Reach {
        let mut reach = Reach(vec![0; routine.registers.len()]);
        let width = |at: usize| routine.registers[at].bits().min(64) as u8;
        let mut changed = has_windows;
        for parameter in routine.parameters.iter().filter(|_| has_windows) {
            parameter.value.each_register(&mut |it| reach.0[it.index()] = width(it.index()));
        }
        while std::mem::take(&mut changed) {
            for instruction in body {
                let bits =
                    reach.result(instruction, |id| is_entry && id < routine.parameters.len());
                instruction.each_written(|register| {
                    let (bits, known) =
                        (bits.min(width(register.index())), &mut reach.0[register.index()]);
                    changed |= bits > *known;
                    *known = bits.max(*known);
                });
            }
        }
        reach
    }

    fn of(&self, value: &Value) -> u8 {
        let mut bits = if matches!(value, Value::Aggregate(_)) { 64 } else { 0 };
        value.each_register(&mut |register| bits = bits.max(self.0[register.index()]));
        bits
    }

    /// Whether adding `value` to an address may lead to another space.
    pub fn may_bridge(&self, value: &Value) -> bool {
        self.of(value) > SHORT
    }

    /// The same for the product that `mad` adds.
    pub fn product_may_bridge(&self, instruction: &Instruction) -> bool {
        self.product(instruction) > SHORT
    }

    fn product(&self, instruction: &Instruction) -> u8 {
        let [a, b] = [1, 2].map(|at| &instruction.operands[at].value);
        let width = instruction.ty().bits() as u8;
        let size = |factor: &Value| match factor {
            Value::Immediate(bits) => {
                let signed = (bits << (64 - width)) as i64 >> (64 - width);
                let magnitude =
                    if instruction.ty().is_signed() { signed.unsigned_abs() } else { *bits };
                (u64::BITS - magnitude.leading_zeros()) as u8
            }
            _ => width,
        };
        let part = |own: u8, other| if own == 0 { 0 } else { own + size(other) };
        part(self.of(a), b).max(part(self.of(b), a))
    }

    fn result(&self, instruction: &Instruction, is_argument: impl Fn(usize) -> bool) -> u8 {
        use Opcode::*;
        let operands = &instruction.operands;
        let inputs = operands.iter().filter(|it| !it.is_written).map(|it| self.of(&it.value));
        let most = inputs.max().unwrap_or(0);
        let is_whole = |at: usize| !matches!(operands[at].value, Value::Vector(_));
        let is_integer = !instruction.ty().is_float() && instruction.ty().bits() <= 64;
        let reads_argument = || match operands[1].value {
            Value::Memory(address) if instruction.space() == Some(Space::Param) => {
                matches!(address.base, Base::Variable(ptx_parser::tree::Symbol::Local(id)) if is_argument(id.index()))
            }
            _ => false,
        };
        match instruction.opcode {
            Ld if reads_argument() => 0,
            Ld | Ldu | Atom => instruction.ty().bits().min(64) as u8,
            Call | Shfl | Ldmatrix => 64,
            // What comes out lies in the space that it names.
            Cvta => 0,
            Mov if is_whole(0) && is_whole(1) => most,
            Add | Sub | Or | Xor | And | Selp | Shr | Min | Max | Neg | Not if is_integer => most,
            Cvt if is_integer && instruction.types[1].is_integer() => most,
            Shl if most > 0 => match operands[2].value {
                Value::Immediate(by) => most + by.min(64) as u8,
                _ => 64,
            },
            Mul if is_integer && !instruction.has(Mod::Hi) => self.product(instruction),
            Mad if is_integer && !instruction.has(Mod::Hi) => {
                self.product(instruction).max(self.of(&operands[3].value))
            }
            _ if most > 0 => 64,
            _ => 0,
        }
    }
}
