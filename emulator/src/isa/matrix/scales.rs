//! CDNA 4's block scales: a power of two for each 32 elements along the sum.

use super::layout::Shape;
use crate::isa::Wave;
use crate::isa::float::scale_value;
use crate::isa::syntax::Instruction;

const BLOCK: usize = 32;

/// For A and for B, the register and the place of the byte in it.
pub struct Scales([(u16, u32); 2]);

impl Scales {
    pub fn parse(instruction: &Instruction) -> Option<Scales> {
        let scale = |index| {
            let low = instruction.bit("op_sel", index).unwrap_or(false);
            let high = instruction.bit("op_sel_hi", index).unwrap_or(true);
            Some((instruction.vgpr(4 + index)?, 8 * u32::from(low) + 16 * u32::from(high)))
        };
        Some(Scales([scale(0)?, scale(1)?]))
    }

    /// Scales A and B, which are both row after row.
    pub fn apply(
        &self,
        wave: &Wave,
        Shape { size, depth, .. }: Shape,
        a: &mut [f64],
        b: &mut [f64],
    ) {
        let scale = |(register, shift): (u16, u32), index: usize, k: usize| {
            scale_value((wave.lane(register, index + size * (k / BLOCK)) >> shift) as u8)
        };
        for (at, (a, b)) in a.iter_mut().zip(b).enumerate() {
            *a *= scale(self.0[0], at / depth, at % depth);
            *b *= scale(self.0[1], at % size, at / size);
        }
    }
}
