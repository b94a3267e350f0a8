//! Comparison and selection.

use std::cmp::Ordering;

use super::each;
use super::float::read;
use crate::form::{Form, Name, Operands, PRED, S32, Type, U32, names};
use crate::format::{BF16, F16, F32, Rounding};
use crate::want::Want;

const FLOAT_TESTS: &str = "{eq|ne|lt|le|gt|ge|equ|neu|ltu|leu|gtu|geu|num|nan}";
const COMBINE: &str = "{|.and|.or|.xor}";

/// Comparison and selection.
pub fn compare() -> Vec<Form> {
    let sources = [
        ("{eq|ne}", "", "b{16|32|64}"),
        ("{eq|ne|lt|le|gt|ge}", "", "{u|s}{16|32|64}"),
        (FLOAT_TESTS, "{|.ftz}", "f32"),
        (FLOAT_TESTS, "", "f64"),
    ];
    let mut patterns = vec![
        format!("setp.{{lo|ls|hi|hs}}{COMBINE}.u{{16|32|64}}"),
        format!("set.{{lo|ls|hi|hs}}{COMBINE}.{{u32|s32|f32}}.u{{16|32|64}}"),
        format!("setp.{FLOAT_TESTS}{COMBINE}{{|.ftz}}.f16{{|x2}}"),
        format!("setp.{FLOAT_TESTS}{COMBINE}.bf16{{|x2}}"),
        format!("set.{FLOAT_TESTS}{COMBINE}{{|.ftz}}.{{u16|s16|u32|s32|f16}}.f16"),
        format!("set.{FLOAT_TESTS}{COMBINE}.{{u16|s16|u32|s32}}.bf16"),
        format!("set.{FLOAT_TESTS}{COMBINE}.bf16.{{f16|f32}}"),
        format!("set.{FLOAT_TESTS}{COMBINE}{{|.ftz}}.{{f16x2|u32|s32}}.f16x2"),
        format!("set.{FLOAT_TESTS}{COMBINE}.{{bf16x2|u32|s32}}.bf16x2"),
    ];
    for (tests, ftz, source) in sources {
        let results = if source == "f32" { "u32|s32|f32|f16" } else { "u32|s32|f32|f16|bf16" };
        patterns.push(format!("setp.{tests}{COMBINE}{ftz}.{source}"));
        patterns.push(format!("set.{tests}{COMBINE}{ftz}.{{{results}}}.{source}"));
    }
    // Every other form negates the predicate that it is combined with.
    let all = patterns.iter().flat_map(|pattern| names(pattern)).enumerate();
    let mut forms: Vec<_> =
        all.map(|(index, name)| comparison(&name, index.count_ones() % 2 == 1)).collect();
    let types = "{b16|b32|b64|u16|u32|u64|s16|s32|s64|f32|f64}";
    forms.extend(each(
        &[
            &format!("selp.{types}"),
            &format!("slct.{types}.s32"),
            &format!("slct{{|.ftz}}.{types}.f32"),
        ],
        select,
    ));
    forms
}

/// `setp` with one destination and nothing to combine, as compilers write it.
pub(crate) fn plain_tests() -> Vec<Form> {
    let patterns =
        ["setp.{eq|ne|lt|le|gt|ge}.{u|s}{16|32|64}", &format!("setp.{FLOAT_TESTS}.f{{32|64}}")];
    each(&patterns, |name| {
        let both = comparison(name, false).model;
        Form::new(name, PRED, &[name.ty(); 2], move |operands| match both(operands) {
            Want::Bits(predicates) => Want::Bits(predicates & 1),
            open => open,
        })
    })
}

/// The test that a name such as `ltu` stands for. `None` is unordered.
pub fn relation(name: &Name) -> impl Fn(Option<Ordering>) -> bool + Copy + use<> {
    const TESTS: [&str; 18] = [
        "eq", "ne", "lt", "le", "gt", "ge", "lo", "ls", "hi", "hs", "equ", "neu", "ltu", "leu",
        "gtu", "geu", "num", "nan",
    ];
    let test = name.which(&TESTS).unwrap();
    let ordered: fn(Ordering) -> bool = match &test[..2] {
        "eq" => Ordering::is_eq,
        "ne" => Ordering::is_ne,
        "lt" | "lo" => Ordering::is_lt,
        "le" | "ls" => Ordering::is_le,
        "gt" | "hi" => Ordering::is_gt,
        "ge" | "hs" => Ordering::is_ge,
        "nu" => |_| true,
        _ => |_| false,
    };
    let unordered = test.ends_with('u') || test == "nan";
    move |order| order.map_or(unordered, ordered)
}

fn comparison(name: &Name, negated: bool) -> Form {
    let (source, ftz, holds) = (name.ty(), name.has("ftz"), relation(name));
    let combine = name.which(&["and", "or", "xor"]);
    let test = move |[a, b, ..]: Operands, lane: u32| {
        let [a, b] = [a, b].map(|bits| source.lane(bits, lane));
        holds(match source.format() {
            Some(format) => read(format, ftz, a).partial_cmp(&read(format, ftz, b)),
            None => Some(source.value(a).cmp(&source.value(b))),
        })
    };
    let combined = move |test: bool, [_, _, c, _]: Operands| match (combine, (c != 0) != negated) {
        (Some("and"), other) => test & other,
        (Some("or"), other) => test | other,
        (Some(_), other) => test ^ other,
        (None, _) => test,
    };
    let inputs = &[source, source, PRED][..2 + usize::from(combine.is_some())];
    let operands = match combine {
        Some(_) => format!("$a, $b, {}$c", if negated { "!" } else { "" }),
        None => "$a, $b".into(),
    };
    let is_half = matches!(source.format(), Some(F16 | BF16));
    let form = if name.opcode() == "set" {
        let result = name.types()[0];
        let truth = result.format().map_or(u64::MAX, |format| format.encode(1.0, Rounding::Zero));
        let lane = move |operands, lane| {
            Want::Bits(if combined(test(operands, lane), operands) { truth } else { 0 })
        };
        let model = move |operands| {
            if source.pair {
                Want::pair(16, |index| lane(operands, index))
            } else {
                lane(operands, 0)
            }
        };
        Form::new(name, result, inputs, model).written(format!("{} $d, {operands};", name.0))
    } else if is_half && !source.pair {
        Form::new(name, PRED, inputs, move |operands| {
            Want::int(combined(test(operands, 0), operands))
        })
        .written(format!("{} $d, {operands};", name.0))
    } else {
        // The second predicate is of the other lane, or else of the opposite test.
        let model = move |operands| {
            let second = if source.pair { test(operands, 1) } else { !test(operands, 0) };
            Want::int(
                u8::from(combined(test(operands, 0), operands))
                    + 2 * u8::from(combined(second, operands)),
            )
        };
        let text = format!(
            "{{ .reg .pred p, q; {} p|q, {operands}; selp.u32 $d, 1, 0, p; @q add.u32 $d, $d, 2; }}",
            name.0
        );
        Form::new(name, U32, inputs, model).written(text)
    };
    form.since(if name.0.contains("bf16") { 90 } else { 0 })
}

fn select(name: &Name) -> Form {
    let (ty, ftz) = (name.types()[0], name.has("ftz"));
    let chooser: Type = if name.opcode() == "selp" { PRED } else { name.ty() };
    Form::new(name, ty, &[ty, ty, chooser], move |[a, b, c, _]| {
        let first = match chooser {
            PRED => c != 0,
            S32 => S32.value(c) >= 0,
            _ => read(F32, ftz, c) >= 0.0,
        };
        Want::Bits(if first { a } else { b })
    })
}
