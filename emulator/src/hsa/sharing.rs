//! Sharing device memory with other processes of the same user.
//!
//! An allocation moves into an anonymous file when it is first shared, and a handle says where in
//! `/proc` the other process finds that file.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;

use super::{Agent, Array, Error, Out, Status, grants, pools};
use crate::memory::{self, Mapping, Owner};

/// An `hsa_amd_ipc_memory_t`.
#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Handle {
    process: u32,
    descriptor: i32,
    /// Tells the file from a later one with the same descriptor.
    inode: u64,
    size: u64,
    device: u64,
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_ipc_memory_create(address: u64, _size: usize, out: Out<Handle>) -> Status {
    let region = memory::find(address).filter(|region| region.start == address);
    let region = region.ok_or(Error::ALLOCATION)?;
    let device = region.owner.device().ok_or(Error::ALLOCATION)?;
    let mut allocations = crate::lock(&pools::ALLOCATIONS);
    let file = match &mut allocations.get_mut(&address).ok_or(Error::ALLOCATION)?.file {
        Some(file) => file,
        file => file.insert(region.pages.as_ref().ok_or(Error::ALLOCATION)?.move_to_file()?),
    };
    out.set(Handle {
        process: std::process::id(),
        descriptor: file.as_raw_fd(),
        inode: file.metadata()?.ino(),
        size: region.end - region.start,
        device: device as u64,
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_ipc_memory_attach(
    &Handle { process, descriptor, inode, size, device }: &Handle,
    _size: usize,
    agent_count: u32,
    agents: Array<Agent>,
    out: Out<u64>,
) -> Status {
    let path = format!("/proc/{process}/fd/{descriptor}");
    if !std::fs::metadata(&path).is_ok_and(|file| (file.ino(), file.len()) == (inode, size)) {
        return Err(Error::ARGUMENT);
    }
    let file = File::options().read(true).write(true).open(path)?;
    let mapping = Mapping::reserved(0, size as usize)?;
    mapping.attach(0, size as usize, &file, 0)?;
    let device = (device as usize).min(super::settings()?.devices.len() - 1);
    let start = pools::add_allocation(mapping, Owner::Device(device), None);
    grants::share(start, grants::devices_or_all(agents.of(agent_count as usize)))?;
    out.set(start)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_ipc_memory_detach(address: u64) -> Status {
    pools::hsa_amd_memory_pool_free(address)
}
