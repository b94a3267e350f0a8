//! Stores that a barrier passes.
//!
//! A barrier does not wait for stores. That is harmless until another wave reads what was stored,
//! so each wave notes the stores that it has not waited for, and hands them over when it arrives.

use std::collections::VecDeque;
use std::hash::{Hash, Hasher};

use super::address::Places;
use crate::fault::Fault;
use crate::isa::Wave;
use crate::isa::wave::{WIDTH, lanes_of};
use crate::rules::Rule;

/// How many stores of each kind a wave remembers.
const REMEMBERED: usize = 32;

struct Store {
    addresses: [u64; WIDTH],
    lanes: u32,
    bytes: u32,
}

/// A wave's stores since it last waited for their kind.
#[derive(Default)]
pub struct Unsettled {
    lds: VecDeque<Store>,
    global: VecDeque<Store>,
    /// Whether the caches may hold back some.
    pub held: bool,
}

/// What a wave does next does not depend on it.
impl Hash for Unsettled {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl Unsettled {
    /// Global stores keep their order within a compute unit, so they count only if `spread`.
    #[inline(always)]
    pub fn note(&mut self, places: &Places, bytes: u32, spread: bool) {
        let global = if spread { places.global } else { 0 };
        for (log, lanes) in
            [(&mut self.lds, places.active & !places.global), (&mut self.global, global)]
        {
            if lanes != 0 {
                if log.len() == REMEMBERED {
                    log.pop_front();
                }
                log.push_back(Store { addresses: places.addresses, lanes, bytes });
            }
        }
    }

    pub fn settle(&mut self, lds: bool, global: bool) {
        if lds {
            self.lds.clear();
        }
        if global {
            self.global.clear();
        }
    }
}

/// A store that was not waited for when its wave came to a barrier.
pub struct Passed {
    store: Store,
    span: (u64, u64),
    wave: u32,
    /// The offset of the barrier in the code object.
    barrier: u64,
}

fn span(addresses: &[u64; WIDTH], lanes: u32, bytes: u32) -> (u64, u64) {
    let starts = lanes_of(lanes.into()).map(|lane| addresses[lane]);
    starts.fold((u64::MAX, 0), |(low, high), at| (low.min(at), high.max(at + u64::from(bytes))))
}

impl Passed {
    /// Takes the stores of a wave that has arrived at a barrier.
    pub fn take(wave: &mut Wave, barrier: u64) -> impl Iterator<Item = Passed> {
        let (Unsettled { lds, global, .. }, slot) = (&mut wave.unsettled, wave.slot);
        lds.drain(..).chain(global.drain(..)).map(move |store| {
            let span = span(&store.addresses, store.lanes, store.bytes);
            Passed { store, span, wave: slot, barrier }
        })
    }

    /// Whether a load keeps clear of what other waves' stores may not have written yet.
    #[inline(never)]
    pub fn check(
        all: &[Passed],
        wave: &Wave,
        half: usize,
        places: &Places,
        bytes: u32,
    ) -> Result<(), Box<Fault>> {
        let (low, high) = span(&places.addresses, places.active, bytes);
        for passed in
            all.iter().filter(|it| it.wave != wave.slot && it.span.0 < high && low < it.span.1)
        {
            let Passed { store, wave, barrier, .. } = passed;
            let clashes = |lane: &usize| {
                let read = places.addresses[*lane];
                let mut written = lanes_of(store.lanes.into()).map(|lane| store.addresses[lane]);
                written.any(|at| at < read + u64::from(bytes) && read < at + u64::from(store.bytes))
            };
            if let Some(lane) = lanes_of(places.active.into()).find(clashes) {
                let how = format!(
                    "this reads what wave {wave} stored, but that wave did not wait for its store \
                     before the barrier at {barrier:#x}"
                );
                return Err(Rule::BarrierWait.broken(Some(half * WIDTH + lane), &how));
            }
        }
        Ok(())
    }
}
