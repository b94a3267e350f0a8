//! Finds the loops in which a thread may be waiting for another to write memory.

use ptx_parser::Space;
use ptx_parser::isa::{Mod, Opcode};
use ptx_parser::tree::{Instruction, Reg, Value};
use rustc_hash::FxHashSet;

use crate::flow::{Loop, Routine, effects};

/// Adds to `marked` all that `body` computes from it, except through instructions that `block`.
fn spread(
    body: &[&Instruction],
    marked: &mut FxHashSet<Reg>,
    through_memory: bool,
    blocks: impl Fn(&Instruction) -> bool,
) {
    let mut is_in_frame = false;
    loop {
        let before = (marked.len(), is_in_frame);
        for instruction in body.iter().filter(|it| !blocks(it)) {
            // Unoptimised code keeps its variables in memory, and inlining copies `.param`s.
            let uses_frame = through_memory
                && match instruction.opcode {
                    Opcode::Ld | Opcode::St => {
                        matches!(instruction.space(), None | Some(Space::Local | Space::Param))
                    }
                    _ => instruction
                        .operands
                        .iter()
                        .any(|it| matches!(it.value, Value::Aggregate(_))),
                };
            let mut is_marked = uses_frame && is_in_frame;
            instruction.each_read(|register| is_marked |= marked.contains(&register));
            if is_marked {
                is_in_frame |= uses_frame;
                instruction.each_written(|register| _ = marked.insert(register));
            }
        }
        if before == (marked.len(), is_in_frame) {
            return;
        }
    }
}

/// The registers that move on in each round: counters, and what is computed from them.
fn advancing(body: &[&Instruction]) -> FxHashSet<Reg> {
    let pair = |it: &Instruction| {
        Some((it.operands[0].value.register()?, it.operands[1].value.register()?))
    };
    let copies: FxHashSet<_> =
        body.iter().filter(|it| it.opcode == Opcode::Mov).filter_map(|it| pair(it)).collect();
    let steps = body.iter().filter(|it| it.opcode == Opcode::Add).filter_map(|it| pair(it));
    let mut marked = steps
        .filter(|(sum, from)| sum == from || copies.contains(&(*from, *sum)))
        .map(|(sum, _)| sum)
        .collect();
    spread(body, &mut marked, false, |it| !effects::is_pure(it));
    marked
}

/// Whether a branch in the loop depends on polling one address.
pub fn is_spin(routine: &Routine, candidate: &Loop) -> bool {
    let blocks = || candidate.blocks.iter().map(|block| &routine.blocks[*block]);
    let body: Vec<_> = blocks().flat_map(|block| &block.instructions).collect();
    let is_fenced = body.iter().any(|it| effects::orders_memory(it));
    let is_shared_load = |it: &Instruction| {
        it.opcode == Opcode::Ld && matches!(it.space(), None | Some(Space::Global | Space::Shared))
    };
    let polls: Vec<_> =
        body.iter().filter(|it| effects::polls(it) || is_fenced && is_shared_load(it)).collect();
    if polls.is_empty() {
        return false;
    }

    let (advancing, mut polled) = (advancing(&body), FxHashSet::default());
    for poll in &polls {
        let mut moves_on = false;
        let address = poll.operands.iter().filter(|it| matches!(it.value, Value::Memory(_)));
        address.for_each(|it| {
            it.value.each_register(&mut |register| moves_on |= advancing.contains(&register))
        });
        if !moves_on {
            poll.each_written(|register| _ = polled.insert(register));
        }
    }
    // A compare-and-swap that tries again with what it just saw fails only when another succeeded.
    let retries: Vec<_> = (polls.iter().filter(|it| it.has(Mod::Cas)))
        .map(|swap| [&swap.operands[0].value, &swap.operands[2].value])
        .collect();
    let is_retry_test = |it: &Instruction| {
        let compared =
            (it.opcode == Opcode::Setp).then(|| [&it.operands[2].value, &it.operands[3].value]);
        compared.is_some_and(|[a, b]| retries.contains(&[a, b]) || retries.contains(&[b, a]))
    };
    spread(&body, &mut polled, true, is_retry_test);
    if retries.iter().any(|[_, expected]| {
        !expected.register().is_some_and(|register| polled.contains(&register))
    }) {
        spread(&body, &mut polled, true, |_| false);
    }
    blocks().any(|block| block.end.condition().is_some_and(|condition| polled.contains(&condition)))
}
