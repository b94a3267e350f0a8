//! Which lane holds each element of a matrix, by the manuals' formulas.

use crate::isa::syntax::Machine;

/// A lane, and an element's number among that lane's.
pub type Item = (usize, usize);

#[derive(Clone, Copy)]
pub struct Shape {
    pub blocks: usize,
    /// Of the result, which is square.
    pub size: usize,
    pub depth: usize,
}

impl Shape {
    /// Applies a layout to the block, row and column of each element of some matrices.
    pub fn items(
        self,
        rows: usize,
        columns: usize,
        layout: impl Fn(usize, usize, usize) -> Item,
    ) -> Vec<Item> {
        let all = 0..self.blocks * rows * columns;
        all.map(|at| layout(at / columns / rows, at / columns % rows, at % columns)).collect()
    }
}

/// Where `A[block][index][k]` is, and likewise `B[block][k][index]`.
pub fn input_item(
    machine: Machine,
    shape: Shape,
    bits: usize,
    [block, index, k]: [usize; 3],
) -> Item {
    let per_lane = shape.depth * shape.size * shape.blocks / machine.lanes;
    match machine.generation {
        11 => (index, k),
        12 if bits == 16 => (index + 16 * (k / 4 % 2), k % 4 + 4 * (k / 8)),
        // CDNA 4's longest sums of bytes are two halves, each laid out like the others.
        9 if bits == 8 && per_lane == 32 => {
            let (half, k) = (k / (shape.depth / 2), k % (shape.depth / 2));
            (index + shape.size * (k / 16), k % 16 + 16 * half)
        }
        _ => (index + shape.size * (block + shape.blocks * (k / per_lane)), k % per_lane),
    }
}

/// Where `D[block][row][column]` is. On RDNA 3 an item is a whole register, whatever its type.
pub fn output_item(
    machine: Machine,
    shape: Shape,
    bits: usize,
    [block, row, column]: [usize; 3],
) -> Item {
    match machine.generation {
        11 => (column + 16 * (row % 2), row / 2 * (32 / bits)),
        12 => (column + 16 * (row / 8), row % 8),
        _ => {
            let height = if bits == 64 { 1 } else { 4 };
            let blocks = 64usize.div_ceil(shape.size * shape.size / height);
            let rows = 64 / blocks / shape.size;
            let groups = shape.size / (height * rows);
            let lane = column + shape.size * (row / height % rows + rows * (block % blocks));
            (lane, row % height + height * (row / (height * rows) + groups * (block / blocks)))
        }
    }
}
