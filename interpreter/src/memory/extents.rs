//! The variables of shared or local memory: far apart in addresses, and dense in bytes.

use super::{FIRST_VARIABLE, distance};

/// The room between variables, and the alignment of each.
const GAP: u64 = 1 << 16;

#[derive(Clone)]
pub struct Extent<Name> {
    pub start: u64,
    pub size: u64,
    /// Where its bytes are kept.
    pub offset: usize,
    pub name: Name,
}

/// In the order of their addresses.
#[derive(Clone, Default)]
pub struct Extents<Name>(pub Vec<Extent<Name>>);

impl<Name> Extents<Name> {
    pub fn next_address(&self) -> u64 {
        self.0
            .last()
            .map_or(FIRST_VARIABLE, |last| (last.start + last.size + GAP).next_multiple_of(GAP))
    }

    /// Where the bytes of the next variable can be kept, at the start of a word.
    pub fn next_offset(&self) -> usize {
        self.0.last().map_or(0, |last| (last.offset + last.size as usize).next_multiple_of(4))
    }

    /// Gives an address to the bytes at `offset`.
    pub fn push(&mut self, name: Name, offset: usize, size: u64, align: u64) -> u64 {
        let start = self.next_address().next_multiple_of(align);
        self.0.push(Extent { start, size, offset, name });
        start
    }

    pub fn append(&mut self, name: Name, size: u64) -> u64 {
        self.push(name, self.next_offset(), size, GAP)
    }

    /// Where the bytes at `address` are kept, if they are all in one variable.
    #[inline]
    pub fn find(&self, address: u64, size: usize) -> Option<usize> {
        let extent = self.0[..self.0.partition_point(|it| it.start <= address)].last()?;
        let within = address - extent.start;
        (within.saturating_add(size as u64) <= extent.size).then(|| extent.offset + within as usize)
    }

    pub fn nearest(&self, address: u64) -> Option<&Extent<Name>> {
        self.0.iter().min_by_key(|it| distance(address, it.start, it.size))
    }
}
