//! Loads, stores and atomics, each on a cell of memory that the thread has to itself.
//! tests/ptx has the cases in which threads contend.

use super::each;
use super::float::{Finish, read};
use crate::exact;
use crate::form::{Form, Name, Type};
use crate::format::F32;
use crate::mask;
use crate::want::Want;

const U64: Type = Type::integer(64, false);
const TYPES: &str = "{b8|b16|b32|b64|u8|u16|u32|u64|s8|s16|s32|s64|f32|f64}";

/// Loads, stores and atomics.
pub fn memory() -> Vec<Form> {
    let transfers = [
        &*format!("{{ld|st}}{{|.volatile}}{{|.global|.shared}}.{TYPES}"),
        &format!("{{ld|st}}.local.{TYPES}"),
        "{ld.relaxed|ld.acquire|st.relaxed|st.release}.{cta|gpu|sys}{|.global|.shared}.{s8|u16|b32|f32|b64|f64}",
        "{ld|st}.mmio.relaxed.sys.global.{u8|b32|b64}",
        "{ld|st}.weak.shared::cta.{s16|b32}",
        "{ld.ca|ld.cg|ld.cs|ld.lu|ld.cv|st.wb|st.cg|st.cs|st.wt}{|.global}.{s8|b32|f64}",
        "{ld|st}.global.L1::{evict_normal|evict_unchanged|evict_first|evict_last|no_allocate}.b32",
        "ld.global.L2::{64B|128B|256B}.b32",
    ];
    let operations = [
        "{and|or|xor}.b{32|64}",
        "add.{u32|s32|u64|f32|f64}",
        "{inc|dec}.u32",
        "{min|max}.{u|s}{32|64}",
        "add.noftz.{f16|bf16}{|x2}",
    ];
    let spaces = "{|.global|.shared}";
    let mut atomics: Vec<_> =
        operations.iter().map(|operation| format!("{{atom|red}}{spaces}.{operation}")).collect();
    atomics.extend([
        format!("atom{spaces}.{{cas.b16|cas.b32|cas.b64|exch.b32|exch.b64}}"),
        format!("{{atom.relaxed|atom.acquire|atom.release|atom.acq_rel|red.relaxed|red.release}}.{{cta|gpu|sys}}{spaces}.{{add.u32|max.s64|add.f32}}"),
    ]);
    let atomics: Vec<_> = atomics.iter().map(String::as_str).collect();
    let old_values = each(&atomics, |name| atomic(name, true))
        .into_iter()
        .filter(|form| form.text.contains("atom"));
    [each(&transfers, transfer), each(&atomics, |name| atomic(name, false)), old_values.collect()]
        .concat()
}

/// The register with the cell's address, and the cell's space. Generic accesses go to either
/// space, by the length of their names.
fn cell(name: &Name) -> (String, &'static str) {
    let named = name
        .0
        .split(['.', ':'])
        .find_map(|word| ["global", "shared", "local"].into_iter().find(|&space| space == word));
    match named {
        Some(space) => (format!("%{space}"), space),
        None => {
            let space = ["global", "shared"][name.0.len() % 2];
            (format!("%generic_{space}"), space)
        }
    }
}

/// A load from, or a store to, the second place in the cell for its size, or else the whole cell.
fn transfer(name: &Name) -> Form {
    let (ty, (address, space)) = (name.ty(), cell(name));
    let (bits, shift) = (ty.lane_bits(), ty.lane_bits() % 64);
    let (fill, place) =
        (format!("st.{space}.b64 [%{space}], $a;"), format!("[{address}+{}]", shift / 8));
    // Integers may use a wider register than their type.
    let register = if ty.format().is_some() { ty } else { U64 };
    if name.opcode() == "ld" {
        let form =
            Form::new(name, register, &[U64], move |[a, ..]| Want::int(ty.value(a >> shift)));
        return form.written(format!("{fill} {} $d, {place};", name.0));
    }
    let field = mask(bits) << shift;
    let form = Form::new(name, U64, &[U64, register], move |[a, b, ..]| {
        Want::Bits(a & !field | b << shift & field)
    });
    form.written(format!("{fill} {} {place}, $b; ld.{space}.b64 $d, [%{space}];", name.0))
}

/// What an atomic returns, or else what it leaves in memory.
fn atomic(name: &Name, show_old: bool) -> Form {
    let (ty, (address, space)) = (name.ty(), cell(name));
    let operation = name
        .which(&["and", "or", "xor", "add", "inc", "dec", "min", "max", "cas", "exch"])
        .unwrap();
    let finish = ty.format().map(|format| Finish::of(name, format));
    let arity = if operation == "cas" { 3 } else { 2 };
    let form =
        Form::lanewise(name, ty, &vec![ty; arity], move |[a, b, c, _]| match (operation, finish) {
            _ if show_old => Want::Bits(a),
            (_, Some(finish)) => float_sum(finish, a, b, space == "global" && finish.format == F32),
            ("and", _) => Want::Bits(a & b),
            ("or", _) => Want::Bits(a | b),
            ("xor", _) => Want::Bits(a ^ b),
            ("add", _) => Want::Bits(a.wrapping_add(b)),
            ("inc", _) => Want::Bits(if a >= b { 0 } else { a + 1 }),
            ("dec", _) => Want::Bits(if a == 0 || a > b { b } else { a - 1 }),
            ("min", _) => Want::int(ty.value(a).min(ty.value(b))),
            ("max", _) => Want::int(ty.value(a).max(ty.value(b))),
            ("cas", _) => Want::Bits(if a == b { c } else { a }),
            _ => Want::Bits(b),
        });
    let (bits, operands) = (ty.register_bits(), ["$b", "$b, $c"][arity - 2]);
    // A 16-bit value sits in the upper half of a word.
    let offset = if bits == 16 { 2 } else { 0 };
    let result = if name.opcode() == "atom" { "$d, " } else { "" };
    let read_back = if show_old {
        String::new()
    } else {
        format!(" ld.{space}.b{bits} $d, [%{space}+{offset}];")
    };
    let text = format!(
        "st.{space}.b{bits} [%{space}+{offset}], $a; {} {result}[{address}+{offset}], {operands};{read_back}",
        name.0
    );
    form.written(text).since(if name.0.contains("bf16") { 90 } else { 0 })
}

/// That f32 is flushed in global memory is, by the manual, only the current implementation.
fn float_sum(finish: Finish, a: u64, b: u64, may_flush: bool) -> Want {
    let sum = |ftz| {
        let [a, b] = [a, b].map(|bits| read(finish.format, ftz, bits).into());
        finish.flushing(ftz).apply(exact::add(a, b, finish.rounding))
    };
    match (sum(false), sum(may_flush)) {
        (Want::Bits(kept), Want::Bits(flushed)) => Want::Either(kept, flushed),
        (kept, _) => kept,
    }
}
