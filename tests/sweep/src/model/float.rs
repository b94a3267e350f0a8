//! Exactly rounded floating-point arithmetic, in every precision.

use super::each;
use crate::exact::{self, Exact};
use crate::form::{Form, Name, PRED};
use crate::format::{Format, Rounding};
use crate::want::Want;

/// Exactly rounded floating-point arithmetic, in every precision.
pub fn float() -> Vec<Form> {
    let rounded = [
        "{add|sub|mul}{|.rn|.rz|.rm|.rp}{|.ftz}{|.sat}.f32",
        "{add|sub|mul}{|.rn|.rz|.rm|.rp}.f64",
        "{fma|mad}.{rn|rz|rm|rp}{|.ftz}{|.sat}.f32",
        "{div|rcp|sqrt}.{rn|rz|rm|rp}{|.ftz}.f32",
        "{fma|mad|div|rcp|sqrt}.{rn|rz|rm|rp}.f64",
        "{add|sub|mul}{|.rn}{|.ftz}{|.sat}.f16{|x2}",
        "fma.rn{|.ftz}{|.sat|.relu}.f16{|x2}",
        "fma.rn{|.relu}.bf16{|x2}",
        "{abs|neg}{|.ftz}.{f16|f16x2|f32}",
        "{abs|neg}.{bf16|bf16x2|f64}",
    ];
    let from_sm_100 = [
        "{add|sub|mul}{|.rn|.rz|.rm|.rp}{|.ftz}.f32x2",
        "fma.{rn|rz|rm|rp}{|.ftz}.f32x2",
        "{add|sub}{|.rn|.rz|.rm|.rp}{|.sat}.f32.{f16|bf16}",
        "fma.{rn|rz|rm|rp}{|.sat}.f32.{f16|bf16}",
    ];
    let extremes = [
        "{min|max}{|.ftz}{|.NaN}{|.xorsign.abs}.{f16|f16x2|f32}",
        "{min|max}{|.NaN}{|.xorsign.abs}.bf16{|x2}",
        "{min|max}.f64",
    ];
    [
        each(&rounded, arithmetic),
        each(&["{add|sub|mul}{|.rn}.bf16{|x2}"], |name| arithmetic(name).since(90)),
        each(&from_sm_100, |name| arithmetic(name).since(100)),
        each(&extremes, |name| extreme(name, 2)),
        each(&["{min|max}{|.ftz}{|.NaN}{|.abs}.f32"], |name| extreme(name, 3).since(100)),
        each(&["testp.{finite|infinite|number|notanumber|normal|subnormal}.f{32|64}"], test),
        each(&["copysign.f{32|64}"], copy_sign),
    ]
    .concat()
}

/// The modifiers that turn an exact value into a result.
#[derive(Clone, Copy)]
pub struct Finish {
    pub format: Format,
    pub rounding: Rounding,
    pub ftz: bool,
    sat: bool,
    relu: bool,
    satfinite: bool,
}

impl Finish {
    pub fn of(name: &Name, format: Format) -> Finish {
        let rounding = name.rounding().unwrap_or(Rounding::NearestEven);
        let [ftz, sat, relu, satfinite] =
            ["ftz", "sat", "relu", "satfinite"].map(|flag| name.has(flag));
        Finish { format, rounding, ftz, sat, relu, satfinite }
    }

    pub fn flushing(self, ftz: bool) -> Finish {
        Finish { ftz, ..self }
    }

    pub fn apply(self, exact: Exact) -> Want {
        let Finish { format, rounding, ftz, sat, relu, satfinite } = self;
        if let Exact::Nan = exact {
            return match () {
                _ if sat => Want::Bits(0),
                _ if !format.has_nan() => Want::Bits(format.largest()),
                _ if relu => Want::Bits(format.nan()),
                _ => Want::Nan(format),
            };
        }
        let (mut bits, inward) =
            (format.round(exact, rounding), format.round(exact, Rounding::Zero));
        let sign = bits & format.sign();
        let at_top = matches!(exact, Exact::Infinite { .. }) || inward ^ sign == format.largest();
        if satfinite && at_top {
            bits = sign | format.largest();
        }
        match if ftz { format.flush(bits) } else { bits } {
            // The manual does not say whether a negative zero counts as below zero.
            zero if (sat || relu) && zero == format.sign() => Want::Either(0, zero),
            _ if (sat || relu) && sign != 0 => Want::Bits(0),
            bits if sat && format.value(bits) > 1.0 => Want::Bits(format.encode(1.0, rounding)),
            // Nor whether a result that rounds up to the smallest normal was subnormal.
            bits if ftz && bits != sign && format.is_subnormal(inward) => Want::Either(bits, sign),
            bits => Want::Bits(bits),
        }
    }
}

/// An operand's value, after `.ftz`.
pub fn read(format: Format, ftz: bool, bits: u64) -> f64 {
    format.value(if ftz { format.flush(bits) } else { bits })
}

fn arithmetic(name: &Name) -> Form {
    type Operation = fn(f64, f64, f64, Rounding) -> Exact;
    let (arity, operation): (_, Operation) = match name.opcode() {
        "add" => (2, |a, b, _, mode| exact::add(a.into(), b.into(), mode)),
        "sub" => (2, |a, b, _, mode| exact::add(a.into(), (-b).into(), mode)),
        "mul" => (2, |a, b, _, _| exact::multiply(a, b)),
        "fma" | "mad" => (3, |a, b, c, mode| exact::add(exact::multiply(a, b), c.into(), mode)),
        "div" => (2, |a, b, _, _| exact::divide(a, b)),
        "rcp" => (1, |a, _, _, _| exact::divide(1.0, a)),
        "sqrt" => (1, |a, _, _, _| exact::square_root(a)),
        "abs" => (1, |a, _, _, _| a.abs().into()),
        _ => (1, |a, _, _, _| (-a).into()),
    };
    // In the mixed-precision forms the last operand has the result's type.
    let result = name.types()[0];
    let mut inputs = vec![name.ty(); arity];
    inputs[arity - 1] = result;
    let finish = Finish::of(name, result.format().unwrap());
    let formats = [0, 1, 2].map(|index| inputs.get(index).unwrap_or(&result).format().unwrap());
    let form = Form::lanewise(name, result, &inputs, move |operands| {
        let [a, b, c] = [0, 1, 2].map(|index| read(formats[index], finish.ftz, operands[index]));
        finish.apply(operation(a, b, c, finish.rounding))
    });
    Form { fusible: arity == 2 && name.rounding().is_none(), ..form }
}

fn extreme(name: &Name, arity: usize) -> Form {
    let (ty, is_min) = (name.ty(), name.opcode() == "min");
    let format = ty.format().unwrap();
    let [ftz, keeps_nan, abs, xorsign] =
        ["ftz", "NaN", "abs", "xorsign"].map(|flag| name.has(flag));
    Form::lanewise(name, ty, &vec![ty; arity], move |operands| {
        let values = operands[..arity].iter().map(|&bits| read(format, ftz, bits));
        let values = values.map(|value| if abs { value.abs() } else { value });
        if keeps_nan && values.clone().any(f64::is_nan) {
            return Want::Bits(format.nan());
        }
        let numbers = values.filter(|value| !value.is_nan());
        let chosen =
            if is_min { numbers.min_by(f64::total_cmp) } else { numbers.max_by(f64::total_cmp) };
        let sign = if xorsign { (operands[0] ^ operands[1]) & format.sign() } else { 0 };
        chosen.map_or(Want::Nan(format), |value| {
            Want::Bits(format.encode(value, Rounding::Zero) | sign)
        })
    })
}

fn test(name: &Name) -> Form {
    let format = name.ty().format().unwrap();
    let property = name.0.split('.').nth(1).unwrap().to_owned();
    Form::new(name, PRED, &[name.ty()], move |[a, ..]| {
        let value = format.value(a);
        Want::int(match &*property {
            "finite" => value.is_finite(),
            "infinite" => value.is_infinite(),
            "number" => !value.is_nan(),
            "notanumber" => value.is_nan(),
            "normal" => value.is_finite() && !format.is_subnormal(a),
            _ => format.is_subnormal(a),
        })
    })
}

fn copy_sign(name: &Name) -> Form {
    let (ty, sign) = (name.ty(), name.ty().format().unwrap().sign());
    Form::new(name, ty, &[ty, ty], move |[a, b, ..]| Want::Bits(a & sign | b & !sign))
}
