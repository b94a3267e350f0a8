//! `cp.async`. A copy lands as late as the manual allows, so that a missing wait shows.

use std::collections::VecDeque;

use ptx_parser::{Space, Span};

use super::Context;
use crate::finding::Stop;
use crate::memory::Access;

struct AsyncCopy {
    to: u64,
    size: usize,
    bytes: [u8; 16],
    span: Span,
}

/// A thread's copies that are not complete, each with the number of its group.
#[derive(Default)]
pub struct Copies {
    pending: VecDeque<(u64, AsyncCopy)>,
    committed: u64,
}

impl Copies {
    pub fn commit(&mut self) {
        self.committed += 1;
    }
}

impl Context<'_, '_> {
    /// Starts a copy of `size` bytes, of which the first `taken` come from the source and the rest are 0.
    pub fn start_copy(
        &mut self,
        to: u64,
        from: u64,
        size: usize,
        taken: usize,
    ) -> Result<(), Stop> {
        let mut bytes = [0; 16];
        let step = if taken == size { size } else { 1 };
        for at in (0..taken).step_by(step) {
            self.load(
                Access::weak(Some(Space::Global), step),
                from.wrapping_add(at as u64),
                &mut bytes[at..][..step],
            )?;
        }
        let (span, copies) = (self.thread.span(), &mut self.thread.copies);
        copies.pending.push_back((copies.committed, AsyncCopy { to, size, bytes, span }));
        Ok(())
    }

    /// Completes all but the latest `pending` groups; with `None`, every copy.
    pub fn complete_copies(&mut self, pending: Option<u64>) -> Result<(), Stop> {
        let first_left =
            pending.map_or(u64::MAX, |groups| self.thread.copies.committed.saturating_sub(groups));
        while let Some((_, copy)) =
            self.thread.copies.pending.pop_front_if(|(group, _)| *group < first_left)
        {
            self.thread.acting_for = Some(copy.span);
            self.store(
                Access::weak(Some(Space::Shared), copy.size),
                copy.to,
                &copy.bytes[..copy.size],
            )?;
            self.thread.acting_for = None;
        }
        Ok(())
    }
}
