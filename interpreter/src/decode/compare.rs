//! Comparison and selection (9.7.6 and 9.7.7).

use std::cmp::Ordering;

use ptx_parser::Type;
use ptx_parser::isa::{Mod, Opcode};
use ptx_parser::tree::Instruction;

use super::Decoder;
use crate::float::Format;
use crate::word::{Integer, each_element, mask};

/// The outcomes of comparing two numbers for which an operator is true, a bit for each.
#[derive(Clone, Copy)]
pub struct Relation(u8);

const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;

impl Relation {
    pub fn of(instruction: &Instruction) -> Relation {
        let outcomes = instruction.modifiers.iter().map(|modifier| match modifier {
            Mod::Eq => EQUAL,
            Mod::Ne => LESS | GREATER,
            Mod::Lt | Mod::Lo => LESS,
            Mod::Le | Mod::Ls => LESS | EQUAL,
            Mod::Gt | Mod::Hi => GREATER,
            Mod::Ge | Mod::Hs => GREATER | EQUAL,
            Mod::Equ => EQUAL | UNORDERED,
            Mod::Neu => LESS | GREATER | UNORDERED,
            Mod::Ltu => LESS | UNORDERED,
            Mod::Leu => LESS | EQUAL | UNORDERED,
            Mod::Gtu => GREATER | UNORDERED,
            Mod::Geu => GREATER | EQUAL | UNORDERED,
            Mod::Num => LESS | EQUAL | GREATER,
            Mod::Nan => UNORDERED,
            _ => 0,
        });
        Relation(outcomes.sum())
    }

    #[inline]
    pub fn holds(self, order: Option<Ordering>) -> bool {
        self.0 >> order.map_or(3, |order| order as i8 + 1) & 1 == 1
    }
}

/// An instruction's comparison, and its Boolean operation on the result.
#[derive(Clone, Copy)]
struct Test {
    relation: Relation,
    integer: Integer,
    format: Option<Format>,
    ftz: bool,
    operation: Option<Mod>,
}

impl Test {
    fn of(instruction: &Instruction, ty: Type) -> Test {
        Test {
            relation: Relation::of(instruction),
            integer: Integer::of(ty),
            format: ty.is_float().then(|| Format::of(ty)),
            ftz: instruction.has(Mod::Ftz) && ty != Type::F64,
            operation: instruction.choice(&[Mod::And, Mod::Or, Mod::Xor]),
        }
    }

    #[inline]
    fn compare(&self, a: u64, b: u64) -> bool {
        self.relation.holds(match self.format {
            None => Some(self.integer.value(a).cmp(&self.integer.value(b))),
            Some(format) => {
                let value = |bits| format.value(format.flush(bits, self.ftz));
                value(a).partial_cmp(&value(b))
            }
        })
    }

    #[inline]
    fn combine(&self, outcome: bool, other: u64) -> u64 {
        match self.operation {
            None => outcome.into(),
            Some(Mod::And) => u64::from(outcome) & other,
            Some(Mod::Or) => u64::from(outcome) | other,
            Some(_) => u64::from(outcome) ^ other,
        }
    }
}

impl Decoder<'_, '_> {
    pub fn compare(&mut self) {
        let [first, second, ..] = self.instruction.types;
        match self.instruction.opcode {
            Opcode::Selp => self.compute(|[a, b, c]| if c != 0 { a } else { b }),
            Opcode::Slct if second == Type::S32 => {
                self.compute(|[a, b, c]| if c as i32 >= 0 { a } else { b })
            }
            Opcode::Slct => {
                let (format, ftz) = (Format::F32, self.has(Mod::Ftz));
                self.compute(
                    move |[a, b, c]| if format.value(format.flush(c, ftz)) >= 0.0 { a } else { b },
                );
            }
            Opcode::Set => {
                let test = Test::of(self.instruction, second);
                let truth = if first.is_float() { Format::of(first).one() } else { mask(32) };
                let packing = (second.element().bits(), second.bits());
                self.compute(move |[a, b, c]| {
                    each_element(packing, [a, b], |[a, b]| {
                        test.combine(test.compare(a, b), c) * truth
                    })
                });
            }
            Opcode::Setp => {
                let (test, is_pair) = (Test::of(self.instruction, first), first.element() != first);
                let (p, q) = (self.destination(0), self.destination(1));
                let sources = [2, 3, 4].map(|operand| self.source(operand));
                self.out.emit(move |registers| {
                    let [a, b, c] = sources.map(|slot| registers[slot]);
                    let low = test.compare(a, b);
                    let high = if is_pair { test.compare(a >> 16, b >> 16) } else { !low };
                    registers[q] = test.combine(high, c);
                    registers[p] = test.combine(low, c);
                });
            }
            _ => self.unknown(),
        }
    }
}
