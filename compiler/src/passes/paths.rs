//! Copies the paths that lead out of a routine, so that they can be made to end elsewhere.

use std::collections::{BTreeMap, VecDeque};

use rustc_hash::FxHashSet;

use crate::flow::{Block, BlockId, End, Routine};

/// The blocks from `start`, which comes first, up to those for which `is_last` holds.
pub fn walk(
    routine: &Routine,
    start: BlockId,
    is_last: impl Fn(&Block) -> bool,
) -> impl Iterator<Item = BlockId> {
    let (mut queue, mut seen) = (VecDeque::from([start]), FxHashSet::from_iter([start]));
    std::iter::from_fn(move || {
        let id = queue.pop_front()?;
        let block = &routine.blocks[id];
        if !is_last(block) {
            queue.extend(block.end.successors().into_iter().filter(|to| seen.insert(*to)));
        }
        Some(id)
    })
}

/// Copies the blocks of a [`walk`], with a jump to `join` after the last ones. Gives the first copy.
pub fn copy(
    routine: &mut Routine,
    path: &[BlockId],
    is_last: impl Fn(&Block) -> bool,
    join: BlockId,
) -> BlockId {
    let first = routine.blocks.len();
    let copies: BTreeMap<_, _> = path.iter().copied().zip(first..).collect();
    for id in path {
        let mut block = routine.blocks[*id].clone();
        match is_last(&block) {
            true => block.end = End::Jump(join),
            false => block.end.retarget(|to| copies[&to]),
        }
        routine.blocks.push(block);
    }
    first
}
