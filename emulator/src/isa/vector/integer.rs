//! Integer, bitwise and move operations.

use super::lanes::{Bit, Lane, Operation, binary, ternary, unary};
use crate::isa::syntax::Instruction;

pub fn operation(name: &str, instruction: &Instruction) -> Option<Operation> {
    let name = match name {
        "addc_co_u32" => "add_co_ci_u32",
        "subb_co_u32" => "sub_co_ci_u32",
        "subbrev_co_u32" => "subrev_co_ci_u32",
        "mad_co_u64_u32" => "mad_u64_u32",
        "mad_co_i64_i32" => "mad_i64_i32",
        "ffbh_u32" => "clz_i32_u32",
        "ffbh_i32" => "cls_i32",
        "ffbl_b32" => "ctz_i32_b32",
        "accvgpr_read_b32" | "accvgpr_write_b32" | "accvgpr_mov_b32" => "mov_b32",
        _ => &name.replace("_nc_", "_").replace("_legacy_", "_"),
    };
    if let Some(width) = name.strip_prefix("bitop3_") {
        let table = instruction.number("bitop3").unwrap_or(0) as u32;
        return Some(match width {
            "b16" => ternary(move |_, a: u16, b: u16, c: u16| {
                look_up(table, [a, b, c].map(u32::from)) as u16
            }),
            _ => ternary(move |_, a, b, c| look_up(table, [a, b, c])),
        });
    }
    let saturating = saturating(name).filter(|_| instruction.flag("clamp"));
    saturating.or_else(|| arithmetic(name)).or_else(|| bitwise(name)).or_else(|| {
        match name.rsplit_once('_')? {
            (stem, "u16") => ordering::<u16>(stem),
            (stem, "i16") => ordering::<i16>(stem),
            (stem, "u32") => ordering::<u32>(stem),
            (stem, "i32") => ordering::<i32>(stem),
            _ => None,
        }
    })
}

/// Each bit of the result is the table's bit whose number the operands' bits spell.
#[inline(always)]
fn look_up(table: u32, [a, b, c]: [u32; 3]) -> u32 {
    let (bit, choose) = (
        |at: u32| (table >> at & 1).wrapping_neg(),
        |by: u32, zero: u32, one: u32| !by & zero | by & one,
    );
    let by_last_two =
        |at| choose(b, choose(c, bit(at), bit(at + 1)), choose(c, bit(at + 2), bit(at + 3)));
    choose(a, by_last_two(0), by_last_two(4))
}

#[inline(always)]
fn unsigned24(word: u32) -> u64 {
    (word & 0xff_ffff).into()
}

#[inline(always)]
fn signed24(word: i32) -> i64 {
    (word << 8 >> 8).into()
}

#[inline(always)]
fn saturate(value: i64) -> i32 {
    value.clamp(i32::MIN.into(), i32::MAX.into()) as i32
}

/// The forms with the clamp bit.
fn saturating(name: &str) -> Option<Operation> {
    Some(match name {
        "add_u32" => binary(|_, a: u32, b| a.saturating_add(b)),
        "sub_u32" => binary(|_, a: u32, b| a.saturating_sub(b)),
        "subrev_u32" => binary(|_, a, b: u32| b.saturating_sub(a)),
        "add_i32" => binary(|_, a: i32, b| a.saturating_add(b)),
        "sub_i32" => binary(|_, a: i32, b| a.saturating_sub(b)),
        "add_u16" => binary(|_, a: u16, b| a.saturating_add(b)),
        "sub_u16" => binary(|_, a: u16, b| a.saturating_sub(b)),
        "subrev_u16" => binary(|_, a, b: u16| b.saturating_sub(a)),
        "add_i16" => binary(|_, a: i16, b| a.saturating_add(b)),
        "sub_i16" => binary(|_, a: i16, b| a.saturating_sub(b)),
        "add_co_u32" => binary(|_, a: u32, b| (a.saturating_add(b), a.checked_add(b).is_none())),
        "sub_co_u32" => binary(|_, a: u32, b| (a.saturating_sub(b), a < b)),
        "mad_u16" => ternary(|_, a: u16, b, c| a.saturating_mul(b).saturating_add(c)),
        "mad_i16" => ternary(|_, a: i16, b: i16, c: i16| {
            (i32::from(a) * i32::from(b) + i32::from(c)).clamp(-0x8000, 0x7fff) as i16
        }),
        "mad_u32_u24" => ternary(|_, a, b, c: u32| {
            (unsigned24(a) * unsigned24(b) + u64::from(c)).min(u32::MAX.into()) as u32
        }),
        "mad_i32_i24" => {
            ternary(|_, a, b, c: i32| saturate(signed24(a) * signed24(b) + i64::from(c)))
        }
        _ => return None,
    })
}

#[inline(always)]
fn add_with_carry(a: u32, b: u32, carry: bool) -> (u32, bool) {
    let sum = a.wrapping_add(b);
    (sum.wrapping_add(carry.into()), (sum < a) | (carry & (sum == u32::MAX)))
}

#[inline(always)]
fn subtract_with_borrow(a: u32, b: u32, borrow: bool) -> (u32, bool) {
    (a.wrapping_sub(b).wrapping_sub(borrow.into()), (a < b) | (borrow & (a == b)))
}

/// The sum of the absolute differences of the bytes.
#[inline(always)]
fn byte_distance(a: u32, b: u32, skip_zeros: bool) -> u32 {
    let pairs = a.to_le_bytes().into_iter().zip(b.to_le_bytes());
    pairs.map(|(a, b)| if skip_zeros && b == 0 { 0 } else { u32::from(a.abs_diff(b)) }).sum()
}

fn arithmetic(name: &str) -> Option<Operation> {
    Some(match name {
        "add_u32" | "add_i32" => binary(|_, a: u32, b| a.wrapping_add(b)),
        "sub_u32" | "sub_i32" => binary(|_, a: u32, b| a.wrapping_sub(b)),
        "subrev_u32" => binary(|_, a, b: u32| b.wrapping_sub(a)),
        "add_u16" | "add_i16" => binary(|_, a: u16, b| a.wrapping_add(b)),
        "sub_u16" | "sub_i16" => binary(|_, a: u16, b| a.wrapping_sub(b)),
        "subrev_u16" => binary(|_, a, b: u16| b.wrapping_sub(a)),
        "add_co_u32" => binary(|_, a, b| add_with_carry(a, b, false)),
        "sub_co_u32" => binary(|_, a, b| subtract_with_borrow(a, b, false)),
        "subrev_co_u32" => binary(|_, a, b| subtract_with_borrow(b, a, false)),
        "add_co_ci_u32" => ternary(|_, a, b, Bit(carry)| add_with_carry(a, b, carry)),
        "sub_co_ci_u32" => ternary(|_, a, b, Bit(borrow)| subtract_with_borrow(a, b, borrow)),
        "subrev_co_ci_u32" => ternary(|_, a, b, Bit(borrow)| subtract_with_borrow(b, a, borrow)),
        "add3_u32" => ternary(|_, a: u32, b, c| a.wrapping_add(b).wrapping_add(c)),
        "xad_u32" => ternary(|_, a: u32, b: u32, c| (a ^ b).wrapping_add(c)),
        "lshl_add_u32" => ternary(|_, a: u32, b, c| a.wrapping_shl(b).wrapping_add(c)),
        "add_lshl_u32" => ternary(|_, a: u32, b, c| a.wrapping_add(b).wrapping_shl(c)),
        // A count above 4 is taken as 0.
        "lshl_add_u64" => {
            ternary(|_, a: u64, b: u32, c| (a << if b & 7 > 4 { 0 } else { b & 7 }).wrapping_add(c))
        }
        "mul_lo_u16" => binary(|_, a: u16, b| a.wrapping_mul(b)),
        "mul_lo_u32" => binary(|_, a: u32, b| a.wrapping_mul(b)),
        "mul_hi_u32" => binary(|_, a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        "mul_hi_i32" => binary(|_, a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as i32),
        "mul_u32_u24" => binary(|_, a, b| (unsigned24(a) * unsigned24(b)) as u32),
        "mul_i32_i24" => binary(|_, a, b| (signed24(a) * signed24(b)) as i32),
        "mul_hi_u32_u24" => binary(|_, a, b| ((unsigned24(a) * unsigned24(b)) >> 32) as u32),
        "mul_hi_i32_i24" => binary(|_, a, b| ((signed24(a) * signed24(b)) >> 32) as i32),
        "mad_u32_u24" => {
            ternary(|_, a, b, c| ((unsigned24(a) * unsigned24(b)) as u32).wrapping_add(c))
        }
        "mad_i32_i24" => ternary(|_, a, b, c| ((signed24(a) * signed24(b)) as i32).wrapping_add(c)),
        "mad_u16" | "mad_i16" => ternary(|_, a: u16, b, c| a.wrapping_mul(b).wrapping_add(c)),
        "mad_u32_u16" => {
            ternary(|_, a: u16, b: u16, c| (u32::from(a) * u32::from(b)).wrapping_add(c))
        }
        "mad_i32_i16" => {
            ternary(|_, a: i16, b: i16, c| (i32::from(a) * i32::from(b)).wrapping_add(c))
        }
        "mad_u64_u32" => ternary(|_, a: u32, b: u32, c: u64| {
            let sum = (u64::from(a) * u64::from(b)).wrapping_add(c);
            (sum, sum < c)
        }),
        // The flag is the 65th bit of the signed sum.
        "mad_i64_i32" => ternary(|_, a: i32, b: i32, c: i64| {
            let product = i64::from(a) * i64::from(b);
            (product.wrapping_add(c), product.saturating_add(c) < 0)
        }),
        "sad_u8" => ternary(|_, a, b, c| byte_distance(a, b, false).wrapping_add(c)),
        "sad_hi_u8" => ternary(|_, a, b, c| (byte_distance(a, b, false) << 16).wrapping_add(c)),
        "msad_u8" => ternary(|_, a, b, c| byte_distance(a, b, true).wrapping_add(c)),
        "sad_u16" => ternary(|_, a: u32, b: u32, c| {
            ((a & 0xffff).abs_diff(b & 0xffff) + (a >> 16).abs_diff(b >> 16)).wrapping_add(c)
        }),
        "sad_u32" => ternary(|_, a: u32, b, c| a.abs_diff(b).wrapping_add(c)),
        "lerp_u8" => ternary(|_, a: u32, b: u32, c: u32| {
            let mean = |at: u32| ((a >> at & 0xff) + (b >> at & 0xff) + (c >> at & 1)) >> 1 << at;
            mean(0) | mean(8) | mean(16) | mean(24)
        }),
        "ashr_pk_i8_i32" => ternary(|_, a: i32, b, by| {
            u16::from_le_bytes([a, b].map(|value| value.wrapping_shr(by).clamp(-128, 127) as u8))
        }),
        "ashr_pk_u8_i32" => ternary(|_, a: i32, b, by| {
            u16::from_le_bytes([a, b].map(|value| value.wrapping_shr(by).clamp(0, 255) as u8))
        }),
        "prng_b32" => unary(|_, a: u32| a << 1 ^ ((a >> 31) * 197)),
        "sat_pk_u8_i16" => unary(|_, a: u32| {
            ((a as i16).clamp(0, 255) | ((a >> 16) as i16).clamp(0, 255) << 8) as u16
        }),
        _ => return None,
    })
}

/// One byte of `v_perm_b32`: a byte of the two words, a sign of theirs repeated, or a constant.
#[inline(always)]
fn permuted_byte(high: u32, low: u32, selector: u32) -> u32 {
    let byte = if selector & 4 == 0 { low } else { high } >> (selector % 4 * 8);
    let half = if selector & 2 == 0 { low } else { high } << (!selector % 2 * 16);
    0xff & match selector {
        ..8 => byte,
        8..12 => (half as i32 >> 31) as u32,
        12 => 0,
        _ => 0xff,
    }
}

/// The low word of two, shifted right by less than 32.
#[inline(always)]
fn funnel(high: u32, low: u32, shift: u32) -> u32 {
    low >> shift | high << 1 << (31 - shift)
}

/// A count of bits up to the one looked for, or -1 if there is none.
#[inline(always)]
fn found(count: u32) -> u32 {
    if count == 32 { u32::MAX } else { count }
}

fn bitwise(name: &str) -> Option<Operation> {
    Some(match name {
        "mov_b16" => unary(|_, a: u16| a),
        "mov_b32" => unary(|_, a: u32| a),
        "mov_b64" => unary(|_, a: u64| a),
        "cndmask_b16" => ternary(|_, a: u16, b, Bit(second)| if second { b } else { a }),
        "cndmask_b32" => ternary(|_, a: u32, b, Bit(second)| if second { b } else { a }),
        "not_b16" => unary(|_, a: u16| !a),
        "and_b16" => binary(|_, a: u16, b: u16| a & b),
        "or_b16" => binary(|_, a: u16, b: u16| a | b),
        "xor_b16" => binary(|_, a: u16, b: u16| a ^ b),
        "not_b32" => unary(|_, a: u32| !a),
        "and_b32" => binary(|_, a: u32, b: u32| a & b),
        "or_b32" => binary(|_, a: u32, b: u32| a | b),
        "xor_b32" => binary(|_, a: u32, b: u32| a ^ b),
        "xnor_b32" => binary(|_, a: u32, b: u32| !(a ^ b)),
        "or3_b32" => ternary(|_, a: u32, b: u32, c: u32| a | b | c),
        "xor3_b32" => ternary(|_, a: u32, b: u32, c: u32| a ^ b ^ c),
        "and_or_b32" => ternary(|_, a: u32, b: u32, c: u32| a & b | c),
        "lshl_or_b32" => ternary(|_, a: u32, b, c: u32| a.wrapping_shl(b) | c),
        "bfi_b32" => ternary(|_, mask: u32, a: u32, b: u32| mask & a | !mask & b),
        "lshlrev_b16" => binary(|_, by: u16, a: u16| a << (by & 15)),
        "lshrrev_b16" => binary(|_, by: u16, a: u16| a >> (by & 15)),
        "ashrrev_i16" => binary(|_, by: u16, a: i16| a >> (by & 15)),
        "lshlrev_b32" => binary(|_, by, a: u32| a.wrapping_shl(by)),
        "lshrrev_b32" => binary(|_, by, a: u32| a.wrapping_shr(by)),
        "ashrrev_i32" => binary(|_, by, a: i32| a.wrapping_shr(by)),
        "lshlrev_b64" => binary(|_, by, a: u64| a.wrapping_shl(by)),
        "lshrrev_b64" => binary(|_, by, a: u64| a.wrapping_shr(by)),
        "ashrrev_i64" => binary(|_, by, a: i64| a.wrapping_shr(by)),
        "alignbit_b32" => ternary(|_, high, low, by: u32| funnel(high, low, by & 31)),
        "alignbyte_b32" => ternary(|_, high, low, by: u32| funnel(high, low, (by & 3) * 8)),
        "bfm_b32" => binary(|_, bits, at| (1u32.wrapping_shl(bits) - 1).wrapping_shl(at)),
        "bfe_u32" => {
            ternary(|_, a: u32, at, bits| a.wrapping_shr(at) & (1u32.wrapping_shl(bits) - 1))
        }
        "bfe_i32" => ternary(|_, a: i32, at, bits: u32| {
            let unused = bits.wrapping_neg() & 31;
            if bits & 31 == 0 { 0 } else { a.wrapping_shr(at) << unused >> unused }
        }),
        "perm_b32" => ternary(|_, high, low, selectors: u32| {
            permuted_byte(high, low, selectors & 0xff)
                | permuted_byte(high, low, selectors >> 8 & 0xff) << 8
                | permuted_byte(high, low, selectors >> 16 & 0xff) << 16
                | permuted_byte(high, low, selectors >> 24) << 24
        }),
        "bfrev_b32" => unary(|_, a: u32| a.reverse_bits()),
        "bcnt_u32_b32" => binary(|_, a: u32, b| a.count_ones().wrapping_add(b)),
        "mbcnt_lo_u32_b32" | "mbcnt_hi_u32_b32" => {
            ternary(|_, a: u32, b, below: u32| (a & below).count_ones().wrapping_add(b))
        }
        "clz_i32_u32" => unary(|_, a: u32| found(a.leading_zeros())),
        "ctz_i32_b32" => unary(|_, a: u32| found(a.trailing_zeros())),
        "cls_i32" => unary(|_, a: i32| found((a ^ a >> 31).leading_zeros())),
        _ => return None,
    })
}

fn ordering<T: Lane + Ord>(stem: &str) -> Option<Operation> {
    Some(match stem {
        "min" => binary(|_, a: T, b| a.min(b)),
        "max" => binary(|_, a: T, b| a.max(b)),
        "min3" => ternary(|_, a: T, b, c| a.min(b).min(c)),
        "max3" => ternary(|_, a: T, b, c| a.max(b).max(c)),
        "med3" => ternary(|_, a: T, b, c| a.min(b).max(a.max(b).min(c))),
        "minmax" => ternary(|_, a: T, b, c| a.min(b).max(c)),
        "maxmin" => ternary(|_, a: T, b, c| a.max(b).min(c)),
        _ => return None,
    })
}
