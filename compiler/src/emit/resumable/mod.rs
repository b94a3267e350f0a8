//! The lowering for kernels whose lanes may wait for each other across branches.
//!
//! The kernel becomes a loop of sweeps. In a sweep each runnable lane goes on from its resume point
//! until it ends or must wait; an instruction whose partners are all at hand does not wait. A lane
//! that waits saves its live registers in scratch memory and is parked. Between sweeps the
//! scheduler completes the operations whose lanes are all parked, wherever each of them stands.

mod chain;
mod parking;
mod waiting;

use std::ops::Range;

use inkwell::basic_block::BasicBlock;
use ptx_parser::tree::{Problem, Reg};

use self::chain::{Chain, Step};
use self::waiting::copy_operands;
use super::Emitter;
use super::registers::Place;
use crate::flow::effects::{self};
use crate::flow::{BlockId, End, Graph, ResumePoints, Routine, live_in};
use crate::ir::{Ir, Val};
use crate::lower::CountedBarriers;

/// The step of a lane that has nothing more to do: in this sweep if it is its `next`, and ever if
/// it is its `point`.
const NO_STEP: usize = u32::MAX as usize;
/// A lane's `waiting` when it can run.
const NOTHING: u32 = 0;

pub struct Scheduler<'a, 'k> {
    graph: &'k Graph,
    points: &'k ResumePoints,
    live: Vec<Vec<Reg>>,
    chain: Chain,
    /// The step that a lane runs next in this sweep.
    next: Place<'a>,
    /// The step at which it starts the next sweep.
    point: Place<'a>,
    waiting: Place<'a>,
    /// The lanes of the wave that had not ended when the sweep began.
    alive: Place<'a>,
}

impl<'a, 'k> Scheduler<'a, 'k> {
    pub fn new(
        ir: &'a Ir<'a>,
        routine: &Routine,
        graph: &'k Graph,
        points: &'k ResumePoints,
        is_direct: &mut [bool],
    ) -> Self {
        let word = || Place::in_slot(ir.int(32));
        let (live, chain) = (live_in(routine, graph), Chain::new(routine, graph, points));
        let scheduler = Scheduler {
            graph,
            points,
            live,
            chain,
            next: word(),
            point: word(),
            waiting: word(),
            alive: Place::in_slot(ir.int(ir.target.wave_size())),
        };
        scheduler
            .crossing(0..scheduler.chain.steps.len())
            .into_iter()
            .for_each(|register| is_direct[register.index()] = false);
        scheduler
    }

    /// The registers that are live where one of `steps` starts.
    fn crossing(&self, steps: Range<usize>) -> Vec<Reg> {
        let mut registers = Vec::new();
        for step in &self.chain.steps[steps] {
            registers.extend(match step {
                Step::AfterWait(block) | Step::AtSpin(block) => &self.live[*block],
                Step::Segment(blocks) => &self.live[blocks[0]],
            });
        }
        registers.sort_unstable();
        registers.dedup();
        registers
    }

    /// Tells LLVM that no lane needs what `registers` hold, or it would keep them around a loop.
    fn forget(emitter: &Emitter<'a, '_>, registers: impl IntoIterator<Item = Reg>) {
        let places =
            registers.into_iter().flat_map(|register| emitter.registers[register.index()].places());
        places.for_each(|place| place.set(emitter.ir.poison(place.ty)));
    }

    pub fn emit(&self, emitter: &Emitter<'a, '_>) -> Result<(), Problem> {
        let (ir, all) = (emitter.ir, 0..self.chain.steps.len());
        let stops = self.points.waits.keys().chain(&self.points.spins);
        let frame_bytes =
            stops.map(|block| self.saved(emitter, *block).last().map_or(0, |(_, at)| at + 16));
        let frame = ir.slot(ir.bytes(frame_bytes.max().unwrap_or(0).into()), 4);
        let barriers = self
            .points
            .kinds
            .iter()
            .any(effects::is_counted_barrier)
            .then(|| CountedBarriers::start(emitter.shared));
        self.alive.set(ir.wave_ballot(ir.bool(true)));
        let sweep = ir.block();
        ir.jump(sweep);
        ir.enter(sweep);
        Self::forget(emitter, self.crossing(all.clone()));
        self.next.set(self.point.get(ir).unless(self.waiting.get(ir).ne(NOTHING), NO_STEP));
        self.steps(emitter, frame, all, 0)?;
        self.complete_operations(emitter, barriers.as_ref())?;
        ir.jump(sweep);
        Ok(())
    }

    /// Builds `steps`, of whose loops those from `first_loop` on are still to be opened. The pins
    /// keep LLVM from turning the chain back into jumps.
    fn steps(
        &self,
        emitter: &Emitter<'a, '_>,
        frame: Val<'a>,
        mut steps: Range<usize>,
        first_loop: usize,
    ) -> Result<(), Problem> {
        let ir = emitter.ir;
        while !steps.is_empty() {
            let (next, body, after) = (self.next.get(ir).pinned(), ir.block(), ir.block());
            self.next.set(next);
            let opening = self
                .chain
                .loops
                .iter()
                .enumerate()
                .skip(first_loop)
                .find(|(_, (inner, _))| inner.start == steps.start);
            let built =
                opening.map_or(steps.start..steps.start + 1, |(_, (inner, _))| inner.clone());
            ir.branch((next - built.start).ult(built.len()), body, after);
            ir.enter(body);
            if let Some((at, (_, head))) = opening {
                let mut is_written = vec![false; emitter.registers.len()];
                for (block, _) in emitter
                    .routine
                    .blocks
                    .iter()
                    .zip(&self.chain.step_of)
                    .filter(|(_, step)| built.contains(step))
                {
                    block.instructions.iter().for_each(|it| {
                        it.each_written(|register| is_written[register.index()] = true)
                    });
                }
                let is_stale = |register: &Reg| {
                    is_written[register.index()]
                        && self.live[*head].binary_search(register).is_err()
                };
                Self::forget(emitter, self.crossing(built.clone()).into_iter().filter(is_stale));
                self.steps(emitter, frame, built.clone(), at + 1)?;
                ir.branch(self.next.get(ir).pinned().eq(self.chain.step_of[*head]), body, after);
            } else {
                self.step(emitter, frame, built.start, after)?;
            }
            ir.enter(after);
            steps.start = built.end;
        }
        Ok(())
    }

    fn step(
        &self,
        emitter: &Emitter<'a, '_>,
        frame: Val<'a>,
        step: usize,
        after: BasicBlock<'a>,
    ) -> Result<(), Problem> {
        let ir = emitter.ir;
        let target = match &self.chain.steps[step] {
            Step::Segment(blocks) => return self.segment(emitter, frame, blocks, after),
            Step::AtSpin(head) => {
                self.restore(emitter, frame, *head);
                *head
            }
            Step::AfterWait(block) => {
                self.restore(emitter, frame, *block);
                if let Some(kind) = self.points.waits[block] {
                    copy_operands(
                        emitter,
                        &self.points.kinds[kind],
                        &emitter.routine.blocks[*block].instructions[0],
                        true,
                    );
                }
                self.graph.successors[*block][0]
            }
        };
        self.next.set(ir.u32(self.chain.step_of[target] as u32));
        ir.jump(after);
        Ok(())
    }

    fn segment(
        &self,
        emitter: &Emitter<'a, '_>,
        frame: Val<'a>,
        blocks: &[BlockId],
        after: BasicBlock<'a>,
    ) -> Result<(), Problem> {
        let (ir, step) = (emitter.ir, self.chain.step_of[blocks[0]]);
        // A register is live at the start if a guard or a branch can skip its first write.
        let unwritten = self.live[0].iter().filter(|_| blocks[0] == 0);
        unwritten
            .flat_map(|register| emitter.registers[register.index()].places())
            .for_each(|place| place.set(ir.zero(place.ty)));
        ir.jump(emitter.block(blocks[0]));
        for &id in blocks {
            ir.enter(emitter.block(id));
            let block = &emitter.routine.blocks[id];
            match self.points.waits.get(&id) {
                Some(kind) => self.wait(emitter, frame, id, *kind, after)?,
                None => block
                    .instructions
                    .iter()
                    .try_for_each(|instruction| emitter.instruction(instruction))?,
            }
            let yields =
                |to: BlockId| self.points.spins.contains(&to) && self.graph.is_back_edge(id, to);
            let is_kept_loop = |to: BlockId| self.chain.loops.iter().any(|(_, head)| *head == to);
            let leaves = |to: &&BlockId| {
                self.chain.step_of[**to] != step || yields(**to) || is_kept_loop(**to)
            };
            let exits: Vec<_> = self.graph.successors[id]
                .iter()
                .filter(leaves)
                .map(|to| (*to, ir.block()))
                .collect();
            let target = |to| {
                exits
                    .iter()
                    .find(|(exit, _)| *exit == to)
                    .map_or_else(|| emitter.block(to), |(_, block)| *block)
            };
            emitter.end(id, target, || self.leave_sweep(ir, NO_STEP, NOTHING));
            if matches!(block.end, End::Return | End::Exit) {
                ir.jump(after);
            }
            for (to, exit) in exits {
                ir.enter(exit);
                if yields(to) {
                    self.park(
                        emitter,
                        frame,
                        to,
                        self.chain.resume_step(to, |it| matches!(it, Step::AtSpin(_))),
                        NOTHING,
                    );
                } else {
                    self.next.set(ir.u32(self.chain.step_of[to] as u32));
                }
                ir.jump(after);
            }
        }
        Ok(())
    }
}
