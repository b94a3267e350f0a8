//! Decides whether running a wave in lock-step is right for a kernel.
//!
//! A wave runs the sides of a branch one after the other. That is wrong when lanes on one side wait
//! for lanes on another: at a barrier, at a `.sync` instruction, or by polling memory.

use ptx_parser::Space;
use ptx_parser::isa::{Mod, Opcode};
use ptx_parser::tree::{Instruction, Problem};

use super::divergence::{Side, Split, splits};
use super::spin::is_spin;
use super::uniformity::Level;
use crate::flow::effects::{self, Wait};
use crate::flow::{BlockId, Graph, Kernel, Routine, known_value};

/// Sets of things that a block does are bit masks. Kinds of `.sync` instructions take the rest.
const ALIGNED_BARRIER: u64 = 1;
const LOOSE_BARRIER: u64 = 2;
const BARRIER: u64 = ALIGNED_BARRIER | LOOSE_BARRIER;
const SPIN: u64 = 4;
const SHARED_STORE: u64 = 8;
const FIRST_KIND: usize = 4;
const KINDS: u64 = !0 << FIRST_KIND;

/// The ways in which a kernel's lanes may wait for lanes on another path.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Hazards {
    pub at_sync: bool,
    pub at_barrier: bool,
    pub by_polling: bool,
    pub at_counted_barrier: bool,
}

impl Hazards {
    /// Whether the kernel needs resume points.
    pub fn any(self) -> bool {
        self != Hazards::default()
    }
}

/// Only a function that could not be inlined is left to fail.
pub fn find_hazards(kernel: &Kernel, wave_size: u32) -> Result<Hazards, Problem> {
    if let Some(routine) =
        kernel.callees.values().find(|routine| Analysis::hazards(kernel, routine, wave_size).any())
    {
        let message = format!(
            "`{}` is called recursively and may wait for a lane of its own wave, which is not supported",
            routine.name
        );
        return Err(Problem::unsupported(routine.span, message));
    }
    let at_counted_barrier = kernel.entry.instructions().any(effects::is_counted_barrier);
    Ok(Hazards { at_counted_barrier, ..Analysis::hazards(kernel, &kernel.entry, wave_size) })
}

/// The kinds of `.sync` instruction in a routine, each with its mask if that is a constant.
struct Kinds<'r> {
    definitions: Vec<Option<&'r Instruction>>,
    known: Vec<(&'r Instruction, Option<u64>)>,
}

/// Whether lanes at these two instructions can meet each other.
pub fn is_same_kind(a: &Instruction, b: &Instruction) -> bool {
    a.opcode == b.opcode
        && a.types == b.types
        && a.modifiers.len() == b.modifiers.len()
        && a.modifiers.iter().all(|it| b.has(*it))
}

impl<'r> Kinds<'r> {
    fn bit(at: usize) -> u64 {
        1 << (FIRST_KIND + at).min(63)
    }

    fn of(&mut self, instruction: &'r Instruction) -> u64 {
        let mask = &instruction.operands[instruction.operands.len() - 1].value;
        // The lanes that `activemask` names are together already.
        if mask
            .register()
            .and_then(|it| self.definitions[it.index()])
            .is_some_and(|it| it.opcode == Opcode::Activemask)
        {
            return 0;
        }
        let mask = known_value(mask, &self.definitions);
        let found = self.known.iter().position(|(other, other_mask)| {
            is_same_kind(instruction, other) && mask == *other_mask
        });
        Kinds::bit(found.unwrap_or_else(|| {
            self.known.push((instruction, mask));
            self.known.len() - 1
        }))
    }

    /// The kinds that one of `kinds` can meet.
    fn partners(&self, kinds: u64) -> u64 {
        let numbered = || self.known.iter().enumerate().map(|(at, kind)| (Kinds::bit(at), kind));
        let meets = |(a, a_mask): &(&Instruction, Option<u64>)| {
            numbered().any(|(bit, (b, b_mask))| {
                kinds & bit != 0
                    && is_same_kind(a, b)
                    && (a_mask == b_mask || a_mask.and(*b_mask).is_none())
            })
        };
        numbered().filter(|(_, kind)| meets(kind)).fold(0, |all, (bit, _)| all | bit)
    }
}

struct Analysis<'r> {
    graph: &'r Graph,
    kinds: Kinds<'r>,
    is_wave64: bool,
    own: Vec<u64>,
    ahead: Vec<u64>,
    /// Whether a block can write memory before it has to pass a barrier.
    publishes_soon: Vec<u64>,
}

impl Analysis<'_> {
    fn hazards(kernel: &Kernel, routine: &Routine, wave_size: u32) -> Hazards {
        let may_wait = |it: &Instruction| {
            effects::wait(it).is_some() || effects::polls(it) || effects::orders_memory(it)
        };
        if !routine.instructions().any(may_wait) {
            return Hazards::default();
        }
        let graph = Graph::of(routine);
        let loops = graph.loops();
        let mut kinds = Kinds { definitions: routine.sole_definitions(), known: Vec::new() };
        let mut own = vec![0; routine.blocks.len()];
        for &block in &graph.order {
            for instruction in &routine.blocks[block].instructions {
                own[block] |= match effects::wait(instruction) {
                    Some(Wait::Members) => kinds.of(instruction),
                    Some(Wait::Barrier)
                        if instruction.opcode == Opcode::Bar || instruction.has(Mod::Aligned) =>
                    {
                        ALIGNED_BARRIER
                    }
                    Some(Wait::Barrier) => LOOSE_BARRIER,
                    _ if effects::publishes(instruction)
                        && instruction.space() == Some(Space::Shared) =>
                    {
                        SHARED_STORE
                    }
                    _ => 0,
                };
            }
        }
        loops.iter().filter(|it| is_spin(routine, it)).for_each(|spin| own[spin.head] |= SPIN);
        let waits = |block: BlockId| own[block] & !SHARED_STORE != 0;
        if !graph.order.iter().any(|block| waits(*block)) {
            return Hazards::default();
        }
        let (splits, _) = splits(kernel, routine, &graph, &loops, waits);

        let publishes_first = |block: BlockId| {
            let before_barrier = routine.blocks[block]
                .instructions
                .iter()
                .take_while(|it| effects::wait(it) != Some(Wait::Barrier));
            before_barrier.into_iter().any(effects::publishes).into()
        };
        let analysis = Analysis {
            publishes_soon: graph.gather_ahead(publishes_first, |block| own[block] & BARRIER != 0),
            ahead: graph.gather_ahead(|block| own[block], |_| false),
            graph: &graph,
            kinds,
            is_wave64: wave_size == 64,
            own,
        };
        let mut found = Hazards::default();
        for split in splits.iter().filter(|split| analysis.is_wave64 || split.level >= Level::Row) {
            for side in &split.sides {
                let others = split.sides.iter().filter(|other| other.start != side.start);
                others.for_each(|other| analysis.note_waits(split, side, other, &mut found));
            }
            analysis.note_writes_on_the_way_out(split, &mut found);
        }
        found
    }

    /// Notes how lanes on `side` may wait for those on `other`.
    fn note_waits(&self, split: &Split, side: &Side, other: &Side, found: &mut Hazards) {
        let inside = side.blocks.iter().fold(0, |all, block| all | self.own[*block]);
        let later = self.ahead[other.start];
        // `.aligned` promises that a warp comes whole; only on wave64 can it still be half a wave.
        let barriers = if self.is_wave64 { BARRIER } else { LOOSE_BARRIER };
        found.at_sync |= inside & KINDS != 0
            && match split.level {
                Level::Lane => self.kinds.partners(inside) & later != 0,
                // Here only the two arms of one `if` are suspected.
                Level::Row => {
                    self.kinds.partners(self.only_on(split, side, other))
                        & self.only_on(split, other, side)
                        != 0
                }
                _ => false,
            };
        found.at_barrier |= inside & barriers != 0 && later & BARRIER != 0;
        found.by_polling |= inside & SPIN != 0 && self.publishes_soon[other.start] != 0;
    }

    fn only_on(&self, split: &Split, side: &Side, other: &Side) -> u64 {
        let is_own = |block: &&BlockId| {
            self.graph.dominates(side.start, **block)
                && !self.graph.is_back_edge(split.block, side.start)
        };
        let shared: rustc_hash::FxHashSet<_> =
            other.blocks.iter().filter(|_| self.graph.predecessors[side.start].len() > 1).collect();
        side.blocks
            .iter()
            .filter(is_own)
            .filter(|block| !shared.contains(block))
            .fold(0, |all, block| all | self.own[*block])
    }

    /// Lanes may leave for a path that writes and never waits, while others wait for that write:
    /// by polling, or at a barrier, which also waits for threads to exit.
    fn note_writes_on_the_way_out(&self, split: &Split, found: &mut Hazards) {
        let awaited = split.sides.iter().fold(0, |all, side| all | self.ahead[side.start]);
        let sources = split.sides.iter().flat_map(|side| &side.blocks).chain([&split.block]);
        for &exit in sources.flat_map(|block| &self.graph.successors[*block]) {
            found.by_polling |= awaited & SPIN != 0
                && self.ahead[exit] & !SHARED_STORE == 0
                && self.publishes_soon[exit] != 0;
            found.at_barrier |= awaited & BARRIER != 0
                && self.ahead[exit] & (BARRIER | SHARED_STORE) == SHARED_STORE;
        }
    }
}
