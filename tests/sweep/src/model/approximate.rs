//! Approximate instructions, each with the manual's bound on its error.

use std::f64::consts::PI;

use super::each;
use super::float::read;
use crate::form::{Form, Name};
use crate::format::{BF16, F16, F32, F64, Format, Rounding};
use crate::want::{Near, Want};

/// Approximate instructions.
pub fn approximate() -> Vec<Form> {
    let common = [
        "{rcp|sqrt|rsqrt|sin|cos|lg2|ex2}.approx{|.ftz}.f32",
        "tanh.approx.{f32|f16|f16x2}",
        "ex2.approx.f16{|x2}",
        "rsqrt.approx.f64",
    ];
    [
        each(&common, unary),
        each(&["tanh.approx.bf16{|x2}", "ex2.approx.ftz.bf16{|x2}"], |name| unary(name).since(90)),
        each(&["div.{approx|full}{|.ftz}.f32"], divide),
        each(&["{rcp|rsqrt}.approx.ftz.f64"], gross),
    ]
    .concat()
}

fn function(opcode: &str) -> fn(f64) -> f64 {
    match opcode {
        "rcp" => f64::recip,
        "sqrt" => f64::sqrt,
        "rsqrt" => |a| a.sqrt().recip(),
        "sin" => f64::sin,
        "cos" => f64::cos,
        "lg2" => f64::log2,
        "ex2" => f64::exp2,
        _ => f64::tanh,
    }
}

/// CUDA counts units in the last place from the correctly rounded result, which is itself up to
/// half of one from the exact value.
fn ulps(count: f64, value: f64) -> f64 {
    (count + 0.5) * F32.ulp(value)
}

/// The most that a result may be off by, where the manual says.
fn bound(opcode: &str, format: Format, input: f64, value: f64) -> Option<f64> {
    let absolute = |power: f64| power.exp2();
    // No subnormal result can be closer than the grid allows.
    let relative = |power: f64| (value.abs() * power.exp2()).max(format.ulp(0.0));
    Some(match (opcode, format) {
        ("rcp", _) => ulps(1.0, value),
        ("sqrt", _) => relative(-23.0),
        // The manual gives no bound for f64, which is held to that of f32.
        ("rsqrt", _) => relative(-22.9),
        ("sin" | "cos", _) if input.abs() <= 2.0 * PI => absolute(-20.5),
        ("sin" | "cos", _) if input.abs() <= 100.0 * PI => absolute(-14.7),
        ("lg2", _) if input > 0.5 && input < 2.0 => absolute(-22.0),
        ("lg2", _) => relative(-22.0),
        ("ex2", F32) => ulps(2.0, value),
        ("ex2", F16) => relative(-9.9),
        ("ex2", BF16) => relative(-7.0),
        ("tanh", F32) => relative(-11.0),
        ("tanh", F16) => absolute(-10.987),
        ("tanh", BF16) => absolute(-8.0),
        _ => return None,
    })
}

/// Zeros, infinities and NaNs among the inputs give exact results.
fn near(inputs: &[f64], near: Near) -> Want {
    if near.value.is_nan() {
        Want::Nan(near.format)
    } else if near.value.is_infinite()
        || inputs.iter().any(|input| *input == 0.0 || input.is_infinite())
    {
        Want::Bits(near.format.encode(near.value, Rounding::NearestEven))
    } else if near.error.is_nan() {
        Want::Any
    } else {
        Want::Near(near)
    }
}

fn unary(name: &Name) -> Form {
    let (ty, ftz, opcode) = (name.ty(), name.has("ftz"), name.opcode().to_owned());
    let (format, function) = (ty.format().unwrap(), function(&opcode));
    Form::lanewise(name, ty, &[ty], move |[a, ..]| {
        let input = read(format, ftz, a);
        let value = function(input);
        let error = bound(&opcode, format, input, value).unwrap_or(f64::NAN);
        near(&[input], Near { format, value, error, ftz, zero_bits: 0 })
    })
}

fn divide(name: &Name) -> Form {
    let (ty, ftz, fast) = (name.ty(), name.has("ftz"), name.has("approx"));
    Form::new(name, ty, &[ty, ty], move |[a, b, ..]| {
        let [a, b] = [a, b].map(|bits| read(F32, ftz, bits));
        // The fast form multiplies by a reciprocal, which is zero for a huge divisor.
        let b = if fast && b.abs() > 2f64.powi(126) { b * f64::INFINITY } else { b };
        if fast && b != 0.0 && b.abs() < 2f64.powi(-126) {
            return Want::Any;
        }
        near(
            &[a, b],
            Near { format: F32, value: a / b, error: ulps(2.0, a / b), ftz, zero_bits: 0 },
        )
    })
}

/// The forms that work on the upper word of an f64. With no bound in the manual, they get two of its units.
fn gross(name: &Name) -> Form {
    let function = function(name.opcode());
    Form::new(name, name.ty(), &[name.ty()], move |[a, ..]| {
        let input = read(F64, true, a >> 32 << 32);
        let value = function(input);
        match (input.is_nan(), F64.value(a).is_nan()) {
            (true, _) => Want::Bits(0x7fff_ffff << 32),
            (false, true) => Want::Any,
            _ => near(
                &[input],
                Near {
                    format: F64,
                    value,
                    error: value.abs() / f64::from(1 << 19),
                    ftz: true,
                    zero_bits: 32,
                },
            ),
        }
    })
}
