//! Integer and extended-precision arithmetic (the manual's 9.7.1 and 9.7.2).

use ptx_parser::isa::{Mod, Opcode};

use super::Decoder;
use crate::code::Slot;
use crate::word::{Integer, each_element, mask};

/// The high half of a product. That of two `u64` wraps in an `i128`, which leaves its bits right.
fn high_product(ty: Integer, a: u64, b: u64) -> u64 {
    (ty.value(a).wrapping_mul(ty.value(b)) >> ty.bits) as u64
}

impl Decoder<'_, '_> {
    pub fn integer(&mut self) {
        let (opcode, ty) = (self.instruction.opcode, Integer::of(self.instruction.ty()));
        let packing = (ty.bits, self.instruction.ty().bits());
        let (saturates, is_high) = (self.has(Mod::Sat), self.has(Mod::Hi));
        match opcode {
            Opcode::Addc | Opcode::Subc | Opcode::Madc => self.with_carry(ty, true),
            _ if self.has(Mod::Cc) => self.with_carry(ty, false),
            Opcode::Add if saturates => {
                self.compute(move |[a, b]| ty.saturate(ty.value(a) + ty.value(b)) as u64)
            }
            Opcode::Sub if saturates => {
                self.compute(move |[a, b]| ty.saturate(ty.value(a) - ty.value(b)) as u64)
            }
            Opcode::Add if packing.0 != packing.1 => {
                self.compute(move |pairs| each_element(packing, pairs, |[a, b]| a + b));
            }
            Opcode::Add => self.compute(|[a, b]| a.wrapping_add(b)),
            Opcode::Sub => self.compute(|[a, b]| a.wrapping_sub(b)),
            Opcode::Mul | Opcode::Mad if is_high => {
                self.compute(move |[a, b, c]| accumulate(high_product(ty, a, b), c, saturates));
            }
            Opcode::Mul | Opcode::Mad if self.has(Mod::Wide) => {
                self.compute(move |[a, b, c]| {
                    ty.extend(a).wrapping_mul(ty.extend(b)).wrapping_add(c)
                });
            }
            Opcode::Mul | Opcode::Mad => {
                self.compute(|[a, b, c]| a.wrapping_mul(b).wrapping_add(c))
            }
            Opcode::Mul24 | Opcode::Mad24 => {
                let (factor, shift) = (ty.with_bits(24), if is_high { 16 } else { 0 });
                self.compute(move |[a, b, c]| {
                    accumulate(((factor.value(a) * factor.value(b)) >> shift) as u64, c, saturates)
                });
            }
            Opcode::Sad => self
                .compute(move |[a, b, c]| c.wrapping_add(ty.value(a).abs_diff(ty.value(b)) as u64)),
            Opcode::Div | Opcode::Rem => self.compute_with(move |[a, b], registers| {
                let (x, y) = (ty.extend(a), ty.extend(b));
                match (opcode, ty.is_signed) {
                    _ if y == 0 => registers.skew().anything(u64::MAX),
                    (Opcode::Div, true) => (x as i64).wrapping_div(y as i64) as u64,
                    (Opcode::Div, false) => x / y,
                    (_, true) => (x as i64).wrapping_rem(y as i64) as u64,
                    (_, false) => x % y,
                }
            }),
            Opcode::Abs => self.compute(move |[a]| ty.value(a).unsigned_abs() as u64),
            Opcode::Neg => self.compute(|[a]| a.wrapping_neg()),
            Opcode::Min | Opcode::Max => {
                let pick = if opcode == Opcode::Min { i128::min } else { i128::max };
                let floor = if self.has(Mod::Relu) { 0 } else { i128::MIN };
                self.compute(move |operands| {
                    each_element(packing, operands, |[a, b]| {
                        pick(ty.value(a), ty.value(b)).max(floor) as u64
                    })
                });
            }
            Opcode::Dp4a | Opcode::Dp2a => {
                let terms = if opcode == Opcode::Dp4a { 4 } else { 2 };
                let left = ty.with_bits(32 / terms);
                let right = Integer::of(self.instruction.types[1]).with_bits(8);
                let first = if is_high { 2 } else { 0 };
                self.compute(move |[a, b, c]| {
                    let product = |at| left.field(a, at) as i64 * right.field(b, first + at) as i64;
                    c.wrapping_add_signed((0..terms).map(product).sum())
                });
            }
            _ => self.unknown(),
        }
    }

    /// NVIDIA's hardware subtracts by adding the complement, so after a subtraction the flag means
    /// "no borrow". The manual says otherwise, but nvcc's own code relies on it.
    fn with_carry(&mut self, ty: Integer, reads_flag: bool) {
        let (opcode, is_high, writes_flag) =
            (self.instruction.opcode, self.has(Mod::Hi), self.has(Mod::Cc));
        self.compute_with(move |[a, b, c], registers| {
            let (left, right, usual_carry) = match opcode {
                Opcode::Add | Opcode::Addc => (a, b, 0),
                Opcode::Sub | Opcode::Subc => (a, !b, 1),
                _ if is_high => (high_product(ty, a, b), c, 0),
                _ => (a.wrapping_mul(b), c, 0),
            };
            let carry = if reads_flag { registers[Slot::CARRY] } else { usual_carry };
            let sum: u128 =
                [left, right, carry].map(|term| u128::from(term & mask(ty.bits))).iter().sum();
            if writes_flag {
                registers[Slot::CARRY] = (sum >> ty.bits) as u64;
            }
            sum as u64
        });
    }
}

/// Only `.s32` saturates.
fn accumulate(product: u64, addend: u64, saturates: bool) -> u64 {
    match saturates {
        true => (product as i32).saturating_add(addend as i32) as u64,
        false => product.wrapping_add(addend),
    }
}
