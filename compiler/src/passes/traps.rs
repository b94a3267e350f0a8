//! Makes a trap happen at once.
//!
//! Lanes that branch away for good run only when the wave's other lanes have finished, and those may
//! be waiting for them. So each path that can only trap is made to rejoin the branch that it left.
//! No lane ever gets that far, since a trap ends the wave.

use std::collections::BTreeSet;

use ptx_parser::isa::Opcode;
use ptx_parser::tree::FunctionId;

use super::early_end::RAISE;
use super::paths;
use crate::flow::{Block, Graph, Kernel, Routine, call_parts};

/// A path is copied for each branch to it. One that is longer is left as it is.
const LONGEST_PATH: usize = 32;

pub fn hasten_traps(kernel: &mut Kernel) {
    let ids = (0..).map(FunctionId).zip(&kernel.module.functions);
    let mut fatal: BTreeSet<_> = ids.filter(|(_, it)| it.name == RAISE).map(|(id, _)| id).collect();
    let is_new = |fatal: &BTreeSet<_>, (id, routine): &(&FunctionId, &Routine)| {
        !fatal.contains(*id) && doomed_blocks(routine, fatal)[0]
    };
    while let Some((id, _)) = kernel.callees.iter().find(|it| is_new(&fatal, it)) {
        fatal.insert(*id);
    }
    for routine in kernel.callees.values_mut().chain([&mut kernel.entry]) {
        rejoin(routine, &fatal);
    }
}

fn traps(block: &Block, fatal: &BTreeSet<FunctionId>) -> bool {
    block.instructions.last().is_some_and(|last| {
        last.opcode == Opcode::Trap
            || call_parts(last).is_some_and(|(_, to, _)| fatal.contains(&to))
    })
}

/// The blocks from which every path leads to a trap, through no loop.
fn doomed_blocks(routine: &Routine, fatal: &BTreeSet<FunctionId>) -> Vec<bool> {
    let mut doomed: Vec<_> = routine.blocks.iter().map(|block| traps(block, fatal)).collect();
    if doomed.contains(&true) {
        let graph = Graph::of(routine);
        for &block in graph.order.iter().rev() {
            let next = &graph.successors[block];
            doomed[block] |= !next.is_empty() && next.iter().all(|to| doomed[*to]);
        }
    }
    doomed
}

fn rejoin(routine: &mut Routine, fatal: &BTreeSet<FunctionId>) {
    let doomed = doomed_blocks(routine, fatal);
    for from in (0..doomed.len()).filter(|from| !doomed[*from]) {
        let successors = routine.blocks[from].end.successors();
        let Some(&join) = successors.iter().find(|to| !doomed[**to]) else { continue };
        for start in successors.into_iter().filter(|to| doomed[*to]) {
            let is_last = |block: &Block| traps(block, fatal);
            let path: Vec<_> =
                paths::walk(routine, start, is_last).take(LONGEST_PATH + 1).collect();
            if path.len() <= LONGEST_PATH {
                let copy = paths::copy(routine, &path, is_last, join);
                routine.blocks[from].end.retarget(|to| if to == start { copy } else { to });
            }
        }
    }
}
