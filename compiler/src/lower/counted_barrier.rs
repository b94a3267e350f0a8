//! Barriers with a thread count, which the hardware lacks. They are kept in LDS, and waiting at
//! them is the business of a resumable kernel's scheduler.

use ptx_parser::isa::{Mod, Special};

use super::barrier::{atomic, give_reduction, peek, poke, vote};
use super::special::{block_threads, linear_thread, special_register};
use crate::emit::{Shared, Site};
use crate::ir::{Memory, Scope, Val};

/// In LDS: a 64-bit state for each of the 16 barriers, a mailbox for each warp, and the mask of
/// the warps that have not ended. A state has the mask of the waiting warps in its low word, then
/// 8 bits for the number of warps that have arrived, then the count of a reduction.
pub struct CountedBarriers<'a> {
    memory: Val<'a>,
    warp: Val<'a>,
    block_threads: Val<'a>,
}

const MAILBOXES: u32 = 16 * 8;
const LIVE_WARPS: u32 = MAILBOXES + 32 * 4;
const ARRIVED: u32 = 32;
const REDUCTION: u32 = 40;
const RELEASED: u32 = 1 << 31;

impl<'a> CountedBarriers<'a> {
    /// Sets them up. All threads must come here.
    pub fn start(shared: &Shared<'a, '_>) -> Self {
        let ir = shared.ir;
        let memory = shared.helper("counted_barriers", (LIVE_WARPS + 4).into(), Memory::Lds);
        let block_threads = block_threads(shared);
        ir.when(linear_thread(shared).eq(0), || {
            memory.store(ir.zero(ir.vector(ir.int(32), LIVE_WARPS as usize / 4)), 8);
            memory
                .offset(LIVE_WARPS)
                .store(ir.u32(u32::MAX) >> (ir.u32(31) - ((block_threads - 1) >> 5)), 4);
        });
        ir.block_barrier();
        CountedBarriers { memory, warp: special_register(shared, Special::WarpId), block_threads }
    }

    fn mailbox(&self, warp: Val<'a>) -> Val<'a> {
        self.memory.offset(warp * 4 + MAILBOXES)
    }

    fn own_bit(&self) -> Val<'a> {
        self.warp.like(1) << self.warp
    }

    /// All lanes that had not ended say whether they have now.
    pub fn note_ended(&self, has_ended: Val<'a>) {
        let ir = has_ended.ir;
        ir.when(ir.ballot(!has_ended).eq(0), || {
            ir.fence(Scope::Block, "release");
            atomic("and", self.memory.offset(LIVE_WARPS), !self.own_bit());
        });
    }

    /// Adds to a barrier's state. If it is then complete, or only warps that have ended are
    /// missing, resets it and tells the warps that wait.
    fn advance(&self, op: Site<'a, '_>, contribution: Val<'a>, threads: Val<'a>) {
        let ir = op.ir;
        let state = self.memory.offset((op.int(usize::from(op.has(Mod::Red))) & 15) * 8);
        ir.when(ir.is_first_active(), || {
            let live = peek(self.memory.offset(LIVE_WARPS));
            let is_complete = |sum: Val<'a>| {
                (sum.field(ARRIVED, 8).zext(32) * 32).uge(threads) | sum.zext(32).eq(live)
            };
            let reset = |sum: Val<'a>| sum.unless(is_complete(sum), 0);
            let sum = ir
                .update_atomically(state, 64, Scope::Block, |old| reset(old + contribution))
                + contribution;
            ir.when(is_complete(sum) & sum.zext(32).ne(0), || {
                ir.fence(Scope::Block, "acq_rel");
                ir.repeat([sum.zext(32)], |[waiting]| {
                    poke(
                        self.mailbox(waiting.trailing_zeros()),
                        sum.field(REDUCTION, 16).zext(32) | RELEASED,
                    );
                    let rest = waiting & (waiting - 1);
                    ([rest], rest.ne(0))
                });
            });
        });
    }

    /// A whole warp arrives.
    pub fn arrive(&self, op: Site<'a, '_>) {
        let ir = op.ir;
        ir.fence(Scope::Block, "release");
        let mut contribution = ir.constant(64, 1 << ARRIVED);
        if !op.has(Mod::Arrive) {
            contribution = contribution | self.own_bit().zext(64);
        }
        if op.has(Mod::Red) {
            contribution = contribution | ir.ballot(vote(op)).count_ones().zext(64) << REDUCTION;
        }
        let threads = op.int(usize::from(op.has(Mod::Red)) + 1);
        self.advance(op, contribution, threads.unless(threads.eq(0), self.block_threads));
    }

    /// A warp that has arrived looks whether it may go on, and if so runs `go_on`.
    pub fn when_released(&self, op: Site<'a, '_>, go_on: impl FnOnce()) {
        let ir = op.ir;
        self.advance(op, ir.constant(64, 0), ir.u32(u32::MAX));
        let message = peek(self.mailbox(self.warp));
        ir.when(message.ne(0), || {
            poke(self.mailbox(self.warp), ir.u32(0));
            ir.fence(Scope::Block, "acquire");
            if op.has(Mod::Red) {
                give_reduction(op, message & !RELEASED);
            }
            go_on();
        });
        ir.when(ir.wave_ballot(message.ne(0)).eq(0), || {
            op.emitter.shared.end_if_stopped(Scope::Block);
            ir.gcn_effect("s.sleep", &[ir.u32(1)]);
        });
    }
}
