//! `mma` and `wmma.mma`. The manual leaves the order and rounding of a sum open, except in `.f64`.
//! Here it is made in `f64`, which is exact for integers, and rounded once.

use ptx_parser::Type;
use ptx_parser::isa::{Mod, Opcode};

use super::fragment::{Fragment, Role, Shape, row_major};
use crate::code::{Column, Exchange, Members};
use crate::decode::Decoder;
use crate::float::{Format, Rounding, Skew, arithmetic};
use crate::word::{Integer, mask};

struct Matrix {
    ty: Type,
    holders: Vec<(u8, u8, u8)>,
    /// Where its registers start among the operands.
    first: usize,
}

impl Matrix {
    fn read(&self, inputs: &[Column]) -> Vec<f64> {
        let words = self.holders.iter().map(|&(register, lane, shift)| {
            inputs[self.first + usize::from(register)][usize::from(lane)] >> shift
        });
        let (format, integer) = (Format::of(self.ty), Integer::of(self.ty));
        match self.ty {
            Type::Tf32 => words.map(|word| format.value(word >> 13)).collect(),
            ty if ty.is_float() => words.map(|word| format.value(word)).collect(),
            _ => words.map(|word| integer.extend(word) as i64 as f64).collect(),
        }
    }
}

struct Product {
    shape: Shape,
    /// D, A, B and C.
    matrices: [Matrix; 4],
    rounding: Rounding,
    saturates: bool,
    is_xor: bool,
}

impl Product {
    fn compute(&self, warp: &mut Exchange) {
        let (Shape { m, n, k }, [result, rest @ ..]) = (self.shape, &self.matrices);
        let [a, b, c] = rest.each_ref().map(|matrix| matrix.read(&warp.inputs));
        warp.outputs.iter_mut().for_each(|column| column.fill(0));
        for (at, &(register, lane, shift)) in result.holders.iter().enumerate() {
            let (row, column) = (&a[at / n * k..][..k], &b[at / (m * n) * k * n + at % n..]);
            let factors = row.iter().copied().zip(column.iter().copied().step_by(n));
            let bits = self.element(factors, c[at], Skew(warp.skew));
            warp.outputs[usize::from(register)][usize::from(lane)] |= bits << shift;
        }
    }

    fn element(
        &self,
        factors: impl Iterator<Item = (f64, f64)> + Clone,
        addend: f64,
        skew: Skew,
    ) -> u64 {
        let (ty, format) = (self.matrices[0].ty, Format::of(self.matrices[0].ty));
        let terms =
            factors.clone().map(|(a, b)| if self.is_xor { f64::from(a != b) } else { a * b });
        let size = if skew.0 == 0 {
            0.0
        } else {
            terms.clone().fold(addend.abs(), |sum, it| sum + it.abs())
        };
        let sum = match ty {
            Type::F64 => factors.fold(addend, |sum, (a, b)| {
                format.value(arithmetic::multiply_add(format, [a, b, sum], self.rounding))
            }),
            _ => terms.fold(addend, |sum, term| sum + term),
        };
        match ty {
            Type::S32 if self.saturates => sum as i32 as u64 & mask(32),
            Type::S32 => sum as i64 as u64 & mask(32),
            _ => format.round(skew.apply(sum, size * format.epsilon()), Rounding::NearestEven),
        }
    }
}

impl Decoder<'_, '_> {
    pub fn product(&mut self) {
        let instruction = self.instruction;
        let Some(shape) = Shape::of(instruction) else { return self.unknown() };
        let is_wmma = instruction.opcode == Opcode::WmmaMma;
        let types = match instruction.types {
            [d, c, Type::B32, _] => [d, Type::F16, Type::F16, c],
            all => all,
        };
        let has_quad_pairs = !is_wmma && shape.m == 8 && types[1] == Type::F16;
        let layouts = row_major(instruction);
        let (mut inputs, outputs) = (Vec::new(), self.vector(0));
        let roles = [Role::Accumulator, Role::A, Role::B, Role::Accumulator];
        let matrices = [0, 1, 2, 3].map(|operand| {
            let (role, ty) = (roles[operand], types[operand]);
            let quad_pairs = has_quad_pairs.then(|| layouts[usize::from(role == Role::B)]);
            let fragment = Fragment { role, shape, ty, quad_pairs };
            let (first, slots) = (inputs.len(), self.vector(operand));
            self.expect_registers(fragment, slots.len());
            inputs.extend(slots.iter().filter(|_| operand != 0));
            Matrix { ty, holders: fragment.holders(), first }
        });
        let (saturates, is_xor) = (self.has(Mod::Satfinite), self.has(Mod::Xor));
        let product =
            Product { shape, matrices, rounding: Rounding::of(instruction), saturates, is_xor };
        self.collective(Members::Warp, (inputs, outputs), move |warp| product.compute(warp));
    }

    pub(super) fn expect_registers(&mut self, fragment: Fragment, given: usize) {
        let has_copies = self.instruction.opcode != Opcode::Mma
            && fragment.ty == Type::F16
            && fragment.role != Role::Accumulator;
        let needed = if has_copies { 8 } else { fragment.registers() };
        if given != needed {
            self.invalid(&format!("this fragment has {needed} registers, not {given}"));
        }
    }
}
