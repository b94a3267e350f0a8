//! Logic, shifts, bit fields and permutes.

use super::each;
use crate::form::{AMOUNT, Form, Name, PRED, S32, Type, U32};
use crate::mask;
use crate::want::Want;

/// Logic, shifts, bit fields and permutes.
pub fn bits() -> Vec<Form> {
    [
        each(&["{and|or|xor|not}.{pred|b16|b32|b64}", "cnot.b{16|32|64}", "brev.b{32|64}"], logic),
        each(&["{popc|clz}.b{32|64}", "bfind{|.shiftamt}.{u|s}{32|64}"], count),
        each(&["shl.b{16|32|64}", "shr.{b|u|s}{16|32|64}"], shift),
        each(&["shf.{l|r}.{clamp|wrap}.b32"], funnel),
        each(&["bfe.{u|s}{32|64}"], extract),
        each(&["bfi.b{32|64}"], insert),
        each(&["szext.{clamp|wrap}.{u|s}32"], extend),
        each(&["bmsk.{clamp|wrap}.b32"], field_mask),
        each(&["fns.b32"], find_nth),
        each(&["prmt.b32{|.f4e|.b4e|.rc8|.ecl|.ecr|.rc16}"], permute),
        (0..=255).map(table).collect(),
        each(&["lop3.{or|and}.b32"], table_test),
    ]
    .concat()
}

/// `mov` that joins two halves, or takes one.
pub(crate) fn moves() -> Vec<Form> {
    let of_width = |bits: u32| {
        let (name, shift) = (Name(format!("mov.b{bits}")), bits / 2);
        let [whole, half] = [bits, shift].map(|bits| Type::integer(bits, false));
        [
            Form::new(&name, whole, &[half; 2], move |[a, b, ..]| Want::Bits(a | b << shift))
                .written(format!("mov.b{bits} $d, {{$a, $b}};")),
            Form::new(&name, half, &[whole], |[a, ..]| Want::Bits(a))
                .written(format!("mov.b{bits} {{$d, _}}, $a;")),
            Form::new(&name, half, &[whole], move |[a, ..]| Want::Bits(a >> shift))
                .written(format!("mov.b{bits} {{_, $d}}, $a;")),
        ]
    };
    [of_width(32), of_width(64)].concat()
}

/// A value from its bits.
fn collect(width: u32, bit: impl Fn(u32) -> bool) -> u64 {
    (0..width).map(|index| u64::from(bit(index)) << index).sum()
}

fn bit(value: u64, index: u32) -> bool {
    value >> index & 1 == 1
}

fn logic(name: &Name) -> Form {
    let ty = name.ty();
    let (arity, operation): (_, fn(u64, u64, u32) -> u64) = match name.opcode() {
        "and" => (2, |a, b, _| a & b),
        "or" => (2, |a, b, _| a | b),
        "xor" => (2, |a, b, _| a ^ b),
        "not" => (1, |a, _, _| !a),
        "cnot" => (1, |a, _, _| u64::from(a == 0)),
        _ => (1, |a, _, width| collect(width, |index| bit(a, width - 1 - index))),
    };
    Form::new(name, ty, &vec![ty; arity], move |[a, b, ..]| {
        Want::Bits(operation(a, b, ty.lane_bits()))
    })
}

fn count(name: &Name) -> Form {
    let (ty, opcode, shift_amount) = (name.ty(), name.opcode().to_owned(), name.has("shiftamt"));
    let top = ty.lane_bits() - 1;
    Form::new(name, U32, &[ty], move |[a, ..]| {
        let highest = (0..=top).rfind(|&index| bit(a, index) != (ty.value(a) < 0));
        Want::int(match (&*opcode, highest) {
            ("popc", _) => a.count_ones(),
            ("clz", _) => highest.map_or(top + 1, |index| top - index),
            (_, Some(index)) if shift_amount => top - index,
            (_, found) => found.unwrap_or(u32::MAX),
        })
    })
}

fn shift(name: &Name) -> Form {
    let (ty, left) = (name.ty(), name.opcode() == "shl");
    Form::new(name, ty, &[ty, AMOUNT], move |[a, b, ..]| {
        let amount = b.min(ty.lane_bits().into());
        Want::int(if left { ty.value(a) << amount } else { ty.value(a) >> amount })
    })
}

/// A shift amount or length, clamped to 32 or wrapped.
fn limited(name: &Name) -> fn(u64) -> u32 {
    if name.has("clamp") { |n| n.min(32) as u32 } else { |n| n as u32 & 31 }
}

fn funnel(name: &Name) -> Form {
    let (left, limit) = (name.has("l"), limited(name));
    Form::new(name, U32, &[U32, U32, AMOUNT], move |[a, b, c, _]| {
        let both = b << 32 | a;
        Want::Bits(if left { both << limit(c) >> 32 } else { both >> limit(c) })
    })
}

fn extract(name: &Name) -> Form {
    let ty = name.ty();
    let top = ty.lane_bits() - 1;
    Form::new(name, ty, &[ty, AMOUNT, AMOUNT], move |[a, b, c, _]| {
        let (start, length) = (b as u32 & 0xff, c as u32 & 0xff);
        let sign = ty.is_signed() && length > 0 && bit(a, (start + length - 1).min(top));
        Want::Bits(collect(top + 1, |i| {
            if i < length && start + i <= top { bit(a, start + i) } else { sign }
        }))
    })
}

fn insert(name: &Name) -> Form {
    let ty = name.ty();
    Form::new(name, ty, &[ty, ty, AMOUNT, AMOUNT], move |[a, b, c, e]| {
        let (start, length) = (c as u32 & 0xff, e as u32 & 0xff);
        let field = start..start + length;
        Want::Bits(collect(ty.lane_bits(), |i| {
            if field.contains(&i) { bit(a, i - start) } else { bit(b, i) }
        }))
    })
}

fn extend(name: &Name) -> Form {
    let (ty, limit) = (name.ty(), limited(name));
    Form::new(name, ty, &[ty, AMOUNT], move |[a, b, ..]| match limit(b) {
        0 => Want::Bits(0),
        width => Want::int(Type::integer(width, ty.is_signed()).value(a)),
    })
}

fn field_mask(name: &Name) -> Form {
    let limit = limited(name);
    Form::new(name, U32, &[AMOUNT, AMOUNT], move |[a, b, ..]| {
        Want::Bits(mask(limit(b)) << limit(a))
    })
}

fn find_nth(name: &Name) -> Form {
    let form = Form::new(name, U32, &[U32, AMOUNT, AMOUNT], |[a, b, c, _]| {
        let (base, offset) = (b as u32 & 31, S32.value(c.wrapping_sub(33)));
        let (mut upward, mut downward) =
            ((base..32).filter(|&i| bit(a, i)), (0..=base).filter(|&i| bit(a, i)));
        let found = match offset {
            0 => bit(a, base).then_some(base),
            1.. => upward.nth(offset as usize - 1),
            _ => downward.nth_back((-offset) as usize - 1),
        };
        Want::int(found.unwrap_or(u32::MAX))
    });
    // The base must be below 32, and offsets of both signs matter.
    form.written(
        "{ .reg .b32 s, t; and.b32 s, $b, 31; sub.s32 t, $c, 33; fns.b32 $d, $a, s, t; }".into(),
    )
}

fn permute(name: &Name) -> Form {
    // The manual's table: for each selector, the sources of bytes 3 to 0.
    let table = name.which(&["f4e", "b4e", "rc8", "ecl", "ecr", "rc16"]).map(|mode| match mode {
        "f4e" => [0x3210, 0x4321, 0x5432, 0x6543],
        "b4e" => [0x5670, 0x6701, 0x7012, 0x0123],
        "rc8" => [0x0000, 0x1111, 0x2222, 0x3333],
        "ecl" => [0x3210, 0x3211, 0x3222, 0x3333],
        "ecr" => [0x0000, 0x1110, 0x2210, 0x3210],
        _ => [0x1010, 0x3232, 0x1010, 0x3232],
    });
    Form::new(name, U32, &[U32; 3], move |[a, b, c, _]| {
        let control = table.map_or(c, |table| table[c as usize & 3]);
        Want::Bits(collect(32, |index| {
            let selector = (control >> (index / 8 * 4)) as u32;
            bit(b << 32 | a, (selector & 7) * 8 + if selector & 8 == 0 { index % 8 } else { 7 })
        }))
    })
}

fn look_up(table: u64, a: u64, b: u64, c: u64) -> u64 {
    collect(32, |i| {
        bit(table, u32::from(bit(a, i)) * 4 + u32::from(bit(b, i)) * 2 + u32::from(bit(c, i)))
    })
}

fn table(table: u64) -> Form {
    Form::new(&Name("lop3".into()), U32, &[U32; 3], move |[a, b, c, _]| {
        Want::Bits(look_up(table, a, b, c))
    })
    .written(format!("lop3.b32 $d, $a, $b, $c, {table};"))
}

fn table_test(name: &Name) -> Form {
    let is_or = name.has("or");
    let form = Form::new(name, PRED, &[U32, U32, U32, PRED], move |[a, b, c, e]| {
        let nonzero = u64::from(look_up(0x80, a, b, c) != 0);
        Want::Bits(if is_or { nonzero | e } else { nonzero & e })
    });
    form.written(format!("{} _|$d, $a, $b, $c, 0x80, $e;", name.0))
}
