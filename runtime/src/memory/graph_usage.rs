//! How much memory a device's graphs have. None is kept in reserve, so "used" and "reserved" agree.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use cuda_abi::{Error, In, Out, Result, exports};

use crate::device::Device;

const CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT: u32 = 0;
const CU_GRAPH_MEM_ATTR_USED_MEM_HIGH: u32 = 1;
const CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT: u32 = 2;
const CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH: u32 = 3;

/// In bytes.
#[derive(Default)]
pub struct GraphUsage {
    current: AtomicU64,
    most_used: AtomicU64,
    most_reserved: AtomicU64,
}

impl GraphUsage {
    fn high_mark(&self, which: u32) -> Result<&AtomicU64> {
        match which {
            CU_GRAPH_MEM_ATTR_USED_MEM_HIGH => Ok(&self.most_used),
            CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH => Ok(&self.most_reserved),
            _ => Err(Error::INVALID_VALUE),
        }
    }
}

/// One allocation's part of it, for as long as this lives.
pub struct Counted(&'static GraphUsage, u64);

impl Counted {
    pub fn new(device: i32, size: usize) -> Result<Self> {
        let (usage, size) = (&Device::at(device)?.graph_usage, size as u64);
        let current = usage.current.fetch_add(size, Relaxed) + size;
        usage.most_used.fetch_max(current, Relaxed);
        usage.most_reserved.fetch_max(current, Relaxed);
        Ok(Self(usage, size))
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.current.fetch_sub(self.1, Relaxed);
    }
}

exports!(
    fn cuDeviceGetGraphMemAttribute(device: i32, which: u32, value: Out<u64>) -> Result {
        let usage = &Device::at(device)?.graph_usage;
        let counter = match which {
            CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT | CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT => {
                &usage.current
            }
            _ => usage.high_mark(which)?,
        };
        value.set(counter.load(Relaxed))
    }

    /// A high mark can only be set to zero.
    fn cuDeviceSetGraphMemAttribute(device: i32, which: u32, value: In<u64>) -> Result {
        let mark = Device::at(device)?.graph_usage.high_mark(which)?;
        Error::INVALID_VALUE.when(value.get()? != 0).map(|()| mark.store(0, Relaxed))
    }

    /// Memory that no graph has is kept only if `cuMemFreeAsync` freed it.
    fn cuDeviceGraphMemTrim(device: i32) -> Result {
        let device = Device::at(device)?;
        device.select()?;
        device.retired.drop_all();
        Ok(())
    }
);
