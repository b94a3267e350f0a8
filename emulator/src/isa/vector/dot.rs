//! Dot products of the small numbers packed in two words.

use super::lanes::{Operation, ternary};
use crate::isa::float::{Half, Minifloat, Real, brain_code, brain_value};
use crate::isa::syntax::{Instruction, Kind, Value};

/// How a constant among the packed operands is read. The manuals and LLVM disagree on inline
/// floats for bf16, so those are refused.
pub fn kind_of_constants(name: &str, value: Value) -> Option<Kind> {
    match value {
        Value::Float(_) if name.ends_with("bf16") => None,
        _ if name.ends_with("f16") => Some(Kind::F16),
        _ => Some(Kind::B32),
    }
}

pub fn operation(name: &str, instruction: &Instruction) -> Option<Operation> {
    let negated = |list, index| instruction.bit(list, index) == Some(true);
    let (_, types) = name.split_once('_')?;
    let integers = |bits, signed| {
        let clamp = instruction.flag("clamp");
        Some(match bits {
            4 => integers::<4>(signed, types.starts_with('i'), clamp),
            8 => integers::<8>(signed, types.starts_with('i'), clamp),
            _ => integers::<16>(signed, types.starts_with('i'), clamp),
        })
    };
    match types {
        "i32_i4" => integers(4, [true; 2]),
        "i32_i8" => integers(8, [true; 2]),
        "i32_i16" => integers(16, [true; 2]),
        "u32_u4" => integers(4, [false; 2]),
        "u32_u8" => integers(8, [false; 2]),
        "u32_u16" => integers(16, [false; 2]),
        "i32_iu4" => integers(4, [negated("neg_lo", 0), negated("neg_lo", 1)]),
        "i32_iu8" => integers(8, [negated("neg_lo", 0), negated("neg_lo", 1)]),
        "f32_f16" | "f32_bf16" => {
            let flushes = instruction.machine.generation == 9;
            let pairs = [0, 1].map(|index| Pair {
                upper: [
                    instruction.bit("op_sel", index).unwrap_or(false),
                    instruction.bit("op_sel_hi", index).unwrap_or(true),
                ],
                negated: [negated("neg_lo", index), negated("neg_hi", index)],
                flushes,
            });
            let (brain, sign) =
                (types == "f32_bf16", if negated("neg_lo", 2) { -1.0 } else { 1.0 });
            Some(ternary(move |_, a, b, c: f32| {
                let flush = |value: f32| if flushes { value.flushed() } else { value };
                flush((dot2(pairs, brain, a, b) + sign * flush(c).wide()) as f32)
            }))
        }
        "f16_f16" => Some(ternary(|_, a, b, c: Half| {
            Half::nearest(dot2([Pair::PLAIN; 2], false, a, b) + c.wide())
        })),
        "bf16_bf16" => Some(ternary(|_, a, b, c: u16| {
            let sum = dot2([Pair::PLAIN; 2], true, a, b) + brain_value(c).flushed().wide();
            (brain_value(brain_code(sum)).flushed().to_bits() >> 16) as u16
        })),
        _ => {
            let (first, second) = types.strip_prefix("f32_")?.split_once('_')?;
            let (first, second) =
                (Minifloat::named(first, false)?, Minifloat::named(second, false)?);
            Some(ternary(move |_, a: u32, b: u32, c: f32| {
                let pairs = a.to_le_bytes().into_iter().zip(b.to_le_bytes());
                pairs.fold(c.wide(), |sum, (a, b)| sum + (first.value(a) * second.value(b)).wide())
                    as f32
            }))
        }
    }
}

fn integers<const BITS: u32>(signed: [bool; 2], signed_sum: bool, clamp: bool) -> Operation {
    let signs = signed.map(|signed| i32::from(signed) << (BITS - 1));
    let product = move |a: u32, b: u32, index: u32| {
        let element =
            |word: u32, sign| ((word >> (index * BITS) & ((1 << BITS) - 1)) as i32 ^ sign) - sign;
        i64::from(element(a, signs[0])) * i64::from(element(b, signs[1]))
    };
    if !clamp {
        return ternary(move |_, a, b, mut sum: i32| {
            for index in 0..32 / BITS {
                sum = sum.wrapping_add(product(a, b, index) as i32);
            }
            sum
        });
    }
    ternary(move |_, a, b, c: u32| {
        let sum: i64 = (0..32 / BITS).map(|index| product(a, b, index)).sum();
        match signed_sum {
            true => (sum + i64::from(c as i32)).clamp(i32::MIN.into(), i32::MAX.into()) as u32,
            false => (sum + i64::from(c)).min(u32::MAX.into()) as u32,
        }
    })
}

/// Which half of a word each of two terms takes, and with what sign.
#[derive(Clone, Copy)]
struct Pair {
    upper: [bool; 2],
    negated: [bool; 2],
    /// CDNA knows no subnormals here.
    flushes: bool,
}

impl Pair {
    const PLAIN: Pair = Pair { upper: [false, true], negated: [false; 2], flushes: false };

    #[inline(always)]
    fn term(self, index: usize, brain: bool, word: u32) -> f64 {
        let code = (word >> (16 * u32::from(self.upper[index]))) as u16;
        let code = code ^ u16::from(self.negated[index]) << 15;
        let half = if self.flushes { Half(code).flushed() } else { Half(code) };
        if brain { brain_value(code).flushed() } else { half.single() }.into()
    }
}

#[inline(always)]
fn dot2([first, second]: [Pair; 2], brain: bool, a: u32, b: u32) -> f64 {
    first.term(0, brain, a) * second.term(0, brain, b)
        + first.term(1, brain, a) * second.term(1, brain, b)
}
