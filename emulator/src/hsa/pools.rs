//! Memory pools: allocating, pinning and asking about pointers.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::fs::File;
use std::sync::Mutex;

use super::{Agent, Answer, Array, Error, Out, Status, grants, settings};
use crate::lock;
use crate::memory::{self, Mapping, Owner, PAGE};

const KERNEL_ARGUMENTS: u8 = 1;
const FINE_GRAINED: u8 = 2;
const COARSE_GRAINED: u8 = 4;
/// No global flags: the pool that stands for LDS.
const GROUP: u8 = 0;

/// An `hsa_amd_memory_pool_t`: its agent, and its global flags in the low byte.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Pool(u64);

impl Pool {
    pub fn agent(self) -> Agent {
        Agent(self.0 >> 8)
    }

    fn flags(self) -> u8 {
        self.0 as u8
    }
}

/// Bytes allocated on each device.
static USED: Mutex<BTreeMap<usize, u64>> = Mutex::new(BTreeMap::new());

/// Each pool offers half of the host's memory.
fn capacity() -> u64 {
    // SAFETY: `sysconf` has no preconditions.
    let pages = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) };
    pages as u64 / 2 * PAGE as u64
}

pub fn available(device: usize) -> u64 {
    capacity() - lock(&USED).get(&device).unwrap_or(&0)
}

/// Bytes of a device's memory, counted as used until this is dropped.
pub struct Charge {
    device: usize,
    bytes: u64,
}

impl Charge {
    pub fn new(device: usize, bytes: usize) -> Result<Charge, Error> {
        let (mut used, bytes) = (lock(&USED), bytes as u64);
        let used = used.entry(device).or_default();
        if bytes > capacity() - *used {
            return Err(Error::RESOURCES);
        }
        *used += bytes;
        Ok(Charge { device, bytes })
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        *lock(&USED).entry(self.device).or_default() -= self.bytes;
    }
}

pub struct Allocation {
    _charge: Option<Charge>,
    /// What holds it, once it has been shared with other processes.
    pub file: Option<File>,
}

/// What the program may free, by address.
pub static ALLOCATIONS: Mutex<BTreeMap<u64, Allocation>> = Mutex::new(BTreeMap::new());

/// Returns its address. Only the GPU that holds it may use it yet.
pub fn add_allocation(pages: Mapping, owner: Owner, charge: Option<Charge>) -> u64 {
    let start = memory::register(pages, owner);
    _ = grants::share(start, 0);
    lock(&ALLOCATIONS).insert(start, Allocation { _charge: charge, file: None });
    start
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_agent_iterate_memory_pools(
    agent: Agent,
    visit: extern "C" fn(Pool, *mut c_void) -> Status,
    data: *mut c_void,
) -> Status {
    let pools = match agent {
        Agent::CPU => [FINE_GRAINED, FINE_GRAINED | KERNEL_ARGUMENTS, COARSE_GRAINED],
        _ => [COARSE_GRAINED, FINE_GRAINED, GROUP],
    };
    pools.into_iter().try_for_each(|flags| visit(Pool(agent.0 << 8 | u64::from(flags)), data))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_pool_get_info(pool: Pool, attribute: u32, answer: Answer) -> Status {
    let group = pool.flags() == GROUP;
    match attribute {
        0 => answer.give(if group { 3u32 } else { 0 }), // segment
        1 => answer.give(u32::from(pool.flags())),
        2 if group => answer.give(u64::from(pool.agent().gpu()?.1.lds_bytes)),
        2 | 16 => answer.give(capacity()),
        5 => answer.give(!group),        // whether it can be allocated from
        6 | 7 | 18 => answer.give(PAGE), // granules and alignment
        _ => Err(Error::ARGUMENT),
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_agent_memory_pool_get_info(
    agent: Agent,
    pool: Pool,
    attribute: u32,
    answer: Answer,
) -> Status {
    const NEVER: u32 = 0;
    const BY_DEFAULT: u32 = 1;
    const ON_REQUEST: u32 = 2;
    match attribute {
        0 if agent == pool.agent() => answer.give(BY_DEFAULT),
        0 if agent == Agent::CPU => answer.give(NEVER),
        0 => answer.give(ON_REQUEST),
        // With no link hops, HIP takes atomics to the host for granted, which hostcall needs.
        1 => answer.give(u32::from(pool.agent() == Agent::CPU && !settings()?.pcie_atomics)),
        // The one hop: no latencies or bandwidths, no atomics, PCIe, and a distance.
        2 => answer.give([0u32, 0, 0, 0, 0, 2, 20]),
        _ => Err(Error::ARGUMENT),
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_pool_allocate(
    pool: Pool,
    size: usize,
    _flags: u32,
    address: Out<u64>,
) -> Status {
    if size == 0 {
        return Err(Error::ARGUMENT);
    }
    address.set(match pool.agent().gpu() {
        Ok((device, _)) => {
            let charge = Charge::new(device, size)?;
            let owner =
                if pool.flags() == FINE_GRAINED { Owner::FineGrained } else { Owner::Device };
            add_allocation(Mapping::poisoned(size)?, owner(device), Some(charge))
        }
        Err(_) if size as u64 > capacity() => return Err(Error::RESOURCES),
        Err(_) => add_allocation(Mapping::zeroed(size)?, Owner::Host, None),
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hsa_amd_memory_pool_free(address: u64) -> Status {
    lock(&ALLOCATIONS).remove(&address).ok_or(Error::ALLOCATION)?;
    memory::release(address);
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_lock_to_pool(
    host: u64,
    size: usize,
    agents: Array<Agent>,
    agent_count: u32,
    _pool: Pool,
    _flags: u32,
    device_address: Out<u64>,
) -> Status {
    if host == 0 || size == 0 {
        return Err(Error::ARGUMENT);
    }
    let devices = grants::devices_or_all(agents.of(agent_count as usize));
    memory::lend(host, size, Owner::Pinned).grant.set(devices);
    device_address.set(host)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_unlock(host: u64) -> Status {
    memory::unpin(host).map(drop).ok_or(Error::ARGUMENT)
}

/// The fields of `hsa_amd_pointer_info_t` that every version has.
#[repr(C)]
struct PointerInfo {
    size: u32,
    kind: u32,
    agent_base: u64,
    host_base: u64,
    bytes: u64,
    user_data: u64,
    owner: Agent,
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_pointer_info(address: u64, info: Out<PointerInfo>) -> Status {
    let (kind, owner, start, end) = match memory::find(address) {
        None => (0, Agent(0), 0, 0),
        Some(region) => {
            let (kind, owner) = match region.owner {
                Owner::Device(device) | Owner::FineGrained(device) | Owner::Code(device) => {
                    (1, Agent::of_device(device))
                }
                Owner::Host => (1, Agent::CPU),
                Owner::Pinned => (2, Agent::CPU),
                Owner::Virtual(_) => (0, Agent(0)),
            };
            (kind, owner, region.start, region.end)
        }
    };
    info.set(PointerInfo {
        size: size_of::<PointerInfo>() as u32,
        kind,
        agent_base: start,
        host_base: start,
        bytes: end - start,
        user_data: 0,
        owner,
    })
}
