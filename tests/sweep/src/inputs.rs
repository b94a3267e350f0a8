//! The operands that forms are swept over: special values, their pairs, then seeded random values.

use fastrand::Rng;

use crate::form::{Kind, Operands, Type};
use crate::format::{Format, Rounding};
use crate::mask;

/// `count` rows. Where there is room, every operand of 16 bits or fewer takes each of its values.
pub fn rows(types: &[Type], count: usize) -> Vec<Operands> {
    let mut rng = Rng::with_seed(count as u64);
    let specials: Vec<_> = types.iter().map(|ty| specials(ty.kind)).collect();
    let mut rows: Vec<Operands> = Vec::new();
    let mut add = |rng: &mut Rng, fixed: &[(usize, u64)]| {
        let mut row = [0; 4];
        for (index, ty) in types.iter().enumerate() {
            let chosen = fixed.iter().find(|&&(place, _)| place == index);
            let lane = chosen.map_or_else(
                || related(rng, types, &row, index, &specials[index]),
                |&(_, value)| value,
            );
            row[index] = lane;
            if ty.lane_bits() * 2 <= ty.register_bits() {
                // The other lane of a pair, or the unused half of a byte's register.
                row[index] |= random(rng, ty.kind, &specials[index]) << ty.lane_bits();
            }
        }
        rows.push(row);
    };
    for &a in &specials[0] {
        match specials.get(1) {
            Some(second) => second.iter().for_each(|&b| add(&mut rng, &[(0, a), (1, b)])),
            None => add(&mut rng, &[(0, a)]),
        }
    }
    boundaries(types[0].kind).into_iter().for_each(|a| add(&mut rng, &[(0, a)]));
    let narrow: Vec<_> = types.iter().enumerate().filter(|(_, ty)| is_narrow(**ty)).collect();
    let values = narrow.iter().map(|(_, ty)| 1 << value_bits(ty.kind)).max().unwrap_or(0);
    for step in (0..values).take_while(|_| values < count as u64) {
        // An odd multiplier gives each operand an order of its own.
        let value = |&(index, ty): &(usize, &Type)| {
            (index, (step * (1 + 20_214 * index as u64)) & mask(value_bits(ty.kind)))
        };
        add(&mut rng, &narrow.iter().map(value).collect::<Vec<_>>());
    }
    (0..count).for_each(|_| add(&mut rng, &[]));
    rows.truncate(count);
    if types.iter().any(|ty| ty.pair) {
        // Every other row has its lanes swapped, so that the high lane meets the special values too.
        for row in rows.iter_mut().step_by(2) {
            for (value, ty) in row.iter_mut().zip(types).filter(|(_, ty)| ty.pair) {
                *value = ty.lane(*value, 1) | ty.lane(*value, 0) << ty.lane_bits();
            }
        }
    }
    rows
}

/// Whether all its values can be tried.
pub fn is_narrow(ty: Type) -> bool {
    (2..=16).contains(&ty.lane_bits())
}

fn value_bits(kind: Kind) -> u32 {
    if let Kind::Float(format) = kind {
        format.bits()
    } else {
        Type { kind, pair: false }.lane_bits()
    }
}

pub fn specials(kind: Kind) -> Vec<u64> {
    let bits = value_bits(kind);
    let values = match kind {
        Kind::Predicate => vec![0, 1],
        Kind::Amount => vec![
            0,
            1,
            2,
            7,
            8,
            15,
            16,
            17,
            24,
            31,
            32,
            33,
            63,
            64,
            65,
            255,
            256,
            257,
            1 << 31,
            u64::MAX,
        ],
        Kind::Integer { .. } => {
            let powers =
                [0, 1, 7, 8, 15, 16, 23, 24, 31, 32, 63].into_iter().filter(|&power| power < bits);
            let near = powers.flat_map(|power| {
                [1u64 << power, (1 << power) - 1, (1u64 << power).wrapping_neg()]
            });
            near.chain([3, (1 << (bits - 1)) + 1, 0x5555_5555_5555_5555]).collect()
        }
        Kind::Float(format) => {
            let one = format.encode(1.0, Rounding::Zero);
            let (normal, infinity) = (format.smallest_normal(), format.infinity());
            let plain = [0.5, 1.5, 2.0, 3.0].map(|value| format.encode(value, Rounding::Zero));
            let edges = [
                0,
                1,
                normal / 2,
                normal - 1,
                normal,
                normal + 1,
                one - 1,
                one,
                one + 1,
                format.largest(),
            ];
            let beyond = [infinity, infinity + 1, format.nan()];
            let magnitudes = edges.into_iter().chain(plain).chain(beyond);
            magnitudes.flat_map(|magnitude| [magnitude, magnitude | format.sign()]).collect()
        }
    };
    values.into_iter().map(|value| value & mask(bits)).collect()
}

/// Values around which conversions change their mind.
fn boundaries(kind: Kind) -> Vec<u64> {
    let Kind::Float(format) = kind else { return Vec::new() };
    let powers = [
        -150, -149, -134, -127, -126, -25, -24, -14, -10, 7, 8, 15, 16, 24, 31, 32, 63, 64, 127,
        128,
    ];
    let others = [
        2.5, 6.0, 7.5, 28.0, 127.5, 255.5, 448.0, 464.0, 32767.5, 57344.0, 61440.0, 65504.0,
        65520.0,
    ];
    let values =
        powers.map(|power| 2f64.powi(power)).into_iter().chain(others).chain([f32::MAX.into()]);
    let centres =
        values.map(|value| format.encode(value, Rounding::Zero).clamp(1, format.largest() - 1));
    centres
        .flat_map(|bits| [bits - 1, bits, bits + 1])
        .flat_map(|bits| [bits, bits | format.sign()])
        .collect()
}

/// A random value, at times close to what the operands before it make: sums then cancel.
fn related(rng: &mut Rng, types: &[Type], row: &Operands, index: usize, specials: &[u64]) -> u64 {
    let ty = types[index];
    if index == 0 || ty.kind != types[0].kind || rng.u32(..4) != 0 {
        return random(rng, ty.kind, specials);
    }
    let [a, b] = [row[0], row[1]].map(|bits| ty.lane(bits, 0));
    let centre = match ty.format() {
        Some(format) if index == 2 => {
            format.encode(-format.value(a) * format.value(b), Rounding::Zero)
        }
        Some(format) if rng.bool() => a ^ format.sign(),
        _ => a,
    };
    centre.wrapping_add_signed(rng.i64(-2..=2)) & mask(value_bits(ty.kind))
}

pub fn random(rng: &mut Rng, kind: Kind, specials: &[u64]) -> u64 {
    let bits = value_bits(kind);
    let value = match (kind, rng.u32(..8)) {
        (_, 0) => specials[rng.usize(..specials.len())],
        (_, 1 | 2) | (Kind::Predicate, _) => rng.u64(..),
        (Kind::Amount, _) => rng.u64(..70),
        (Kind::Integer { .. }, _) => {
            (pattern(rng, bits) >> rng.u32(..bits)) ^ if rng.bool() { u64::MAX } else { 0 }
        }
        (Kind::Float(format), _) => random_float(rng, format),
    };
    value & mask(bits)
}

/// Mostly within the range of narrower formats and of the integers.
fn random_float(rng: &mut Rng, format: Format) -> u64 {
    let reach = [3, 9, 28, 70, 160, 1100][rng.usize(..6)].min(format.bias() + 1);
    let exponent = (format.bias() + rng.i32(-reach..=reach)).max(0) as u64;
    exponent << format.mantissa
        | pattern(rng, format.mantissa)
        | if rng.bool() { format.sign() } else { 0 }
}

/// Random bits that often end in a run, which is where ties and near ties are.
fn pattern(rng: &mut Rng, bits: u32) -> u64 {
    let (value, run) = (rng.u64(..), mask(rng.u32(..=bits)));
    mask(bits) & [value, value & !run, value | run, value & !run | 1][rng.usize(..4)]
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn narrow_operands_take_every_value_in_the_full_sweep() {
        let rows = rows(&[Type::named("f16"), Type::named("u16")], crate::run::FULL_NARROW_ROWS);
        for operand in 0..2 {
            assert_eq!(rows.iter().map(|row| row[operand]).collect::<HashSet<_>>().len(), 1 << 16);
        }
    }
}
