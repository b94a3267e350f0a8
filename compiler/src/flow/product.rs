//! Matrix products as grids of tiles.
//!
//! Every dense `mma` shape but one is made of the same pieces. A register of A or B is a tile of 8
//! rows (or columns) by 4 words along k, in which lane `4g + t` has word `t` of row `g`. Two
//! registers of C or D are a tile of 8 by 8, in which that lane has columns `2t` and `2t + 1` of
//! row `g`. `wmma` leaves its layouts to the implementation, and gets these too.
//!
//! `passes::matrix` adds these forms, which PTX does not have:
//! - `mma.all`: a product that runs on the matrix unit, with all lanes of the wave active. `.a`,
//!   `.b`, `.c` and `.d` say that those registers are in the unit's layout; `.x2` that it is two
//!   `m16n8` side by side.
//! - `ldmatrix.a` and `ldmatrix.b`: such an operand from LDS, with the product's types. It has each
//!   tile's address, then which matrix of its `ldmatrix` each is, plus 4 for `.trans`. With `.uni`,
//!   the addresses share a uniform index, and their bases may be exchanged where they are computed.
//! - `movmatrix.c` and `movmatrix.d`: accumulators into and out of the unit's layout.
//! - `activemask.all`: whether the whole wave is active.

use ptx_parser::Type;
use ptx_parser::isa::{Mod, Opcode};
use ptx_parser::tree::Instruction;

/// Marks an element that `ldmatrix.trans` loads.
pub const TRANSPOSED: u64 = 4;

/// The m, n and k of an instruction's shape.
pub fn shape(instruction: &Instruction) -> [usize; 3] {
    let read = |modifier: &Mod| {
        let (m, rest) = modifier.name().strip_prefix('m')?.split_once('n')?;
        let (n, k) = rest.split_once('k')?;
        Some([m.parse().ok()?, n.parse().ok()?, k.parse().ok()?])
    };
    instruction.modifiers.iter().find_map(read).unwrap_or([8; 3])
}

/// The elements of type `ty` in one word of a tile. A word of f64 has 64 bits.
pub fn per_word(ty: Type) -> usize {
    (32 / ty.bits() as usize).max(1)
}

/// A product, measured in tiles. A is listed by k then row, B by column then k, and C and D by
/// column then row.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Product {
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
    /// The types of D, A, B and C.
    pub types: [Type; 4],
}

impl Product {
    /// `None` for other instructions, and for `m8n8k4` on f16, which is four small products.
    pub fn of(instruction: &Instruction) -> Option<Product> {
        let types = match (instruction.opcode, instruction.types) {
            (Opcode::WmmaMma, [d, c, Type::B32, _]) => [d, Type::F16, Type::F16, c],
            (Opcode::Mma | Opcode::WmmaMma, types) => types,
            _ => return None,
        };
        let [m, n, k] = shape(instruction);
        let columns = if instruction.has(Mod::X2) { n / 4 } else { n / 8 };
        Some(Product { rows: m / 8, columns, depth: k / 4 / per_word(types[1]), types })
            .filter(|product| product.depth > 0)
    }

    /// The registers that D, A, B and C need.
    pub fn registers(&self) -> [usize; 4] {
        let accumulators = |ty| self.rows * self.columns * if ty == Type::F16 { 1 } else { 2 };
        [
            accumulators(self.types[0]),
            self.rows * self.depth,
            self.columns * self.depth,
            accumulators(self.types[3]),
        ]
    }
}
