//! Checks that code waits for its loads and covers the hazards that hardware leaves to software.
//!
//! These rules depend only on which instructions a wave has issued, so they are a state machine.
//! It is built lazily: states are numbered as they appear, and each block remembers which state it
//! leads to from which. A wave that repeats what another has done costs one comparison a block.

mod counters;
mod effects;
mod matrix;
mod rdna;
mod sgpr;
mod wait_states;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

pub use counters::{Queue, Wait};
pub use effects::Effects;

use super::syntax::Machine;
use crate::fault::Fault;
use crate::lock;
use crate::rules::{Allowed, Rule};

/// Beyond this many steps, nothing more is remembered and waves carry their own state.
const MAX_STEPS: usize = 1 << 19;

/// What earlier instructions still ask of later ones.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct State {
    counters: counters::Outstanding,
    recent: wait_states::Recent,
    pipeline: rdna::Pipeline,
    scalars: sgpr::Scalars,
}

/// A wave's state.
#[derive(Hash)]
pub enum History {
    Numbered(u32),
    Own(Box<State>),
}

impl History {
    pub const EMPTY: History = History::Numbered(0);
}

/// The first broken rule that is not allowed.
struct Findings {
    allowed: Allowed,
    fault: Option<Box<Fault>>,
}

impl Findings {
    fn report(&mut self, rule: Rule, how: impl FnOnce() -> String) {
        if self.fault.is_none() && !self.allowed.contains(rule) {
            self.fault = Some(rule.broken(None, &how()));
        }
    }
}

/// A block, as the checker sees it.
#[derive(Default)]
pub struct Sequence {
    pub effects: Vec<Arc<Effects>>,
    /// Some of its steps: the complement of a state's number, then the next state's number.
    shortcuts: [AtomicU64; 4],
}

struct Table {
    states: Vec<Arc<State>>,
    numbers: FxHashMap<Arc<State>, u32>,
    /// From a block's offset and a state to the next state.
    steps: FxHashMap<(u32, u32), u32>,
}

/// A fault, and the offset of the instruction.
type Violation = (Box<Fault>, u32);

pub struct Checker {
    machine: Machine,
    allowed: Allowed,
    capacity: usize,
    table: Mutex<Table>,
}

impl Checker {
    pub fn new(machine: Machine, allowed: Allowed) -> Checker {
        let empty = Arc::new(State::default());
        let numbers = FxHashMap::from_iter([(empty.clone(), 0)]);
        let table = Table { states: vec![empty], numbers, steps: FxHashMap::default() };
        Checker { machine, allowed, capacity: MAX_STEPS, table: Mutex::new(table) }
    }

    /// Takes a wave's history past a block.
    #[inline(always)]
    pub fn pass(&self, block: &Sequence, history: &mut History) -> Result<(), Violation> {
        if let History::Numbered(number) = history {
            let shortcut = block.shortcuts[*number as usize % 4].load(Relaxed);
            if (shortcut >> 32) as u32 == !*number {
                *number = shortcut as u32;
                return Ok(());
            }
        }
        *history = self.look_up(block, history)?;
        Ok(())
    }

    #[inline(never)]
    fn look_up(&self, block: &Sequence, history: &History) -> Result<History, Violation> {
        let offset = block.effects.first().map_or(u32::MAX, |first| first.offset);
        let table = &mut *lock(&self.table);
        let from = match history {
            History::Numbered(number) => *number,
            History::Own(state) => return Ok(table.find(self.run(block, state)?)),
        };
        let to = match table.steps.get(&(offset, from)) {
            Some(to) => *to,
            None => {
                let state = self.run(block, &table.states[from as usize])?;
                if table.steps.len() >= self.capacity {
                    return Ok(table.find(state));
                }
                let to = table.number(state);
                table.steps.insert((offset, from), to);
                to
            }
        };
        block.shortcuts[from as usize % 4].store(u64::from(!from) << 32 | u64::from(to), Relaxed);
        Ok(History::Numbered(to))
    }

    fn run(&self, block: &Sequence, state: &State) -> Result<State, Violation> {
        let (machine, mut state) = (self.machine, state.clone());
        let mut findings = Findings { allowed: self.allowed, fault: None };
        for next in &block.effects {
            state.counters.issue(machine, next, &mut findings);
            match machine.generation {
                9 => state.recent.issue(machine, next, &mut findings),
                _ => state.pipeline.issue(machine, next, &mut findings),
            }
            if machine.generation == 12 && !self.allowed.contains(Rule::SgprHazard) {
                state.scalars.issue(next, &mut findings);
            }
            if let Some(fault) = findings.fault {
                return Err((fault, next.offset));
            }
        }
        Ok(state)
    }
}

impl Table {
    fn number(&mut self, state: State) -> u32 {
        *self.numbers.entry(Arc::new(state)).or_insert_with_key(|state| {
            self.states.push(state.clone());
            self.states.len() as u32 - 1
        })
    }

    fn find(&self, state: State) -> History {
        match self.numbers.get(&state) {
            Some(number) => History::Numbered(*number),
            None => History::Own(Box::new(state)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::isa::syntax::Instruction;

    #[test]
    fn a_full_table_changes_no_verdict() {
        let machine = Machine::of(targets::Processor::named("gfx1100").unwrap());
        for capacity in [0, 1, MAX_STEPS] {
            let checker = Checker { capacity, ..Checker::new(machine, Allowed::default()) };
            let block = |offset, text| {
                let effects = Effects::new(offset, &[Instruction::parse(text, 0, machine)]);
                Sequence { effects: vec![effects.into()], ..Sequence::default() }
            };
            let load = block(0, "ds_load_b32 v1, v0");
            let (wait, read) = (block(8, "s_waitcnt lgkmcnt(0)"), block(12, "v_mov_b32 v2, v1"));
            let mut history = History::EMPTY;
            for next in [&load, &wait, &read, &load, &load] {
                assert!(checker.pass(next, &mut history).is_ok());
            }
            assert!(matches!(checker.pass(&read, &mut history), Err((_, 12))));
        }
    }
}
