//! Memory as it was before a launch, gathered as the interpreter reads it.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use crate::memory::{PAGE, Reader};
use crate::{Allocation, Page};

/// An allocation up to this size is kept whole if any of it is touched, so that a stray write shows.
const KEPT_WHOLE: u64 = 1 << 20;

pub struct Snapshot<'m> {
    allocations: &'m [Allocation],
    device: &'m Reader<'m>,
    pages: Mutex<BTreeMap<u64, Vec<u8>>>,
}

impl<'m> Snapshot<'m> {
    pub fn new(allocations: &'m [Allocation], device: &'m Reader<'m>) -> Snapshot<'m> {
        Snapshot { allocations, device, pages: Mutex::default() }
    }

    /// A page that only a later run of the interpreter touches is read after the compiled launch.
    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), String> {
        let mut pages = self.pages.lock();
        match pages.get(&address) {
            Some(known) => bytes.copy_from_slice(known),
            None => {
                (self.device)(address, bytes)?;
                pages.insert(address, bytes.into());
            }
        }
        Ok(())
    }

    /// The pages to compare, in the order of their addresses.
    pub fn finish(&self) -> Result<Vec<Page>, String> {
        for allocation in self.allocations.iter().filter(|it| it.size <= KEPT_WHOLE) {
            let (mut address, end) = (allocation.base, allocation.base + allocation.size);
            let is_touched = self.pages.lock().range(address..end).next().is_some();
            while is_touched && address < end {
                let next = (address + 1).next_multiple_of(PAGE).min(end);
                self.read(address, &mut vec![0; (next - address) as usize])?;
                address = next;
            }
        }
        Ok(self
            .pages
            .lock()
            .iter()
            .map(|(&address, bytes)| Page { address, bytes: bytes.clone() })
            .collect())
    }
}
