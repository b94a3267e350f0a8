//! Cache lines, and moving them to and from memory that other threads use too.

use std::arch::x86_64::__m128i;
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::isa::memory::Unit;

pub const LINE: usize = 128;

pub type Line = [u8; LINE];

/// Lines by their address.
pub type Lines<T> = FxHashMap<u64, T>;

/// The parts of an access: each line's address, the bytes in it, and where those are in the access.
pub fn pieces(
    address: u64,
    bytes: usize,
) -> impl Iterator<Item = (u64, Range<usize>, Range<usize>)> {
    let (line, start) = (address & !(LINE as u64 - 1), address as usize % LINE);
    let first = bytes.min(LINE - start);
    let second = (first < bytes).then(|| (line + LINE as u64, 0..bytes - first, first..bytes));
    std::iter::once((line, start..start + first, 0..first)).chain(second)
}

/// # Safety
/// Some byte of the line must be readable. Then all are, since it lies within a page.
pub unsafe fn fetch(line: u64) -> Line {
    // SAFETY: the caller's promise.
    let words = |index: usize| unsafe { __m128i::read(line + 16 * index as u64) };
    bytemuck::cast::<[__m128i; LINE / 16], _>(std::array::from_fn(words))
}

/// Bytes that were stored and are not in memory yet.
pub struct Dirty {
    data: Line,
    mask: u128,
}

impl Dirty {
    pub const CLEAN: Dirty = Dirty { data: [0; LINE], mask: 0 };

    pub fn write(&mut self, range: Range<usize>, data: &[u8]) {
        self.mask |= ((1 << range.len()) - 1) << range.start;
        self.data[range].copy_from_slice(data);
    }

    pub fn overlay(&self, line: &mut Line) {
        for (index, byte) in line.iter_mut().enumerate() {
            if self.mask >> index & 1 == 1 {
                *byte = self.data[index];
            }
        }
    }

    /// Where its first byte is in the line.
    pub fn start(&self) -> u64 {
        self.mask.trailing_zeros().into()
    }

    /// Writes in the widest aligned pieces, so that nothing is torn that was stored whole.
    ///
    /// # Safety
    /// The line's dirty bytes must be writable.
    pub unsafe fn write_back(&self, line: u64) {
        let mut left = self.mask;
        while left != 0 {
            let at = left.trailing_zeros() as usize;
            let run = (left >> at).trailing_ones() as usize;
            let bytes = 1 << run.ilog2().min((at | 16).trailing_zeros());
            // SAFETY: the caller's promise.
            unsafe { write(line + at as u64, &self.data[at..at + bytes]) };
            left &= !(((1 << bytes) - 1) << at);
        }
    }
}

/// # Safety
/// The address must be writable for the data, which is of 1, 2, 4, 8 or 16 bytes.
unsafe fn write(address: u64, data: &[u8]) {
    use bytemuck::pod_read_unaligned as value;
    // SAFETY: the caller's promise.
    unsafe {
        match data.len() {
            1 => data[0].write(address),
            2 => value::<u16>(data).write(address),
            4 => value::<u32>(data).write(address),
            8 => value::<u64>(data).write(address),
            _ => value::<__m128i>(data).write(address),
        }
    }
}
