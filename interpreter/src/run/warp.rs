//! The threads of a warp meet: for a member mask, as a whole, or by converging.

use super::block::Block;
use super::doubts::follow_exchange;
use super::thread::{Status, Thread};
use crate::code::{Collective, LANES, Members};
use crate::finding::Stop;
use crate::word::each_bit;
use crate::{Finding, Kind};

/// Rounds for which lanes wait for the rest of their warp to converge with them.
const PATIENCE: u32 = 1024;

impl<'l> Block<'l> {
    pub fn lanes_where(&self, warp: usize, is_wanted: impl Fn(&Thread<'l>) -> bool) -> u32 {
        self.lanes(warp).iter().rfold(0, |lanes, thread| lanes << 1 | u32::from(is_wanted(thread)))
    }

    pub fn live_lanes(&self, warp: usize) -> u32 {
        self.lanes_where(warp, |thread| !matches!(thread.status, Status::Exited))
    }

    /// Runs a warp until each of its threads has had its turn, or waits for another warp.
    pub fn run_warp(&mut self, warp: usize, is_stuck: bool) -> Result<(), Stop> {
        loop {
            for lane in self.order(self.lanes(warp).len()) {
                if let Status::Ready = self.threads[warp * LANES + lane].status {
                    self.run_thread(warp * LANES + lane)?;
                }
            }
            if !(self.meet(warp) || self.converge(warp, is_stuck) || self.arrive(warp)) {
                return Ok(());
            }
        }
    }

    /// Completes each operation whose members have all come or exited.
    fn meet(&mut self, warp: usize) -> bool {
        let mut waiting = self.lanes_where(
            warp,
            |it| matches!(it.status, Status::InWarp { op, .. } if op.members != Members::Active),
        );
        let (live, mut has_met) = (self.live_lanes(warp), false);
        while let Some(first) = each_bit(waiting).next()
            && let Status::InWarp { op, members } = self.lanes(warp)[first].status
        {
            let present = self.lanes_where(warp, |thread| {
                matches!(thread.status, Status::InWarp { op: its, members: mask }
                    if mask == members && (std::ptr::eq(its, op) || its.qualifiers == op.qualifiers))
            });
            waiting &= !present;
            if members & live == present {
                self.check_wholeness(warp, op, present);
                self.complete(warp, op, present, members);
                has_met = true;
            }
        }
        has_met
    }

    fn check_wholeness(&self, warp: usize, op: &Collective, present: u32) {
        if op.members == Members::Warp && present != u32::MAX && self.state.checks.is_some() {
            let thread = warp * LANES + present.trailing_zeros() as usize;
            self.state.grid.note(
                (Kind::MemberMask, [self.threads[thread].span().start, 0]),
                || {
                    let message = format!(
                        "`{}` needs a whole warp, and has lanes {present:#010x}",
                        op.qualifiers.0.name()
                    );
                    Finding::new(Kind::MemberMask, message, vec![self.event(thread, "run")])
                },
            );
        }
    }

    /// `activemask` and the old forms of `shfl` and `vote` take the lanes that are converged. The
    /// manual allows any, but programs count on hardware, which brings lanes together where it can.
    /// So lanes wait until the others do, and those that are furthest behind go first.
    fn converge(&mut self, warp: usize, is_stuck: bool) -> bool {
        let converging = |thread: &Thread<'l>| match thread.status {
            Status::InWarp { op, .. } if op.members == Members::Active => Some(op),
            _ => None,
        };
        let calls =
            |thread: &Thread| thread.callers.iter().map(|caller| caller.next).collect::<Vec<_>>();
        let position = |thread: &&Thread| {
            [calls(thread), vec![thread.next.max(thread.looped_from), thread.next]].concat()
        };
        let last =
            self.lanes(warp).iter().filter(|it| converging(it).is_some()).min_by_key(position);
        let Some((op, path)) = last.and_then(|thread| Some((converging(thread)?, calls(thread))))
        else {
            return false;
        };
        let others_run = self.lanes_where(warp, |it| matches!(it.status, Status::Resting)) != 0;
        if others_run && !is_stuck && self.diverged_rounds[warp] < PATIENCE {
            self.diverged_rounds[warp] += 1;
            return false;
        }
        let present = self.lanes_where(warp, |it| {
            converging(it).is_some_and(|its| std::ptr::eq(its, op)) && calls(it) == path
        });
        self.diverged_rounds[warp] = 0;
        self.state.has_changed |= others_run && is_stuck;
        // `activemask` exchanges nothing, and so orders nothing.
        self.complete(warp, op, present, if op.inputs.is_empty() { 0 } else { present });
        true
    }

    /// Runs `op` for the lanes that are `present`, each with its own instruction's operands.
    fn complete(&mut self, warp: usize, op: &Collective, present: u32, ordered: u32) {
        let (exchange, threads) = (&mut self.exchange, &mut self.threads[warp * LANES..]);
        exchange.lanes = present;
        exchange.inputs.resize(op.inputs.len(), [0; LANES]);
        exchange.outputs.resize(op.outputs.len(), [0; LANES]);
        for lane in each_bit(present) {
            if let Status::InWarp { op, .. } = threads[lane].status {
                for (column, &slot) in exchange.inputs.iter_mut().zip(&op.inputs) {
                    column[lane] = threads[lane].registers[slot];
                }
            }
        }
        (op.compute)(exchange);
        if self.state.checks.is_some() {
            follow_exchange(op, exchange, threads);
        }
        for lane in each_bit(present) {
            let thread = &mut threads[lane];
            if let Status::InWarp { op, .. } = std::mem::replace(&mut thread.status, Status::Ready)
            {
                exchange
                    .outputs
                    .iter()
                    .zip(&op.outputs)
                    .for_each(|(column, &slot)| thread.registers[slot] = column[lane]);
            }
            thread.looped_from = 0;
        }
        self.state.checks.iter_mut().for_each(|checks| checks.order.meet_in_warp(warp, ordered));
    }
}
