//! Products on the vector unit: each lane fetches the rows and columns of its own results.

use ptx_parser::Type;
use ptx_parser::isa::{Mod, Opcode};

use super::{add_addends, addends, give_sums, widen};
use crate::emit::Site;
use crate::flow::product::Product;
use crate::ir::Val;
use crate::lower::rounding::Rounding;
use crate::lower::{float, integer};

/// `sum` plus the products of the elements of two words, after [`widen`].
fn dot<'a>(
    op: Site<'a, '_>,
    [_, a_type, b_type, _]: [Type; 4],
    a: Val<'a>,
    b: Val<'a>,
    sum: Val<'a>,
) -> Val<'a> {
    let ir = op.ir;
    let halves = |word: Val<'a>| word.cast(ir.vector(ir.float(16), 2));
    let singles = |word: Val<'a>| match a_type {
        Type::Tf32 => vec![word.as_float()],
        Type::Bf16 => vec![(word << 16).as_float(), (word & !0xffff).as_float()],
        _ => halves(word).resize_float(32).elements(),
    };
    match a_type {
        Type::B1 => sum + if op.has(Mod::Xor) { a ^ b } else { a & b }.count_ones(),
        _ if a_type.is_integer() => {
            integer::dot_bytes((a, a_type.is_signed()), (b, b_type.is_signed()), sum)
        }
        Type::F64 => float::rounded(
            op,
            Opcode::Fma,
            &[a, b, sum].map(Val::as_float),
            Rounding::of(&op),
            false,
        )
        .to_bits(),
        // gfx90a's dot product flushes f16 subnormals, which are ordinary numbers to an f32 sum.
        Type::F16 | Type::E4m3 | Type::E5m2 if ir.target.has_half_dot && !ir.is_wave64() => ir
            .call(
                "llvm.amdgcn.fdot2",
                ir.float(32),
                &[halves(a), halves(b), sum.as_float(), ir.bool(false)],
            )
            .to_bits(),
        _ => singles(a)
            .into_iter()
            .zip(singles(b))
            .fold(sum.as_float(), |sum, (a, b)| a.fma(b, sum))
            .to_bits(),
    }
}

pub fn multiply(op: Site, product: Product) {
    let (ir, Product { rows, columns, depth, types }) = (op.ir, product);
    let (a, b, saturates) = (op.vector(1), op.vector(2), op.has(Mod::Satfinite));
    let mut sums =
        if saturates { vec![ir.u32(0); 2 * rows * columns] } else { addends(op, types[3]) };
    for (k, word) in (0..depth).flat_map(|k| (0..4).map(move |word| (k, word))) {
        let of_row = |row: usize| {
            let words = a[k * rows + row]
                .split(a[0].bits() as usize / 32)
                .into_iter()
                .map(|part| ir.swizzle(part, 28, word, 0));
            widen(ir.pack(&words.collect::<Vec<_>>()).as_int(), types[1])
        };
        let of_rows: Vec<_> = (0..rows).map(of_row).collect();
        for (column, odd) in (0..columns).flat_map(|column| [(column, 0), (column, 1)]) {
            let of_column = ir.gather(&b, |lane| {
                (lane & 32 | (2 * (lane & 3) + odd) << 2 | word, column * depth + k)
            });
            let of_column = widen(of_column, types[2]);
            for (row, of_row) in of_rows.iter().enumerate() {
                let sum = &mut sums[2 * (column * rows + row) + odd as usize];
                *sum = of_row
                    .iter()
                    .zip(&of_column)
                    .fold(*sum, |sum, (a, b)| dot(op, types, *a, *b, sum));
            }
        }
    }
    give_sums(op, if saturates { add_addends(op, product, sums) } else { sums });
}

/// `m8n8k4` on f16: four products, each in two quads that lie 16 lanes apart.
pub fn multiply_in_quad_pairs(op: Site) {
    let ir = op.ir;
    let mut layouts = op.modifiers.iter().filter(|it| matches!(it, Mod::Row | Mod::Col));
    let lies_along_k = [layouts.next() == Some(&Mod::Row), layouts.next() == Some(&Mod::Col)];
    let halves = |at: usize| {
        op.vector(at)
            .into_iter()
            .flat_map(|pair| pair.split(2))
            .map(|half| half.as_float().resize_float(32).to_bits())
    };
    let operands: [Vec<_>; 2] = [halves(1).collect(), halves(2).collect()];
    // Of a lane's element of C or D: its row within the quad's four, and its column.
    let place = |ty, lane: u32, at: u32| {
        if ty == Type::F16 { (lane & 3, at) } else { (lane & 1 | at & 2, at & 5 | lane & 2) }
    };

    let addends = addends(op, op.types[3]);
    let sum = |at| {
        let addend = ir.gather(&addends, |lane| match (op.types[3], place(op.ty(), lane, at)) {
            (Type::F16, (row, column)) => (lane & !3 | row, column as usize),
            (_, (row, column)) => {
                (lane & !3 | row & 1 | column & 2, (row & 2 | column & 5) as usize)
            }
        });
        let factor = |side: usize, k: u32| {
            let gathered = ir.gather(&operands[side], |lane| {
                let (row, column) = place(op.ty(), lane, at);
                let index = [lane >> 2 & 4 | row, column][side];
                let quad = lane & 44 | (index & 4) << 2;
                if lies_along_k[side] {
                    (quad | index & 3, k as usize)
                } else {
                    (quad | k, index as usize & 3)
                }
            });
            gathered.as_float()
        };
        (0..4).fold(addend.as_float(), |sum, k| factor(0, k).fma(factor(1, k), sum)).to_bits()
    };
    give_sums(op, (0..8).map(sum).collect());
}
