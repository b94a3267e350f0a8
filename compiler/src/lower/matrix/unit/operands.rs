//! A and B in the unit's layout, from registers or from LDS.

use ptx_parser::Type;
use ptx_parser::isa::Mod;
use ptx_parser::tree::Problem;
use targets::MatrixUnit;

use super::Unit;
use super::accumulators::result_column;
use crate::emit::Site;
use crate::flow::product::{Product, TRANSPOSED};
use crate::ir::Val;
use crate::lower::matrix::shared::{Rows, Wanted};

impl Unit {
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
    pub(super) fn words(self) -> u32 {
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
    pub(super) fn exchange<'a>(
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

    /// The tiles of a step, as k and line.
    pub(super) fn tiles_of(self, step: usize) -> impl Iterator<Item = (usize, usize)> {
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
