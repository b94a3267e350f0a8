//! The approximate instructions, and the table for reducing large angles.
//!
//! Results are correctly rounded, which is better than the hardware's. Under stress they are as
//! wrong as the manuals allow, so that code which needs more than is promised shows it.

use std::f64::consts::TAU;

use super::lanes::{Lane, Operation, binary, unary};
use crate::isa::float::{Exact, Half, Real, Rounding};

pub fn operation(name: &str, stress: bool) -> Option<Operation> {
    match name.rsplit_once('_')? {
        ("trig_preop", "f64") => Some(binary(|_, angle, segment| two_over_pi(angle, segment))),
        (stem, "f16") => of_type::<Half>(stem, stress),
        (stem, "f32") => of_type::<f32>(stem, stress),
        (stem, "f64") => of_type::<f64>(stem, stress),
        _ => None,
    }
}

fn of_type<T: Real + Lane>(stem: &str, stress: bool) -> Option<Operation> {
    let function: fn(f64) -> f64 = match stem {
        "rcp" | "rcp_iflag" if !stress => return Some(approximate::<T>(f64::recip, false)),
        "sqrt" if !stress => return Some(approximate::<T>(f64::sqrt, false)),
        "rcp" | "rcp_iflag" => f64::recip,
        "sqrt" => f64::sqrt,
        "rsq" => |value| value.sqrt().recip(),
        "exp" => f64::exp2,
        "log" => f64::log2,
        "sin" => |turns| if turns == 0.0 { turns } else { sine(turns, 0) },
        "cos" => |turns| sine(turns, 1),
        _ => return None,
    };
    Some(approximate::<T>(function, stress))
}

fn approximate<T: Real + Lane>(
    function: impl Fn(f64) -> f64 + Send + Sync + 'static,
    stress: bool,
) -> Operation {
    // In f32 these know no subnormals, whatever the mode.
    let flush = |value: T| if T::SINGLE { value.flushed() } else { value };
    unary(move |_, operand: T| {
        let exact = function(flush(operand).wide());
        let nearest = T::nearest(exact);
        flush(if stress { perturb(nearest, exact, operand.code()) } else { nearest })
    })
}

/// f32 may be off by one unit in the last place, so it takes the neighbour on the far side of the
/// exact value. f64 may be off by 2^29 units. f16 is promised 0.51 of a unit, which leaves no room.
fn perturb<T: Real>(nearest: T, exact: f64, operand: u64) -> T {
    // Newton's steps for a reciprocal cannot recover from an error where the fraction is all ones.
    // Division on the hardware is correct, so its estimate cannot be wrong there.
    let all_ones = operand.trailing_ones() as i32 >= T::FORMAT.fraction_bits;
    let is_inside = (2..2 * T::FORMAT.bias).contains(&nearest.exponent()) && !all_ones;
    let error = match size_of::<T>() {
        4 if is_inside && nearest.wide() != exact => {
            if nearest.wide().abs() < exact.abs() {
                1
            } else {
                -1
            }
        }
        8 if is_inside => fastrand::Rng::with_seed(operand).i64(-(1 << 29) + 2..(1 << 29) - 1),
        _ => 0,
    };
    T::from_code(nearest.code().wrapping_add_signed(error))
}

/// The sine of an angle in turns, some quarter turns further on. It is exact at quarter turns.
fn sine(turns: f64, quarters: i64) -> f64 {
    let fraction = turns - turns.round();
    let quadrant = (fraction * 4.0).round();
    let radians = (fraction - quadrant / 4.0) * TAU;
    match (quadrant as i64 + quarters) & 3 {
        0 => radians.sin() + 0.0,
        1 => radians.cos(),
        2 => 0.0 - radians.sin(),
        _ => -radians.cos(),
    }
}

/// The first 1,201 bits of the fraction of 2/π.
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9_836e_4e44_1529,
    0xfc27_57d1_f534_ddc0,
    0xdb62_9599_3c43_9041,
    0xfe51_63ab_debb_c561,
    0xb724_6e3a_424d_d2e0,
    0x0649_2eea_09d1_921c,
    0xfe1d_eb1c_b129_a73e,
    0xe882_35f5_2ebb_4484,
    0xe99c_7026_b45f_7e41,
    0x3991_d639_8353_39f4,
    0x9c84_5f8b_bdf9_283b,
    0x1ff8_97ff_de05_980f,
    0xef2f_118b_5a0a_6d1f,
    0x6d36_7ecf_27cb_09b7,
    0x4f46_3f66_9e5f_ea2d,
    0x7527_bac7_ebe5_f17b,
    0x3d07_39f7_8a52_92ea,
    0x6bfb_5fb1_1f8d_5d08,
    0x5603_3046_fc7b_0000,
];

/// 53 bits of 2/π, starting where they matter for `angle`, at their place value.
fn two_over_pi(angle: f64, segment: u32) -> f64 {
    let skipped = (segment & 31) as i32 * 53 + (angle.exponent() - 1077).max(0);
    let word = |index: i32| u128::from(TWO_OVER_PI.get(index as usize).copied().unwrap_or(0));
    let window = word(skipped / 64) << 64 | word(skipped / 64 + 1);
    let magnitude = window << (skipped % 64) >> (128 - 53);
    let exponent = -53 - skipped + if angle.exponent() >= 1968 { 128 } else { 0 };
    let value = Exact { negative: false, magnitude, exponent };
    f64::from_bits(f64::FORMAT.round_exact(value, Rounding::TowardZero))
}
