//! The three helpers around the Newton steps of a division.
//!
//! The manuals' pseudocode for `v_div_scale` and `v_div_fmas` does not give correct quotients.
//! These follow the rules that AMD's rocjitsu project found on gfx1100 and gfx1201: the tests are
//! on exponent fields, and the last step scales up or down according to its addend.

use super::lanes::{Bit, Lane, Operation, quaternary, ternary};
use super::real::scale;
use crate::isa::Mode;
use crate::isa::float::{Exact, Half, Real};

/// `name` is what follows `v_div_`.
pub fn operation(name: &str) -> Option<Operation> {
    Some(match name {
        "scale_f32" => ternary(prescale::<f32>),
        "scale_f64" => ternary(prescale::<f64>),
        "fmas_f32" => last_step::<f32>(),
        "fmas_f64" => last_step::<f64>(),
        "fixup_f16" | "fixup_legacy_f16" => ternary(fix_up::<Half>),
        "fixup_f32" => ternary(fix_up::<f32>),
        "fixup_f64" => ternary(fix_up::<f64>),
        _ => return None,
    })
}

/// The power of two by which operands are scaled.
const fn step<T: Real>() -> i32 {
    if T::SINGLE { 64 } else { 128 }
}

/// Scales `value`, which is one of the other two, and says whether the quotient will be off.
#[inline(always)]
fn prescale<T: Real>(mode: Mode, value: T, denominator: T, numerator: T) -> (T, bool) {
    let far = if T::SINGLE { 96 } else { 768 };
    let spread = numerator.exponent() - denominator.exponent();
    let huge_denominator = denominator.exponent() >= 2 * T::FORMAT.bias - 1;
    let tiny_numerator = numerator.exponent() <= T::FORMAT.fraction_bits + 1;
    // In steps, for the denominator and for the numerator.
    let (below, above) = match () {
        () if spread >= far => (1, 0),
        () if denominator.exponent() == 0 => (1, 1),
        () if huge_denominator && spread <= -far => (-1, 0),
        () if huge_denominator => (-1, -1),
        () if spread <= -far => (0, 1),
        () if tiny_numerator => (1, 1),
        () => (0, 0),
    };
    let steps = if value.code() == denominator.code() { below } else { above };
    let has_zero = denominator.magnitude() == 0 || numerator.magnitude() == 0;
    (if has_zero { T::invalid() } else { scale(mode, value, steps * step::<T>()) }, below != above)
}

fn last_step<T: Real + Lane>() -> Operation {
    let operation = quaternary(|mode, a: T, b: T, c: T, Bit(is_off)| {
        if !is_off {
            return T::fused(mode, a, b, c);
        }
        let direction = if c.exponent() > T::FORMAT.bias { 1 } else { -1 };
        T::scaled_fused(mode, a, b, c, direction * step::<T>())
    });
    operation.flushing(false, true)
}

/// Gives a quotient its sign, or replaces it where the Newton steps do not apply.
#[inline(always)]
fn fix_up<T: Real>(mode: Mode, quotient: T, denominator: T, numerator: T) -> T {
    let sign = (denominator.code() ^ numerator.code()) & T::FORMAT.sign;
    let beyond_range =
        |exponent| T::rounded(mode, Exact { negative: sign != 0, magnitude: 1, exponent });
    let (below, above) = (denominator.magnitude(), numerator.magnitude());
    let spread = numerator.exponent() - denominator.exponent();
    match () {
        () if numerator.is_nan() => numerator.quieted(),
        () if denominator.is_nan() => denominator.quieted(),
        () if below == above && (below == 0 || below == T::INFINITY) => T::invalid(),
        () if below == 0 || above == T::INFINITY => T::from_code(sign | T::INFINITY),
        () if above == 0 || below == T::INFINITY => T::from_code(sign),
        () if size_of::<T>() > 2 && spread < -T::FORMAT.bias - T::FORMAT.fraction_bits => {
            beyond_range(-4000)
        }
        () if !quotient.is_finite() => beyond_range(4000),
        () => T::from_code(sign | quotient.magnitude()),
    }
}
