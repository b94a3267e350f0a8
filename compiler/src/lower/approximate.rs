//! The `.approx` instructions. The hardware's f32 versions always flush subnormals, so without
//! `.ftz` such inputs are scaled into range first.

use std::f64::consts::TAU;

use ptx_parser::Type;
use ptx_parser::isa::{Mod, Opcode};
use targets::Family;

use super::float::each_element;
use super::narrow;
use super::rounding::{Rounding, flushed};
use crate::emit::Site;
use crate::ir::Val;

const LEAST_NORMAL: f64 = f32::MIN_POSITIVE as f64;

fn hardware<'a>(op: Site<'a, '_>, name: &str, value: Val<'a>) -> Val<'a> {
    let apply = |value: Val<'a>| value.intrinsic(&format!("amdgcn.{name}"), &[]);
    // LLVM folds these without flushing.
    if value.is_constant() { flushed(op, apply(flushed(op, value))) } else { apply(value) }
}

/// The f64 forms with `.ftz` read and give only the upper word.
fn upper_word<'a>(op: Site<'a, '_>, name: &str) -> Val<'a> {
    const UPPER: u64 = 0xffff_ffff_0000_0000;
    let value = flushed(op, (op.int(1) & UPPER).as_float());
    let result = flushed(op, value.intrinsic(&format!("amdgcn.{name}"), &[]));
    ((result.to_bits() + 0x8000_0000u64) & UPPER).unless(result.is_nan(), UPPER >> 1 & UPPER)
}

pub fn reciprocal<'a>(op: Site<'a, '_>) -> Val<'a> {
    match op.ty() {
        Type::F64 => upper_word(op, "rcp"),
        _ if op.has(Mod::Ftz) => hardware(op, "rcp", op.float(1)),
        _ => {
            let (mantissa, exponent) = op.float(1).frexp();
            hardware(op, "rcp", mantissa).ldexp(-exponent)
        }
    }
}

pub fn divide<'a>(op: Site<'a, '_>) -> Val<'a> {
    let (a, b) = (op.float(1), op.float(2));
    if op.has(Mod::Ftz) {
        return super::float::rounded(
            op,
            Opcode::Mul,
            &[a, hardware(op, "rcp", b)],
            Rounding::Nearest,
            true,
        );
    }
    let scale = b.abs().below(LEAST_NORMAL).select(b.like(f64::from(1 << 24)), 1.0);
    a * scale * hardware(op, "rcp", b * scale)
}

/// A function that turns a factor of 2^24 in its input into one of 2^`power` in its result.
fn root<'a>(op: Site<'a, '_>, name: &str, power: i32) -> Val<'a> {
    let value = op.float(1);
    if op.has(Mod::Ftz) {
        return hardware(op, name, value);
    }
    let is_tiny = value.below(LEAST_NORMAL);
    let factor = |power| is_tiny.select(value.like(2f64.powi(power)), 1.0);
    hardware(op, name, value * factor(24)) * factor(-power)
}

pub fn square_root<'a>(op: Site<'a, '_>) -> Val<'a> {
    root(op, "sqrt", 12)
}

pub fn reciprocal_root<'a>(op: Site<'a, '_>) -> Val<'a> {
    match op.ty() {
        Type::F64 if op.has(Mod::Ftz) => upper_word(op, "rsq"),
        Type::F64 => op.float(1).like(1.0) / op.float(1).intrinsic("sqrt", &[]),
        _ => root(op, "rsq", -12),
    }
}

pub fn sine<'a>(op: Site<'a, '_>) -> Val<'a> {
    let mut turns = op.float(1) * (1.0 / TAU);
    if matches!(op.ir.target.family, Family::Gcn5 | Family::Cdna1) {
        turns = turns.unless(turns.abs().above(256.0), turns.intrinsic("amdgcn.fract", &[]));
    }
    let result =
        turns.intrinsic(if op.opcode == Opcode::Sin { "amdgcn.sin" } else { "amdgcn.cos" }, &[]);
    if op.opcode == Opcode::Sin { super::rounding::as_asked(op, result) } else { result }
}

/// An f32 function, applied to each element of a 16-bit type too.
fn through_single<'a>(op: Site<'a, '_>, function: impl Fn(Val<'a>) -> Val<'a>) -> Val<'a> {
    each_element(op, 1, |value| {
        let result = function(value[0].resize_float(32));
        match op.ty().element() {
            Type::Bf16 => narrow::to_brain(result, Rounding::Nearest),
            ty => result.resize_float(ty.bits()),
        }
    })
}

/// `ex2` and `lg2`.
pub fn power<'a>(op: Site<'a, '_>) -> Val<'a> {
    let (direct, scaled) =
        if op.opcode == Opcode::Ex2 { ("exp2", "exp2") } else { ("log", "log2") };
    let keeps_subnormals = op.ty() == Type::F32 && !op.has(Mod::Ftz);
    through_single(op, |value| {
        if keeps_subnormals { value.intrinsic(scaled, &[]) } else { hardware(op, direct, value) }
    })
}

pub fn tanh<'a>(op: Site<'a, '_>) -> Val<'a> {
    through_single(op, |value| {
        // A tiny value is its own tanh, in whichever mode the wave is.
        let is_tiny = (value.to_bits() << 1).ult(1 << 25);
        op.ir.call("__ocml_tanh_f32", value.ty(), &[value]).unless(is_tiny, value)
    })
}
