//! Products on AMD's matrix units: WMMA on gfx11 and gfx12, MFMA on CDNA.
//!
//! A unit multiplies 16 by 16, which is two tiles by two. It is given the transposed product, B
//! first, with B's columns in an order of our choosing: then only one bit of an accumulator's place
//! differs between the two layouts. On wave64 one MFMA spreads over all 64 lanes, so the two warps
//! take turns.

mod accumulators;
mod multiply;
mod operands;

pub use accumulators::change_layout;
pub use operands::load_operand;
use ptx_parser::Type;
use ptx_parser::tree::Instruction;
use targets::{Family, MatrixUnit, TargetId};

use crate::flow::product::Product;
use crate::lower::rounding::Rounding;

#[derive(Clone, Copy)]
pub struct Unit {
    kind: MatrixUnit,
    /// The intrinsic, after `llvm.amdgcn.`.
    name: &'static str,
    /// The element of its operands, and whether ours are widened to that.
    element: Type,
    widens: bool,
    /// The tiles along k that it takes at once.
    depth: u32,
}

impl Unit {
    /// The unit's instruction for a product, if it has one.
    pub fn find(target: TargetId, instruction: &Instruction) -> Option<Unit> {
        Unit::for_types(target, Product::of(instruction)?.types)
            .filter(|_| Rounding::of(instruction) == Rounding::Nearest)
    }

    fn for_types(target: TargetId, [_, a, b, _]: [Type; 4]) -> Option<Unit> {
        use MatrixUnit::*;
        use Type::*;
        let kind = target.matrix?;
        let fits_signed_bytes = a != U8 && b != U8;
        let (name, element, depth) = match (kind, a, b) {
            (WmmaRdna4, E4m3, E4m3) => ("wmma.f32.16x16x16.fp8.fp8", a, 1),
            (WmmaRdna4, E4m3, E5m2) => ("wmma.f32.16x16x16.bf8.fp8", a, 1),
            (WmmaRdna4, E5m2, E4m3) => ("wmma.f32.16x16x16.fp8.bf8", a, 1),
            (WmmaRdna4, E5m2, E5m2) => ("wmma.f32.16x16x16.bf8.bf8", a, 1),
            (WmmaRdna3 | WmmaRdna4, F16 | E4m3 | E5m2, _) => ("wmma.f32.16x16x16.f16", F16, 2),
            (WmmaRdna3 | WmmaRdna4, Bf16, _) => ("wmma.f32.16x16x16.bf16", Bf16, 2),
            (WmmaRdna3 | WmmaRdna4, S8 | U8 | S4 | U4, _) => ("wmma.i32.16x16x16.iu8", S8, 1),
            (WmmaRdna3 | WmmaRdna4, ..) => return None,
            // CDNA 3's own fp8 has another bias and no negative zero, so ours goes as f16.
            (_, F16 | E4m3 | E5m2, _) => ("mfma.f32.16x16x16f16", F16, 2),
            (MfmaCdna2 | MfmaCdna3, Bf16, _) => ("mfma.f32.16x16x16bf16.1k", Bf16, 2),
            (MfmaCdna3, S8 | S4 | U4, _) if fits_signed_bytes => ("mfma.i32.16x16x32.i8", S8, 2),
            (_, S8 | S4 | U4, _) if fits_signed_bytes => ("mfma.i32.16x16x16i8", S8, 1),
            (_, Tf32, _) if target.family == Family::Cdna3 && !target.is_generic() => {
                ("mfma.f32.16x16x8.xf32", F32, 2)
            }
            (_, Tf32, _) => ("mfma.f32.16x16x4f32", F32, 1),
            (MfmaCdna2 | MfmaCdna3, F64, _) => ("mfma.f64.16x16x4f64", F64, 1),
            _ => return None,
        };
        Some(Unit { kind, name, element, widens: !matches!(element, E4m3 | E5m2), depth })
    }

    /// The groups of 16 lanes that hold different parts of k.
    fn groups(self) -> u32 {
        match self.kind {
            MatrixUnit::WmmaRdna3 => 1,
            MatrixUnit::WmmaRdna4 => 2,
            _ => 4,
        }
    }
}
