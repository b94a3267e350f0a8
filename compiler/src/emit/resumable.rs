//! The lowering for kernels whose lanes may wait for each other across branches.
//!
//! The kernel becomes a loop of sweeps. In a sweep each runnable lane goes on from its resume point
//! until it ends or must wait; an instruction whose partners are all at hand does not wait. A lane
//! that waits saves its live registers in scratch memory and is parked. Between sweeps the
//! scheduler completes the operations whose lanes are all parked, wherever each of them stands.
//!
//! A resuming lane enters a loop through a gate before its head, so the graph stays reducible.

use std::collections::BTreeMap;

use inkwell::basic_block::BasicBlock;
use ptx_parser::isa::Mod;
use ptx_parser::tree::{Instruction, Operand, Problem, Reg};

use super::Emitter;
use super::registers::Place;
use crate::flow::effects::{self, Wait};
use crate::flow::{BlockId, Graph, Loop, ResumePoints, Routine, live_in};
use crate::ir::{Ir, Val};
use crate::lower::CountedBarriers;

/// Values of a lane's `point`. A point in block `b` is `2b + 2`, or `2b + 3` for a loop's head.
const RUNNING: u32 = 0;
const ENDED: u32 = 1;
/// Values of a lane's `waiting`. Kind `k` is `2k + 2`, and `2k + 3` once it has arrived at a
/// counted barrier.
const NOTHING: u32 = 0;
const WHOLE_WARP: u32 = 1;

pub struct Scheduler<'a, 'k> {
    graph: &'k Graph,
    points: &'k ResumePoints,
    live: Vec<Vec<Reg>>,
    /// Each resume point's block, and the code that restores its registers.
    stubs: BTreeMap<u32, (BlockId, BasicBlock<'a>)>,
    /// The loops that hold a resume point, outer ones first, with their gates.
    gates: Vec<(Loop, BasicBlock<'a>)>,
    schedule: BasicBlock<'a>,
    point: Place<'a>,
    waiting: Place<'a>,
    /// The lanes of the wave that had not ended when the sweep began.
    alive: Place<'a>,
}

fn wait_point(block: BlockId) -> u32 {
    2 * block as u32 + 2
}

fn spin_point(head: BlockId) -> u32 {
    wait_point(head) + 1
}

fn kind_code(kind: usize) -> u32 {
    2 * kind as u32 + 2
}

impl<'a, 'k> Scheduler<'a, 'k> {
    pub fn new(
        ir: &'a Ir<'a>,
        routine: &Routine,
        graph: &'k Graph,
        points: &'k ResumePoints,
        is_direct: &mut [bool],
    ) -> Self {
        let waits = points.waits.keys().map(|block| (wait_point(*block), *block));
        let spins = points.spins.iter().map(|head| (spin_point(*head), *head));
        let stubs: BTreeMap<_, _> =
            waits.chain(spins).map(|(point, block)| (point, (block, ir.block()))).collect();
        let live = live_in(routine, graph);
        for (block, _) in stubs.values() {
            live[*block].iter().for_each(|register| is_direct[register.index()] = false);
        }
        // These are written in two places: by their instruction, and on resuming after it.
        for block in points.waits.keys() {
            routine.blocks[*block].instructions[0]
                .each_written(|register| is_direct[register.index()] = false);
        }
        if !graph.is_reducible() {
            is_direct.fill(false);
        }
        let holds_a_point = |it: &Loop| stubs.values().any(|(block, _)| it.contains(*block));
        Scheduler {
            gates: graph
                .loops()
                .into_iter()
                .filter(holds_a_point)
                .map(|it| (it, ir.block()))
                .collect(),
            graph,
            points,
            live,
            stubs,
            schedule: ir.block(),
            point: Place::in_slot(ir.int(32)),
            waiting: Place::in_slot(ir.int(32)),
            alive: Place::in_slot(ir.int(ir.target.wave_size())),
        }
    }

    pub fn emit(&self, emitter: &Emitter<'a, '_>) -> Result<(), Problem> {
        let ir = emitter.ir;
        let frame_bytes = self
            .stubs
            .values()
            .map(|(block, _)| self.saved(emitter, *block).last().map_or(0, |(_, at)| at + 16));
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
        self.dispatch(emitter, sweep);

        for &id in &self.graph.order {
            ir.enter(emitter.block(id));
            let block = &emitter.routine.blocks[id];
            match self.points.waits.get(&id) {
                Some(kind) => self.wait(emitter, frame, id, *kind)?,
                None => block
                    .instructions
                    .iter()
                    .try_for_each(|instruction| emitter.instruction(instruction))?,
            }
            let yields: Vec<_> = (block.end.successors().into_iter())
                .filter(|to| self.points.spins.contains(to) && self.graph.is_back_edge(id, *to))
                .map(|head| (head, ir.block()))
                .collect();
            let target = |to| {
                yields
                    .iter()
                    .find(|(head, _)| *head == to)
                    .map_or_else(|| self.entrance(emitter, to), |(_, block)| *block)
            };
            emitter.end(&block.end, target, || self.leave_sweep(ir, ENDED, NOTHING));
            for (head, block) in yields {
                ir.enter(block);
                self.park(emitter, frame, head, spin_point(head), NOTHING);
            }
        }
        for head in &self.points.spins {
            self.restore(emitter, frame, spin_point(*head));
            ir.jump(emitter.block(*head));
        }
        ir.enter(self.schedule);
        self.complete_operations(emitter, barriers.as_ref())?;
        ir.jump(sweep);
        Ok(())
    }

    fn entrance(&self, emitter: &Emitter<'a, '_>, block: BlockId) -> BasicBlock<'a> {
        self.gates
            .iter()
            .find(|(it, _)| it.head == block)
            .map_or_else(|| emitter.block(block), |(_, gate)| *gate)
    }

    /// Sends each runnable lane to its resume point, through the gates of the loops around that.
    fn dispatch(&self, emitter: &Emitter<'a, '_>, sweep: BasicBlock<'a>) {
        let ir = emitter.ir;
        let mut cases = vec![Vec::new(); self.gates.len() + 1];
        for (point, (block, stub)) in &self.stubs {
            let mut from = 0;
            for (at, (_, gate)) in
                self.gates.iter().enumerate().filter(|(_, (it, _))| it.contains(*block))
            {
                cases[std::mem::replace(&mut from, at + 1)].push((u64::from(*point), *gate));
            }
            cases[from].push((u64::from(*point), *stub));
        }
        let mut cases = cases.into_iter();
        ir.enter(sweep);
        // Without this, LLVM would keep every saved register alive around the whole loop.
        for (block, _) in self.stubs.values() {
            self.saved(emitter, *block)
                .iter()
                .for_each(|(place, _)| place.set(ir.poison(place.ty)));
        }
        let start = ir.block();
        let point = self.point.get(ir).unless(self.waiting.get(ir).ne(NOTHING), ENDED);
        ir.switch(
            point,
            cases.next().unwrap_or_default().into_iter().chain([(RUNNING.into(), start)]),
            self.schedule,
        );
        ir.enter(start);
        // A register may be live only because a guard or a branch can skip its first write.
        for place in
            self.live[0].iter().flat_map(|register| emitter.registers[register.index()].places())
        {
            place.set(ir.zero(place.ty));
        }
        ir.jump(emitter.block(0));
        for ((it, gate), cases) in self.gates.iter().zip(cases) {
            ir.enter(*gate);
            ir.switch(self.point.get(ir).pinned(), cases, emitter.block(it.head));
        }
    }

    /// The places that are live at the start of `block`, each with its offset in the frame.
    fn saved<'e>(&self, emitter: &'e Emitter<'a, '_>, block: BlockId) -> Vec<(&'e Place<'a>, u32)> {
        let mut end = 0;
        let places = self.live[block]
            .iter()
            .flat_map(|register| emitter.registers[register.index()].places());
        let lay_out = |place: &'e Place<'a>| {
            let bytes = emitter.ir.zero(place.ty).bits().next_multiple_of(32) / 8;
            end += bytes;
            (place, end - bytes)
        };
        places.map(lay_out).collect()
    }

    fn leave_sweep(&self, ir: &'a Ir<'a>, point: u32, waiting: u32) {
        self.point.set(ir.u32(point));
        self.waiting.set(ir.u32(waiting));
        ir.jump(self.schedule);
    }

    /// The frame is volatile so that it stays in memory, off the registers of running lanes.
    fn park(
        &self,
        emitter: &Emitter<'a, '_>,
        frame: Val<'a>,
        block: BlockId,
        point: u32,
        waiting: u32,
    ) {
        for (place, offset) in self.saved(emitter, block) {
            frame.offset(offset).store(place.get(emitter.ir), 4);
            emitter.ir.make_last_volatile();
        }
        self.leave_sweep(emitter.ir, point, waiting);
    }

    fn restore(&self, emitter: &Emitter<'a, '_>, frame: Val<'a>, point: u32) {
        let (ir, (block, stub)) = (emitter.ir, self.stubs[&point]);
        ir.enter(stub);
        self.point.set(ir.u32(RUNNING));
        for (place, offset) in self.saved(emitter, block) {
            let value = frame.offset(offset).load(place.ty, 4);
            ir.make_last_volatile();
            place.set(value);
        }
    }

    /// Whether all the lanes that `instruction` waits for are active. `site` tells `.aligned`
    /// instructions apart.
    fn is_complete(
        &self,
        emitter: &Emitter<'a, '_>,
        instruction: Option<&Instruction>,
        site: Val<'a>,
    ) -> Val<'a> {
        let (ir, alive) = (emitter.ir, self.alive.get(emitter.ir));
        match instruction.map(|it| (it, effects::wait(it))) {
            Some((it, Some(Wait::Members))) => {
                let members = emitter.site(it).int(it.operands.len() - 1);
                (members & ir.own_warp(alive) & !ir.lanes_alike(members)).eq(0)
            }
            Some((it, Some(Wait::Barrier))) if !effects::is_counted_barrier(it) => {
                ir.wave_ballot(ir.bool(true)).eq(alive)
            }
            _ => ir.lanes_alike(site).eq(ir.own_warp(alive)),
        }
    }

    /// Builds a block that holds one waiting instruction, and its resume point.
    fn wait(
        &self,
        emitter: &Emitter<'a, '_>,
        frame: Val<'a>,
        block: BlockId,
        kind: Option<usize>,
    ) -> Result<(), Problem> {
        let (ir, point) = (emitter.ir, wait_point(block));
        let instruction = &emitter.routine.blocks[block].instructions[0];
        let (run, stop, after) = (ir.block(), ir.block(), ir.block());
        let copy = |from: &Instruction, to: &Instruction, is_written: bool| {
            let pairs = from
                .operands
                .iter()
                .zip(&to.operands)
                .filter(|(it, _): &(&Operand, _)| it.is_written == is_written);
            pairs.for_each(|(from, to)| emitter.write_elements(to, emitter.read_elements(from)));
        };
        let is_counted = effects::is_counted_barrier(instruction);
        ir.branch(
            if is_counted {
                ir.bool(false)
            } else {
                self.is_complete(emitter, Some(instruction), ir.u32(point))
            },
            run,
            stop,
        );

        ir.enter(stop);
        kind.into_iter().for_each(|kind| copy(instruction, &self.points.kinds[kind], false));
        self.park(emitter, frame, block, point, kind.map_or(WHOLE_WARP, kind_code));

        self.restore(emitter, frame, point);
        kind.into_iter().for_each(|kind| copy(&self.points.kinds[kind], instruction, true));
        ir.jump(if kind.is_some() { after } else { run });

        ir.enter(run);
        if !is_counted {
            emitter.instruction(instruction)?;
        }
        ir.jump(after);
        ir.enter(after);
        Ok(())
    }

    fn complete_operations(
        &self,
        emitter: &Emitter<'a, '_>,
        barriers: Option<&CountedBarriers<'a>>,
    ) -> Result<(), Problem> {
        let ir = emitter.ir;
        // The pin keeps LLVM from leading an ending lane straight out of the loop, which would
        // put off its last stores until all lanes have ended.
        let point = self.point.get(ir).pinned();
        self.point.set(point);
        barriers.into_iter().for_each(|barriers| barriers.note_ended(point.eq(ENDED)));
        let (end, stay) = (ir.block(), ir.block());
        ir.branch(point.eq(ENDED), end, stay);
        ir.enter(end);
        ir.ret(None);
        ir.enter(stay);
        self.alive.set(ir.wave_ballot(ir.bool(true)));

        let mut outcome = Ok(());
        let go_on = |code: u32| self.waiting.set(ir.u32(code));
        let when_waiting =
            |code: u32, body: &mut dyn FnMut()| ir.when(self.waiting.get(ir).eq(code), body);
        for (kind, instruction) in self.points.kinds.iter().enumerate() {
            let (code, site) = (kind_code(kind), emitter.site(instruction));
            let barriers = barriers.filter(|_| effects::is_counted_barrier(instruction));
            when_waiting(code, &mut || {
                ir.when(
                    self.is_complete(emitter, Some(instruction), ir.u32(0)),
                    || match barriers {
                        Some(barriers) => {
                            barriers.arrive(site);
                            go_on(if instruction.has(Mod::Arrive) { NOTHING } else { code + 1 });
                        }
                        None => {
                            outcome = std::mem::replace(&mut outcome, Ok(()))
                                .and(emitter.instruction(instruction));
                            go_on(NOTHING);
                        }
                    },
                );
            });
            if let Some(barriers) = barriers.filter(|_| !instruction.has(Mod::Arrive)) {
                when_waiting(code + 1, &mut || barriers.when_released(site, || go_on(NOTHING)));
            }
        }
        if self.points.waits.values().any(Option::is_none) {
            when_waiting(WHOLE_WARP, &mut || {
                ir.when(self.is_complete(emitter, None, point), || go_on(NOTHING))
            });
        }
        outcome
    }
}
