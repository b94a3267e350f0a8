//! The scalar integer ALU. Operands are zero-extended to 64 bits, and results cut to fit.

use super::syntax::{Instruction, Kind, Scalar};
use super::wave::{DISCARD, EXEC, M0, VCC};
use super::{Class, Lowered, Op, infallible};
use crate::fault::{self, Fault};

/// Of two operands and SCC.
type Function = fn(u64, u64, bool) -> u64;

/// What becomes of SCC.
#[derive(Clone, Copy)]
enum Scc {
    Kept,
    NonZero,
    /// Set if the function's result has bits above the 32 that are stored.
    Overflow,
}

/// Brings the older generations' names to RDNA 3's, and RDNA 4's too.
fn canonical(name: &str) -> String {
    let renamed = match name {
        "add_co_ci_u32" => "addc_u32",
        "sub_co_ci_u32" => "subb_u32",
        "ff1_i32_b32" => "ctz_i32_b32",
        "ff1_i32_b64" => "ctz_i32_b64",
        "flbit_i32_b32" => "clz_i32_u32",
        "flbit_i32_b64" => "clz_i32_u64",
        "flbit_i32" => "cls_i32",
        "flbit_i32_i64" => "cls_i32_i64",
        _ => name,
    };
    renamed.replace("_co_", "_").replace("n2_", "_not1_").replace("n1_", "_not0_")
}

pub fn lower(instruction: &Instruction) -> Option<Lowered> {
    let name = canonical(instruction.name.strip_prefix("s_")?);
    let kind = match &name[name.len().saturating_sub(3)..] {
        "i64" => Kind::I64,
        "b64" | "u64" => Kind::B64,
        "f16" | "f32" => return None,
        _ => Kind::B32,
    };
    let source = |index| instruction.scalar(index, kind);
    let short = |signed: bool| {
        let value = instruction.immediate(1)?;
        Some(Scalar::Constant(
            if signed { value as i16 as u32 } else { value as u16 as u32 }.into(),
        ))
    };
    let (stem, _) = name.rsplit_once('_')?;
    let op = if let Some(test) = name.strip_prefix("cmp_") {
        compare(comparison(test)?, source(0)?, source(1)?)
    } else if let Some(test) = name.strip_prefix("cmpk_") {
        compare(comparison(test)?, source(0)?, short(test.ends_with("i32"))?)
    } else if stem.starts_with("bitcmp") {
        compare(comparison(&name)?, source(0)?, source(1)?)
    } else {
        let to = match source(0)? {
            Scalar::Constant(_) if kind == Kind::B32 => Scalar::Register(DISCARD),
            Scalar::Constant(_) => Scalar::Pair(DISCARD),
            register => register,
        };
        match stem {
            "mov" => copy(to, source(1)?),
            "movk" => copy(to, short(true)?),
            "cmov" => apply(to, source(1)?, to, function("cselect_b32")?),
            "cmovk" => apply(to, short(true)?, to, function("cselect_b32")?),
            "addk" => apply(to, to, short(true)?, function("add_i32")?),
            "mulk" => apply(to, to, short(true)?, function("mul_i32")?),
            "bitset0" | "bitset1" => apply(to, to, source(1)?, function(&name)?),
            "movrels" | "movreld" => relative_copy(to, source(1)?, stem == "movrels"),
            _ if stem.ends_with("exec") => update_exec(stem, to, source(1)?)?,
            _ if instruction.operands.len() == 2 => apply(to, source(1)?, to, function(&name)?),
            _ => apply(to, source(1)?, source(2)?, function(&name)?),
        }
    };
    Some(Lowered::new(Class::Scalar, op))
}

fn copy(to: Scalar, from: Scalar) -> Op {
    infallible(move |wave| _ = to.write(wave, from.read(wave)))
}

fn compare(test: fn(u64, u64) -> bool, a: Scalar, b: Scalar) -> Op {
    infallible(move |wave| wave.set_scc(test(a.read(wave), b.read(wave))))
}

fn apply(to: Scalar, a: Scalar, b: Scalar, (scc, function): (Scc, Function)) -> Op {
    infallible(move |wave| {
        let result = function(a.read(wave), b.read(wave), wave.scc());
        let stored = to.write(wave, result);
        match scc {
            Scc::Kept => {}
            Scc::NonZero => wave.set_scc(stored != 0),
            Scc::Overflow => wave.set_scc(stored != result),
        }
    })
}

/// `s_and_saveexec` and its kin.
fn update_exec(stem: &str, to: Scalar, from: Scalar) -> Option<Op> {
    let (operation, form) = stem.rsplit_once('_')?;
    let (function, saves) = (bitwise(operation)?, form == "saveexec");
    let exec = if let Scalar::Pair(_) = to { Scalar::Pair(EXEC) } else { Scalar::Register(EXEC) };
    Some(infallible(move |wave| {
        let old = exec.read(wave);
        let new = exec.write(wave, function(from.read(wave), old, false));
        to.write(wave, if saves { old } else { new });
        wave.set_scc(new != 0);
    }))
}

/// A move whose source or destination is M0 registers further on.
fn relative_copy(to: Scalar, from: Scalar, indexes_source: bool) -> Op {
    Box::new(move |wave, _| {
        let moved = |index: u8| {
            let index = u32::from(index).saturating_add(wave.sgpr(M0));
            let outside = || Fault::new(fault::Kind::Address, format!("s{index} does not exist"));
            u8::try_from(index).ok().filter(|index| *index < VCC).ok_or_else(outside)
        };
        let indexed = match if indexes_source { from } else { to } {
            Scalar::Register(index) => Scalar::Register(moved(index)?),
            Scalar::Pair(index) => Scalar::Pair(moved(index)?),
            constant @ Scalar::Constant(_) => constant,
        };
        let (to, from) = if indexes_source { (to, indexed) } else { (indexed, from) };
        to.write(wave, from.read(wave));
        Ok(())
    })
}

fn comparison(name: &str) -> Option<fn(u64, u64) -> bool> {
    Some(match name {
        "eq_i32" | "eq_u32" | "eq_u64" => |a, b| a == b,
        "lg_i32" | "lg_u32" | "lg_u64" => |a, b| a != b,
        "lt_u32" => |a, b| a < b,
        "le_u32" => |a, b| a <= b,
        "gt_u32" => |a, b| a > b,
        "ge_u32" => |a, b| a >= b,
        "lt_i32" => |a, b| signed(a) < signed(b),
        "le_i32" => |a, b| signed(a) <= signed(b),
        "gt_i32" => |a, b| signed(a) > signed(b),
        "ge_i32" => |a, b| signed(a) >= signed(b),
        "bitcmp0_b32" => |a, b| a >> (b & 31) & 1 == 0,
        "bitcmp1_b32" => |a, b| a >> (b & 31) & 1 == 1,
        "bitcmp0_b64" => |a, b| a >> (b & 63) & 1 == 0,
        "bitcmp1_b64" => |a, b| a >> (b & 63) & 1 == 1,
        _ => return None,
    })
}

fn bitwise(name: &str) -> Option<Function> {
    Some(match name {
        "not" => |a, _, _| !a,
        "and" => |a, b, _| a & b,
        "or" => |a, b, _| a | b,
        "xor" => |a, b, _| a ^ b,
        "nand" => |a, b, _| !(a & b),
        "nor" => |a, b, _| !(a | b),
        "xnor" => |a, b, _| !(a ^ b),
        "and_not0" => |a, b, _| !a & b,
        "and_not1" => |a, b, _| a & !b,
        "or_not0" => |a, b, _| !a | b,
        "or_not1" => |a, b, _| a | !b,
        _ => return None,
    })
}

fn signed(word: u64) -> i64 {
    (word as i32).into()
}

/// A word, with the bit above it set if `flag` is.
fn flagged(word: u64, flag: bool) -> u64 {
    word & 0xffff_ffff | u64::from(flag) << 32
}

fn signed_overflow(exact: i64) -> u64 {
    flagged(exact as u64, i32::try_from(exact).is_err())
}

/// The field whose width is in bits 16 to 22 of `control`, of a value that is already shifted.
fn extract(shifted: u64, control: u64, sign_extend: bool) -> u64 {
    match 64 - (control >> 16 & 0x7f).min(64) {
        64 => 0,
        unused if sign_extend => ((shifted << unused) as i64 >> unused) as u64,
        unused => shifted << unused >> unused,
    }
}

/// A count of bits up to the one looked for, or -1 if there is none.
fn found(count: u32, bits: u32) -> u64 {
    if count == bits { u64::MAX } else { count.into() }
}

fn function(name: &str) -> Option<(Scc, Function)> {
    use Scc::{Kept, NonZero, Overflow};
    let rule = |scc, function: Function| Some((scc, function));
    match name {
        "add_u32" => rule(Overflow, |a, b, _| a + b),
        "addc_u32" => rule(Overflow, |a, b, carry| a + b + u64::from(carry)),
        "sub_u32" => rule(Overflow, |a, b, _| a.wrapping_sub(b)),
        "subb_u32" => rule(Overflow, |a, b, borrow| a.wrapping_sub(b + u64::from(borrow))),
        "add_i32" => rule(Overflow, |a, b, _| signed_overflow(signed(a) + signed(b))),
        "sub_i32" => rule(Overflow, |a, b, _| signed_overflow(signed(a) - signed(b))),
        "lshl1_add_u32" => rule(Overflow, |a, b, _| (a << 1) + b),
        "lshl2_add_u32" => rule(Overflow, |a, b, _| (a << 2) + b),
        "lshl3_add_u32" => rule(Overflow, |a, b, _| (a << 3) + b),
        "lshl4_add_u32" => rule(Overflow, |a, b, _| (a << 4) + b),
        "min_u32" => rule(Overflow, |a, b, _| flagged(a.min(b), a < b)),
        "max_u32" => rule(Overflow, |a, b, _| flagged(a.max(b), a >= b)),
        "min_i32" => rule(Overflow, |a, b, _| {
            flagged(signed(a).min(signed(b)) as u64, signed(a) < signed(b))
        }),
        "max_i32" => rule(Overflow, |a, b, _| {
            flagged(signed(a).max(signed(b)) as u64, signed(a) >= signed(b))
        }),
        "add_nc_u64" => rule(Kept, |a, b, _| a.wrapping_add(b)),
        "sub_nc_u64" => rule(Kept, |a, b, _| a.wrapping_sub(b)),
        "mul_i32" | "mul_u64" => rule(Kept, |a, b, _| a.wrapping_mul(b)),
        "mul_hi_u32" => rule(Kept, |a, b, _| (a * b) >> 32),
        "mul_hi_i32" => rule(Kept, |a, b, _| ((signed(a) * signed(b)) >> 32) as u64),
        "abs_i32" => rule(NonZero, |a, _, _| signed(a).unsigned_abs()),
        "absdiff_i32" => rule(NonZero, |a, b, _| signed(a.wrapping_sub(b)).unsigned_abs()),
        "cselect_b32" | "cselect_b64" => rule(Kept, |a, b, scc| if scc { a } else { b }),
        "lshl_b32" => rule(NonZero, |a, b, _| a << (b & 31)),
        "lshl_b64" => rule(NonZero, |a, b, _| a << (b & 63)),
        "lshr_b32" => rule(NonZero, |a, b, _| a >> (b & 31)),
        "lshr_b64" => rule(NonZero, |a, b, _| a >> (b & 63)),
        "ashr_i32" => rule(NonZero, |a, b, _| (signed(a) >> (b & 31)) as u64),
        "ashr_i64" => rule(NonZero, |a, b, _| (a as i64 >> (b & 63)) as u64),
        "bfe_u32" => rule(NonZero, |a, b, _| extract(a >> (b & 31), b, false)),
        "bfe_u64" => rule(NonZero, |a, b, _| extract(a >> (b & 63), b, false)),
        "bfe_i32" => rule(NonZero, |a, b, _| extract((signed(a) >> (b & 31)) as u64, b, true)),
        "bfe_i64" => rule(NonZero, |a, b, _| extract((a as i64 >> (b & 63)) as u64, b, true)),
        "bfm_b32" => rule(Kept, |a, b, _| ((1 << (a & 31)) - 1) << (b & 31)),
        "bfm_b64" => rule(Kept, |a, b, _| ((1 << (a & 63)) - 1) << (b & 63)),
        "bitset0_b32" => rule(Kept, |a, b, _| a & !(1 << (b & 31))),
        "bitset0_b64" => rule(Kept, |a, b, _| a & !(1 << (b & 63))),
        "bitset1_b32" => rule(Kept, |a, b, _| a | 1 << (b & 31)),
        "bitset1_b64" => rule(Kept, |a, b, _| a | 1 << (b & 63)),
        "brev_b32" => rule(Kept, |a, _, _| a.reverse_bits() >> 32),
        "brev_b64" => rule(Kept, |a, _, _| a.reverse_bits()),
        "bcnt0_i32_b32" => rule(NonZero, |a, _, _| (a as u32).count_zeros().into()),
        "bcnt0_i32_b64" => rule(NonZero, |a, _, _| a.count_zeros().into()),
        "bcnt1_i32_b32" | "bcnt1_i32_b64" => rule(NonZero, |a, _, _| a.count_ones().into()),
        "ff0_i32_b32" => rule(Kept, |a, _, _| found(a.trailing_ones(), 32)),
        "ff0_i32_b64" => rule(Kept, |a, _, _| found(a.trailing_ones(), 64)),
        "ctz_i32_b32" | "ctz_i32_b64" => rule(Kept, |a, _, _| found(a.trailing_zeros(), 64)),
        "clz_i32_u32" => rule(Kept, |a, _, _| found((a as u32).leading_zeros(), 32)),
        "clz_i32_u64" => rule(Kept, |a, _, _| found(a.leading_zeros(), 64)),
        "cls_i32" => rule(Kept, |a, _, _| {
            found((a as u32).leading_zeros().max((a as u32).leading_ones()), 32)
        }),
        "cls_i32_i64" => rule(Kept, |a, _, _| found(a.leading_zeros().max(a.leading_ones()), 64)),
        "sext_i32_i8" => rule(Kept, |a, _, _| a as i8 as u64),
        "sext_i32_i16" => rule(Kept, |a, _, _| a as i16 as u64),
        "pack_ll_b32_b16" => rule(Kept, |a, b, _| a & 0xffff | b << 16),
        "pack_lh_b32_b16" => rule(Kept, |a, b, _| a & 0xffff | b & 0xffff_0000),
        "pack_hl_b32_b16" => rule(Kept, |a, b, _| a >> 16 | b << 16),
        "pack_hh_b32_b16" => rule(Kept, |a, b, _| a >> 16 | b & 0xffff_0000),
        "bitreplicate_b64_b32" => {
            rule(Kept, |a, _, _| (0..32).map(|bit| ((a >> bit & 1) * 3) << (2 * bit)).sum())
        }
        _ => rule(NonZero, bitwise(name.rsplit_once('_')?.0)?),
    }
}
