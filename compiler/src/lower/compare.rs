//! Comparison and selection.

use inkwell::{FloatPredicate as Float, IntPredicate as Int};
use ptx_parser::Type;
use ptx_parser::isa::Mod;
use quirks::Quirk;

use super::float::elements;
use super::rounding::as_asked;
use crate::emit::Site;
use crate::ir::Val;

/// What each comparison is on signed integers, unsigned integers and floats.
const COMPARISONS: [(Mod, Int, Int, Float); 18] = [
    (Mod::Eq, Int::EQ, Int::EQ, Float::OEQ),
    (Mod::Ne, Int::NE, Int::NE, Float::ONE),
    (Mod::Lt, Int::SLT, Int::ULT, Float::OLT),
    (Mod::Le, Int::SLE, Int::ULE, Float::OLE),
    (Mod::Gt, Int::SGT, Int::UGT, Float::OGT),
    (Mod::Ge, Int::SGE, Int::UGE, Float::OGE),
    (Mod::Lo, Int::ULT, Int::ULT, Float::OLT),
    (Mod::Ls, Int::ULE, Int::ULE, Float::OLE),
    (Mod::Hi, Int::UGT, Int::UGT, Float::OGT),
    (Mod::Hs, Int::UGE, Int::UGE, Float::OGE),
    (Mod::Equ, Int::EQ, Int::EQ, Float::UEQ),
    (Mod::Neu, Int::NE, Int::NE, Float::UNE),
    (Mod::Ltu, Int::SLT, Int::ULT, Float::ULT),
    (Mod::Leu, Int::SLE, Int::ULE, Float::ULE),
    (Mod::Gtu, Int::SGT, Int::UGT, Float::UGT),
    (Mod::Geu, Int::SGE, Int::UGE, Float::UGE),
    (Mod::Num, Int::EQ, Int::EQ, Float::ORD),
    (Mod::Nan, Int::NE, Int::NE, Float::UNO),
];

/// The comparison that the instruction names.
pub fn holds<'a>(op: Site<'a, '_>, a: Val<'a>, b: Val<'a>, signed: bool) -> Val<'a> {
    let (_, on_signed, on_unsigned, on_floats) =
        *COMPARISONS.iter().find(|row| op.has(row.0)).unwrap_or(&COMPARISONS[0]);
    if a.is_float() {
        a.compare_float(on_floats, b)
    } else {
        a.compare(if signed { on_signed } else { on_unsigned }, b)
    }
}

/// Compares each element of the operands at `first` and after it.
fn outcomes<'a>(op: Site<'a, '_>, first: usize) -> Vec<Val<'a>> {
    let ty = op.operands[first].ty;
    if !ty.is_float() {
        return vec![holds(op, op.int(first), op.int(first + 1), ty.is_signed())];
    }
    let prepared = |value| if ty == Type::F64 { value } else { as_asked(op, value) };
    elements(op, first)
        .into_iter()
        .zip(elements(op, first + 1))
        .map(|(a, b)| holds(op, prepared(a), prepared(b), true))
        .collect()
}

/// LLVM 19 can take the exclusive or of two uniform predicates from all 32 bits of a lane mask,
/// though the bits of inactive lanes are junk. Passing it through a vector register prevents that.
pub fn exclusive_or<'a>(a: Val<'a>, b: Val<'a>) -> Val<'a> {
    let is_safe = a.bits() > 1 || a.is_constant() || b.is_constant();
    if is_safe || !a.ir.backend.answers(Quirk::InactiveLanes) {
        a ^ b
    } else {
        (a ^ b).zext(32).opaque().ne(0)
    }
}

/// `outcome` joined to the predicate at `at` by the instruction's Boolean operator, if it has one.
pub fn with_predicate<'a>(op: Site<'a, '_>, outcome: Val<'a>, at: usize) -> Val<'a> {
    match (op.choice(&[Mod::And, Mod::Or, Mod::Xor]), op.optional(at)) {
        (Some(Mod::And), Some(other)) => outcome & other,
        (Some(Mod::Or), Some(other)) => outcome | other,
        (Some(_), Some(other)) => exclusive_or(outcome, other),
        _ => outcome,
    }
}

pub fn set_predicates<'a>(op: Site<'a, '_>) -> Val<'a> {
    let outcomes = outcomes(op, 2);
    let first = with_predicate(op, outcomes[0], 4);
    if op.operands[1].value.register().is_some() {
        op.set(1, with_predicate(op, outcomes.get(1).copied().unwrap_or_else(|| !outcomes[0]), 4));
    }
    first
}

pub fn set<'a>(op: Site<'a, '_>) -> Val<'a> {
    let outcomes = outcomes(op, 1);
    let truth = match op.ty().element() {
        Type::F32 => 0x3f80_0000,
        Type::F16 => 0x3c00,
        Type::Bf16 => 0x3f80,
        _ => u64::MAX,
    };
    let truth = op.ir.constant(op.ty().bits() / outcomes.len() as u32, truth);
    let results: Vec<_> = outcomes
        .into_iter()
        .map(|outcome| with_predicate(op, outcome, 3).select(truth, 0))
        .collect();
    if let [single] = results[..] { single } else { op.ir.pack(&results) }
}

pub fn select_by_sign<'a>(op: Site<'a, '_>) -> Val<'a> {
    let is_not_negative = if op.types[1].is_float() {
        as_asked(op, op.float(3)).compare_float(Float::OGE, 0.0)
    } else {
        op.int(3).sge(0)
    };
    is_not_negative.select(op.int(1), op.int(2))
}
