//! Products on AMD's matrix units: WMMA on gfx11 and gfx12, MFMA on CDNA.
//!
//! A unit multiplies 16 by 16, which is two tiles by two. It is given the transposed product, B
//! first, with B's columns in an order of our choosing: then only one bit of an accumulator's place
//! differs between the two layouts. On wave64 one MFMA spreads over all 64 lanes, so the two warps
//! take turns.

use ptx_parser::Type;
use ptx_parser::isa::Mod;
use ptx_parser::tree::{Instruction, Problem};
use targets::{Family, MatrixUnit, TargetId};

use super::shared::{Rows, Wanted};
use super::{add_addends, addends, give_sums, widen};
use crate::emit::Site;
use crate::flow::product::{Product, TRANSPOSED};
use crate::ir::{Ir, Val};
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

    /// The column of the product that the unit's row `index` stands for.
    fn column(self, index: u32) -> u32 {
        // Which lane group and register hold that row of the unit's result.
        let (group, register) = match self.kind {
            MatrixUnit::WmmaRdna3 => (index & 1, index >> 1),
            MatrixUnit::WmmaRdna4 => (index >> 3, index & 7),
            _ if self.element == Type::F64 => (index & 3, index >> 2),
            _ => (index >> 2, index & 3),
        };
        result_column(self.groups() == 4, group, register)
    }

    /// The words that a lane has of an operand in one step.
    fn words(self) -> u32 {
        4 * self.depth / self.groups()
    }

    /// What a lane's register holds of a step: the tile, by k then line, and the row and word in
    /// that. `in_order` keeps a lane's words together in memory; otherwise k is dealt out so that
    /// fewer registers must be exchanged.
    fn place(self, is_b: bool, in_order: bool, lane: u32, register: u32) -> (usize, u32, u32) {
        let (line, group) =
            (if is_b { self.column(lane & 15) } else { lane & 15 }, (lane >> 4) % self.groups());
        let per_tile = 4 / self.groups();
        let word = if in_order {
            group * self.words() + register
        } else {
            register / per_tile * 4 + group * per_tile + register % per_tile
        };
        ((word / 4 * 2 + line / 8) as usize, line % 8, word % 4)
    }

    /// One step of one warp's operand, from the tiles in its registers.
    fn exchange<'a>(
        self,
        tiles: &[Val<'a>],
        is_b: bool,
        in_order: bool,
        warp: u32,
    ) -> Vec<Val<'a>> {
        let from = |lane, register| {
            let (tile, row, word) = self.place(is_b, in_order, lane, register);
            (warp + 4 * row + word, tile)
        };
        (0..self.words())
            .map(|register| tiles[0].ir.gather(tiles, |lane| from(lane, register)))
            .collect()
    }

    /// The same from LDS. `tiles` gives each one's position in `rows` and its code.
    fn load<'a>(
        self,
        rows: &Rows<'a>,
        tiles: &[(usize, u64)],
        is_b: bool,
        warp: u32,
    ) -> Vec<Val<'a>> {
        let wanted = |lane, register| {
            let (tile, row, word) = self.place(is_b, true, lane, register);
            Wanted {
                warp,
                source: tiles[tile].0,
                matrix: (tiles[tile].1 % TRANSPOSED) as u32,
                row,
                word,
            }
        };
        let (words, run) = (self.words(), self.words().min(4));
        if tiles[0].1 < TRANSPOSED {
            return (0..words)
                .step_by(run as usize)
                .flat_map(|register| rows.load(|lane| wanted(lane, register), run as usize))
                .collect();
        }
        // Trading between lanes is an instruction of its own on CDNA, and dearer than a load.
        if self.groups() == 4 {
            return (0..words)
                .map(|register| rows.load_transposed(|lane| wanted(lane, register)))
                .collect();
        }
        // On RDNA 3 both halves of the wave need the same words, so each loads half and they share.
        let shares = self.groups() == 1;
        let own = if shares { words / 2 } else { words };
        let first = |lane: u32| if shares { lane / 16 * own } else { 0 };
        let loaded: Vec<_> = (0..own)
            .step_by(2)
            .flat_map(|at| rows.load_two_transposed(|lane| wanted(lane, first(lane) + at)))
            .collect();
        if !shares {
            return loaded;
        }
        [0, 16]
            .into_iter()
            .flat_map(|half| loaded.iter().map(move |word| word.ir.swizzle(*word, 15, half, 0)))
            .collect()
    }

    /// One instruction of the unit.
    fn issue<'a>(
        self,
        ir: &'a Ir<'a>,
        types: [Type; 4],
        b: &[Val<'a>],
        a: &[Val<'a>],
        sums: Val<'a>,
    ) -> Val<'a> {
        let operand = |words: &[Val<'a>]| match (self.element, words) {
            (Type::F32 | Type::F64, [word]) => word.as_float(),
            (Type::F32, _) => ir.pack(words).as_float(),
            (Type::F16, _) => ir.pack(words).cast(ir.vector(ir.float(16), 2 * words.len())),
            (Type::Bf16, _) => ir.pack(words).cast(ir.vector(ir.int(16), 2 * words.len())),
            _ if self.groups() == 4 => ir.pack(words).as_int(),
            _ => ir.pack(words),
        };
        let (b, a, zero) = (operand(b), operand(a), ir.u32(0));
        if self.groups() == 4 {
            return ir.call(
                &format!("llvm.amdgcn.{}", self.name),
                sums.ty(),
                &[b, a, sums, zero, zero, zero],
            );
        }
        let name = format!("llvm.amdgcn.{}.{}.{}", self.name, sums.suffix(), a.suffix());
        match self.element {
            Type::S8 => ir.call(
                &name,
                sums.ty(),
                &[
                    ir.bool(types[2].is_signed()),
                    b,
                    ir.bool(types[1].is_signed()),
                    a,
                    sums,
                    ir.bool(false),
                ],
            ),
            _ => ir.call(&name, sums.ty(), &[b, a, sums]),
        }
    }

    /// Adds to `sums`, in the unit's layout, the product of two tile rows of A and two columns of B.
    fn accumulate<'a>(
        self,
        op: Site<'a, '_>,
        product: Product,
        [row, column]: [usize; 2],
        sums: &[Val<'a>],
    ) -> Vec<Val<'a>> {
        let (ir, Product { rows, columns, depth, types }) = (op.ir, product);
        let (in_order, steps) =
            (op.has(Mod::A) || op.has(Mod::B), depth.div_ceil(self.depth as usize));
        let operands = [op.vector(1), op.vector(2)];
        let of_warp = |(sums, warp): (&[Val<'a>], usize)| {
            let mut sums =
                if types[0] == Type::S32 { ir.pack(sums) } else { ir.pack(sums).as_float() };
            for step in 0..steps {
                let [a, b] = [false, true].map(|is_b| {
                    let values = &operands[usize::from(is_b)];
                    let tile = |(k, line)| match is_b {
                        false if k < depth && row + line < rows => values[k * rows + row + line],
                        true if k < depth && column + line < columns => {
                            values[(column + line) * depth + k]
                        }
                        _ => values[0].like(0),
                    };
                    let words = if op.has(if is_b { Mod::B } else { Mod::A }) {
                        values[(warp * steps + step) * self.words() as usize..]
                            [..self.words() as usize]
                            .to_vec()
                    } else {
                        self.exchange(
                            &self.tiles_of(step).map(tile).collect::<Vec<_>>(),
                            is_b,
                            in_order,
                            32 * warp as u32,
                        )
                    };
                    let ty = types[1 + usize::from(is_b)];
                    words
                        .into_iter()
                        .map(|word| if self.widens { widen(word, ty) } else { vec![word] })
                        .collect::<Vec<_>>()
                });
                for part in 0..a[0].len() {
                    let [a, b] = [&a, &b]
                        .map(|words| words.iter().map(|parts| parts[part]).collect::<Vec<_>>());
                    sums = self.issue(ir, types, &b, &a, sums);
                }
            }
            sums.to_bits().elements()
        };
        sums.chunks(if ir.is_wave64() { 4 } else { 8 }).zip(0..).flat_map(of_warp).collect()
    }

    pub fn multiply(self, op: Site, product: Product) {
        let Product { rows, columns, types, .. } = product;
        if op.has(Mod::C) || op.has(Mod::D) {
            let addends =
                if op.has(Mod::C) { op.vector(3) } else { into_unit(&addends(op, types[3])) };
            let sums = self.accumulate(op, product, [0, 0], &addends);
            return give_sums(op, if op.has(Mod::D) { sums } else { out_of_unit(&sums) });
        }
        // Summing from zero saves moving C into the unit's layout.
        let zero = op.ir.constant(types[0].bits().max(32), 0);
        let mut sums = vec![zero; 2 * rows * columns];
        for (row, column) in (0..rows)
            .step_by(2)
            .flat_map(|row| (0..columns).step_by(2).map(move |column| (row, column)))
        {
            for (sum, at) in out_of_unit(&self.accumulate(op, product, [row, column], &[zero; 8]))
                .into_iter()
                .zip(0..)
            {
                let (row, column) = (row + (at >> 1 & 1), column + (at >> 2));
                if row < rows && column < columns {
                    sums[2 * (column * rows + row) + at % 2] = sum;
                }
            }
        }
        give_sums(op, add_addends(op, product, sums));
    }

    /// The tiles of a step, as k and line.
    fn tiles_of(self, step: usize) -> impl Iterator<Item = (usize, usize)> {
        (step * self.depth as usize..).take(self.depth as usize).flat_map(|k| [(k, 0), (k, 1)])
    }

    /// The registers of A or B in the unit's layout, if its steps cover the product exactly.
    pub fn operand_registers(self, product: Product) -> Option<usize> {
        let fits = (product.rows, product.columns) == (2, 2)
            && product.depth.is_multiple_of(self.depth as usize)
            && self.element != Type::F64;
        fits.then_some(product.depth * if self.groups() == 1 { 4 } else { 2 })
    }
}

/// `ldmatrix.a` and `ldmatrix.b`.
pub fn load_operand(op: Site) -> Result<(), Problem> {
    let Some(unit) = Unit::for_types(op.ir.target, op.types) else {
        return op.refuse("in this form");
    };
    let (rows, is_b) = (Rows::new(op, op.operands[1].value.elements()), op.has(Mod::B));
    let codes: Vec<_> =
        op.vector(2).into_iter().map(|code| code.known().unwrap_or_default()).collect();
    let depth = codes.len() / 2;
    let steps = (0..op.ir.target.wave_size())
        .step_by(32)
        .flat_map(|warp| (0..depth / unit.depth as usize).map(move |step| (warp, step)));
    let words = steps.flat_map(|(warp, step)| {
        let positions =
            unit.tiles_of(step).map(|(k, line)| if is_b { line * depth + k } else { 2 * k + line });
        unit.load(&rows, &positions.map(|at| (at, codes[at])).collect::<Vec<_>>(), is_b, warp)
    });
    op.set_vector(0, words.collect::<Vec<_>>());
    Ok(())
}

/// The column that a lane group's result register holds. PTX's lane `t` has columns `2t` and
/// `2t + 1` of each tile, so the group takes as many bits of `t` as it can.
fn result_column(is_wave64: bool, group: u32, register: u32) -> u32 {
    let t = if is_wave64 { group } else { 2 * group + (register >> 2) };
    4 * (register & 2) + 2 * t + (register & 1)
}

/// The eight accumulators of a 16 by 16 product. In the unit's layout a lane has the row given by
/// its low four bits; on wave64 the first four registers are the first warp's.
fn into_unit<'a>(sums: &[Val<'a>]) -> Vec<Val<'a>> {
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

fn out_of_unit<'a>(sums: &[Val<'a>]) -> Vec<Val<'a>> {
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
