//! The memory that kernels get from `malloc`.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Allocation, Storage, Written, describe, distance};
use crate::Kind;

/// A block's alignment, and the least room between two.
const ALIGNMENT: u64 = 16;

#[derive(Clone, Copy)]
struct Block {
    size: u64,
    is_freed: bool,
}

#[derive(Default)]
struct Blocks {
    by_address: BTreeMap<u64, Block>,
    /// Freed blocks are reused last, so that a use after `free` is seen for as long as it can be.
    next: u64,
    in_use: u64,
}

/// The device's heap, which outlives a launch.
pub struct Heap {
    _storage: Storage,
    pub(crate) allocation: Allocation,
    limit: u64,
    blocks: Mutex<Blocks>,
}

fn room_for(size: u64) -> u64 {
    size.next_multiple_of(ALIGNMENT) + ALIGNMENT
}

impl Heap {
    /// CUDA's default.
    pub const USUAL_SIZE: u64 = 8 << 20;

    /// A heap that gives out at most `limit` bytes at a time.
    pub fn new(limit: u64) -> Heap {
        // Gaps take as much as the smallest blocks themselves.
        let size = 2 * limit + ALIGNMENT;
        let storage = Storage::new(size + ALIGNMENT);
        let base = storage.address().next_multiple_of(ALIGNMENT);
        // SAFETY: the storage is kept beside it.
        let mut allocation = unsafe { Allocation::new(base, size, "device heap").in_place() };
        allocation.written = Some(Arc::new(Written::new(size)));
        Heap { _storage: storage, allocation, limit, blocks: Mutex::default() }
    }

    /// The block's address, and whether it takes the place of a freed one.
    pub(crate) fn allocate(&self, size: u64) -> Option<(u64, bool)> {
        let (blocks, Allocation { base, written, .. }) =
            (&mut *self.blocks.lock(), &self.allocation);
        let room = (size <= self.limit - blocks.in_use).then(|| room_for(size))?;
        let first_fit = |mut start: u64| {
            for (&address, block) in blocks.by_address.range(start..).filter(|it| !it.1.is_freed) {
                if address >= start + room {
                    break;
                }
                start = address + room_for(block.size);
            }
            (start + room <= base + self.allocation.size).then_some(start)
        };
        let start = first_fit(blocks.next.max(*base)).or_else(|| first_fit(*base))?;
        let is_reused = blocks.by_address.last_key_value().is_some_and(|(&last, _)| last >= start);
        blocks.by_address.extract_if(start..start + room, |_, _| true).for_each(drop);
        blocks.by_address.insert(start, Block { size, is_freed: false });
        (blocks.next, blocks.in_use) = (start + room, blocks.in_use + size);
        written.iter().for_each(|written| written.set(start - base..start - base + size, false));
        Some((start, is_reused))
    }

    /// False if no block starts there, or it is free already.
    pub(crate) fn free(&self, address: u64) -> bool {
        let blocks = &mut *self.blocks.lock();
        let Some(block) = blocks.by_address.get_mut(&address).filter(|it| !it.is_freed) else {
            return false;
        };
        block.is_freed = true;
        blocks.in_use -= block.size;
        true
    }

    pub(crate) fn check(&self, address: u64, size: u64) -> Result<(), Kind> {
        match self.blocks.lock().by_address.range(..=address).next_back() {
            Some((start, block)) if address + size <= start + block.size => match block.is_freed {
                true => Err(Kind::UseAfterFree),
                false => Ok(()),
            },
            _ => Err(Kind::OutOfBounds),
        }
    }

    pub(crate) fn describe(&self, address: u64) -> Option<String> {
        let blocks = &self.blocks.lock().by_address;
        let (&start, block) =
            blocks.iter().min_by_key(|(start, it)| distance(address, **start, it.size))?;
        let name = if block.is_freed {
            "block from `malloc`, which was freed"
        } else {
            "block from `malloc`"
        };
        Some(describe(address, start, block.size, name))
    }

    /// The sizes of the blocks that have not been freed.
    pub fn leaks(&self) -> Vec<u64> {
        self.blocks.lock().by_address.values().filter(|it| !it.is_freed).map(|it| it.size).collect()
    }
}
