//! Conversions.

use super::each;
use super::float::{Finish, read};
use crate::exact::Exact;
use crate::form::{Form, Kind, Name, S32, SINGLE, Type, U32, names};
use crate::format::{BF16, F32, F64, Rounding, TF32};
use crate::mask;
use crate::want::Want;

/// Conversions.
pub fn convert() -> Vec<Form> {
    let types = "{u8|u16|u32|u64|s8|s16|s32|s64|bf16|f16|f32|f64}";
    let general = names(&format!(
        "cvt{{|.rn|.rz|.rm|.rp|.rni|.rzi|.rmi|.rpi}}{{|.ftz}}{{|.sat}}.{types}.{types}"
    ));
    let halves = [
        "cvt.{rn|rz}{.relu|.satfinite|.relu.satfinite}.{f16|bf16}.f32",
        "cvt.{rn|rz}{|.relu}{|.satfinite}.{f16|bf16}x2.f32",
    ];
    let bytes = [
        "cvt.rn.satfinite{|.relu}.{e4m3|e5m2}x2.{f32|f16x2}",
        "cvt.rn{|.relu}.f16x2.{e4m3|e5m2}x2",
    ];
    let smaller = [
        "cvt.rn.satfinite{|.relu}.{e2m1|e2m3|e3m2}x2.f32",
        "cvt.rn{|.relu}.f16x2.{e2m1|e2m3|e3m2}x2",
    ];
    [
        general
            .iter()
            .filter(|name| is_legal(name))
            .map(|name| conversion(name).since(general_since(name)))
            .collect(),
        each(&halves, conversion),
        each(&bytes, |name| conversion(name).since(89)),
        each(&smaller, |name| conversion(name).since(100)),
        each(&["cvt.rna{|.satfinite}.tf32.f32"], tensor_float),
        each(&["cvt.{rn|rz}{|.relu}.tf32.f32"], |name| tensor_float(name).since(90)),
        each(&["cvt.{rn|rz}.satfinite{|.relu}.tf32.f32"], |name| tensor_float(name).since(100)),
        each(&["cvt.{rz|rp}{|.satfinite}.ue8m0x2.{f32|bf16x2}"], to_scale),
        each(&["cvt.rn.bf16x2.ue8m0x2"], from_scale),
        each(&["cvt.pack.sat.{u|s}16.s32", "cvt.pack.sat.{u|s}{2|4|8}.s32.b32"], pack),
    ]
    .concat()
}

fn rounds_to_integer(name: &Name) -> bool {
    name.which(&["rni", "rzi", "rmi", "rpi"]).is_some()
}

/// The manual's rules for which modifiers go with which types.
fn is_legal(name: &Name) -> bool {
    let (to, from) = (name.types()[0], name.ty());
    let (integral, rounded) = (rounds_to_integer(name), name.rounding().is_some());
    let rounding_fits = match (to.format(), from.format()) {
        (None, None) => !rounded,
        (None, Some(_)) => integral,
        (Some(_), None) => rounded && !integral,
        (Some(_), Some(_)) if to == from => integral || !rounded,
        (Some(_), Some(_)) if to.lane_bits() > from.lane_bits() => !rounded,
        (Some(_), Some(_)) => rounded && !integral,
    };
    let has_bf16 = name.has("bf16");
    let can_saturate = match (to.kind, from.kind) {
        (Kind::Integer { .. }, Kind::Integer { .. }) => {
            [i128::MIN, i128::MAX].iter().any(|&end| to.clamp(from.clamp(end)) != from.clamp(end))
        }
        _ => !has_bf16,
    };
    let bf16_with_byte = has_bf16 && to.lane_bits().min(from.lane_bits()) == 8;
    rounding_fits
        && (!name.has("ftz") || name.has("f32"))
        && (!name.has("sat") || can_saturate)
        && !bf16_with_byte
}

/// Before sm_90, bf16 converts only to and from f32, in the plainest ways.
fn general_since(name: &Name) -> u32 {
    let plain = matches!(&*name.0, "cvt.f32.bf16" | "cvt.rn.bf16.f32" | "cvt.rz.bf16.f32");
    if name.has("bf16") && !plain { 90 } else { 0 }
}

fn to_integral(value: f64, rounding: Rounding) -> f64 {
    match rounding {
        Rounding::Zero => value.trunc(),
        Rounding::Down => value.floor(),
        Rounding::Up => value.ceil(),
        _ => value.round_ties_even(),
    }
}

fn conversion(name: &Name) -> Form {
    let (to, from, sat, ftz) = (name.types()[0], name.ty(), name.has("sat"), name.has("ftz"));
    let integral = name.rounding().filter(|_| rounds_to_integer(name));
    let finish = to.format().map(|format| Finish::of(name, format));
    let finish = finish.map(|finish| finish.flushing(ftz && finish.format == F32));
    let one = move |bits: u64| {
        let Some(format) = from.format() else {
            let value = from.value(bits);
            return match finish {
                Some(finish) => finish.apply(Exact::from(value)),
                None => Want::int(if sat { to.clamp(value) } else { to.value(value as u64) }),
            };
        };
        let value = read(format, ftz && format == F32, bits);
        let value = integral.map_or(value, |rounding| to_integral(value, rounding));
        match finish {
            Some(finish) => finish.apply(value.into()),
            None if !value.is_nan() => Want::int(to.clamp(value as i128)),
            None if format == F64 || to.lane_bits() == 64 => {
                Want::int(to.value(1 << (to.lane_bits() - 1)))
            }
            None => Want::Bits(0),
        }
    };
    let form = packing(name, to, from, one);
    // A pair of 4-bit values lives in an 8-bit register.
    let text = match (to.lane_bits(), from.lane_bits()) {
        (4, _) => format!("{{ .reg .b8 t; {} cvt.u16.u8 $d, t; }}", form.text.replace("$d", "t")),
        (_, 4) => format!("{{ .reg .b8 t; cvt.u8.u16 t, $a; {} }}", form.text.replace("$a", "t")),
        _ => form.text.clone(),
    };
    form.written(text)
}

/// Converts one value, the two in a pair, or two operands of which the first becomes the high lane.
fn packing(
    name: &Name,
    to: Type,
    from: Type,
    one: impl Fn(u64) -> Want + Send + Sync + 'static,
) -> Form {
    if to.pair && !from.pair {
        return Form::new(name, to, &[from, from], move |[a, b, ..]| {
            Want::pair(to.lane_bits(), |lane| one([b, a][lane as usize]))
        });
    }
    Form::lanewise(name, to, &[from], move |[a, ..]| one(a))
}

/// tf32 is the upper 19 bits of an f32.
fn tensor_float(name: &Name) -> Form {
    let finish = Finish::of(name, TF32);
    Form::new(name, U32, &[SINGLE], move |[a, ..]| match finish.apply(F32.value(a).into()) {
        _ if F32.value(a).is_nan() => Want::Nan(F32),
        Want::Bits(bits) => Want::Bits(bits << 13),
        Want::Either(one, other) => Want::Either(one << 13, other << 13),
        other => other,
    })
}

const SCALES: Type = Type { pair: true, ..Type::integer(8, false) };

/// ue8m0 is an f32's exponent field alone, with 0xff for NaN.
fn to_scale(name: &Name) -> Form {
    let (from, up, satfinite) = (name.ty(), name.has("rp"), name.has("satfinite"));
    let one = move |bits| {
        let value = from.format().unwrap().value(bits);
        let mut codes = (0..=0xfe).map(|code| (code, 2f64.powi(code - 127)));
        let code = if up {
            codes.find(|&(_, scale)| scale >= value)
        } else {
            codes.rfind(|&(_, scale)| scale <= value)
        };
        match code {
            _ if value.is_nan() => Want::Bits(0xff),
            // The manual does not say what a negative value or an unsaturated overflow gives.
            _ if value < 0.0 || !satfinite && (value.is_infinite() || up && code.is_none()) => {
                Want::Any
            }
            Some((code, _)) => Want::int(code),
            None => Want::Bits(if up { 0xfe } else { 0 }),
        }
    };
    packing(name, SCALES, from, one).since(100)
}

fn from_scale(name: &Name) -> Form {
    let one = |code| match code {
        0xff => Want::Nan(BF16),
        _ => Want::Bits(BF16.encode(2f64.powi(code as i32 - 127), Rounding::Zero)),
    };
    packing(name, name.types()[0], SCALES, one).since(100)
}

fn pack(name: &Name) -> Form {
    let field = name.types()[0];
    let (bits, arity) = (field.lane_bits(), if name.has("b32") { 3 } else { 2 });
    Form::new(name, U32, &[S32, S32, U32][..arity], move |[a, b, c, _]| {
        let [a, b] = [a, b].map(|value| field.clamp(S32.value(value)) as u64 & mask(bits));
        Want::Bits((c << bits | a) << bits | b)
    })
}
