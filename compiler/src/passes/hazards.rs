//! Decides whether running a wave in lock-step is right for a kernel.
//!
//! A wave runs the sides of a branch one after the other. That is wrong when lanes on one side wait
//! for lanes on another: at a barrier, at a `.sync` instruction, by polling memory, or for their exit.

use ptx_parser::isa::{Mod, Opcode};
use ptx_parser::tree::{Instruction, Problem};

use super::divergence::{Side, Split, splits};
use super::exits::hasten_exits;
use super::members::{FIRST_KIND, Kinds};
use super::spin::is_spin;
use super::uniformity::Level;
use crate::flow::effects::{self, Wait};
use crate::flow::{BlockId, Graph, Kernel, Routine};

/// Sets of things that a block does are bit masks. Kinds of `.sync` instructions take the rest.
const ALIGNED_BARRIER: u64 = 1;
const LOOSE_BARRIER: u64 = 2;
const BARRIER: u64 = ALIGNED_BARRIER | LOOSE_BARRIER;
const SPIN: u64 = 4;
/// The one `.sync` instruction that orders memory.
const WARP_BARRIER: u64 = 8;
/// Of memory that other threads may use.
const ACCESS: u64 = 16;
const KINDS: u64 = !0 << FIRST_KIND;
const WAITS: u64 = BARRIER | SPIN | WARP_BARRIER | KINDS;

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

/// The hazards of a kernel by the shape of its block.
#[derive(Clone, Copy, Default)]
pub struct ByShape {
    /// When the block's rows are whole warps.
    pub in_whole_rows: Hazards,
    pub in_any_block: Hazards,
}

#[derive(Default)]
struct Findings {
    hazards: ByShape,
    /// The edges to ways out on which threads do something that others wait for.
    late_exits: Vec<(BlockId, BlockId)>,
}

/// Removes the hazards that need no resume points, and gives the rest. Only a function that could
/// not be inlined is left to fail.
pub fn settle_hazards(kernel: &mut Kernel, wave_size: u32) -> Result<ByShape, Problem> {
    let is_unsafe = |it: &&Routine| find(kernel, it, wave_size).hazards.in_any_block.any();
    if let Some(routine) = kernel.callees.values().find(is_unsafe) {
        let message = format!(
            "`{}` is called recursively and may wait for a lane of its own wave, which is not supported",
            routine.name
        );
        return Err(Problem::unsupported(routine.span, message));
    }
    let mut found = find(kernel, &kernel.entry, wave_size);
    if !found.late_exits.is_empty() {
        hasten_exits(&mut kernel.entry, &found.late_exits);
        found = find(kernel, &kernel.entry, wave_size);
    }
    let at_counted_barrier = kernel.entry.instructions().any(effects::is_counted_barrier);
    let ByShape { in_whole_rows, in_any_block } = found.hazards;
    Ok(ByShape {
        in_whole_rows: Hazards { at_counted_barrier, ..in_whole_rows },
        in_any_block: Hazards { at_counted_barrier, ..in_any_block },
    })
}

fn deeds<'r>(instruction: &'r Instruction, kind: impl FnOnce(&'r Instruction) -> u64) -> u64 {
    let is_aligned = instruction.opcode == Opcode::Bar || instruction.has(Mod::Aligned);
    match effects::wait(instruction) {
        Some(Wait::Members) if instruction.opcode == Opcode::BarWarp => {
            Some(kind(instruction)).filter(|it| *it != 0).map_or(0, |it| it | WARP_BARRIER)
        }
        Some(Wait::Members) => kind(instruction),
        Some(Wait::Barrier) if is_aligned => ALIGNED_BARRIER,
        Some(Wait::Barrier) => LOOSE_BARRIER,
        Some(Wait::Aligned) => ACCESS,
        None if effects::publishes(instruction) || effects::observes(instruction) => ACCESS,
        None => 0,
    }
}

fn find(kernel: &Kernel, routine: &Routine, wave_size: u32) -> Findings {
    let may_wait = |it: &Instruction| effects::wait(it).is_some() || effects::may_poll(it);
    let mut found = Findings::default();
    if !routine.calls_polling && !routine.instructions().any(may_wait) {
        return found;
    }
    let graph = Graph::of(routine);
    let (loops, mut kinds) = (graph.loops(), Kinds::new(routine, &graph));
    let mut own = vec![0; routine.blocks.len()];
    for &block in &graph.order {
        for (at, instruction) in routine.blocks[block].instructions.iter().enumerate() {
            own[block] |= deeds(instruction, |it| kinds.of(it, block, at));
        }
    }
    loops.iter().filter(|it| is_spin(routine, &graph, it)).for_each(|spin| own[spin.head] |= SPIN);
    let waits = |block: BlockId| own[block] & WAITS != 0;
    if !graph.order.iter().any(|block| waits(*block)) {
        return found;
    }
    let (splits, _) = splits(kernel, routine, &graph, &loops, waits);

    let publishes_first = |block: BlockId| {
        let instructions = routine.blocks[block].instructions.iter();
        let mut before_barrier =
            instructions.take_while(|it| effects::wait(it) != Some(Wait::Barrier));
        before_barrier.any(effects::publishes).into()
    };
    let analysis = Analysis {
        publishes_soon: graph.gather_ahead(publishes_first, |block| own[block] & BARRIER != 0),
        ahead: graph.gather_ahead(|block| own[block], |_| false),
        graph: &graph,
        kinds,
        is_wave64: wave_size == 64,
        own,
    };
    for split in &splits {
        let ByShape { in_whole_rows, in_any_block } = &mut found.hazards;
        // Rows that are not whole warps part the lanes of one.
        for (level, hazards) in [(Level::Lane, in_whole_rows), (Level::Row, in_any_block)] {
            if split.level >= level || analysis.is_wave64 {
                analysis.note(split, split.level >= level, hazards, &mut found.late_exits);
            }
        }
    }
    found.late_exits.sort_unstable();
    found.late_exits.dedup_by_key(|(from, _)| *from);
    found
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
    fn note(
        &self,
        split: &Split,
        parts_warp: bool,
        found: &mut Hazards,
        late_exits: &mut Vec<(BlockId, BlockId)>,
    ) {
        for side in &split.sides {
            for other in split.sides.iter().filter(|other| other.start != side.start) {
                self.note_waits(split, parts_warp, [side, other], found);
            }
        }
        // Lanes may leave for a path that uses memory and never waits, while others wait for that:
        // by polling, or at a barrier, which also waits for threads to exit.
        let awaited = split.sides.iter().fold(0, |all, side| all | self.ahead[side.start]);
        for &from in split.sides.iter().flat_map(|side| &side.blocks).chain([&split.block]) {
            let is_way_out = |to: &&BlockId| self.ahead[**to] & WAITS == 0;
            for &exit in self.graph.successors[from].iter().filter(is_way_out) {
                let accesses = self.ahead[exit] & ACCESS != 0;
                let hazards = [
                    (&mut found.by_polling, awaited & SPIN != 0 && self.publishes_soon[exit] != 0),
                    (&mut found.at_barrier, awaited & BARRIER != 0 && accesses),
                    (&mut found.at_sync, awaited & WARP_BARRIER != 0 && accesses && parts_warp),
                ];
                for (hazard, _) in hazards.into_iter().filter(|(_, is_there)| *is_there) {
                    *hazard = true;
                    late_exits.push((from, exit));
                }
            }
        }
    }

    /// Notes how lanes on `side` may wait for those on `other`.
    fn note_waits(
        &self,
        split: &Split,
        parts_warp: bool,
        [side, other]: [&Side; 2],
        found: &mut Hazards,
    ) {
        let inside = side.blocks.iter().fold(0, |all, block| all | self.own[*block]);
        let later = self.ahead[other.start];
        // `.aligned` promises that a warp comes whole; only on wave64 can it still be half a wave.
        let barriers = if self.is_wave64 { BARRIER } else { LOOSE_BARRIER };
        found.at_sync |= parts_warp
            && inside & KINDS != 0
            && self.kinds.partners(inside, split.block) & later != 0;
        found.at_barrier |= inside & barriers != 0 && later & BARRIER != 0;
        found.by_polling |= inside & SPIN != 0 && self.publishes_soon[other.start] != 0;
    }
}
