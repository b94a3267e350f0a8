//! Managed memory, and advice on where it should be. The numbers of both are HIP's too.

use cuda_abi::types::{
    CU_DEVICE_CPU, CU_MEM_ATTACH_GLOBAL, CU_MEM_LOCATION_TYPE_DEVICE, CU_MEM_LOCATION_TYPE_HOST,
    CUmemLocation,
};
use cuda_abi::{Address, Error, In, Out, Result, exports};

use super::{Allocation, Kind, require};
use crate::context::Context;
use crate::device::Device;
use crate::handle::Handle;
use crate::stream::{Queue, Stream};
use crate::{hip, unsupported};

const CU_MEM_ATTACH_HOST: u32 = 2;
const CU_MEM_ATTACH_SINGLE: u32 = 4;
const CU_MEM_ADVISE_UNSET_READ_MOSTLY: u32 = 2;
const CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION: u32 = 4;
const CU_MEM_ADVISE_UNSET_ACCESSED_BY: u32 = 6;
const CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT: u32 = 4;
const CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY: u32 = 1;
/// The first attribute that HIP lacks.
const CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE: u32 = 5;
const CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_ID: u32 = 8;

fn require_managed(address: Address, size: usize) -> Result {
    Error::INVALID_VALUE.when(!require(address, size)?.is_managed())
}

/// HIP's number for a location.
fn ordinal(location: CUmemLocation) -> Result<i32> {
    match location.r#type {
        CU_MEM_LOCATION_TYPE_DEVICE => Ok(Device::at(location.id)?.hip),
        CU_MEM_LOCATION_TYPE_HOST..=CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT => Ok(CU_DEVICE_CPU),
        _ => Err(Error::INVALID_VALUE),
    }
}

exports!(
    fn cuMemAllocManaged(address: Out<Address>, size: usize, flags: u32) -> Result {
        Error::INVALID_VALUE.when(![CU_MEM_ATTACH_GLOBAL, CU_MEM_ATTACH_HOST].contains(&flags))?;
        address.create(|| Ok(Allocation::new(&*Context::current()?, Kind::Managed, size)?.base))
    }

    /// Attaching only narrows who may touch the memory. Here the host and all streams always may.
    #[per_thread(cuStreamAttachMemAsync_ptsz)]
    fn cuStreamAttachMemAsync(
        stream: Handle<Stream>,
        address: Address,
        size: usize,
        flags: u32,
    ) -> Result {
        Queue::of(stream)?;
        Error::INVALID_VALUE.when(!flags.is_power_of_two() || flags > CU_MEM_ATTACH_SINGLE)?;
        require_managed(address, size)
    }

    #[per_thread(cuMemPrefetchAsync_v2_ptsz)]
    fn cuMemPrefetchAsync_v2(
        address: Address,
        size: usize,
        to: CUmemLocation,
        flags: u32,
        stream: Handle<Stream>,
    ) -> Result {
        let queue = Queue::of(stream)?;
        Error::INVALID_VALUE.when(flags != 0)?;
        require_managed(address, size)?;
        queue.forbid_capture()?;
        hip::call!(hipMemPrefetchAsync(address, size, ordinal(to)?, queue.raw()))
    }

    #[per_thread(cuMemPrefetchAsync_ptsz)]
    fn cuMemPrefetchAsync(
        address: Address,
        size: usize,
        device: i32,
        stream: Handle<Stream>,
    ) -> Result {
        cuMemPrefetchAsync_v2(address, size, CUmemLocation::of_ordinal(device), 0, stream)
    }

    fn cuMemAdvise_v2(
        address: Address,
        size: usize,
        advice: u32,
        location: CUmemLocation,
    ) -> Result {
        let context = Context::current()?;
        require_managed(address, size)?;
        let device = match advice {
            1..=CU_MEM_ADVISE_UNSET_READ_MOSTLY | CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION => {
                context.device.hip
            }
            1..=CU_MEM_ADVISE_UNSET_ACCESSED_BY => ordinal(location)?,
            _ => return Err(Error::INVALID_VALUE),
        };
        hip::call!(hipMemAdvise(address, size, advice, device))
    }

    fn cuMemAdvise(address: Address, size: usize, advice: u32, device: i32) -> Result {
        cuMemAdvise_v2(address, size, advice, CUmemLocation::of_ordinal(device))
    }

    fn cuMemRangeGetAttribute(
        value: Out<i32>,
        capacity: usize,
        which: u32,
        address: Address,
        size: usize,
    ) -> Result {
        Context::current()?;
        require_managed(address, size)?;
        match which {
            1..CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE => {
                hip::call!(hipMemRangeGetAttribute(
                    value.address(),
                    capacity,
                    which,
                    address,
                    size
                ))?;
                // The others are lists of devices, in HIP's numbers.
                let count =
                    if which == CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY { 0 } else { capacity / 4 };
                (0..count).map(|at| value.at(at)).try_for_each(|entry| {
                    Device::of_hip(entry.get()?).map_or(Ok(()), |device| entry.set(device.ordinal))
                })
            }
            CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE
                ..=CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_ID => {
                Err(unsupported(&format!("memory range attribute {which}")))
            }
            _ => Err(Error::INVALID_VALUE),
        }
    }

    fn cuMemRangeGetAttributes(
        values: In<Out<i32>>,
        capacities: In<usize>,
        which: In<u32>,
        count: usize,
        address: Address,
        size: usize,
    ) -> Result {
        (0..count).try_for_each(|at| {
            cuMemRangeGetAttribute(
                values.at(at).get()?,
                capacities.at(at).get()?,
                which.at(at).get()?,
                address,
                size,
            )
        })
    }
);
