//! Reserved addresses, physical memory, and mappings from the one to the other.
#![allow(non_snake_case)]

use std::collections::BTreeMap;
use std::sync::Arc;

use cuda_abi::types::CUmemLocation;
use cuda_abi::{Address, Error, In, Out, Result, exports};
use parking_lot::Mutex;

use super::pool::device_for;
use super::{Allocation, CUmemAccessDesc, Kind, hide, show};
use crate::device::Device;
use crate::handle::{Handle, object, unique};
use crate::{driver, hip, unsupported};

#[repr(C)]
#[derive(Clone, Copy)]
pub struct CUmemAllocationProp {
    r#type: u32,
    requestedHandleTypes: u32,
    location: CUmemLocation,
    win32HandleMetaData: Address,
    _flags: [u8; 8],
}

struct Physical {
    hip: hip::Owned,
    size: usize,
    properties: CUmemAllocationProp,
}

/// The program's hold on physical memory. Mappings hold it too.
pub struct Hold(Arc<Physical>);

object!(Hold, INVALID_VALUE);

struct Mapping {
    size: usize,
    memory: Arc<Physical>,
    /// The access flags for each device.
    access: BTreeMap<i32, u32>,
}

/// HIP trusts its caller to keep these straight, and crashes otherwise.
struct Layout {
    reserved: BTreeMap<Address, usize>,
    mapped: BTreeMap<Address, Mapping>,
}

static LAYOUT: Mutex<Layout> =
    Mutex::new(Layout { reserved: BTreeMap::new(), mapped: BTreeMap::new() });

impl Layout {
    /// The starts of the mappings that make up exactly this range.
    fn tiling(&self, start: Address, size: usize) -> Result<Vec<Address>> {
        let (mut starts, mut next) = (Vec::new(), start);
        while next - start < size {
            starts.push(next);
            next += self.mapped.get(&next).ok_or(Error::INVALID_VALUE)?.size;
        }
        Error::INVALID_VALUE.when(size == 0 || next - start != size).map(|()| starts)
    }

    fn mapping_at(&self, address: Address) -> Result<&Mapping> {
        let last = self.mapped.range(..=address).next_back();
        Ok(last
            .filter(|(start, mapping)| address - *start < mapping.size)
            .ok_or(Error::INVALID_VALUE)?
            .1)
    }

    fn is_unmapped(&self, start: Address, end: Address) -> bool {
        self.mapped
            .range(..end)
            .next_back()
            .is_none_or(|(base, mapping)| base + mapping.size <= start)
    }
}

impl CUmemAllocationProp {
    fn device(&self) -> Result<&'static Device> {
        if self.requestedHandleTypes != 0 {
            return Err(unsupported("memory shared between processes by a handle"));
        }
        device_for(self.r#type, self.location)
    }
}

exports!(
    fn cuMemGetAllocationGranularity(
        size: Out<usize>,
        properties: In<CUmemAllocationProp>,
        which: u32,
    ) -> Result {
        properties.get()?.device()?;
        size.set(hip::call!(hipMemGetAllocationGranularity(_, &properties.get()?, which))?)
    }

    fn cuMemAddressReserve(
        address: Out<Address>,
        size: usize,
        align: usize,
        wish: Address,
        flags: u64,
    ) -> Result {
        driver::get()?;
        address.create(|| {
            let base = hip::call!(hipMemAddressReserve(_, size, align, wish, flags))?;
            LAYOUT.lock().reserved.insert(base, size);
            Ok(base)
        })
    }

    fn cuMemAddressFree(base: Address, size: usize) -> Result {
        driver::get()?;
        let mut layout = LAYOUT.lock();
        Error::INVALID_VALUE.when(
            layout.reserved.get(&base) != Some(&size) || !layout.is_unmapped(base, base + size),
        )?;
        layout.reserved.remove(&base);
        hip::call!(hipMemAddressFree(base, size))
    }

    fn cuMemCreate(
        hold: Out<Handle<Hold>>,
        size: usize,
        properties: In<CUmemAllocationProp>,
        flags: u64,
    ) -> Result {
        let properties = properties.get()?;
        properties.device()?.select()?;
        hold.create(|| {
            let hip = hip::Owned::new(
                hip::call!(hipMemCreate(_, size, &properties, flags))?,
                hip::hipMemRelease,
            );
            Ok(Handle::register(|_| Hold(Arc::new(Physical { hip, size, properties }))))
        })
    }

    fn cuMemRelease(hold: Handle<Hold>) -> Result {
        driver::get()?;
        hold.remove().map(drop)
    }

    fn cuMemRetainAllocationHandle(hold: Out<Handle<Hold>>, address: Address) -> Result {
        let memory = LAYOUT.lock().mapping_at(address)?.memory.clone();
        hold.create(|| Ok(Handle::register(|_| Hold(memory))))
    }

    fn cuMemGetAllocationPropertiesFromHandle(
        properties: Out<CUmemAllocationProp>,
        hold: Handle<Hold>,
    ) -> Result {
        properties.set(hold.get()?.0.properties)
    }

    fn cuMemMap(
        base: Address,
        size: usize,
        offset: usize,
        hold: Handle<Hold>,
        flags: u64,
    ) -> Result {
        let memory = hold.get()?.0.clone();
        let device = memory.properties.device()?;
        let end = base.checked_add(size).ok_or(Error::INVALID_VALUE)?;
        let mut layout = LAYOUT.lock();
        let reserved = layout
            .reserved
            .range(..=base)
            .next_back()
            .is_some_and(|(start, size)| end <= start + size);
        Error::INVALID_VALUE
            .when(!reserved || !layout.is_unmapped(base, end) || size > memory.size)?;
        device.select()?;
        hip::call!(hipMemMap(base, size, offset, memory.hip.raw, flags))?;
        layout.mapped.insert(base, Mapping { size, memory, access: BTreeMap::new() });
        let (context, device) = (Handle::NULL, device.ordinal);
        show(Arc::new(Allocation {
            base,
            size,
            kind: Kind::Mapped,
            context,
            device,
            id: unique(),
            _owner: None,
        }));
        Ok(())
    }

    fn cuMemUnmap(start: Address, size: usize) -> Result {
        driver::get()?;
        let mut layout = LAYOUT.lock();
        for base in layout.tiling(start, size)? {
            hip::call!(hipMemUnmap(base, layout.mapping_at(base)?.size))?;
            hide(base);
            layout.mapped.remove(&base);
        }
        Ok(())
    }

    fn cuMemSetAccess(
        start: Address,
        size: usize,
        access: In<CUmemAccessDesc>,
        count: usize,
    ) -> Result {
        driver::get()?;
        let (access, mut layout) = (access.slice(count)?, LAYOUT.lock());
        layout.tiling(start, size)?;
        for (&base, mapping) in layout.mapped.range_mut(start..start + size) {
            hip::call!(hipMemSetAccess(base, mapping.size, access.as_ptr(), count))?;
            mapping.access.extend(access.iter().map(|each| (each.location.id, each.flags)));
        }
        Ok(())
    }

    fn cuMemGetAccess(flags: Out<u64>, location: In<CUmemLocation>, address: Address) -> Result {
        let device = Device::at(location.get()?.id)?.ordinal;
        flags.set(
            LAYOUT.lock().mapping_at(address)?.access.get(&device).map_or(0, |&flags| flags.into()),
        )
    }
);
