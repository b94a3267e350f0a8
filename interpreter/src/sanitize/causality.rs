//! Which accesses of other threads a thread is ordered after.
//!
//! Vector clocks would grow with the grid, and be copied at each atomic. Here such a set is a node
//! of one graph for the launch: a union costs one node, and only a conflict pays, with a search.

use std::collections::{BTreeSet, BinaryHeap};

use parking_lot::{Mutex, RwLock};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Stamp;
use crate::code::LANES;
use crate::word::each_bit;

/// The searches that are kept, to go on with for sets that include theirs.
const KEPT_SEARCHES: usize = 8;
/// How many nodes of a set are looked through for the root of a kept search.
const LOOK_BACK: usize = 512;
/// The steps that searches may take in all: at first, and more for each node and each question.
const FIRST_STEPS: u64 = 1 << 22;
const STEPS_EACH: u64 = 64;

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

impl Node {
    fn parts(&self) -> [Link; 2] {
        match *self {
            Node::Union(one, other) => [one, other],
            Node::With(set, _) => [set, Link::default()],
        }
    }
}

#[derive(Default)]
struct Searches {
    /// The latest is last.
    kept: Vec<Search>,
    questions: u64,
    steps: u64,
    has_given_up: bool,
}

#[derive(Default)]
pub struct Causality {
    nodes: RwLock<Vec<Node>>,
    searches: Mutex<Searches>,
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

    /// Whether `access` is in `set`. When that takes too long to tell, it is taken to be.
    pub fn contains(&self, set: Link, access: Stamp) -> bool {
        if set == Link::default() {
            return false;
        }
        let (searches, nodes) = (&mut *self.searches.lock(), self.nodes.read());
        let mut search = searches.take_for(set, &nodes);
        searches.questions += 1;
        let allowed = FIRST_STEPS + STEPS_EACH * (nodes.len() as u64 + searches.questions);
        let found = search.find(&nodes, access, &mut searches.steps, allowed);
        searches.has_given_up |= found.is_none();
        searches.kept.push(search);
        found.unwrap_or(true)
    }

    /// Whether a race may have been missed for want of time.
    pub fn has_given_up(&self) -> bool {
        self.searches.lock().has_given_up
    }
}

impl Searches {
    /// A search of `set`. Each holder of a lock knows all that the one before knew, so starting
    /// afresh for each would take quadratic time.
    fn take_for(&mut self, set: Link, nodes: &[Node]) -> Search {
        let oldest = self.kept.iter().map(|search| search.root).min().unwrap_or(set);
        let (mut frontier, mut included) = (BTreeSet::from([set]), None);
        for _ in 0..LOOK_BACK {
            let Some(next) = frontier.pop_last().filter(|&next| next >= oldest) else { break };
            included = self.kept.iter().position(|search| search.root == next);
            if included.is_some() {
                break;
            }
            frontier.extend(nodes[next.0 as usize - 1].parts());
        }
        let mut search = included.map_or_else(Search::default, |at| self.kept.remove(at));
        if self.kept.len() >= KEPT_SEARCHES {
            self.kept.remove(0);
        }
        search.root = set;
        search.reach(set);
        search
    }
}

/// A walk of one set, newest nodes first, that goes on where the last question left it.
#[derive(Default)]
struct Search {
    root: Link,
    frontier: BinaryHeap<Link>,
    seen: FxHashSet<Link>,
    blocks: FxHashMap<u32, u32>,
    threads: FxHashMap<(u32, usize), u32>,
}

impl Search {
    /// `None` if `steps` reaches what is `allowed` first.
    fn find(
        &mut self,
        nodes: &[Node],
        access: Stamp,
        steps: &mut u64,
        allowed: u64,
    ) -> Option<bool> {
        let mut is_news = true;
        while !(is_news && self.has_found(access)) {
            if *steps >= allowed {
                return None;
            }
            let Some(Link(next)) = self.frontier.pop() else { return Some(false) };
            let node = &nodes[next as usize - 1];
            *steps += 1;
            node.parts().into_iter().for_each(|set| self.reach(set));
            is_news = false;
            if let Node::With(_, past) = *node {
                self.learn(past);
                is_news = past.block == access.block;
            }
        }
        Some(true)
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
