//! Prepares a kernel for the lowering in which each lane keeps a resume point.

use ptx_parser::Type;
use ptx_parser::isa::{Mod, Opcode};
use ptx_parser::tree::{Instruction, Operand, Reg, Value};
use rustc_hash::FxHashMap;

use super::hazards::is_same_kind;
use super::spin::is_spin;
use crate::flow::effects::{self, Wait};
use crate::flow::{Graph, Kernel, ResumePoints, Routine};

/// Gives each waiting instruction a block of its own, and sorts them into kinds.
pub fn place_resume_points(kernel: &mut Kernel) {
    let routine = &mut kernel.entry;
    count_barriers_alike(routine);
    let spins = Graph::of(routine)
        .loops()
        .iter()
        .filter(|it| is_spin(routine, it))
        .map(|spin| spin.head)
        .collect();
    let waits = |instruction: &Instruction| effects::wait(instruction).is_some();
    for block in 0..routine.blocks.len() {
        routine
            .split_block(block, |instruction, next| waits(instruction) || next.is_some_and(waits));
    }

    let mut points = ResumePoints { spins, ..ResumePoints::default() };
    let mut pool = FxHashMap::default();
    for block in Graph::of(routine).order {
        let Some(instruction) =
            routine.blocks[block].instructions.first().filter(|it| waits(it)).cloned()
        else {
            continue;
        };
        let kind = (effects::wait(&instruction) != Some(Wait::Aligned)).then(|| {
            let template = template(routine, instruction, &mut pool);
            let is_same = |known: &Instruction| {
                is_same_kind(known, &template) && known.operands == template.operands
            };
            points.kinds.iter().position(is_same).unwrap_or_else(|| {
                points.kinds.push(template);
                points.kinds.len() - 1
            })
        });
        points.waits.insert(block, kind);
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
