//! Follows values that were read from memory that nothing wrote, as MemorySanitizer does.
//!
//! Libraries read whole tiles and drop what lies past the end. So such a read is reported only when
//! its value steers a branch, forms an address, goes to a call, or reaches global memory.

use ptx_parser::Span;
use ptx_parser::isa::Opcode;
use rustc_hash::FxHashMap;

use super::Context;
use super::access::Target;
use super::thread::{Status, Thread};
use crate::code::{Collective, Exchange, Flow, LANES, Slot};
use crate::finding::Event;
use crate::memory::Access;
use crate::word::each_bit;
use crate::{Finding, Kind};

/// The read that a value comes from.
#[derive(Clone, Copy)]
pub struct Doubt {
    span: Span,
    thread: u32,
    access: Access,
    address: u64,
    /// Whether the value has been through more than copies.
    is_computed: bool,
}

/// A thread's doubtful values.
#[derive(Default)]
pub struct Doubts {
    /// By the depth of the call, and the slot.
    pub registers: FxHashMap<(usize, Slot), Doubt>,
    /// By the offset of each byte.
    pub stack: FxHashMap<usize, Doubt>,
}

impl Thread<'_> {
    fn doubt(&self, slot: Slot) -> Option<Doubt> {
        self.doubts.registers.get(&(self.callers.len(), slot)).copied()
    }

    fn set_doubt(&mut self, slot: Slot, doubt: Option<Doubt>) {
        match doubt.filter(|_| slot != Slot::SINK) {
            Some(doubt) => self.doubts.registers.insert((self.callers.len(), slot), doubt),
            None => self.doubts.registers.remove(&(self.callers.len(), slot)),
        };
    }
}

impl Context<'_, '_> {
    /// Before the operation that the thread is at.
    pub fn follow(&mut self) {
        let thread = &mut *self.thread;
        let first =
            |thread: &Thread, reads: &[Slot]| reads.iter().find_map(|&slot| thread.doubt(slot));
        match &thread.function.flows[thread.next - 1] {
            Flow::None => {}
            &Flow::Select { result, predicate, choices } => {
                let chosen = choices[usize::from(thread.registers[predicate] != 0)];
                thread.set_doubt(result, first(thread, &[predicate, chosen]));
            }
            Flow::Mix { reads, writes, decisive } => {
                let decides = |&slot: &Slot| {
                    Some(thread.registers[slot]) == *decisive && thread.doubt(slot).is_none()
                };
                let doubt = first(thread, reads).filter(|_| !reads.iter().any(decides));
                writes.iter().for_each(|&slot| {
                    thread.set_doubt(slot, doubt.map(|it| Doubt { is_computed: true, ..it }))
                });
            }
            Flow::Use { reads, writes } => {
                let doubt = first(thread, reads);
                writes.iter().for_each(|&slot| thread.set_doubt(slot, None));
                doubt.into_iter().for_each(|doubt| self.report_use(doubt));
            }
        }
    }

    /// After a load into `slots`, which share its bytes evenly.
    pub fn follow_load(
        &mut self,
        access: Access,
        address: u64,
        target: Target,
        slots: impl ExactSizeIterator<Item = Slot>,
    ) {
        let (Some(checks), size) = (&self.block.checks, access.size / slots.len()) else { return };
        let (written, stored, offset) = match target {
            Target::Argument(_) => return,
            Target::Local(offset) => (None, Some(&self.thread.doubts.stack), offset),
            Target::Shared(offset) => (Some(&checks.written), Some(&checks.doubts), offset),
            Target::Global(place) => (
                place.allocation.written.as_deref(),
                None,
                (place.address - place.allocation.base) as usize,
            ),
        };
        let mut found = Vec::new();
        for (slot, at) in slots.zip((0..).step_by(size)) {
            let start = offset + at;
            // Copies of structures read their padding, so one written byte is enough.
            if written.is_some_and(|written| !written.any(start as u64..(start + size) as u64)) {
                found.push((slot, self.doubt_here(Access { size, ..access }, address + at as u64)));
            } else if let Some(stored) =
                stored.filter(|it| !it.is_empty() && it.contains_key(&(start + size - 1)))
            {
                found.extend(stored.get(&start).map(|&doubt| (slot, doubt)));
            }
        }
        found.into_iter().for_each(|(slot, doubt)| self.thread.set_doubt(slot, Some(doubt)));
    }

    /// After a store from `slots`.
    pub fn follow_store(
        &mut self,
        size: usize,
        target: Target,
        slots: impl ExactSizeIterator<Item = Slot>,
    ) {
        if self.thread.doubts.registers.is_empty() {
            return;
        }
        let doubts: Vec<_> = slots.map(|slot| self.thread.doubt(slot)).collect();
        let (stored, offset) = match (target, &mut self.block.checks) {
            (Target::Local(offset), _) => (&mut self.thread.doubts.stack, offset),
            (Target::Shared(offset), Some(checks)) => (&mut checks.doubts, offset),
            _ => {
                // A vector that is partly copied from nothing may be a structure with its padding.
                let is_whole = doubts.iter().all(Option::is_some);
                let first = doubts.iter().flatten().find(|doubt| is_whole || doubt.is_computed);
                return first.into_iter().for_each(|&doubt| self.report_use(doubt));
            }
        };
        stored.extend(
            (0..size).filter_map(|at| Some((offset + at, doubts[at * doubts.len() / size]?))),
        );
    }

    /// For a read by the current instruction.
    pub fn doubt_here(&self, access: Access, address: u64) -> Doubt {
        Doubt {
            span: self.thread.span(),
            thread: self.thread.index,
            access,
            address,
            is_computed: false,
        }
    }

    pub fn report_use(&self, doubt: Doubt) {
        self.block.grid.note((Kind::Uninitialized, [doubt.span.start, 0]), || {
            let (space, memory) = self.describe(doubt.access.space, doubt.address);
            let action = format!("{}-byte read", doubt.access.size);
            let events = match doubt.span == self.thread.span() {
                true => vec![self.event(action)],
                false => {
                    let read = Event {
                        action,
                        block: self.block.index,
                        thread: doubt.thread,
                        stack: vec![doubt.span],
                    };
                    vec![read, self.event("use of the value")]
                }
            };
            Finding::new(
                Kind::Uninitialized,
                format!("read of uninitialized {space} memory"),
                events,
            )
            .in_memory(memory)
        });
    }
}

/// After `op` has been computed in `exchange`, and before its threads go on. A shuffle moves each
/// doubt with its value, and anything else spreads one to all.
pub fn follow_exchange(op: &Collective, exchange: &Exchange, threads: &mut [Thread]) {
    let lanes = each_bit(exchange.lanes);
    if op.qualifiers.0.family() == Ok("Matrices")
        || lanes.clone().all(|lane| threads[lane].doubts.registers.is_empty())
    {
        return;
    }
    let own = |thread: &Thread<'_>, pick: fn(&Collective) -> &[Slot]| match thread.status {
        Status::InWarp { op, .. } => pick(op).to_vec(),
        _ => Vec::new(),
    };
    let mut doubts = [None; LANES];
    for lane in lanes.clone() {
        doubts[lane] = own(&threads[lane], |op| &op.inputs)
            .first()
            .and_then(|&slot| threads[lane].doubt(slot));
    }
    let sources = (op.qualifiers.0 == Opcode::Shfl).then(|| {
        let mut numbers = Exchange { skew: 0, ..exchange.clone() };
        numbers.inputs[0] = std::array::from_fn(|lane| lane as u64 + 1);
        (op.compute)(&mut numbers);
        numbers.outputs[0]
    });
    let any = doubts.iter().flatten().next().copied();
    for lane in lanes {
        let mut doubt =
            sources.map_or(any, |sources| doubts[(sources[lane] as usize).checked_sub(1)?]);
        own(&threads[lane], |op| &op.outputs)
            .into_iter()
            .for_each(|slot| threads[lane].set_doubt(slot, doubt.take()));
    }
}
