//! Where the lanes of a wave part and where they meet again.
//!
//! Lanes meet at a branch's immediate post-dominator. Paths on which nothing of interest can happen
//! any more are left out first, so that an early exit does not postpone every meeting to the end.

use super::uniformity::{Level, Uniformity};
use crate::flow::{BlockId, Graph, Kernel, Loop, Routine, immediate_dominators, live_in};

/// The blocks that one successor of a branch reaches before the lanes meet.
pub struct Side {
    pub start: BlockId,
    pub blocks: Vec<BlockId>,
}

/// A branch that the lanes of a wave may not all take the same way.
pub struct Split {
    pub block: BlockId,
    pub level: Level,
    pub sides: Vec<Side>,
}

struct Regions<'g> {
    graph: &'g Graph,
    loops: &'g [Loop],
    is_relevant: Vec<bool>,
    post_dominator: Vec<Option<BlockId>>,
    seen_in_walk: Vec<usize>,
    walks: usize,
}

impl<'g> Regions<'g> {
    fn new(graph: &'g Graph, loops: &'g [Loop], is_of_interest: impl Fn(BlockId) -> bool) -> Self {
        let is_relevant: Vec<_> = graph
            .gather_ahead(|block| is_of_interest(block).into(), |_| false)
            .iter()
            .map(|ahead| *ahead != 0)
            .collect();
        let exit = is_relevant.len();
        let mut reversed: Vec<Vec<BlockId>> =
            (0..exit)
                .map(|block| {
                    if is_relevant[block] { graph.predecessors[block].clone() } else { Vec::new() }
                })
                .collect();

        // Paths end in the blocks that lead nowhere relevant, and failing that on a back edge.
        let leads_nowhere =
            |block: &BlockId| !graph.successors[*block].iter().any(|next| is_relevant[*next]);
        let ends = graph.order.iter().copied().filter(leads_nowhere);
        let mut is_inner = vec![false; exit];
        let mut latches = Vec::new();
        for outermost in loops {
            if !is_inner[outermost.head] {
                outermost.blocks.iter().for_each(|block| is_inner[*block] = true);
                latches.extend(
                    graph.predecessors[outermost.head]
                        .iter()
                        .filter(|from| outermost.contains(**from)),
                );
            }
        }
        let (mut reaches_end, mut roots) = (vec![false; exit], Vec::new());
        for end in ends.chain(latches.into_iter().rev()) {
            if is_relevant[end] && !reaches_end[end] {
                roots.push(end);
                let mut pending = vec![end];
                while let Some(block) = pending.pop() {
                    if !std::mem::replace(&mut reaches_end[block], true) {
                        pending.extend(&reversed[block]);
                    }
                }
            }
        }
        reversed.push(roots);
        let post_dominator = immediate_dominators(&reversed, exit)
            .into_iter()
            .map(|block| block.filter(|block| *block != exit))
            .collect();
        Regions { graph, loops, is_relevant, post_dominator, seen_in_walk: vec![0; exit], walks: 0 }
    }

    fn side(&mut self, start: BlockId, meeting: Option<BlockId>) -> Side {
        self.walks += 1;
        let (mut blocks, mut pending) = (Vec::new(), vec![start]);
        while let Some(block) = pending.pop() {
            if Some(block) != meeting
                && self.is_relevant[block]
                && std::mem::replace(&mut self.seen_in_walk[block], self.walks) != self.walks
            {
                blocks.push(block);
                pending.extend(&self.graph.successors[block]);
            }
        }
        Side { start, blocks }
    }

    /// The sides of the branch in `block`, and the block where they meet.
    fn of(&mut self, block: BlockId) -> (Vec<Side>, Option<BlockId>) {
        let mut meeting = self.post_dominator[block];
        loop {
            let sides: Vec<_> = self.graph.successors[block]
                .iter()
                .map(|start| self.side(*start, meeting))
                .collect();
            // Lanes that come to a block in different rounds of a loop do not meet there.
            let laps = |place: &BlockId| {
                let around = self
                    .loops
                    .iter()
                    .filter(|it| it.head != *place && it.contains(block) && it.contains(*place));
                around.into_iter().any(|it| sides.iter().any(|side| side.blocks.contains(&it.head)))
            };
            match meeting.filter(laps) {
                Some(place) => meeting = self.post_dominator[place],
                None => return (sides, meeting),
            }
        }
    }
}

/// The divergent branches from which a block of interest can be reached, and the values on the way.
pub fn splits<'r>(
    kernel: &Kernel,
    routine: &'r Routine,
    graph: &Graph,
    loops: &[Loop],
    is_of_interest: impl Fn(BlockId) -> bool,
) -> (Vec<Split>, Uniformity<'r>) {
    let mut regions = Regions::new(graph, loops, is_of_interest);
    let relevant: Vec<_> =
        graph.order.iter().copied().filter(|block| regions.is_relevant[*block]).collect();
    let live = live_in(routine, graph);
    let mut uniformity = Uniformity::new(kernel, routine);
    let mut splits: Vec<Option<Split>> = routine.blocks.iter().map(|_| None).collect();
    let (mut written_under, mut reached_under) =
        (vec![None; routine.registers.len()], vec![None; routine.blocks.len()]);

    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in &relevant {
            for instruction in &routine.blocks[block].instructions {
                changed |= uniformity.visit(instruction);
            }
            let level = routine.blocks[block]
                .end
                .condition()
                .map_or(Level::Wave, |condition| uniformity.level(condition));
            if level <= splits[block].as_ref().map_or(Level::Wave, |known| known.level) {
                continue;
            }
            // What one side wrote differs between lanes wherever they come together.
            let (sides, meeting) = regions.of(block);
            let mark = Some((block, level));
            let mut joins: Vec<_> = meeting.into_iter().collect();
            for &inside in sides.iter().flat_map(|side| &side.blocks) {
                if std::mem::replace(&mut reached_under[inside], mark) == mark {
                    joins.push(inside);
                    continue;
                }
                for instruction in &routine.blocks[inside].instructions {
                    instruction.each_written(|register| written_under[register.index()] = mark);
                    changed |= uniformity.raise_variable(instruction, level);
                }
            }
            for register in joins
                .iter()
                .flat_map(|join| &live[*join])
                .filter(|it| written_under[it.index()] == mark)
            {
                changed |= uniformity.raise(*register, level);
            }
            splits[block] = Some(Split { block, level, sides });
        }
    }
    (splits.into_iter().flatten().collect(), uniformity)
}
