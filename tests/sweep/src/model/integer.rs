//! Integer arithmetic and carry chains.

use super::each;
use crate::form::{Form, Name, OPERAND_NAMES, Operands, PRED, S32, Type, U32};
use crate::mask;
use crate::want::Want;

/// Integer arithmetic and carry chains.
pub fn integer() -> Vec<Form> {
    let carry_chains = [
        "{add|sub}.cc.{u|s}{32|64}",
        "{addc|subc}{|.cc}.{u|s}{32|64}",
        "mad.{hi|lo}.cc.{u|s}{32|64}",
        "madc.{hi|lo}{|.cc}.{u|s}{32|64}",
    ];
    let carries = ["{add|sub|addc|subc}.cc.{u|s}{32|64}", "{mad|madc}.{hi|lo}.cc.{u|s}{32|64}"];
    [
        each(
            &[
                "{add|sub|min|max|div|rem|sad}.{u|s}{16|32|64}",
                "{abs|neg}.s{16|32|64}",
                "{add|sub}.sat.s32",
            ],
            plain,
        ),
        each(&["{add|min|max}.{u|s}16x2", "{min|max}.relu.{s16x2|s32}"], |name| {
            plain(name).since(90)
        }),
        each(
            &[
                "{mul|mad}.{hi|lo}.{u|s}{16|32|64}",
                "{mul|mad}.wide.{u|s}{16|32}",
                "{mad|mad24}.hi.sat.s32",
                "{mul24|mad24}.{hi|lo}.{u|s}32",
            ],
            product,
        ),
        each(&["dp4a.{u|s}32.{u|s}32", "dp2a.{lo|hi}.{u|s}32.{u|s}32"], dot),
        each(&carry_chains, |name| carry(name, false, false)),
        each(&carry_chains, |name| carry(name, false, true)),
        each(&carries, |name| carry(name, true, false)),
        each(&carries, |name| carry(name, true, true)),
    ]
    .concat()
}

fn plain(name: &Name) -> Form {
    let (ty, sat, relu) = (name.ty(), name.has("sat"), name.has("relu"));
    type Operation = fn(i128, i128, i128) -> Option<i128>;
    // Division truncates, as C's does: the manual leaves that to the machine, and compilers rely on it.
    let (arity, operation): (_, Operation) = match name.opcode() {
        "add" => (2, |a, b, _| Some(a + b)),
        "sub" => (2, |a, b, _| Some(a - b)),
        "min" => (2, |a, b, _| Some(a.min(b))),
        "max" => (2, |a, b, _| Some(a.max(b))),
        "div" => (2, |a, b, _| a.checked_div(b)),
        "rem" => (2, |a, b, _| a.checked_rem(b)),
        "sad" => (3, |a, b, c| Some(c + (a - b).abs())),
        "abs" => (1, |a, _, _| Some(a.abs())),
        _ => (1, |a, _, _| Some(-a)),
    };
    let divides = name.opcode() == "div";
    Form::lanewise(name, ty, &vec![ty; arity], move |[a, b, c, _]| {
        match operation(ty.value(a), ty.value(b), ty.value(c)) {
            Some(result) if divides && ty.clamp(result) != result => Want::Any,
            Some(result) if sat => Want::int(ty.clamp(result)),
            Some(result) if relu => Want::int(result.max(0)),
            Some(result) => Want::int(result),
            None => Want::Any,
        }
    })
}

/// The part of `a * b` from bit `from` on.
fn product_from(ty: Type, a: u64, b: u64, from: u32) -> u64 {
    (ty.value(a).wrapping_mul(ty.value(b)) >> from) as u64
}

fn product(name: &Name) -> Form {
    let (ty, sat) = (name.ty(), name.has("sat"));
    let result = Type::integer(ty.lane_bits() << u32::from(name.has("wide")), ty.is_signed());
    let is_24 = name.opcode().ends_with("24");
    let factor = if is_24 { Type::integer(24, ty.is_signed()) } else { ty };
    let high_from = if is_24 { 16 } else { ty.lane_bits() };
    let from = if name.has("hi") { high_from } else { 0 };
    let arity = if name.opcode().starts_with("mad") { 3 } else { 2 };
    Form::new(name, result, &[ty, ty, result][..arity], move |[a, b, c, _]| {
        let addend = if arity == 3 { result.value(c) } else { 0 };
        let sum = result.value(product_from(factor, a, b, from)) + addend;
        Want::int(if sat { result.clamp(sum) } else { sum })
    })
}

fn dot(name: &Name) -> Form {
    let count = if name.opcode() == "dp4a" { 4 } else { 2 };
    let left = Type::integer(32 / count, name.types()[0].is_signed());
    let right = Type::integer(8, name.ty().is_signed());
    let first = if name.has("hi") { 2 } else { 0 };
    Form::new(name, U32, &[U32; 3], move |[a, b, c, _]| {
        let term = |i| left.value(left.lane(a, i)) * right.value(right.lane(b, first + i));
        Want::int(S32.value(c) + (0..count).map(term).sum::<i128>())
    })
}

/// The result of an instruction that uses the carry flag, and the flag after it, which has no text.
/// The flag before it is their last operand. A subtraction adds the complement, as NVIDIA's hardware
/// does and nvcc's code relies on, so its flag is set when it does not borrow.
pub(crate) fn through_flag(name: &Name) -> [Form; 2] {
    let (ty, opcode) = (name.ty(), name.opcode());
    let (bits, subtracts, multiplies) =
        (ty.lane_bits(), opcode.starts_with("sub"), opcode.starts_with("mad"));
    let (takes_flag, from) = (opcode.ends_with('c'), if name.has("hi") { bits } else { 0 });
    let inputs: &[Type] = if multiplies { &[ty, ty, ty, PRED] } else { &[ty, ty, PRED] };
    let sum = move |[a, b, c, e]: Operands| {
        let (a, b, flag) =
            if multiplies { (product_from(ty, a, b, from) & mask(bits), c, e) } else { (a, b, c) };
        let b = if subtracts { !b & mask(bits) } else { b };
        i128::from(a) + i128::from(b) + i128::from(if takes_flag { flag != 0 } else { subtracts })
    };
    let operands = if multiplies { "$a, $b, $c" } else { "$a, $b" };
    [
        Form::new(name, ty, inputs, move |operands| Want::int(sum(operands)))
            .written(format!("{} $d, {operands};", name.0)),
        Form::new(name, PRED, inputs, move |operands| Want::int(sum(operands) >> bits))
            .written(String::new()),
    ]
}

/// The instruction after an addition or a subtraction that sets the flag from a predicate: its
/// result, or else its flag.
fn carry(name: &Name, shows_flag: bool, after_subtraction: bool) -> Form {
    let [result, flag] = through_flag(name);
    let predicate = OPERAND_NAMES[result.inputs.len() - 1];
    let set = if after_subtraction { "sub.cc.u32 t, t, 1" } else { "add.cc.u32 t, t, -1" };
    let read = format!(" addc.u{} $d, 0, 0;", name.ty().lane_bits());
    let (read, model) = if shows_flag { (&*read, flag.model) } else { ("", result.model.clone()) };
    let text =
        format!("{{ .reg .u32 t; selp.u32 t, 1, 0, {predicate}; {set}; {}{read} }}", result.text);
    Form { text, model, ..result }
}
