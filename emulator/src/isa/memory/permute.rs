//! The LDS unit's moves between lanes, which use none of its memory.

use crate::isa::syntax::{Instruction, arguments, integer};
use crate::isa::wave::lanes_of;
use crate::isa::{Op, Wave, infallible};

/// `name` is what follows `ds_`.
pub fn lower(name: &str, instruction: &Instruction) -> Option<Op> {
    if name == "swizzle_b32" {
        let pattern = instruction.modifier("offset").map_or(Some(0), swizzle_pattern)?;
        let sources: [usize; 64] =
            std::array::from_fn(|lane| lane & 32 | swizzled(pattern, lane % 32));
        return Some(gather(instruction.vgpr(0)?, instruction.vgpr(1)?, move |_, lane| {
            sources[lane]
        }));
    }
    if !name.ends_with("permute_b32") {
        return None;
    }
    let (to, addresses, from) = (instruction.vgpr(0)?, instruction.vgpr(1)?, instruction.vgpr(2)?);
    let offset = instruction.number("offset").unwrap_or(0) as u32;
    let other = move |wave: &Wave, lane| {
        (wave.lane(addresses, lane).wrapping_add(offset) as usize / 4) & (wave.lanes() - 1)
    };
    if name == "bpermute_b32" {
        return Some(gather(to, from, other));
    }
    Some(infallible(move |wave| {
        let mut values = [0; 64];
        lanes_of(wave.exec()).for_each(|lane| values[other(wave, lane)] = wave.lane(from, lane));
        lanes_of(wave.exec()).for_each(|lane| wave.set_lane(to, lane, values[lane]));
    }))
}

/// Each active lane reads another, and gets zero from one that is not active.
fn gather(
    to: u16,
    from: u16,
    source: impl Fn(&Wave, usize) -> usize + Send + Sync + 'static,
) -> Op {
    infallible(move |wave| {
        let mut values = [0; 64];
        lanes_of(wave.exec()).for_each(|lane| values[lane] = wave.lane(from, lane));
        lanes_of(wave.exec()).for_each(|lane| wave.set_lane(to, lane, values[source(wave, lane)]));
    })
}

/// The lane, of 32, that `lane` reads.
fn swizzled(pattern: usize, lane: usize) -> usize {
    let (mask, middle, top) = (pattern & 31, pattern >> 5 & 31, pattern >> 10 & 31);
    31 & match pattern {
        0xe000.. => {
            usize::from((lane as u8).reverse_bits()) >> 3 >> mask.count_ones() | lane & mask
        }
        0xc000.. => lane & mask | (lane + if top & 1 == 0 { middle } else { 32 - middle }) & !mask,
        0x8000.. => lane & !3 | pattern >> (lane % 4 * 2) & 3,
        _ => (lane & mask | middle) ^ top,
    }
}

/// Undoes LLVM's spelling of the 16-bit pattern.
fn swizzle_pattern(text: &str) -> Option<usize> {
    let Some(words) = arguments(text, "swizzle") else { return Some(integer(text)? as usize) };
    let number = |index: usize| Some(integer(words.get(index)?)? as usize);
    let masks = |and: usize, or: usize, xor: usize| and | or << 5 | xor << 10;
    Some(match words[0] {
        "QUAD_PERM" => 0x8000 | number(1)? | number(2)? << 2 | number(3)? << 4 | number(4)? << 6,
        "SWAP" => masks(31, 0, number(1)?),
        "REVERSE" => masks(31, 0, number(1)? - 1),
        "BROADCAST" => masks(32 - number(1)?, number(2)?, 0),
        // A letter for each bit of the lane's number: constant, preserved or inverted.
        "BITMASK_PERM" => words.get(1)?.trim_matches('"').chars().fold(0, |pattern, bit| {
            pattern << 1
                | masks("pi".contains(bit).into(), (bit == '1').into(), (bit == 'i').into())
        }),
        _ => return None,
    })
}
