//! Tells kernels which pages are not in their GPU's own memory, where most atomics would be lost.
//! See [`ptx_parser::supplied::REMOTE_PAGES`]. A device has no table until a kernel asks for it.

use std::collections::BTreeMap;

use cuda_abi::{Address, Result};
use parking_lot::Mutex;
use ptx_parser::supplied::{PAGE_BITS, PAGE_TABLE_ENTRIES};

use crate::device::Device;
use crate::handle::unique;
use crate::{driver, hip};

const ENTRIES: usize = PAGE_TABLE_ENTRIES as usize;

#[derive(Clone, Copy)]
pub struct Pages {
    pub base: Address,
    pub size: usize,
    /// The device that has them, if one does for good.
    pub home: Option<i32>,
}

struct Table {
    device: &'static Device,
    bytes: hip::Owned,
    /// For each byte, the number of allocations that need it set.
    users: Vec<u16>,
}

struct State {
    allocations: BTreeMap<usize, Pages>,
    tables: Vec<Table>,
}

static STATE: Mutex<State> = Mutex::new(State { allocations: BTreeMap::new(), tables: Vec::new() });

impl Table {
    /// Adds 1 or -1 to the users of `pages`, and starts to write the bytes that change. Gives whether
    /// any do. HIP writes them with a kernel, so kernels that are running see them.
    fn count(&mut self, pages: Pages, step: i16) -> Result<bool> {
        if pages.home == Some(self.device.ordinal) {
            return Ok(false);
        }
        let mut runs: Vec<(usize, usize)> = Vec::new();
        let numbers = pages.base >> PAGE_BITS..(pages.base + pages.size).div_ceil(1 << PAGE_BITS);
        for entry in numbers.take(ENTRIES).map(|page| page % ENTRIES) {
            let before = self.users[entry];
            self.users[entry] = before.wrapping_add_signed(step);
            match runs.last_mut() {
                _ if before != 0 && self.users[entry] != 0 => {}
                Some((start, length)) if *start + *length == entry => *length += 1,
                _ => runs.push((entry, 1)),
            }
        }
        for &(start, length) in &runs {
            let (to, stream) = (self.bytes.raw + start, self.device.own_stream()?);
            hip::call!(hipMemsetD8Async(to, (step > 0).into(), length, stream))?;
        }
        Ok(!runs.is_empty())
    }

    /// Fills a table that counts no users yet.
    fn add_all(&mut self, allocations: &BTreeMap<usize, Pages>) -> Result {
        // Then any address may be the host's.
        if self.device.reaches_pageable_memory()? {
            self.add(Pages { base: 0, size: ENTRIES << PAGE_BITS, home: None })?;
        }
        allocations.values().try_for_each(|pages| self.add(*pages))
    }

    fn add(&mut self, pages: Pages) -> Result {
        match self.count(pages, 1)? {
            true => hip::call!(hipStreamSynchronize(self.device.own_stream()?)),
            false => Ok(()),
        }
    }
}

/// Keeps an allocation in the tables of the devices to which it is remote.
pub struct Listing(usize);

impl Listing {
    pub fn new(pages: Pages) -> Result<Self> {
        let (listing, mut state) = (Self(unique()), STATE.lock());
        state.allocations.insert(listing.0, pages);
        // Each table must count it, since each will take it off again.
        let outcomes: Vec<_> = state.tables.iter_mut().map(|table| table.add(pages)).collect();
        drop(state);
        outcomes.into_iter().collect::<Result>().map(|()| listing)
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        // At exit and after a fork HIP cannot be used.
        if driver::get().is_ok() {
            let state = &mut *STATE.lock();
            let Some(pages) = state.allocations.remove(&self.0) else { return };
            // A byte that stays set only costs time.
            state.tables.iter_mut().for_each(|table| _ = table.count(pages, -1));
        }
    }
}

/// The address of a device's table.
pub fn remote_pages(device: &'static Device) -> Result<Address> {
    let state = &mut *STATE.lock();
    if let Some(table) = state.tables.iter().find(|table| table.device.ordinal == device.ordinal) {
        return Ok(table.bytes.raw);
    }
    let mut table = Table { device, bytes: device.zeroed(ENTRIES)?, users: vec![0; ENTRIES] };
    table.add_all(&state.allocations)?;
    Ok(state.tables.push_mut(table).bytes.raw)
}

/// Writes a device's table anew, since the emulator drops the writes of a device that is halted.
pub fn restore_remote_pages(device: &Device) -> Result {
    let state = &mut *STATE.lock();
    for table in state.tables.iter_mut().filter(|table| table.device.ordinal == device.ordinal) {
        table.users.fill(0);
        table.add_all(&state.allocations)?;
    }
    Ok(())
}
