//! Where lanes wait, and completing an operation once all its lanes have come.

use inkwell::basic_block::BasicBlock;
use ptx_parser::isa::Mod;
use ptx_parser::tree::{Instruction, Operand, Problem};

use super::chain::Step;
use super::{NO_STEP, NOTHING, Scheduler};
use crate::emit::Emitter;
use crate::flow::BlockId;
use crate::flow::effects::{self, Wait};
use crate::ir::Val;
use crate::lower::CountedBarriers;

/// A lane's `waiting` while its warp gathers for an `.aligned` instruction.
const WHOLE_WARP: u32 = 1;

/// A lane's `waiting` at an instruction of this kind; one more once it has arrived at a counted
/// barrier.
fn kind_code(kind: usize) -> u32 {
    2 * kind as u32 + 2
}

impl<'a> Scheduler<'a, '_> {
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

    /// Builds a block that is a resume point. A lane that must wait there goes to `after`.
    pub(super) fn wait(
        &self,
        emitter: &Emitter<'a, '_>,
        frame: Val<'a>,
        block: BlockId,
        kind: Option<usize>,
        after: BasicBlock<'a>,
    ) -> Result<(), Problem> {
        let (ir, instruction) = (emitter.ir, emitter.routine.blocks[block].instructions.first());
        let point = self
            .chain
            .resume_step(self.graph.successors[block][0], |it| matches!(it, Step::AfterWait(_)));
        let (run, stop) = (ir.block(), ir.block());
        let is_counted = instruction.is_some_and(effects::is_counted_barrier);
        ir.branch(
            if is_counted {
                ir.bool(false)
            } else {
                self.is_complete(emitter, instruction, ir.u32(0))
            },
            run,
            stop,
        );

        ir.enter(stop);
        if let Some((instruction, kind)) = instruction.zip(kind) {
            copy_operands(emitter, instruction, &self.points.kinds[kind], false);
        }
        self.park(emitter, frame, block, point, kind.map_or(WHOLE_WARP, kind_code));
        ir.jump(after);

        ir.enter(run);
        instruction
            .filter(|_| !is_counted)
            .map_or(Ok(()), |instruction| emitter.instruction(instruction))
    }

    pub(super) fn complete_operations(
        &self,
        emitter: &Emitter<'a, '_>,
        barriers: Option<&CountedBarriers<'a>>,
    ) -> Result<(), Problem> {
        let ir = emitter.ir;
        // The pin keeps LLVM from leading an ending lane straight out of the loop, which would
        // put off its last stores until all lanes have ended.
        let point = self.point.get(ir).pinned();
        self.point.set(point);
        barriers.into_iter().for_each(|barriers| barriers.note_ended(point.eq(NO_STEP)));
        let (end, stay) = (ir.block(), ir.block());
        ir.branch(point.eq(NO_STEP), end, stay);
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

/// Copies what two instructions of one kind read, or what they write.
pub(super) fn copy_operands(
    emitter: &Emitter,
    from: &Instruction,
    to: &Instruction,
    is_written: bool,
) {
    let pairs = from
        .operands
        .iter()
        .zip(&to.operands)
        .filter(|(it, _): &(&Operand, _)| it.is_written == is_written);
    pairs.for_each(|(from, to)| emitter.write_elements(to, emitter.read_elements(from)));
}
