//! Video instructions. Every combination of modifiers appears, with seeded operand selectors.

use fastrand::Rng;

use super::compare::relation;
use crate::form::{AMOUNT, Form, Name, S32, Type, U32, names};
use crate::mask;
use crate::want::Want;

/// Video instructions.
pub fn video() -> Vec<Form> {
    let mut rng = Rng::with_seed(1);
    let scalar_patterns = [
        "v{add|sub|absdiff|min|max}.{u|s}32.{u|s}32.{u|s}32{|.sat}{|.add|.min|.max}",
        "v{shl|shr}.{u|s}32.{u|s}32.u32{|.sat}.{clamp|wrap}{|.add|.min|.max}",
        "vset.{u|s}32.{u|s}32.{eq|ne|lt|le|gt|ge}{|.add|.min|.max}",
    ];
    let simd_patterns = [
        "v{add|sub|avrg|absdiff|min|max}{2|4}.{u|s}32.{u|s}32.{u|s}32{|.sat|.add}",
        "vset{2|4}.{u|s}32.{u|s}32.{eq|ne|lt|le|gt|ge}{|.add}",
    ];
    let mut forms = Vec::new();
    for name in scalar_patterns.iter().flat_map(|pattern| names(pattern)) {
        forms.push(scalar(&name, Part::WORD, &mut rng));
        if name.which(&SECONDARY).is_none() {
            forms.push(scalar(&name, Part::ALL[rng.usize(1..Part::ALL.len())], &mut rng));
        }
    }
    for name in names("vmad.{u|s}32.{u|s}32.{u|s}32{|.po}{|.sat}{|.shr7|.shr15}") {
        let signs: &[_] =
            if name.has("po") { &["   "] } else { &["   ", "-  ", " - ", "  -", "---"] };
        forms.extend(signs.iter().map(|signs| multiply_add(&name, signs, &mut rng)));
    }
    for name in simd_patterns.iter().flat_map(|pattern| names(pattern)) {
        forms.extend([simd(&name, None), simd(&name, Some(&mut rng))]);
    }
    forms
}

const SECONDARY: [&str; 3] = ["add", "min", "max"];

/// A selector of a scalar instruction: its text, width and position.
#[derive(Clone, Copy)]
struct Part(&'static str, u32, u32);

impl Part {
    const WORD: Part = Part("", 32, 0);
    const ALL: [Part; 7] = [
        Part::WORD,
        Part(".b0", 8, 0),
        Part(".b1", 8, 8),
        Part(".b2", 8, 16),
        Part(".b3", 8, 24),
        Part(".h0", 16, 0),
        Part(".h1", 16, 16),
    ];

    fn random(rng: &mut Rng) -> Part {
        Part::ALL[rng.usize(..12).saturating_sub(5)]
    }

    fn read(self, ty: Type, bits: u64) -> i128 {
        Type::integer(self.1, ty.is_signed()).value(bits >> self.2)
    }
}

/// The types of d, a and b. A comparison's result is unsigned.
fn types(name: &Name) -> [Type; 3] {
    match name.types()[..] {
        [a, b] => [U32, a, b],
        ref all => all.try_into().unwrap(),
    }
}

fn primary(name: &Name) -> Box<dyn Fn(i128, i128) -> i128 + Send + Sync> {
    let limit = if name.has("clamp") { |n: i128| n.min(32) } else { |n| n & 31 };
    match name.opcode().trim_end_matches(['2', '4']) {
        "vadd" => Box::new(|a, b| a + b),
        "vsub" => Box::new(|a, b| a - b),
        "vavrg" => Box::new(|a, b| (a + b + i128::from(a + b >= 0)) >> 1),
        "vabsdiff" => Box::new(|a, b| (a - b).abs()),
        "vmin" => Box::new(i128::min),
        "vmax" => Box::new(i128::max),
        "vshl" => Box::new(move |a, b| a << limit(b)),
        "vshr" => Box::new(move |a, b| a >> limit(b)),
        _ => {
            let holds = relation(name);
            Box::new(move |a, b| holds(Some(a.cmp(&b))).into())
        }
    }
}

fn scalar(name: &Name, merge: Part, rng: &mut Rng) -> Form {
    let ([dtype, atype, btype], [asel, bsel]) =
        (types(name), [Part::random(rng), Part::random(rng)]);
    let (operation, sat, secondary) = (primary(name), name.has("sat"), name.which(&SECONDARY));
    let arity = if secondary.is_some() || merge.1 < 32 { 3 } else { 2 };
    let inputs = [U32, if name.opcode().starts_with("vsh") { AMOUNT } else { U32 }, U32];
    let form = Form::new(name, U32, &inputs[..arity], move |[a, b, c, _]| {
        let raw = operation(asel.read(atype, a), bsel.read(btype, b));
        let result = if sat { Type::integer(merge.1, dtype.is_signed()).clamp(raw) } else { raw };
        // The manual's intermediate values have 34 and 33 bits, and it does not say what overflow does.
        let fits = |value, bits| Type::integer(bits, true).clamp(value) == value;
        match secondary {
            _ if sat && !fits(raw, 34) => Want::Any,
            Some("add") => Want::int(result + dtype.value(c)),
            Some(_) if !fits(result, 33) => Want::Any,
            Some("min") => Want::int(result.min(dtype.value(c))),
            Some(_) => Want::int(result.max(dtype.value(c))),
            None => Want::Bits(
                c & !(mask(merge.1) << merge.2) | (result as u64 & mask(merge.1)) << merge.2,
            ),
        }
    });
    let third = if arity == 3 { ", $c" } else { "" };
    form.written(format!("{} $d{}, $a{}, $b{}{third};", name.0, merge.0, asel.0, bsel.0))
}

fn multiply_add(name: &Name, signs: &str, rng: &mut Rng) -> Form {
    let ([_, atype, btype], [asel, bsel]) = (types(name), [Part::random(rng), Part::random(rng)]);
    let [minus_a, minus_b, minus_c] = [0, 1, 2].map(|index| signs[index..=index].trim());
    let (negates_product, negates_c) = (minus_a != minus_b, !minus_c.is_empty());
    let result = if atype.is_signed() || btype.is_signed() || negates_product || negates_c {
        S32
    } else {
        U32
    };
    let (plus_one, sat) = (name.has("po"), name.has("sat"));
    let scale =
        name.which(&["shr7", "shr15"]).map_or(0, |scale| if scale == "shr7" { 7 } else { 15 });
    let form = Form::new(name, U32, &[U32; 3], move |[a, b, c, _]| {
        let product = asel.read(atype, a) * bsel.read(btype, b);
        let addend = if negates_c { result.value(!c) + 1 } else { result.value(c) };
        let sum =
            (if negates_product { -product } else { product } + addend + i128::from(plus_one))
                >> scale;
        Want::int(if sat { result.clamp(sum) } else { sum })
    });
    form.written(format!(
        "{} $d, {minus_a}$a{}, {minus_b}$b{}, {minus_c}$c;",
        name.0, asel.0, bsel.0
    ))
}

/// With the default selectors and mask, or random ones.
fn simd(name: &Name, rng: Option<&mut Rng>) -> Form {
    let (lanes, letter) = if name.opcode().ends_with('2') { (2, "h") } else { (4, "b") };
    let mut selectors: [Vec<u32>; 3] =
        [(0..lanes).collect(), (0..lanes).collect(), (lanes..2 * lanes).collect()];
    let mut suffixes = [const { String::new() }; 3];
    if let Some(rng) = rng {
        let written = rng.u32(1..1 << lanes);
        selectors[0].retain(|lane| written >> lane & 1 == 1);
        selectors[1..].iter_mut().flatten().for_each(|source| *source = rng.u32(..2 * lanes));
        let digits = |lanes: &Vec<u32>| lanes.iter().rev().map(u32::to_string).collect::<String>();
        suffixes = selectors.each_ref().map(|lanes| format!(".{letter}{}", digits(lanes)));
    }
    let bits = 32 / lanes;
    let [dtype, atype, btype] = types(name).map(|ty| Type::integer(bits, ty.is_signed()));
    let (operation, sat, accumulates) = (primary(name), name.has("sat"), name.has("add"));
    let form = Form::new(name, U32, &[U32; 3], move |[a, b, c, _]| {
        let [written, asel, bsel] = &selectors;
        let source = |ty: Type, index| ty.value(ty.lane(b << 32 | a, index));
        Want::Bits(written.iter().fold(c, |d, &lane| {
            let raw =
                operation(source(atype, asel[lane as usize]), source(btype, bsel[lane as usize]));
            let result = if sat { dtype.clamp(raw) } else { raw } as u64;
            let field = mask(bits) << (lane * bits);
            if accumulates {
                d.wrapping_add(result)
            } else {
                d & !field | result << (lane * bits) & field
            }
        }))
    });
    form.written(format!("{} $d{}, $a{}, $b{}, $c;", name.0, suffixes[0], suffixes[1], suffixes[2]))
}
