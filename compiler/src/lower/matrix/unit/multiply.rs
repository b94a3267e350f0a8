//! Issuing the unit's instructions for a product.

use ptx_parser::Type;
use ptx_parser::isa::Mod;

use super::Unit;
use super::accumulators::{into_unit, out_of_unit};
use crate::emit::Site;
use crate::flow::product::Product;
use crate::ir::{Ir, Val};
use crate::lower::matrix::{add_addends, addends, give_sums, widen};

impl Unit {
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
}
