//! Finds out whether a wave may end while others still wait for it: because it traps, or because
//! it gives up waiting for a kernel that did.

use ptx_parser::Space;
use ptx_parser::isa::Opcode;
use ptx_parser::tree::Instruction;

use super::spin::is_spin;
use crate::flow::{Graph, Kernel, Loop, Routine, call_parts, effects};

/// The function of `system.ptx` that ends the launch with an error code.
pub const RAISE: &str = "__carmine_raise";

/// The loops of a routine that poll memory.
pub fn spin_loops(routine: &Routine, graph: &Graph) -> Vec<Loop> {
    let loops =
        if routine.instructions().any(effects::may_poll) { graph.loops() } else { Vec::new() };
    loops.into_iter().filter(|it| is_spin(routine, graph, it)).collect()
}

pub fn may_end_early(kernel: &Kernel) -> bool {
    let traps = |it: &Instruction| {
        matches!(it.opcode, Opcode::Trap | Opcode::Brkpt)
            || call_parts(it)
                .is_some_and(|(_, to, _)| kernel.module.functions[to.index()].name == RAISE)
    };
    kernel.instructions().any(traps) || kernel.routines().any(waits_beyond_the_block)
}

fn waits_beyond_the_block(routine: &Routine) -> bool {
    let reads_global = |it: &Instruction| {
        matches!(it.opcode, Opcode::Ld | Opcode::Atom)
            && matches!(it.space(), None | Some(Space::Global))
    };
    let loops = spin_loops(routine, &Graph::of(routine));
    let mut blocks = loops.iter().flat_map(|it| &it.blocks);
    blocks.any(|block| routine.blocks[*block].instructions.iter().any(reads_global))
}
