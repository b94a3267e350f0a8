//! Which accesses of other threads a thread is ordered after.
//!
//! Vector clocks would grow with the grid, and be copied at each atomic. Here such a set is a node
//! of one graph for the launch: a union costs one node, and only a conflict pays, with a search.

use std::collections::BinaryHeap;

use parking_lot::{Mutex, RwLock};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Stamp;
use crate::code::LANES;
use crate::word::each_bit;

/// A set of accesses. The default is the empty one.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Link(u32);

/// What some threads of one block did before a time of that block's.
#[derive(Clone, Copy)]
pub struct Past {
    pub block: u32,
    /// A warp and its lanes; `None` is the whole block.
    pub threads: Option<(u8, u32)>,
    pub before: u32,
}

enum Node {
    Union(Link, Link),
    With(Link, Past),
}

#[derive(Default)]
pub struct Causality {
    nodes: RwLock<Vec<Node>>,
    /// What has been released to the whole device through each word of global memory.
    pub released: Mutex<FxHashMap<u64, Link>>,
}

impl Causality {
    fn add(&self, node: Node) -> Link {
        let mut nodes = self.nodes.write();
        nodes.push(node);
        Link(nodes.len() as u32)
    }

    #[inline]
    pub fn union(&self, one: Link, other: Link) -> Link {
        if one == other || one.min(other) == Link::default() {
            one.max(other)
        } else {
            self.add(Node::Union(one, other))
        }
    }

    pub fn with(&self, set: Link, past: Past) -> Link {
        self.add(Node::With(set, past))
    }
}

/// A walk of one set, newest nodes first, that goes on where the last question left it.
#[derive(Default)]
pub struct Search {
    root: Link,
    frontier: BinaryHeap<Link>,
    seen: FxHashSet<Link>,
    blocks: FxHashMap<u32, u32>,
    threads: FxHashMap<(u32, usize), u32>,
}

impl Search {
    pub fn contains(&mut self, causality: &Causality, set: Link, access: Stamp) -> bool {
        if set != self.root {
            *self = Search { root: set, ..Search::default() };
            self.reach(set);
        }
        let nodes = causality.nodes.read();
        let mut is_news = true;
        while !(is_news && self.has_found(access)) {
            let Some(Link(next)) = self.frontier.pop() else { return false };
            is_news = false;
            match nodes[next as usize - 1] {
                Node::Union(one, other) => [one, other].into_iter().for_each(|set| self.reach(set)),
                Node::With(set, past) => {
                    self.reach(set);
                    self.learn(past);
                    is_news = past.block == access.block;
                }
            }
        }
        true
    }

    fn reach(&mut self, set: Link) {
        if set != Link::default() && self.seen.insert(set) {
            self.frontier.push(set);
        }
    }

    fn learn(&mut self, Past { block, threads, before }: Past) {
        let raise = |time: &mut u32| *time = before.max(*time);
        match threads {
            None => raise(self.blocks.entry(block).or_default()),
            Some((warp, lanes)) => each_bit(lanes).for_each(|lane| {
                raise(self.threads.entry((block, usize::from(warp) * LANES + lane)).or_default())
            }),
        }
    }

    fn has_found(&self, access: Stamp) -> bool {
        let times = [
            self.blocks.get(&access.block),
            self.threads.get(&(access.block, access.thread.into())),
        ];
        times.into_iter().flatten().any(|&before| access.time < before)
    }
}
