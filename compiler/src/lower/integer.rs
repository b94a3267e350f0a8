//! Integer arithmetic and carry chains.

use inkwell::values::InstructionOpcode as Op;
use ptx_parser::isa::{Mod, Opcode};
use quirks::Quirk;

use crate::emit::Site;
use crate::ir::Val;

/// `a + b` or `a - b` through the carry flag, whose two operands are the instruction's last.
/// As on NVIDIA's hardware, a subtraction adds the complement: its flag is set if it did not borrow.
fn with_carry<'a>(op: Site<'a, '_>, a: Val<'a>, b: Val<'a>, subtracts: bool) -> Val<'a> {
    let ir = op.ir;
    let name =
        format!("llvm.u{}.with.overflow.{}", if subtracts { "sub" } else { "add" }, a.suffix());
    let pair = ir.context.struct_type(&[a.ty(), ir.int(1)], false);
    let step = |a, b| {
        let both = ir.call(&name, Some(pair.into()), &[a, b]);
        (both.member(0), both.member(1))
    };
    let flag = |bit: Val<'a>| if subtracts { !bit } else { bit };
    let (mut sum, mut carry) = step(a, b);
    if let Some(carry_in) = op.optional(op.operands.len() - 2) {
        let (total, again) = step(sum, flag(carry_in).zext(a.bits()));
        (sum, carry) = (total, carry | again);
    }
    op.set(op.operands.len() - 1, flag(carry));
    sum
}

fn combine<'a>(op: Site<'a, '_>, a: Val<'a>, b: Val<'a>) -> Val<'a> {
    let subtracts = matches!(op.opcode, Opcode::Sub | Opcode::Subc);
    if op.has(Mod::Cc) || matches!(op.opcode, Opcode::Addc | Opcode::Subc | Opcode::Madc) {
        with_carry(op, a, b, subtracts)
    } else if op.has(Mod::Sat) {
        a.intrinsic(if subtracts { "ssub.sat" } else { "sadd.sat" }, &[b])
    } else if subtracts {
        a - b
    } else {
        a + b
    }
}

pub fn add<'a>(op: Site<'a, '_>) -> Val<'a> {
    combine(op, op.lanes(1), op.lanes(2))
}

pub fn multiply<'a>(op: Site<'a, '_>) -> Val<'a> {
    let bits = op.ty().bits();
    let width = if op.has(Mod::Lo) { bits } else { 2 * bits };
    let full = op.int(1).resize(width, op.is_signed()) * op.int(2).resize(width, op.is_signed());
    let product = if op.has(Mod::Hi) { full.field(bits, bits) } else { full };
    if op.opcode == Opcode::Mul { product } else { combine(op, product, op.int(3)) }
}

pub fn multiply_24<'a>(op: Site<'a, '_>) -> Val<'a> {
    let factor = |at| op.int(at).zext(24).resize(64, op.is_signed());
    let product = (factor(1) * factor(2)).field(if op.has(Mod::Hi) { 16 } else { 0 }, 32);
    if op.opcode == Opcode::Mul24 { product } else { combine(op, product, op.int(3)) }
}

/// PTX gives some value where LLVM has undefined behaviour: for a zero divisor, and on overflow.
///
/// LLVM shortens a division whose operands look narrow, and gets that wrong. So one operand's width
/// is hidden from it.
pub fn divide<'a>(op: Site<'a, '_>) -> Val<'a> {
    let (a, b, is_quotient) = (op.int(1), op.int(2), op.opcode == Opcode::Div);
    let (ir, bits, signed) = (op.ir, a.bits(), op.is_signed());
    let apply = |a: Val<'a>, b: Val<'a>, signed: bool| match (is_quotient, signed) {
        (true, true) => a.binary(Op::SDiv, b),
        (false, true) => a.binary(Op::SRem, b),
        (true, false) => a / b,
        (false, false) => a % b,
    };
    let hides = ir.backend.answers(Quirk::NarrowDivision);
    let overflows = signed && (b + 1).known() == Some(0);
    if let Some(divisor) = b.known().filter(|divisor| *divisor != 0 && !overflows) {
        // The others become shifts and multiplications before anything is shortened.
        let is_at_risk = hides && bits == 64 && !divisor.is_power_of_two();
        return apply(if is_at_risk { a ^ ir.hidden_constant(64, 0) } else { a }, b, signed);
    }
    let hidden =
        |value| if hides && bits > 16 { ir.hidden_constant(bits, value) } else { b.like(value) };
    if !signed {
        // A maximum alone would leave leading ones in view.
        return apply(a, (b ^ hidden(0)).umax(1), false);
    }
    let sign = if is_quotient { a ^ b } else { a }.sar(bits - 1);
    (apply(a.abs(), b.abs().umax(hidden(1)), false) ^ sign) - sign
}

pub fn extremum<'a>(op: Site<'a, '_>) -> Val<'a> {
    let (a, b) = (op.lanes(1), op.lanes(2));
    let chosen =
        if op.opcode == Opcode::Min { a.min(b, op.is_signed()) } else { a.max(b, op.is_signed()) };
    if op.has(Mod::Relu) { chosen.smax(0) } else { chosen }
}

pub fn absolute_difference<'a>(op: Site<'a, '_>) -> Val<'a> {
    let (a, b) = (op.int(1), op.int(2));
    a.max(b, op.is_signed()) - a.min(b, op.is_signed()) + op.int(3)
}

/// `sum` plus the products of the four bytes of two words, each of which is signed or not.
pub fn dot_bytes<'a>(
    (a, a_signed): (Val<'a>, bool),
    (b, b_signed): (Val<'a>, bool),
    sum: Val<'a>,
) -> Val<'a> {
    let (ir, wraps) = (a.ir, a.ir.bool(false));
    match (a_signed, b_signed) {
        _ if ir.target.generation() >= 11 => {
            ir.gcn("sudot4", &[ir.bool(a_signed), a, ir.bool(b_signed), b, sum, wraps])
        }
        (true, true) if ir.target.has_byte_dot => ir.gcn("sdot4", &[a, b, sum, wraps]),
        _ => (0..4).fold(sum, |sum, at| {
            sum + a.field(8 * at, 8).resize(32, a_signed) * b.field(8 * at, 8).resize(32, b_signed)
        }),
    }
}

pub fn dot_product<'a>(op: Site<'a, '_>) -> Val<'a> {
    let (a, b, [a_signed, b_signed]) =
        (op.int(1), op.int(2), [0, 1].map(|at| op.types[at].is_signed()));
    if op.opcode == Opcode::Dp4a {
        return dot_bytes((a, a_signed), (b, b_signed), op.int(3));
    }
    let first_byte = if op.has(Mod::Hi) { 16 } else { 0 };
    let product = |at: u32| {
        a.field(16 * at, 16).resize(32, a_signed)
            * b.field(first_byte + 8 * at, 8).resize(32, b_signed)
    };
    op.int(3) + product(0) + product(1)
}
