//! The LDS unit's moves between lanes, which use none of its memory.

use crate::isa::syntax::Instruction;
use crate::isa::wave::lanes_of;
use crate::isa::{Op, Wave, infallible};

/// `name` is what follows `ds_`.
pub fn lower(name: &str, instruction: &Instruction) -> Option<Op> {
    if name == "swizzle_b32" {
        // The pattern is the offset field, which LLVM prints in many ways.
        instruction.modifier("offset");
        let pattern = usize::from(instruction.word as u16);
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
