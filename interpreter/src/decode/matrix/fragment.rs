//! Which element of a matrix each thread holds where.
//!
//! The manual's layouts for `mma` follow one rule, but for `.m8n8k4` of `.f16`. It leaves those of
//! `wmma` open, and here they follow that rule too.

use ptx_parser::Type;
use ptx_parser::isa::Mod;
use ptx_parser::tree::Instruction;

use crate::code::LANES;

#[derive(Clone, Copy)]
pub struct Shape {
    pub m: usize,
    pub n: usize,
    pub k: usize,
}

impl Shape {
    pub fn of(instruction: &Instruction) -> Option<Shape> {
        instruction.modifiers.iter().find_map(|modifier| {
            let (m, rest) = modifier.name().strip_prefix('m')?.split_once('n')?;
            let (n, k) = rest.split_once('k')?;
            Some(Shape { m: m.parse().ok()?, n: n.parse().ok()?, k: k.parse().ok()? })
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    A,
    B,
    Accumulator,
}

/// Whether each layout modifier, in order, is `.row`.
pub fn row_major(instruction: &Instruction) -> Vec<bool> {
    let layouts = instruction.modifiers.iter().filter(|it| matches!(it, Mod::Row | Mod::Col));
    layouts.map(|&layout| layout == Mod::Row).collect()
}

#[derive(Clone, Copy)]
pub struct Fragment {
    pub role: Role,
    pub shape: Shape,
    pub ty: Type,
    /// For the four products of `mma.m8n8k4.f16`, whether this operand is row-major.
    pub quad_pairs: Option<bool>,
}

impl Fragment {
    /// Rows and columns.
    pub fn size(self) -> (usize, usize) {
        let Shape { m, n, k } = self.shape;
        match self.role {
            Role::A => (m, k),
            Role::B => (k, n),
            Role::Accumulator => (m, n),
        }
    }

    /// How many matrices the warp holds.
    pub fn matrices(self) -> usize {
        if self.quad_pairs.is_some() { 4 } else { 1 }
    }

    pub fn per_register(self) -> usize {
        (32 / self.ty.bits() as usize).max(1)
    }

    /// The registers that a thread needs. `wmma` gives `.f16` factors eight, and so holds copies.
    pub fn registers(self) -> usize {
        let (rows, columns) = self.size();
        rows * columns * self.matrices() / LANES / self.per_register()
    }

    /// The matrix, row and column of a lane's element `i`.
    pub fn place(self, lane: usize, i: usize) -> (usize, usize, usize) {
        if let Some(is_row_major) = self.quad_pairs {
            let (own, high) = (lane % 4, lane / 16 * 4);
            let (row, column) = match self.role {
                Role::A if is_row_major => (own + high, i),
                Role::A => (i + high, own),
                Role::B if is_row_major => (own, i + high),
                Role::B => (i, own + high),
                Role::Accumulator if self.ty == Type::F16 => (own + high, i),
                Role::Accumulator => ((lane & 1) + (i & 2) + high, (i & 4) + (lane & 2) + (i & 1)),
            };
            return (lane / 4 % 4, row, column);
        }
        // A group of four lanes holds a run of elements each, in one of eight rows (for B, columns).
        let run = if self.role == Role::Accumulator { 2 } else { self.per_register() };
        let (group, tile, along) = (lane / 4, i / run, lane % 4 * run + i % run);
        if self.role == Role::B {
            let tiles_down = self.shape.k / (4 * run);
            return (0, tile % tiles_down * 4 * run + along, tile / tiles_down * 8 + group);
        }
        let tiles_down = self.shape.m / 8;
        (0, tile % tiles_down * 8 + group, tile / tiles_down * 4 * run + along)
    }

    /// For each element, by matrix, row and column: its register, lane and lowest bit.
    pub fn holders(self) -> Vec<(u8, u8, u8)> {
        let ((rows, columns), per_register) = (self.size(), self.per_register());
        let mut holders = vec![(0, 0, 0); self.matrices() * rows * columns];
        for lane in 0..LANES {
            for i in 0..self.registers() * per_register {
                let (matrix, row, column) = self.place(lane, i);
                let shift = i % per_register * self.ty.bits() as usize;
                holders[(matrix * rows + row) * columns + column] =
                    ((i / per_register) as u8, lane as u8, shift as u8);
            }
        }
        holders
    }
}
