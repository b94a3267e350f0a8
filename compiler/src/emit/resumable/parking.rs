//! Saving a lane's registers when it stops, and restoring them when it goes on.

use super::{NO_STEP, Scheduler};
use crate::emit::Emitter;
use crate::emit::registers::Place;
use crate::flow::BlockId;
use crate::ir::{Ir, Val};

impl<'a> Scheduler<'a, '_> {
    /// The places that are live at the start of `block`, each with its offset in the frame.
    pub(super) fn saved<'e>(
        &self,
        emitter: &'e Emitter<'a, '_>,
        block: BlockId,
    ) -> Vec<(&'e Place<'a>, u32)> {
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

    pub(super) fn leave_sweep(&self, ir: &'a Ir<'a>, point: usize, waiting: u32) {
        self.next.set(ir.u32(NO_STEP as u32));
        self.point.set(ir.u32(point as u32));
        self.waiting.set(ir.u32(waiting));
    }

    /// The frame is volatile so that it stays in memory, off the registers of running lanes.
    pub(super) fn park(
        &self,
        emitter: &Emitter<'a, '_>,
        frame: Val<'a>,
        block: BlockId,
        point: usize,
        waiting: u32,
    ) {
        for (place, offset) in self.saved(emitter, block) {
            frame.offset(offset).store(place.get(emitter.ir), 4);
            emitter.ir.make_last_volatile();
        }
        self.leave_sweep(emitter.ir, point, waiting);
    }

    pub(super) fn restore(&self, emitter: &Emitter<'a, '_>, frame: Val<'a>, block: BlockId) {
        for (place, offset) in self.saved(emitter, block) {
            let value = frame.offset(offset).load(place.ty, 4);
            emitter.ir.make_last_volatile();
            place.set(value);
        }
    }
}
