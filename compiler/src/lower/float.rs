//! Floating-point operations that are exact, or correctly rounded.

use inkwell::FloatPredicate;
use ptx_parser::Type;
use ptx_parser::isa::{Mod, Opcode};
use quirks::Quirk;

use super::rounding::{self, Rounding, as_asked};
use super::{approximate, narrow};
use crate::emit::Site;
use crate::ir::Val;

const FINITE_NOT_ZERO: u32 = 0x198;

/// The elements of an operand in a type that the hardware computes in: bf16 becomes f32.
pub fn elements<'a>(op: Site<'a, '_>, at: usize) -> Vec<Val<'a>> {
    match op.operands[at].ty.element() {
        Type::Bf16 => op.lanes(at).elements().into_iter().map(narrow::from_brain).collect(),
        _ => op.float(at).elements(),
    }
}

/// Applies `compute` to each element of the operands from `first` on, and packs the results.
pub fn each_element<'a>(
    op: Site<'a, '_>,
    count: usize,
    compute: impl Fn(&[Val<'a>]) -> Val<'a>,
) -> Val<'a> {
    let operands: Vec<_> = (1..=count).map(|at| elements(op, at)).collect();
    let results: Vec<_> = (0..operands[0].len())
        .map(|at| compute(&operands.iter().map(|operand| operand[at]).collect::<Vec<_>>()))
        .collect();
    if let [single] = results[..] { single } else { op.ir.pack(&results) }
}

/// The NaN that PTX calls canonical, in the type of `model`.
pub fn canonical_nan(model: Val) -> Val {
    model.to_bits().like(u64::MAX >> (65 - model.element_bits())).as_float()
}

/// The range [0, 1], in which NaN is 0.
pub fn saturated(value: Val) -> Val {
    value.maxnum(0.0).minnum(1.0)
}

/// Zero for a value whose sign bit is set, and the canonical NaN for any NaN.
pub fn rectified(value: Val) -> Val {
    value.to_bits().smax(0).as_float().unless(value.is_nan(), canonical_nan(value))
}

/// A sum, difference, product or fused multiply-add. `flushes` applies to f32.
pub fn rounded<'a>(
    op: Site<'a, '_>,
    opcode: Opcode,
    operands: &[Val<'a>],
    rounding: Rounding,
    flushes: bool,
) -> Val<'a> {
    let (a, b, bits) = (operands[0], operands[1], operands[0].element_bits());
    let flushes = if bits == 32 { flushes } else { op.emitter.flushes };
    if rounding != Rounding::Nearest || flushes != op.emitter.flushes {
        let name = match opcode {
            Opcode::Add | Opcode::Sub => "add",
            Opcode::Mul => "mul",
            _ => "fma",
        };
        let operands = if opcode == Opcode::Sub { &[a, -b] } else { operands };
        return rounding::in_mode(
            op,
            &format!("v_{name}_f{bits}"),
            bits,
            operands,
            rounding,
            flushes,
        );
    }
    // LLVM folds constants, and drops a product with 1, as if nothing were flushed.
    let flushes = flushes && bits == 32;
    let operand = |at: usize| {
        if flushes && operands[at].is_constant() {
            rounding::flushed(op, operands[at])
        } else {
            operands[at]
        }
    };
    let loose = |value: Val<'a>| if op.has(Mod::Rn) { value } else { value.may_fuse() };
    let result = match opcode {
        Opcode::Add => loose(operand(0) + operand(1)),
        Opcode::Sub => loose(operand(0) - operand(1)),
        Opcode::Mul => loose(operand(0) * operand(1)),
        _ => operand(0).fma(operand(1), operand(2)),
    };
    if flushes { rounding::flushed(op, result) } else { result }
}

pub fn arithmetic<'a>(op: Site<'a, '_>) -> Val<'a> {
    let (count, rounding, flushes) = (op.operands.len() - 1, Rounding::of(&op), op.has(Mod::Ftz));
    let clamped = |value| match op.choice(&[Mod::Sat, Mod::Relu]) {
        Some(Mod::Sat) => saturated(value),
        Some(_) => rectified(value),
        None => value,
    };
    match op.ty().element() {
        Type::F16 => {
            let operands: Vec<_> = (1..=count).map(|at| as_asked(op, op.float(at))).collect();
            clamped(as_asked(op, rounded(op, op.opcode, &operands, rounding, false)))
        }
        // An f32 has more than twice bf16's bits, so a sum or product may be rounded twice.
        Type::Bf16 => each_element(op, count, |operands| {
            let compute = |rounding| rounded(op, op.opcode, operands, rounding, false);
            narrow::to_brain(
                clamped(if count == 3 && rounding == Rounding::Nearest {
                    rounding::to_odd(compute)
                } else {
                    compute(rounding)
                }),
                rounding,
            )
        }),
        _ => each_element(op, count, |operands| {
            let widened: Vec<_> = operands
                .iter()
                .map(|operand| operand.resize_float(op.ty().element().bits()))
                .collect();
            clamped(rounded(op, op.opcode, &widened, rounding, flushes))
        }),
    }
}

/// `a / b`, correctly rounded.
fn quotient<'a>(op: Site<'a, '_>, a: Val<'a>, b: Val<'a>) -> Val<'a> {
    let (a, b) = (as_asked(op, a), as_asked(op, b));
    match Rounding::of(&op) {
        Rounding::Nearest => as_asked(op, rounding::nearest_quotient(op, a, b)),
        // A double is never so near an f32 as to land on it, unless the quotient is exact.
        rounding if a.bits() == 32 => rounding::narrow_double(
            op,
            a.resize_float(64) / b.resize_float(64),
            rounding,
            op.has(Mod::Ftz),
        ),
        rounding => {
            // The remainder, on mantissas so that it cannot underflow.
            let (nearest, (a_mantissa, a_exponent), (b_mantissa, b_exponent)) =
                (a / b, a.abs().frexp(), b.abs().frexp());
            let remainder =
                (-nearest.abs().ldexp(b_exponent - a_exponent)).fma(b_mantissa, a_mantissa);
            let is_ordinary = a.is_in_class(FINITE_NOT_ZERO) & b.is_in_class(FINITE_NOT_ZERO);
            as_asked(
                op,
                rounding.correct(
                    nearest,
                    is_ordinary & remainder.below(0.0),
                    is_ordinary & remainder.above(0.0),
                ),
            )
        }
    }
}

pub fn divide<'a>(op: Site<'a, '_>) -> Val<'a> {
    if op.has(Mod::Approx) {
        approximate::divide(op)
    } else {
        quotient(op, op.float(1), op.float(2))
    }
}

pub fn reciprocal<'a>(op: Site<'a, '_>) -> Val<'a> {
    if op.has(Mod::Approx) {
        approximate::reciprocal(op)
    } else {
        quotient(op, op.float(1).like(1.0), op.float(1))
    }
}

pub fn square_root<'a>(op: Site<'a, '_>) -> Val<'a> {
    if op.has(Mod::Approx) {
        return approximate::square_root(op);
    }
    let (value, root) = (as_asked(op, op.float(1)), |value: Val<'a>| value.intrinsic("sqrt", &[]));
    match Rounding::of(&op) {
        Rounding::Nearest => root(value),
        rounding if value.bits() == 32 => {
            rounding::narrow_double(op, root(value.resize_float(64)), rounding, op.emitter.flushes)
        }
        rounding => {
            let (nearest, half_exponent) = (root(value), value.frexp().1.sar(1));
            let scaled = nearest.ldexp(-half_exponent);
            let remainder = (-scaled).fma(scaled, value.ldexp(half_exponent * -2));
            rounding.correct(nearest, remainder.below(0.0), remainder.above(0.0))
        }
    }
}

pub fn sign<'a>(op: Site<'a, '_>) -> Val<'a> {
    // Only the sign bit changes, so bf16 can pass for f16.
    let value = as_asked(op, op.float(1));
    if op.opcode == Opcode::Abs { value.abs() } else { -value }
}

/// The lesser or greater of `values`, as `min`, `max` and `redux` define it.
pub fn extremum_of<'a>(op: Site<'a, '_>, is_least: bool, values: &[Val<'a>]) -> Val<'a> {
    // LLVM joins two of these into one instruction that takes no signalling NaN, so they are quieted.
    let prepared = || {
        values.iter().map(|value| {
            let value = as_asked(op, if op.has(Mod::Abs) { value.abs() } else { *value });
            let quiets = op.ir.backend.answers(Quirk::SignallingNan);
            if quiets { value.intrinsic("canonicalize", &[]) } else { value }
        })
    };
    let mut chosen = prepared()
        .reduce(|a, b| if is_least { a.minnum(b) } else { a.maxnum(b) })
        .unwrap_or(values[0]);
    if op.has(Mod::Xorsign) {
        chosen = chosen.copysign((values[0].to_bits() ^ values[1].to_bits()).as_float());
    }
    let any_nan = values
        .windows(2)
        .filter(|_| op.has(Mod::KeepNan))
        .map(|pair| pair[0].compare_float(FloatPredicate::UNO, pair[1]));
    any_nan
        .reduce(|a, b| a | b)
        .map_or(chosen, |any_nan| chosen.unless(any_nan, canonical_nan(chosen)))
}

pub fn extremum<'a>(op: Site<'a, '_>) -> Val<'a> {
    let (count, is_least) = (op.operands.len() - 1, op.opcode == Opcode::Min);
    if op.ty().element() == Type::Bf16 {
        return each_element(op, count, |values| {
            extremum_of(op, is_least, values).to_bits().field(16, 16)
        });
    }
    extremum_of(op, is_least, &(1..=count).map(|at| op.float(at)).collect::<Vec<_>>())
}

pub fn test<'a>(op: Site<'a, '_>) -> Val<'a> {
    // The manual counts zeros as normal.
    let classes = [
        (Mod::Finite, 0x1f8),
        (Mod::Infinite, 0x204),
        (Mod::Number, 0x3fc),
        (Mod::Notanumber, 0x003),
        (Mod::Normal, 0x168),
        (Mod::Subnormal, 0x090),
    ];
    op.float(1).is_in_class(
        classes.into_iter().filter(|(modifier, _)| op.has(*modifier)).map(|(_, class)| class).sum(),
    )
}
