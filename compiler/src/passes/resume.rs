//! Prepares a kernel for the lowering in which each lane keeps a resume point.

use ptx_parser::Type;
use ptx_parser::isa::{Mod, Opcode};
use ptx_parser::tree::{Instruction, Operand, Reg, Value};
use rustc_hash::FxHashMap;

use super::hazards::Hazards;
use super::members::is_same_kind;
use super::spin::is_spin;
use crate::flow::effects::{self, Wait};
use crate::flow::{BlockId, End, Graph, Kernel, ResumePoints, Routine, known_value};

/// What parking may have pulled apart since it was last known to be together.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Scattered {
    #[default]
    Nothing,
    Wave,
    Warp,
}

/// Whether `instruction` must be a resume point, and what is scattered after it. Where nothing is
/// scattered and no hazard was found, lanes come together as they do in any kernel.
fn pass(
    instruction: &Instruction,
    before: Scattered,
    hazards: Hazards,
    definitions: &[Option<&Instruction>],
) -> (bool, Scattered) {
    let (is_point, after) = match effects::wait(instruction) {
        None => (false, before),
        Some(Wait::Barrier) if effects::is_counted_barrier(instruction) => (true, Scattered::Wave),
        Some(Wait::Barrier) => {
            (hazards.at_barrier || before != Scattered::Nothing, Scattered::Nothing)
        }
        Some(Wait::Aligned) => (before == Scattered::Warp, Scattered::Wave),
        Some(Wait::Members) => {
            let is_full =
                instruction.operands.last().and_then(|mask| known_value(&mask.value, definitions))
                    == Some(u32::MAX.into());
            (
                hazards.at_sync || before == Scattered::Warp,
                if is_full { Scattered::Wave } else { Scattered::Warp },
            )
        }
    };
    (is_point, if is_point { after } else { before })
}

/// For each block, the positions of its resume points.
fn choose_points(
    routine: &Routine,
    graph: &Graph,
    spins: &[BlockId],
    hazards: Hazards,
) -> Vec<Vec<usize>> {
    let definitions = routine.sole_definitions();
    let mut at_start = vec![Scattered::Nothing; routine.blocks.len()];
    spins.iter().for_each(|head| at_start[*head] = Scattered::Warp);
    let mut points = vec![Vec::new(); routine.blocks.len()];
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in &graph.order {
            let mut scattered = at_start[block];
            points[block].clear();
            for (at, instruction) in routine.blocks[block].instructions.iter().enumerate() {
                let is_point;
                (is_point, scattered) = pass(instruction, scattered, hazards, &definitions);
                points[block].extend(is_point.then_some(at));
            }
            for &next in &graph.successors[block] {
                changed |= scattered > at_start[next];
                at_start[next] = at_start[next].max(scattered);
            }
        }
    }
    points
}

/// Gives each instruction at which lanes may have to stop a block of its own, and sorts those into
/// kinds.
pub fn place_resume_points(kernel: &mut Kernel, hazards: Hazards) {
    let routine = &mut kernel.entry;
    count_barriers_alike(routine);
    let graph = Graph::of(routine);
    // Stopping at every back edge is the simple way to run loops that have several entries.
    let is_reducible = graph.is_reducible();
    let spins: Vec<_> = graph
        .loops()
        .iter()
        .filter(|it| !is_reducible || is_spin(routine, &graph, it))
        .map(|spin| spin.head)
        .collect();
    let chosen = choose_points(routine, &graph, &spins, hazards);

    let mut points = ResumePoints { spins, ..ResumePoints::default() };
    let mut pool = FxHashMap::default();
    for (block, at) in chosen
        .iter()
        .enumerate()
        .flat_map(|(block, points)| points.iter().rev().map(move |at| (block, *at)))
    {
        let mut rest = routine.blocks[block].instructions.split_off(at);
        let waiting = (effects::wait(&rest[0]) != Some(Wait::Aligned)).then(|| rest.remove(0));
        let kind = waiting.clone().map(|instruction| {
            let template = template(routine, instruction, &mut pool);
            let is_same = |known: &Instruction| {
                is_same_kind(known, &template) && known.operands == template.operands
            };
            points.kinds.iter().position(is_same).unwrap_or_else(|| {
                points.kinds.push(template);
                points.kinds.len() - 1
            })
        });
        let after = routine.add_block(rest, routine.blocks[block].end.clone());
        let point = routine.add_block(waiting.into_iter().collect(), End::Jump(after));
        routine.blocks[block].end = End::Jump(point);
        points.waits.insert(point, kind);
    }
    kernel.resume_points = Some(points);
}

/// A barrier with no count must be kept in software too if it may share its number with one that
/// has a count. The count 0 then stands for the whole block.
fn count_barriers_alike(routine: &mut Routine) {
    let number = |barrier: &Instruction| match effects::barrier_operands(barrier).0.value {
        Value::Immediate(number) => 1u16 << (number % 16),
        _ => u16::MAX,
    };
    let counted = routine
        .instructions()
        .filter(|it| effects::is_counted_barrier(it))
        .fold(0, |all, it| all | number(it));
    for barrier in routine.blocks.iter_mut().flat_map(|block| &mut block.instructions) {
        if effects::wait(barrier) == Some(Wait::Barrier)
            && !effects::is_counted_barrier(barrier)
            && counted & number(barrier) != 0
        {
            let count = usize::from(barrier.has(Mod::Red)) + 1;
            barrier.operands[count].value = Value::Immediate(0);
        }
    }
}

/// `instruction` on registers from `pool`. A lane waits in one place, so all kinds share them.
fn template(
    routine: &mut Routine,
    mut instruction: Instruction,
    pool: &mut FxHashMap<(usize, u32), Reg>,
) -> Instruction {
    if effects::wait(&instruction) == Some(Wait::Barrier) {
        instruction.opcode = Opcode::Barrier;
        instruction.modifiers = instruction
            .modifiers
            .iter()
            .copied()
            .filter(|it| !matches!(it, Mod::Cta | Mod::Aligned))
            .collect();
    }
    for (at, Operand { ty, is_written, value }) in instruction.operands.iter_mut().enumerate() {
        if *is_written || *value != Value::Absent {
            let ty = Type::untyped(ty.bits()).unwrap_or(Type::Pred);
            *value = Value::Register(
                *pool.entry((at, ty.bits())).or_insert_with(|| routine.add_register(ty)),
            );
        }
    }
    instruction
}
