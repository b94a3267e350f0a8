//! The shape of a control-flow graph: its order, dominators and loops.

use super::{BlockId, Routine};

const UNREACHED: usize = usize::MAX;

/// The blocks that can be reached from block 0.
pub struct Graph {
    pub successors: Vec<Vec<BlockId>>,
    pub predecessors: Vec<Vec<BlockId>>,
    /// Reverse post-order: every edge but a loop's back edge leads forward in it.
    pub order: Vec<BlockId>,
    /// Each block's place in `order`.
    pub rank: Vec<usize>,
    /// The interval that each block's subtree covers in a walk of the dominator tree.
    subtree: Vec<(usize, usize)>,
}

pub struct Loop {
    pub head: BlockId,
    /// Sorted, and with the head among them.
    pub blocks: Vec<BlockId>,
}

impl Loop {
    pub fn contains(&self, block: BlockId) -> bool {
        self.blocks.binary_search(&block).is_ok()
    }
}

/// Walks depth first from `root` without recursion. `visit` hears of entering and of leaving.
fn walk(successors: &[Vec<BlockId>], root: BlockId, mut visit: impl FnMut(BlockId, bool)) {
    let mut seen = vec![false; successors.len()];
    let mut stack = vec![(root, successors[root].iter().rev())];
    seen[root] = true;
    visit(root, true);
    while let Some((block, rest)) = stack.last_mut() {
        match rest.next() {
            Some(&next) if !std::mem::replace(&mut seen[next], true) => {
                visit(next, true);
                stack.push((next, successors[next].iter().rev()));
            }
            Some(_) => {}
            None => {
                visit(*block, false);
                stack.pop();
            }
        }
    }
}

fn order_and_predecessors(
    successors: &[Vec<BlockId>],
    root: BlockId,
) -> (Vec<BlockId>, Vec<usize>, Vec<Vec<BlockId>>) {
    let mut order = Vec::new();
    walk(successors, root, |block, is_entering| order.extend((!is_entering).then_some(block)));
    order.reverse();
    let mut rank = vec![UNREACHED; successors.len()];
    let mut predecessors = vec![Vec::new(); successors.len()];
    for (place, &block) in order.iter().enumerate() {
        rank[block] = place;
        successors[block].iter().for_each(|&next| predecessors[next].push(block));
    }
    (order, rank, predecessors)
}

/// By the iteration of Cooper, Harvey and Kennedy. The root and unreached nodes have none.
pub fn immediate_dominators(successors: &[Vec<BlockId>], root: BlockId) -> Vec<Option<BlockId>> {
    let (order, rank, predecessors) = order_and_predecessors(successors, root);
    let mut dominator = vec![UNREACHED; successors.len()];
    dominator[root] = root;
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in &order[1..] {
            // Latest first, so that a long chain of early exits is climbed once, not once each.
            let known = predecessors[block]
                .iter()
                .rev()
                .copied()
                .filter(|from| dominator[*from] != UNREACHED);
            let common = known.reduce(|mut a, mut b| {
                while a != b {
                    if rank[a] > rank[b] { a = dominator[a] } else { b = dominator[b] }
                }
                a
            });
            let common = common.unwrap_or(UNREACHED);
            changed |= std::mem::replace(&mut dominator[block], common) != common;
        }
    }
    dominator
        .iter()
        .enumerate()
        .map(|(block, above)| (block != root && *above != UNREACHED).then_some(*above))
        .collect()
}

impl Graph {
    pub fn of(routine: &Routine) -> Graph {
        let successors: Vec<_> =
            routine.blocks.iter().map(|block| block.end.successors()).collect();
        let (order, rank, predecessors) = order_and_predecessors(&successors, 0);
        let mut children = vec![Vec::new(); successors.len()];
        for (block, above) in immediate_dominators(&successors, 0).into_iter().enumerate() {
            above.into_iter().for_each(|above| children[above].push(block));
        }
        let (mut subtree, mut clock) = (vec![(0, 0); successors.len()], 0);
        walk(&children, 0, |block, is_entering| {
            clock += 1;
            if is_entering { subtree[block].0 = clock } else { subtree[block].1 = clock }
        });
        Graph { successors, predecessors, order, rank, subtree }
    }

    pub fn dominates(&self, a: BlockId, b: BlockId) -> bool {
        self.subtree[a].0 <= self.subtree[b].0 && self.subtree[b].1 <= self.subtree[a].1
    }

    pub fn is_back_edge(&self, from: BlockId, to: BlockId) -> bool {
        self.rank[to] <= self.rank[from]
    }

    /// Whether each loop is entered through its head only.
    pub fn is_reducible(&self) -> bool {
        self.order.iter().all(|&from| {
            self.successors[from]
                .iter()
                .all(|&to| !self.is_back_edge(from, to) || self.dominates(to, from))
        })
    }

    /// Outer loops come before the loops inside them.
    pub fn loops(&self) -> Vec<Loop> {
        let mut last_seen_for = vec![UNREACHED; self.rank.len()];
        let mut loops = Vec::new();
        for &head in &self.order {
            let mut pending: Vec<_> = self.predecessors[head]
                .iter()
                .copied()
                .filter(|from| self.is_back_edge(*from, head))
                .collect();
            if pending.is_empty() {
                continue;
            }
            let mut blocks = vec![head];
            last_seen_for[head] = head;
            while let Some(block) = pending.pop() {
                if self.rank[block] > self.rank[head]
                    && std::mem::replace(&mut last_seen_for[block], head) != head
                {
                    blocks.push(block);
                    pending.extend(&self.predecessors[block]);
                }
            }
            blocks.sort_unstable();
            loops.push(Loop { head, blocks });
        }
        loops
    }

    /// For each block, the union of `own` over it and all that it reaches. A path ends in a block
    /// for which `stops` holds.
    pub fn gather_ahead(
        &self,
        own: impl Fn(BlockId) -> u64,
        stops: impl Fn(BlockId) -> bool,
    ) -> Vec<u64> {
        let mut ahead: Vec<_> = (0..self.rank.len()).map(own).collect();
        let mut pending = self.order.clone();
        while let Some(block) = pending.pop() {
            for &from in &self.predecessors[block] {
                if ahead[block] & !ahead[from] != 0 && !stops(from) {
                    ahead[from] |= ahead[block];
                    pending.push(from);
                }
            }
        }
        ahead
    }
}
