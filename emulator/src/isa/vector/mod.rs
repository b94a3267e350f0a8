//! The vector ALU. This file matches an instruction's operands and modifiers to its operation.

mod alu;
mod compare;
mod convert;
mod cross_lane;
mod division;
mod dot;
mod indexing;
mod integer;
mod lanes;
mod real;
mod scaled;
mod source;
mod transcendental;

pub use alu::Workspace;
use alu::{Alu, Destination, Finish, Rest};
use cross_lane::Dpp;
pub use indexing::Indexing;
use lanes::Operation;
pub use real::{Nan, extreme};
use source::{Edit, Field, Origin, Source};

use super::syntax::{Instruction, Kind, Operand, Scalar, Value};
use super::wave::{DISCARD, SCC, VCC};
use super::{Class, Lowered, Op};

pub fn lower(instruction: &Instruction) -> Option<Lowered> {
    if let Some(name) = instruction.name.strip_prefix("s_") {
        return Some(Lowered::new(Class::Scalar, on_scalars(name, instruction)?));
    }
    let name = instruction.name.strip_prefix("v_")?;
    let op = match name.split_once('_')? {
        ("s", name) => on_scalars(name, instruction)?,
        ("pk", name) => packed(name, instruction)?,
        ("swap", "b32") => swap("mov_b32", instruction)?,
        ("swap", "b16") => swap("mov_b16", instruction)?,
        ("cvt", name) if name.starts_with("scalef32_") => {
            scaled::lower(name.split_once('_')?.1, instruction)?
        }
        _ => cross_lane::lower(name, instruction).or_else(|| single(name, instruction))?,
    };
    Some(Lowered::new(Class::Vector, op))
}

/// Two operations issued as one.
pub fn dual(first: &Instruction, second: &Instruction) -> Option<Lowered> {
    let part = |instruction: &Instruction| {
        let name = instruction.name.strip_prefix("v_dual_")?;
        bind(name, operation(name, instruction)?, instruction, 1, false)
    };
    Some(Lowered::new(Class::Vector, Alu::into_paired_op([part(first)?, part(second)?])))
}

/// Looks a name up in all the tables.
fn operation(name: &str, instruction: &Instruction) -> Option<Operation> {
    let machine = instruction.machine;
    match name.split_once('_')? {
        ("cmp" | "cmpx", test) => compare::operation(test),
        ("cvt", name) => convert::operation(name, machine),
        ("div", name) => division::operation(name),
        _ if name.starts_with("dot") => dot::operation(name, instruction),
        _ => integer::operation(name, instruction)
            .or_else(|| real::operation(name))
            .or_else(|| transcendental::operation(name, machine.stress)),
    }
}

fn single(name: &str, instruction: &Instruction) -> Option<Op> {
    let operation = operation(name, instruction)?;
    let masks = name.starts_with("cmpx");
    let mut first_source = usize::from(operation.result.is_some());
    let flags = if masks && instruction.operands.len() == 2 {
        Some(DISCARD)
    } else if operation.sets_flags {
        first_source += 1;
        Some(instruction.destination(first_source - 1)?)
    } else {
        None
    };
    let dpp = Dpp::parse(instruction, first_source);
    let alu = bind(name, operation, instruction, first_source, dpp.is_some())?;
    Some(alu.into_op(dpp, flags, masks))
}

/// The float instructions of the scalar unit, which compute as the vector ones do.
fn on_scalars(name: &str, instruction: &Instruction) -> Option<Op> {
    let operation = operation(name, instruction)?;
    let first_source = usize::from(operation.result.is_some());
    let to = if operation.sets_flags { SCC } else { instruction.destination(0)? };
    let sources = sources(name, &operation, instruction, first_source, false)?;
    let finish = finish(&operation, instruction);
    Some(Alu::new(operation, sources, finish, Destination::None).into_scalar_op(to))
}

fn bind(
    name: &str,
    operation: Operation,
    instruction: &Instruction,
    first_source: usize,
    staged: bool,
) -> Option<Alu> {
    let sources = sources(name, &operation, instruction, first_source, staged)?;
    let destination = match operation.result {
        Some(kind) => destination(name, kind, instruction, first_source)?,
        None => Destination::None,
    };
    let finish = finish(&operation, instruction);
    Some(Alu::new(operation, sources, finish, destination))
}

fn origin(value: Value, kind: Kind) -> Option<Origin> {
    Some(match value {
        Value::Vgpr(register, count) if u32::from(count) * 32 >= kind.bits() => {
            Origin::Vgpr(register)
        }
        _ if kind == Kind::Mask => Origin::Mask(value.scalar(kind)?),
        _ => Origin::Scalar(value.scalar(kind)?),
    })
}

/// An operand that is not written out is VCC if it is a mask, and else the destination.
fn operand(instruction: &Instruction, index: usize, kind: Kind) -> Option<Operand> {
    match kind {
        _ if index < instruction.operands.len() => instruction.operand(index),
        Kind::Mask => Some(Operand::plain(Value::Sgpr(VCC, 2))),
        _ => instruction.operand(0),
    }
}

fn sources(
    name: &str,
    operation: &Operation,
    instruction: &Instruction,
    first: usize,
    staged: bool,
) -> Option<Vec<Source>> {
    let source = |(index, &kind): (usize, &Kind)| {
        let operand = operand(instruction, first + index, kind)?;
        let Operand { negate, absolute, sign_extend, .. } = operand;
        let mut edit = Edit { negate, absolute, sign_extend, ..Edit::NONE };
        let high = || operand.high || instruction.bit("op_sel", index) == Some(true);
        let mut constants = kind;
        if let Some(selected) = instruction.modifier(&format!("src{index}_sel")) {
            edit.field = sdwa_field(selected)?;
        } else if name.starts_with("fma_mix") {
            edit.widen = instruction.bit("op_sel_hi", index) == Some(true);
            if edit.widen {
                (edit.field, constants) = (Field::half(high()), Kind::F16);
            }
        } else if name.starts_with("dot") && kind == Kind::B32 {
            constants = dot::kind_of_constants(name, operand.value)?;
        } else if name.starts_with("cvt_f32_") && name.ends_with('8') {
            let byte = instruction.number("byte_sel").unwrap_or(0) as u32;
            edit.field = Field { shift: 8 * byte, bits: 8 };
        } else if kind.bits() == 16 && high() {
            edit.field = Field::half(true);
        }
        let origin = match (index, name) {
            (0, _) if staged => Origin::Staged,
            (2, "mbcnt_lo_u32_b32") => Origin::LanesBelow { half: 0 },
            (2, "mbcnt_hi_u32_b32") => Origin::LanesBelow { half: 1 },
            _ => origin(operand.value, constants)?,
        };
        Some(Source::new(origin, kind, edit, operation.flushes.0))
    };
    operation.sources.iter().enumerate().map(source).collect()
}

fn sdwa_field(name: &str) -> Option<Field> {
    match name.split_once('_') {
        Some(("BYTE", index)) => Some(Field { shift: 8 * index.parse::<u32>().ok()?, bits: 8 }),
        Some(("WORD", index)) => Some(Field::half(index == "1")),
        _ => (name == "DWORD").then_some(Field::WORD),
    }
}

fn destination(
    name: &str,
    kind: Kind,
    instruction: &Instruction,
    first_source: usize,
) -> Option<Destination> {
    let operand = instruction.operand(0)?;
    let Value::Vgpr(register, count) = operand.value else { return None };
    if let Some(selected) = instruction.modifier("dst_sel") {
        let rest = match instruction.modifier("dst_unused")? {
            "UNUSED_PAD" => Rest::Zeroed,
            "UNUSED_SEXT" => Rest::SignExtended,
            _ => Rest::Kept,
        };
        return Some(Destination::Field(register, sdwa_field(selected)?, rest));
    }
    if kind.bits() != 16 {
        return (u32::from(count) * 32 == kind.bits())
            .then_some(Destination::Vgpr(register, count == 2));
    }
    let high = match name {
        "fma_mixlo_f16" => false,
        "fma_mixhi_f16" => true,
        _ => {
            let selections = instruction.list("op_sel").unwrap_or_default();
            let written = instruction.operands.len() - first_source;
            operand.high || (selections.len() > written && selections.last() == Some(&1))
        }
    };
    if instruction.machine.generation == 9 && clears_high_half_on_cdna(name) {
        return Some(Destination::Vgpr(register, false));
    }
    Some(Destination::Field(register, Field::half(high), Rest::Kept))
}

/// CDNA keeps the other half only for the 16-bit instructions that can choose a half.
fn clears_high_half_on_cdna(name: &str) -> bool {
    let keepers = [
        "fma",
        "mad",
        "mac",
        "div_fixup",
        "min3",
        "max3",
        "med3",
        "cvt_pk",
        "add_i",
        "sub_i",
        "bitop3",
        "ashr_pk",
    ];
    name.contains("legacy") || !keepers.iter().any(|prefix| name.starts_with(prefix))
}

fn finish(operation: &Operation, instruction: &Instruction) -> Option<Finish> {
    operation.result.filter(|kind| matches!(kind, Kind::F16 | Kind::F32 | Kind::F64))?;
    let times = instruction.number("mul").map(|factor| factor as f64);
    let scale = times.or_else(|| Some(1.0 / instruction.number("div")? as f64));
    let (clamp, always_scales) = (instruction.flag("clamp"), instruction.machine.generation >= 12);
    (clamp || scale.is_some()).then_some(Finish { scale, clamp, always_scales })
}

/// A packed instruction is its plain namesake twice: on halves of a register, or on a pair of them.
fn packed(name: &str, instruction: &Instruction) -> Option<Op> {
    let to = instruction.vgpr(0)?;
    let part = |high: bool| {
        let operation = operation(name, instruction)?;
        let source = |(index, &kind): (usize, &Kind)| {
            // A packed move takes its halves from different operands.
            let (index, by_op_sel) =
                if name == "mov_b32" { (high.into(), true) } else { (index, !high) };
            let upper = match by_op_sel {
                true => instruction.bit("op_sel", index).unwrap_or(false),
                false => instruction.bit("op_sel_hi", index).unwrap_or(true),
            };
            let negate =
                instruction.bit(if high { "neg_hi" } else { "neg_lo" }, index) == Some(true);
            let field = if kind.bits() == 16 && upper { Field::half(true) } else { Field::WORD };
            let next = u8::from(kind.bits() == 32 && upper);
            let origin = match origin(operand(instruction, 1 + index, kind)?.value, kind)? {
                Origin::Vgpr(register) => Origin::Vgpr(register + u16::from(next)),
                Origin::Scalar(Scalar::Pair(first)) => {
                    Origin::Scalar(Scalar::Register(first + next))
                }
                other => other,
            };
            Some(Source::new(origin, kind, Edit { field, negate, ..Edit::NONE }, true))
        };
        let sources = operation.sources.iter().enumerate().map(source).collect::<Option<_>>()?;
        let destination = match operation.result?.bits() {
            16 => Destination::Field(to, Field::half(high), Rest::Kept),
            _ => Destination::Vgpr(to + u16::from(high), false),
        };
        let finish = finish(&operation, instruction);
        Some(Alu::new(operation, sources, finish, destination))
    };
    if name == "mov_b32" {
        // The encoding has the field, and the move does not read it.
        instruction.modifier("op_sel_hi");
    }
    Some(Alu::into_paired_op([part(false)?, part(true)?]))
}

/// `copy` names the move of that width.
fn swap(copy: &str, instruction: &Instruction) -> Option<Op> {
    let place = |index| {
        let Operand { value: Value::Vgpr(register, _), high, .. } = instruction.operand(index)?
        else {
            return None;
        };
        Some((register, if copy == "mov_b16" { Field::half(high) } else { Field::WORD }))
    };
    let part = |(to, written), (from, field)| {
        let source =
            Source::new(Origin::Vgpr(from), Kind::B32, Edit { field, ..Edit::NONE }, false);
        let destination = Destination::Field(to, written, Rest::Kept);
        Some(Alu::new(operation(copy, instruction)?, vec![source], None, destination))
    };
    let (first, second) = (place(0)?, place(1)?);
    Some(Alu::into_paired_op([part(first, second)?, part(second, first)?]))
}
