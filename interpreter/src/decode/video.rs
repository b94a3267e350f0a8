//! Scalar and SIMD video instructions (9.7.18).

use ptx_parser::isa::{Mod, Opcode};
use ptx_parser::tree::{Selector, Value};

use super::Decoder;
use super::compare::Relation;
use crate::word::{Integer, mask};

#[derive(Clone, Copy)]
enum Operation {
    Add,
    Subtract,
    Average,
    Distance,
    Min,
    Max,
    ShiftLeft { clamps: bool },
    ShiftRight { clamps: bool },
    Compare(Relation),
}

impl Operation {
    fn apply(self, a: i128, b: i128) -> i128 {
        let amount = |clamps| if clamps { b.min(32) } else { b & 31 };
        match self {
            Operation::Add => a + b,
            Operation::Subtract => a - b,
            Operation::Average => (a + b + i128::from(a + b >= 0)) >> 1,
            Operation::Distance => (a - b).abs(),
            Operation::Min => a.min(b),
            Operation::Max => a.max(b),
            // The intermediate result has 34 bits.
            Operation::ShiftLeft { clamps } => {
                Integer::S32.with_bits(34).value((a << amount(clamps)) as u64)
            }
            Operation::ShiftRight { clamps } => a >> amount(clamps),
            Operation::Compare(relation) => relation.holds(Some(a.cmp(&b))).into(),
        }
    }
}

/// The byte, half-word or word that a scalar instruction takes from a register.
fn part(ty: Integer, selector: Selector, word: u64) -> i128 {
    match selector.bits {
        0 => ty.value(word),
        bits => ty.with_bits(bits.into()).field(word, selector.parts[0].into()),
    }
}

impl Decoder<'_, '_> {
    pub fn video(&mut self) {
        use Opcode::*;
        let (opcode, clamps) = (self.instruction.opcode, self.has(Mod::Clamp));
        let operation = match opcode {
            Vmad => return self.video_multiply_add(),
            Vadd | Vadd2 | Vadd4 => Operation::Add,
            Vsub | Vsub2 | Vsub4 => Operation::Subtract,
            Vavrg2 | Vavrg4 => Operation::Average,
            Vabsdiff | Vabsdiff2 | Vabsdiff4 => Operation::Distance,
            Vmin | Vmin2 | Vmin4 => Operation::Min,
            Vmax | Vmax2 | Vmax4 => Operation::Max,
            Vshl => Operation::ShiftLeft { clamps },
            Vshr => Operation::ShiftRight { clamps },
            Vset | Vset2 | Vset4 => Operation::Compare(Relation::of(self.instruction)),
            _ => return self.unknown(),
        };
        if (1..3).any(|operand| self.selector(operand).negated) {
            return self.invalid("only `vmad` negates its operands");
        }
        match opcode.name().as_bytes().last() {
            Some(b'2') => self.video_simd(operation, 2),
            Some(b'4') => self.video_simd(operation, 4),
            _ => self.video_scalar(operation),
        }
    }

    fn selector(&self, operand: usize) -> Selector {
        match self.instruction.operands[operand].value {
            Value::Selected(_, selector) => selector,
            _ => Selector::default(),
        }
    }

    /// The type and the selector of `d`, `a` and `b`.
    fn video_operands(&self) -> [(Integer, Selector); 3] {
        [0, 1, 2].map(|at| (Integer::of(self.instruction.operands[at].ty), self.selector(at)))
    }

    fn video_scalar(&mut self, operation: Operation) {
        let [(ty, place), left, right] = self.video_operands();
        let bits = if place.bits == 0 { 32 } else { place.bits.into() };
        let shift = bits * u32::from(place.parts[0]);
        let saturates = self.has(Mod::Sat);
        let second = self.instruction.choice(&[Mod::Add, Mod::Min, Mod::Max]);
        self.compute(move |[a, b, c]| {
            let first = operation.apply(part(left.0, left.1, a), part(right.0, right.1, b));
            let first = if saturates { ty.with_bits(bits).saturate(first) } else { first };
            match second {
                Some(Mod::Add) => (first + ty.value(c)) as u64,
                Some(Mod::Min) => first.min(ty.value(c)) as u64,
                Some(_) => first.max(ty.value(c)) as u64,
                None => c & !(mask(bits) << shift) | (first as u64 & mask(bits)) << shift,
            }
        });
    }

    fn video_simd(&mut self, operation: Operation, count: u8) {
        let bits = 32 / u32::from(count);
        let [(ty, written), left, right] = self.video_operands();
        if [written, left.1, right.1].iter().any(|it| it.bits != 0 && u32::from(it.bits) != bits) {
            return self.invalid("this selector does not fit the instruction's elements");
        }
        let (saturates, accumulates) = (self.has(Mod::Sat), self.has(Mod::Add));
        self.compute(move |[a, b, c]| {
            let element = |(ty, selector): (Integer, Selector), place: u8, usual: u8| {
                let nth =
                    if selector.bits == 0 { usual } else { selector.parts[usize::from(place)] };
                ty.with_bits(bits).field(b << 32 | a, nth.into())
            };
            let is_written = |place: &u8| {
                written.bits == 0 || written.parts[..written.count.into()].contains(place)
            };
            (0..count).filter(is_written).fold(c, |result, place| {
                let value = operation
                    .apply(element(left, place, place), element(right, place, count + place));
                let value =
                    if saturates { ty.with_bits(bits).saturate(value) } else { value } as u64;
                let shift = bits * u32::from(place);
                match accumulates {
                    true => result.wrapping_add(value),
                    false => result & !(mask(bits) << shift) | (value & mask(bits)) << shift,
                }
            })
        });
    }

    fn video_multiply_add(&mut self) {
        let [_, left, right] = self.video_operands();
        let (negates_product, negates_addend) =
            (left.1.negated != right.1.negated, self.selector(3).negated);
        let is_signed = left.0.is_signed || right.0.is_signed || negates_product || negates_addend;
        let (result, saturates) = (Integer { bits: 32, is_signed }, self.has(Mod::Sat));
        let plus_one = self.has(Mod::Po) || negates_product || negates_addend;
        let scale = if self.has(Mod::Shr7) { 7 } else { 15 * u32::from(self.has(Mod::Shr15)) };
        self.compute(move |[a, b, c]| {
            let product = part(left.0, left.1, a) * part(right.0, right.1, b);
            let product = if negates_product { !product } else { product };
            let addend = result.value(if negates_addend { !c } else { c });
            let sum = (product + addend + i128::from(plus_one)) >> scale;
            (if saturates { result.saturate(sum) } else { sum }) as u64
        });
    }
}
