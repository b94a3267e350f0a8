//! Pairs the products of a block that share A, since the matrix unit is twice as wide as one.

use ptx_parser::isa::{Mod, Opcode};
use ptx_parser::tree::{Instruction, Reg, Value};

use super::with;
use crate::flow::product::Product;

/// How far ahead a product looks for its partner.
const REACH: usize = 512;

/// Whether `later` must stay after `earlier`.
fn conflicts(earlier: &Instruction, later: &Instruction) -> bool {
    let mentions = |instruction: &Instruction, register: Reg| {
        let mut found = false;
        instruction.each_read(|read| found |= read == register);
        instruction.each_written(|written| found |= written == register);
        found
    };
    let mut conflicts = false;
    earlier.each_written(|register| conflicts |= mentions(later, register));
    later.each_written(|register| conflicts |= mentions(earlier, register));
    conflicts
}

/// Joins each `m16n8` product to the next one with the same A, in the place of that one.
pub fn pair_products(instructions: &mut Vec<Instruction>) {
    let is_single = |it: &Instruction| {
        it.has(Mod::All)
            && it.opcode == Opcode::Mma
            && Product::of(it).is_some_and(|it| (it.rows, it.columns) == (2, 1))
    };
    let mut is_moved = vec![false; instructions.len()];
    for at in 0..instructions.len() {
        let (done, ahead) = instructions.split_at_mut(at + 1);
        let first = &done[at];
        if !is_single(first) {
            continue;
        }
        let is_partner = |it: &&mut Instruction| {
            (it.modifiers, it.types, &it.operands.get(1))
                == (first.modifiers, first.types, &first.operands.get(1))
        };
        if let Some(second) =
            ahead.iter_mut().take(REACH).take_while(|it| !conflicts(first, it)).find(is_partner)
        {
            for side in [0, 2, 3] {
                let both =
                    [first.operands[side].value.elements(), second.operands[side].value.elements()]
                        .concat();
                second.operands[side].value = Value::Vector(both.into());
            }
            with(second, Mod::X2);
            is_moved[at] = true;
        }
    }
    let mut is_moved = is_moved.into_iter();
    instructions.retain(|_| is_moved.next() != Some(true));
}
