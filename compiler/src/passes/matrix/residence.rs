//! Leaves accumulators in the matrix unit's layout between products.
//!
//! The eight registers of a C or D can stay so where nothing but products uses them, and always as
//! those same eight. Around a loop, they are converted on the way in and on each way out.

use std::collections::BTreeMap;

use ptx_parser::Type;
use ptx_parser::isa::{Mod, Opcode};
use ptx_parser::tree::{Instruction, Operand, Reg};
use rustc_hash::FxHashMap;

use super::regions::Region;
use super::with;
use crate::flow::product::Product;
use crate::flow::{BlockId, End, Graph, Routine, live_in, synthesise};

/// The positions of C and D, with the modifier that says each is in the unit's layout.
const SIDES: [(usize, Mod); 2] = [(3, Mod::C), (0, Mod::D)];

fn can_reside(instruction: &Instruction) -> bool {
    let is_square = |it: Product| {
        (it.rows, it.columns) == (2, 2) && it.types[0] != Type::F16 && it.types[3] != Type::F16
    };
    instruction.has(Mod::All)
        && !instruction.has(Mod::Satfinite)
        && Product::of(instruction).is_some_and(is_square)
}

/// The accumulators that `blocks` use only whole, in products, by their first register.
fn exclusive(routine: &Routine, blocks: &[BlockId]) -> BTreeMap<Reg, Operand> {
    let mut used_as: FxHashMap<Reg, Option<(&Operand, usize)>> = FxHashMap::default();
    for block in blocks.iter().map(|block| &routine.blocks[*block]) {
        for instruction in &block.instructions {
            for (at, operand) in instruction.operands.iter().enumerate() {
                let is_free =
                    SIDES.iter().any(|(side, marked)| *side == at && !instruction.has(*marked))
                        && can_reside(instruction);
                let mut position = 0;
                operand.value.each_register(&mut |register| {
                    let this = is_free.then_some((operand, position));
                    let known = used_as.entry(register).or_insert(this);
                    *known = known.filter(|(other, place)| {
                        is_free && other.value == operand.value && *place == position
                    });
                    position += 1;
                });
            }
        }
        block.end.condition().into_iter().for_each(|register| _ = used_as.insert(register, None));
    }
    let is_whole = |operand: &Operand| {
        operand
            .value
            .elements()
            .iter()
            .all(|it| it.register().is_some_and(|register| used_as[&register].is_some()))
    };
    let firsts = used_as.iter().filter_map(|(register, used)| {
        used.filter(|(operand, position)| *position == 0 && is_whole(operand))
            .map(|it| (*register, it.0.clone()))
    });
    firsts.collect()
}

fn mark(routine: &mut Routine, blocks: &[BlockId], resident: &BTreeMap<Reg, Operand>) {
    for &block in blocks {
        for product in routine.blocks[block].instructions.iter_mut().filter(|it| can_reside(it)) {
            for (side, modifier) in SIDES {
                if product.operands[side].value.elements()[0]
                    .register()
                    .is_some_and(|first| resident.contains_key(&first))
                {
                    with(product, modifier);
                }
            }
        }
    }
}

fn is_live(accumulators: &Operand, live: &[Reg]) -> bool {
    accumulators
        .value
        .elements()
        .iter()
        .filter_map(|it| it.register())
        .any(|register| live.binary_search(&register).is_ok())
}

/// Leads the edges from `sources` to `to` through a block that converts what is live there.
fn convert_between(
    routine: &mut Routine,
    sources: &[BlockId],
    to: BlockId,
    live: &[Reg],
    resident: &BTreeMap<Reg, Operand>,
    direction: Mod,
) -> BlockId {
    let convert = |it: &Operand| {
        let operands = [true, false].map(|is_written| Operand { is_written, ..it.clone() });
        synthesise(Opcode::Movmatrix, &[direction], operands.into(), routine.span)
    };
    let conversions = resident.values().filter(|it| is_live(it, live)).map(convert).collect();
    let between = routine.add_block(conversions, End::Jump(to));
    sources.iter().for_each(|from| {
        routine.blocks[*from].end.retarget(|old| if old == to { between } else { old })
    });
    between
}

pub fn keep_accumulators_in_unit(routine: &mut Routine, regions: &[Region]) {
    let graph = Graph::of(routine);
    let (loops, mut live) = (graph.loops(), live_in(routine, &graph));
    let mut predecessors = graph.predecessors;
    for it in loops
        .iter()
        .filter(|it| regions.iter().any(|region| region.steady_loops.contains(&it.head)))
    {
        let resident = exclusive(routine, &it.blocks);
        if resident.is_empty() {
            continue;
        }
        mark(routine, &it.blocks, &resident);
        let mut edges: BTreeMap<BlockId, Vec<BlockId>> = BTreeMap::new();
        edges.insert(
            it.head,
            predecessors[it.head].iter().copied().filter(|from| !it.contains(*from)).collect(),
        );
        for &from in &it.blocks {
            routine.blocks[from]
                .end
                .successors()
                .into_iter()
                .filter(|to| !it.contains(*to))
                .for_each(|to| edges.entry(to).or_default().push(from));
        }
        for (to, sources) in edges {
            let between = convert_between(
                routine,
                &sources,
                to,
                &live[to],
                &resident,
                if to == it.head { Mod::C } else { Mod::D },
            );
            live.push(live[to].clone());
            predecessors[to].retain(|from| !sources.contains(from));
            predecessors[to].push(between);
            predecessors.push(sources);
        }
    }

    // Elsewhere, the sums that pass from one product to the next within a block.
    for &block in regions.iter().flat_map(|region| &region.blocks) {
        let mut resident = exclusive(routine, &[block]);
        let borders: Vec<_> =
            routine.blocks[block].end.successors().into_iter().chain([block]).collect();
        resident.retain(|_, accumulators| {
            !borders.iter().any(|border| is_live(accumulators, &live[*border]))
        });
        mark(routine, &[block], &resident);
    }
}
