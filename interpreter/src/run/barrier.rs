//! A block's sixteen barriers (the manual's 9.7.13.1). Threads arrive as whole warps, and those
//! that have exited are not waited for.

use super::block::Block;
use super::thread::Status;
use crate::code::{LANES, Reduction};
use crate::finding::Event;
use crate::sanitize::Link;
use crate::word::each_bit;
use crate::{Finding, Kind};

#[derive(Clone, Copy, Default)]
struct Phase {
    /// The warps that have arrived, and how many arrivals that makes.
    warps: u32,
    arrivals: usize,
    /// `None` is all of the block's.
    needed: Option<usize>,
    /// Whether some thread arrived and went on.
    has_passers: bool,
    released: Link,
}

#[derive(Default)]
pub struct Barriers {
    phases: [Phase; 16],
    /// For the sanitizer: one exited thread for each write that was some thread's last.
    exits: Vec<Event>,
    /// A barrier that the first so many `exits` did not come to.
    missed: Option<(Event, usize)>,
    /// The earliest of the different instructions at which warps have met.
    mismatched: Option<Event>,
}

impl Block<'_> {
    /// Counts the warp in if all its threads are at one barrier. Says whether any of them goes on.
    pub fn arrive(&mut self, warp: usize) -> bool {
        let live = self.live_lanes(warp);
        let Some(first) = each_bit(live).next().map(|lane| warp * LANES + lane) else {
            return false;
        };
        let Status::AtBarrier { op, id, is_counted: false } = self.threads[first].status else {
            return false;
        };
        if live
            != self.lanes_where(
                warp,
                |it| matches!(it.status, Status::AtBarrier { id: its, .. } if its == id),
            )
        {
            return false;
        }
        let count = op.threads.map(|count| self.threads[first].registers[count] as usize / LANES);
        let phase = &mut self.barriers.phases[id];
        (phase.warps, phase.arrivals, phase.needed) =
            (phase.warps | 1 << warp, phase.arrivals + 1, count.filter(|&it| it != 0));
        if let Some(checks) = &mut self.state.checks {
            if phase.needed.is_some() {
                checks.order.meet_in_warp(warp, u32::MAX);
                phase.released = checks.order.release(first, phase.released);
            }
            self.check_alignment(warp, first);
        }
        let mut goes_on = false;
        for lane in each_bit(live) {
            let thread = &mut self.threads[warp * LANES + lane];
            if let Status::AtBarrier { op, .. } = thread.status {
                thread.status = if op.waits {
                    Status::AtBarrier { op, id, is_counted: true }
                } else {
                    Status::Ready
                };
                goes_on |= !op.waits;
            }
        }
        self.barriers.phases[id].has_passers |= goes_on;
        if self.barriers.phases[id].arrivals
            >= self.barriers.phases[id].needed.unwrap_or(self.warps())
        {
            self.release(id);
        }
        goes_on
    }

    /// Completes the barriers that wait only for warps that have exited.
    pub fn release_for_exits(&mut self) {
        for id in 0..self.barriers.phases.len() {
            let Phase { warps, arrivals, needed, .. } = self.barriers.phases[id];
            let absent = (0..self.warps()).filter(|warp| warps >> warp & 1 == 0);
            if arrivals > 0
                && arrivals + absent.clone().count() >= needed.unwrap_or(0)
                && absent.into_iter().all(|warp| self.live_lanes(warp) == 0)
            {
                self.release(id);
            }
        }
    }

    fn release(&mut self, id: usize) {
        let phase = std::mem::take(&mut self.barriers.phases[id]);
        let waits_here = |status| matches!(status, Status::AtBarrier { id: its, is_counted: true, .. } if its == id);
        let waiting: Vec<_> =
            (0..self.threads.len()).filter(|&at| waits_here(self.threads[at].status)).collect();
        let is_whole =
            !phase.has_passers && phase.arrivals >= phase.needed.map_or(0, |_| self.warps());
        if let Some(checks) = &mut self.state.checks {
            match is_whole {
                true => checks.order.meet_in_block(),
                false => checks.order.acquire(waiting.iter().copied(), phase.released),
            }
            if phase.needed.is_none() {
                self.note_absences(&waiting);
            }
        }
        let reduction = |at: usize| match self.threads[at].status {
            Status::AtBarrier { op, .. } => op.reduction,
            _ => None,
        };
        let votes = |at: &&usize| {
            reduction(**at).is_some_and(|(_, vote, _)| self.threads[**at].registers[vote] != 0)
        };
        let ayes = waiting.iter().filter(votes).count();
        for &at in &waiting {
            let thread = &mut self.threads[at];
            if let Status::AtBarrier { op, .. } =
                std::mem::replace(&mut thread.status, Status::Ready)
                && let Some((reduction, _, result)) = op.reduction
            {
                thread.registers[result] = match reduction {
                    Reduction::Count => ayes as u64,
                    Reduction::All => (ayes == waiting.len()).into(),
                    Reduction::Any => (ayes > 0).into(),
                };
            }
            (thread.looped_from, thread.last_write) = (0, None);
        }
    }

    fn is_at_aligned_barrier(&self, thread: usize) -> bool {
        matches!(self.threads[thread].status, Status::AtBarrier { op, .. } if op.is_aligned)
    }

    /// The threads of a warp must all be at the same `.aligned` instruction.
    fn check_alignment(&self, warp: usize, first: usize) {
        let site = |thread: usize| self.threads[thread].span().start;
        let mut threads = each_bit(self.live_lanes(warp)).map(|lane| warp * LANES + lane);
        let is_astray = |&it: &usize| {
            site(it) != site(first) && [it, first].iter().any(|&it| self.is_at_aligned_barrier(it))
        };
        if let Some(other) = threads.find(is_astray) {
            self.state.grid.note((Kind::DivergentBarrier, [site(first).min(site(other)), site(first).max(site(other))]), || {
                let message = "a barrier that not all threads reach: the threads of a warp are at different ones";
                let events = [first, other].map(|thread| self.event(thread, "a wait"));
                Finding::new(Kind::DivergentBarrier, message.into(), events.into())
            });
        }
    }

    /// Remembers a barrier of the whole block that exited threads did not come to.
    fn note_absences(&mut self, waiting: &[usize]) {
        let aligned = waiting.iter().copied().filter(|&thread| self.is_at_aligned_barrier(thread));
        let site = |thread: &usize| self.threads[*thread].span().start;
        let Some(earliest) = aligned.clone().min_by_key(site) else { return };
        if self.barriers.mismatched.is_none()
            && aligned.into_iter().any(|it| site(&it) != site(&earliest))
        {
            self.barriers.mismatched = Some(self.event(earliest, "a wait"));
        }
        if self.barriers.exits.len() > self.barriers.missed.as_ref().map_or(0, |missed| missed.1) {
            let barrier =
                self.barriers.mismatched.clone().unwrap_or_else(|| self.event(earliest, "a wait"));
            self.barriers.missed = Some((barrier, self.barriers.exits.len()));
        }
    }

    /// To return before a barrier is allowed. But if threads that passed it end with the same write
    /// as threads that did not, those went around it.
    pub fn note_exit(&mut self, thread: usize) {
        let Some(write) = self.threads[thread].last_write else { return };
        match (
            self.barriers.exits.iter().position(|exit| exit.stack == [write]),
            &self.barriers.missed,
        ) {
            (None, _) => {
                let exit =
                    Event { stack: vec![write], ..self.event(thread, "no wait, and then a write") };
                self.barriers.exits.push(exit);
            }
            (Some(exit), Some((barrier, count))) if exit < *count => {
                self.state.grid.note((Kind::DivergentBarrier, [barrier.stack[0].start, 0]), || {
                    let message = "a barrier that not all threads reach: some go around it";
                    Finding::new(
                        Kind::DivergentBarrier,
                        message.into(),
                        vec![barrier.clone(), self.barriers.exits[exit].clone()],
                    )
                });
            }
            _ => {}
        }
    }
}
