//! Matrix instructions. `flow::product` describes their layouts.

mod fragments;
mod portable;
mod shared;
mod unit;

use ptx_parser::Type;
use ptx_parser::isa::{Mod, Opcode};
use ptx_parser::tree::Problem;
pub use unit::Unit;

use super::narrow::Small;
use crate::emit::Site;
use crate::flow::product::Product;
use crate::ir::Val;

pub fn instruction(op: Site) -> Result<(), Problem> {
    match op.opcode {
        Opcode::Ldmatrix if op.has(Mod::A) || op.has(Mod::B) => unit::load_operand(op)?,
        Opcode::Ldmatrix => shared::load(op),
        Opcode::Stmatrix => shared::store(op),
        Opcode::Movmatrix if op.has(Mod::Trans) => op.set(0, shared::transpose(op.int(1))),
        Opcode::Movmatrix => unit::change_layout(op),
        Opcode::WmmaLoad => fragments::load(op)?,
        Opcode::WmmaStore => fragments::store(op)?,
        _ => {
            let product = Product::of(&op);
            let accumulators = |ty| if ty == Type::F16 { 4 } else { 8 };
            let mut counts = product
                .map_or([accumulators(op.types[0]), 2, 2, accumulators(op.types[3])], |it| {
                    it.registers()
                });
            if op.opcode == Opcode::WmmaMma && product.is_some_and(|it| it.types[1] == Type::F16) {
                counts[1..3].fill(fragments::HALF_REGISTERS);
            }
            let is_ours = |at| op.has([Mod::D, Mod::A, Mod::B, Mod::C][at]);
            counts
                .into_iter()
                .enumerate()
                .filter(|(at, _)| !is_ours(*at))
                .try_for_each(|(at, count)| expect_registers(op, at, count))?;
            match product.map(|it| (it, Unit::find(op.ir.target, &op).filter(|_| op.has(Mod::All))))
            {
                Some((product, Some(unit))) => unit.multiply(op, product),
                Some((product, None)) => portable::multiply(op, product),
                None => portable::multiply_in_quad_pairs(op),
            }
        }
    }
    Ok(())
}

fn expect_registers(op: Site, at: usize, count: usize) -> Result<(), Problem> {
    let given = op.operands[at].value.elements().len();
    let message = || {
        format!(
            "operand {} of this `{}` is a fragment of {count} registers, not {given}",
            at + 1,
            op.opcode.name()
        )
    };
    if given == count { Ok(()) } else { Err(Problem::invalid(op.span, message())) }
}

/// The elements of C as the bits of the type in which sums are kept: f32, f64 or a 32-bit integer.
fn addends<'a>(op: Site<'a, '_>, ty: Type) -> Vec<Val<'a>> {
    if ty != Type::F16 {
        return op.vector(3);
    }
    op.vector(3)
        .into_iter()
        .flat_map(|pair| pair.split(2))
        .map(|half| half.as_float().resize_float(32).to_bits())
        .collect()
}

fn give_sums<'a>(op: Site<'a, '_>, sums: Vec<Val<'a>>) {
    if op.ty() != Type::F16 {
        return op.set_vector(0, sums);
    }
    op.set_vector(0, sums.chunks(2).map(|pair| op.ir.pack(pair).as_float().resize_float(16)));
}

/// C plus products that were summed from zero.
fn add_addends<'a>(op: Site<'a, '_>, product: Product, sums: Vec<Val<'a>>) -> Vec<Val<'a>> {
    let add = |(sum, addend): (Val<'a>, Val<'a>)| match product.types[0] {
        Type::S32 if op.has(Mod::Satfinite) => sum.intrinsic("sadd.sat", &[addend]),
        Type::S32 => sum + addend,
        _ => (sum.as_float() + addend.as_float()).to_bits(),
    };
    sums.into_iter().zip(addends(op, product.types[3])).map(add).collect()
}

/// A word of 4-bit integers as two words of bytes, or a word of fp8 as two of f16. The order along
/// k changes, in the same way for A and B.
fn widen(word: Val, ty: Type) -> Vec<Val> {
    let half = |at: u32| match (ty, Small::of(ty)) {
        (_, Some(format)) => word
            .ir
            .pack(&[0, 8].map(|bit| format.decode(word.field(16 * at + bit, 8).zext(16))))
            .as_int(),
        (Type::S4, _) => word >> (4 * at) & 0x0f0f0f0f | ((word >> (4 * at) & 0x08080808) * 0x1e),
        _ => word >> (4 * at) & 0x0f0f0f0f,
    };
    match ty {
        Type::S4 | Type::U4 | Type::E4m3 | Type::E5m2 => vec![half(0), half(1)],
        // The low bits of a tf32 do not count.
        Type::Tf32 => vec![word & !0x1fff],
        _ => vec![word],
    }
}
