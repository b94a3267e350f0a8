//! C and D, into and out of the unit's layout.

use ptx_parser::isa::Mod;

use crate::emit::Site;
use crate::ir::Val;

/// The column that a lane group's result register holds. PTX's lane `t` has columns `2t` and
/// `2t + 1` of each tile, so the group takes as many bits of `t` as it can.
pub(super) fn result_column(is_wave64: bool, group: u32, register: u32) -> u32 {
    let t = if is_wave64 { group } else { 2 * group + (register >> 2) };
    4 * (register & 2) + 2 * t + (register & 1)
}

/// The eight accumulators of a 16 by 16 product. In the unit's layout a lane has the row given by
/// its low four bits; on wave64 the first four registers are the first warp's.
pub(super) fn into_unit<'a>(sums: &[Val<'a>]) -> Vec<Val<'a>> {
    let ir = sums[0].ir;
    let from = |lane: u32, register: u32| {
        let (row, column) = (lane & 15, result_column(ir.is_wave64(), lane >> 4, register));
        let warp = if ir.is_wave64() { 8 * (register & 4) } else { 0 };
        (
            warp + 4 * (row % 8) + column % 8 / 2,
            (column / 8 * 4 + row / 8 * 2 + column % 2) as usize,
        )
    };
    (0..8).map(|register| ir.gather(sums, |lane| from(lane, register))).collect()
}

pub(super) fn out_of_unit<'a>(sums: &[Val<'a>]) -> Vec<Val<'a>> {
    let ir = sums[0].ir;
    let from = |lane: u32, at: u32| {
        let (row, t) = (4 * (at & 2) + (lane >> 2 & 7), lane & 3);
        let (group, upper) = if ir.is_wave64() { (t, lane >> 5) } else { (t >> 1, t & 1) };
        (16 * group + row, (4 * upper + (at >> 2) * 2 + at % 2) as usize)
    };
    (0..8).map(|at| ir.gather(sums, |lane| from(lane, at))).collect()
}

/// `movmatrix.c` and `movmatrix.d`.
pub fn change_layout(op: Site) {
    op.set_vector(
        0,
        if op.has(Mod::C) { into_unit(&op.vector(1)) } else { out_of_unit(&op.vector(1)) },
    );
}
