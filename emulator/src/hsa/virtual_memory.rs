//! Address ranges and memory that are allocated apart and mapped together later.

use std::collections::BTreeMap;
use std::fs::File;
use std::sync::{Arc, Mutex};

use super::pools::{Charge, Pool};
use super::{Error, Out, Status};
use crate::lock;
use crate::memory::{self, Mapping, Owner, PAGE};

/// HIP files a handle among its allocations, as if it were the address of the memory. So handles
/// are ranges above all addresses of the process, as the driver's are.
const FIRST_HANDLE: u64 = 1 << 57;

struct Physical {
    handle: u64,
    file: File,
    size: usize,
    device: usize,
    _charge: Charge,
}

struct State {
    reservations: BTreeMap<u64, Mapping>,
    /// Each with the number of releases that it awaits.
    handles: BTreeMap<u64, (Arc<Physical>, u32)>,
    next_handle: u64,
    /// Length and memory, by address.
    mapped: BTreeMap<u64, (usize, Arc<Physical>)>,
}

static STATE: Mutex<State> = Mutex::new(State {
    reservations: BTreeMap::new(),
    handles: BTreeMap::new(),
    next_handle: FIRST_HANDLE,
    mapped: BTreeMap::new(),
});

impl State {
    /// The reservation that `address` may be in, and the offset there.
    fn reservation(&self, address: u64) -> Result<(&Mapping, usize), Error> {
        let below = self.reservations.range(..=address).next_back().ok_or(Error::ARGUMENT)?;
        Ok((below.1, (address - below.0) as usize))
    }

    /// The address and length of each mapping that starts in a range.
    fn mapped_in(&self, address: u64, size: usize) -> Vec<(u64, usize)> {
        let range = self.mapped.range(address..address.saturating_add(size as u64));
        range.map(|(start, (length, _))| (*start, *length)).collect()
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_vmem_address_reserve(address: Out<u64>, size: usize, hint: u64) -> Status {
    hsa_amd_vmem_address_reserve_align(address, size, hint, 0)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_vmem_address_reserve_align(
    address: Out<u64>,
    size: usize,
    hint: u64,
    alignment: usize,
) -> Status {
    let mut reservation = Mapping::reserved(hint, size)?;
    if alignment != 0 && !reservation.address().is_multiple_of(alignment as u64) {
        reservation = Mapping::reserved_aligned(size, alignment)?;
    }
    address.set(reservation.address())?;
    lock(&STATE).reservations.insert(reservation.address(), reservation);
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_vmem_address_free(address: u64) -> Status {
    let mut state = lock(&STATE);
    let size = state.reservations.get(&address).ok_or(Error::ALLOCATION)?.length();
    if !state.mapped_in(address, size).is_empty() {
        return Err(Error::ARGUMENT);
    }
    state.reservations.remove(&address);
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_vmem_handle_create(
    pool: Pool,
    size: usize,
    _kind: u32,
    _flags: u64,
    handle: Out<u64>,
) -> Status {
    let (device, _) = pool.agent().gpu()?;
    let _charge = Charge::new(device, size)?;
    let file = memory::poisoned_file(size)?;
    let mut state = lock(&STATE);
    let key = state.next_handle;
    state.next_handle += (size + PAGE) as u64;
    state.handles.insert(key, (Arc::new(Physical { handle: key, file, size, device, _charge }), 1));
    handle.set(key)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_vmem_retain_alloc_handle(handle: Out<u64>, address: u64) -> Status {
    let mut state = lock(&STATE);
    let physical = state.mapped.get(&address).ok_or(Error::ALLOCATION)?.1.clone();
    handle.set(physical.handle)?;
    state.handles.entry(physical.handle).or_insert((physical, 0)).1 += 1;
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_vmem_handle_release(handle: u64) -> Status {
    let handles = &mut lock(&STATE).handles;
    let (_, users) = handles.get_mut(&handle).ok_or(Error::ALLOCATION)?;
    *users -= 1;
    if *users == 0 {
        handles.remove(&handle);
    }
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_vmem_map(address: u64, size: usize, from: usize, handle: u64) -> Status {
    let mut state = lock(&STATE);
    let physical = state.handles.get(&handle).ok_or(Error::ALLOCATION)?.0.clone();
    let last = state.mapped.range(..address.saturating_add(size as u64)).next_back();
    let overlaps = last.is_some_and(|(start, (length, _))| start + *length as u64 > address);
    if overlaps || from.saturating_add(size) > physical.size {
        return Err(Error::ARGUMENT);
    }
    let (reservation, offset) = state.reservation(address)?;
    reservation.attach(offset, size, &physical.file, from as i64)?;
    memory::lend(address, size, Owner::Virtual(Some(physical.device)));
    state.mapped.insert(address, (size, physical));
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_vmem_unmap(address: u64, size: usize) -> Status {
    let mut state = lock(&STATE);
    for (start, length) in state.mapped_in(address, size) {
        memory::release(start);
        state.mapped.remove(&start);
        let (reservation, offset) = state.reservation(start)?;
        reservation.detach(offset, length)?;
    }
    Ok(())
}

/// Where the mappings in a range start.
pub fn mappings(address: u64, size: usize) -> impl Iterator<Item = u64> {
    lock(&STATE).mapped_in(address, size).into_iter().map(|(start, _)| start)
}
