//! Letting GPUs use memory. A kernel that touches what its GPU was not granted faults.

use super::{Agent, Array, Error, Out, Status, virtual_memory};
use crate::memory::{self, EVERY_DEVICE, Grant};

const READ: u32 = 1;
const WRITE: u32 = 2;

fn devices(agents: &[Agent]) -> u64 {
    let gpus = agents.iter().filter_map(|agent| agent.gpu().ok());
    gpus.fold(0, |all, (device, _)| all | Grant::bit(device))
}

/// For the calls in which an empty list stands for every agent.
pub fn devices_or_all(agents: &[Agent]) -> u64 {
    if agents.is_empty() { EVERY_DEVICE } else { devices(agents) }
}

/// Grants an allocation to these devices and the one that holds it, and takes it from the rest.
pub fn share(address: u64, devices: u64) -> Status {
    let region = memory::find(address).ok_or(Error::ARGUMENT)?;
    region.grant.set(devices | region.owner.device().map_or(0, Grant::bit));
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_agents_allow_access(
    count: u32,
    agents: Array<Agent>,
    _flags: *const u32,
    address: u64,
) -> Status {
    match agents.of(count as usize) {
        [] => Err(Error::ARGUMENT),
        agents => share(address, devices(agents)),
    }
}

#[repr(C)]
struct Access {
    permissions: u32,
    agent: Agent,
}

/// Agents that are not named keep what they have. The CPU can always use what is mapped.
#[unsafe(no_mangle)]
extern "C" fn hsa_amd_vmem_set_access(
    address: u64,
    size: usize,
    accesses: Array<Access>,
    count: usize,
) -> Status {
    let mut status = Err(Error::ALLOCATION);
    for region in virtual_memory::mappings(address, size).filter_map(memory::find) {
        for Access { permissions, agent } in accesses.of(count) {
            if let Ok((device, _)) = agent.gpu() {
                region.grant.change(device, *permissions != 0, permissions & WRITE != 0);
            }
        }
        status = Ok(());
    }
    status
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_vmem_get_access(address: u64, permissions: Out<u32>, agent: Agent) -> Status {
    let region = memory::find(address);
    let may = |writes| match (&region, agent.gpu()) {
        (Some(region), Ok((device, _))) => region.grant.allows(device, writes),
        (region, _) => region.is_some(),
    };
    permissions.set(if may(false) { READ } else { 0 } | if may(true) { WRITE } else { 0 })
}
