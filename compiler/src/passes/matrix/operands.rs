//! Within one block: pairs products that share A, and lets products do their own `ldmatrix`.

use ptx_parser::Type;
use ptx_parser::isa::{Mod, Opcode};
use ptx_parser::tree::{Instruction, Operand, Reg, Value};
use rustc_hash::FxHashMap;
use targets::TargetId;

use super::with;
use crate::flow::effects;
use crate::flow::product::{Product, TRANSPOSED};
use crate::lower::Unit;

/// How far ahead a product looks for its partner.
const REACH: usize = 512;

fn is_on_unit(instruction: &Instruction) -> bool {
    instruction.has(Mod::All) && Product::of(instruction).is_some()
}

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
        is_on_unit(it)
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

/// Replaces an operand by the addresses that it was loaded from, if loading now gives the same.
pub fn absorb_loads(instructions: &mut [Instruction], target: TargetId) {
    let mut loaded: FxHashMap<Reg, (Value, u64)> = FxHashMap::default();
    let mut loaded_through: FxHashMap<Reg, Vec<Reg>> = FxHashMap::default();
    for instruction in instructions {
        let unit = Unit::find(target, instruction).zip(Product::of(instruction));
        if is_on_unit(instruction)
            && instruction.opcode == Opcode::Mma
            && unit.is_some_and(|(unit, product)| unit.fits_exactly(product))
        {
            for side in [1, 2] {
                let operand = &mut instruction.operands[side];
                let sources: Option<Vec<_>> = operand
                    .value
                    .elements()
                    .iter()
                    .map(|it| loaded.get(&it.register()?).cloned())
                    .collect();
                let sources = sources.filter(|all| {
                    all.iter().all(|(_, code)| code / TRANSPOSED == all[0].1 / TRANSPOSED)
                });
                let (addresses, codes): (Vec<_>, Vec<_>) = sources
                    .into_iter()
                    .flatten()
                    .map(|(address, code)| (address, Value::Immediate(code)))
                    .unzip();
                if !addresses.is_empty() {
                    operand.value = Value::Vector(addresses.into());
                }
                instruction.operands.push(Operand {
                    ty: Type::U32,
                    is_written: false,
                    value: Value::Vector(codes.into()),
                });
            }
        }

        if instruction.opcode == Opcode::Ldmatrix {
            let (tiles, address) = (&instruction.operands[0].value, &instruction.operands[1].value);
            let first_code = if instruction.has(Mod::Trans) { TRANSPOSED } else { 0 };
            for (tile, code) in tiles
                .elements()
                .iter()
                .zip(first_code..)
                .filter_map(|(tile, code)| Some((tile.register()?, code)))
            {
                loaded.insert(tile, (address.clone(), code));
                address.each_register(&mut |register| {
                    loaded_through.entry(register).or_default().push(tile)
                });
            }
        } else if !(effects::is_pure(instruction)
            || matches!(instruction.opcode, Opcode::Ld | Opcode::Mma | Opcode::Shfl)
                && !effects::polls(instruction))
        {
            loaded.clear();
        }
        instruction.each_written(|register| {
            let own = (instruction.opcode != Opcode::Ldmatrix).then_some(register);
            loaded_through
                .remove(&register)
                .into_iter()
                .flatten()
                .chain(own)
                .for_each(|tile| _ = loaded.remove(&tile));
        });
    }
}
