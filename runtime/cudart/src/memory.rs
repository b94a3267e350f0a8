//! Allocations and fills, where they differ from the driver's. An empty allocation is no error.
#![allow(non_camel_case_types, non_snake_case, non_upper_case_globals)]

use cuda_abi::client::ready;
use cuda_abi::types::*;
use cuda_abi::{Address, Error, Out, Result, exports};

use crate::driver::call;
use crate::registry;

const cudaMemoryTypeManaged: u32 = 3;
const RESERVED_IN_13: [u64; 8] = [0; 8];

#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct cudaExtent {
    pub width: usize,
    pub height: usize,
    pub depth: usize,
}

#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct cudaPitchedPtr {
    pub ptr: Address,
    pub pitch: usize,
    pub xsize: usize,
    pub ysize: usize,
}

/// `cudaPointerAttributes`, without the reserved end that CUDA 13 adds.
#[repr(C)]
#[derive(Default)]
pub struct PointerAttributes {
    memory_type: u32,
    device: i32,
    on_device: Address,
    on_host: Address,
}

/// With no `stream`, this is the driver's fill on the default stream.
fn fill(to: cudaPitchedPtr, value: i32, extent: cudaExtent, stream: Option<Address>) -> Result {
    ready()?;
    let (cudaExtent { width, height, depth }, value) = (extent, value as u8);
    Error::INVALID_VALUE.when(depth > 1 && to.ysize < height)?;
    let depth = if width == 0 || height == 0 { 0 } else { depth };
    (0..depth)
        .map(|z| to.ptr.wrapping_add(z.wrapping_mul(to.pitch).wrapping_mul(to.ysize)))
        .try_for_each(|slice| match stream {
            None => call!(cuMemsetD2D8_v2(slice, to.pitch, value, width, height)),
            Some(stream) => call!(cuMemsetD2D8Async(slice, to.pitch, value, width, height, stream)),
        })
}

fn fill_rows(
    ptr: Address,
    pitch: usize,
    value: i32,
    width: usize,
    height: usize,
    stream: Option<Address>,
) -> Result {
    fill(
        cudaPitchedPtr { ptr, pitch, xsize: width, ysize: height },
        value,
        cudaExtent { width, height, depth: 1 },
        stream,
    )
}

exports!(
    fn cudaMalloc(address: Out<Address>, size: usize) -> Result {
        ready()?;
        if size == 0 { address.set(0) } else { call!(cuMemAlloc_v2(address, size)) }
    }

    fn cudaMallocManaged(address: Out<Address>, size: usize, flags: u32) -> Result {
        ready()?;
        if size == 0 { address.set(0) } else { call!(cuMemAllocManaged(address, size, flags)) }
    }

    fn cudaMallocPitch(
        address: Out<Address>,
        pitch: Out<usize>,
        width: usize,
        height: usize,
    ) -> Result {
        ready()?;
        if width == 0 || height == 0 {
            return address.set(0).and(pitch.set(0));
        }
        call!(cuMemAllocPitch_v2(address, pitch, width, height, 16))
    }

    fn cudaMalloc3D(memory: Out<cudaPitchedPtr>, extent: cudaExtent) -> Result {
        memory.set(cudaPitchedPtr {
            ptr: 0,
            pitch: 0,
            xsize: extent.width,
            ysize: extent.height,
        })?;
        let fields = memory.cast();
        cudaMallocPitch(
            fields,
            fields.at(1),
            extent.width,
            extent.height.saturating_mul(extent.depth),
        )
    }

    fn cudaGetSymbolAddress(address: Out<Address>, symbol: Address) -> Result {
        address.set(registry::variable(symbol)?.0)
    }

    fn cudaGetSymbolSize(size: Out<usize>, symbol: Address) -> Result {
        size.set(registry::variable(symbol)?.1)
    }

    /// The driver's memory types are the runtime's, but for managed memory.
    fn cudaPointerGetAttributes(attributes: Out<PointerAttributes>, address: Address) -> Result {
        ready()?;
        let (mut found, mut managed) = (PointerAttributes::default(), 0_u32);
        let (which, places): (Vec<_>, Vec<_>) = [
            (CU_POINTER_ATTRIBUTE_MEMORY_TYPE, &raw mut found.memory_type as Address),
            (CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, &raw mut found.device as Address),
            (CU_POINTER_ATTRIBUTE_DEVICE_POINTER, &raw mut found.on_device as Address),
            (CU_POINTER_ATTRIBUTE_HOST_POINTER, &raw mut found.on_host as Address),
            (CU_POINTER_ATTRIBUTE_IS_MANAGED, &raw mut managed as Address),
        ]
        .into_iter()
        .unzip();
        call!(cuPointerGetAttributes(
            which.len() as u32,
            which.as_ptr(),
            places.as_ptr(),
            address
        ))?;
        if managed != 0 {
            found.memory_type = cudaMemoryTypeManaged;
        }
        if cfg!(cuda13) {
            attributes.at(1).cast().set(RESERVED_IN_13)?;
        }
        attributes.set(found)
    }

    #[per_thread(cudaMemset_ptds)]
    fn cudaMemset(to: Address, value: i32, size: usize) -> Result {
        fill_rows(to, size, value, size, 1, None)
    }

    #[per_thread(cudaMemsetAsync_ptsz)]
    fn cudaMemsetAsync(to: Address, value: i32, size: usize, stream: Address) -> Result {
        fill_rows(to, size, value, size, 1, Some(stream))
    }

    #[per_thread(cudaMemset2D_ptds)]
    fn cudaMemset2D(to: Address, pitch: usize, value: i32, width: usize, height: usize) -> Result {
        fill_rows(to, pitch, value, width, height, None)
    }

    #[per_thread(cudaMemset2DAsync_ptsz)]
    fn cudaMemset2DAsync(
        to: Address,
        pitch: usize,
        value: i32,
        width: usize,
        height: usize,
        stream: Address,
    ) -> Result {
        fill_rows(to, pitch, value, width, height, Some(stream))
    }

    #[per_thread(cudaMemset3D_ptds)]
    fn cudaMemset3D(to: cudaPitchedPtr, value: i32, extent: cudaExtent) -> Result {
        fill(to, value, extent, None)
    }

    #[per_thread(cudaMemset3DAsync_ptsz)]
    fn cudaMemset3DAsync(
        to: cudaPitchedPtr,
        value: i32,
        extent: cudaExtent,
        stream: Address,
    ) -> Result {
        fill(to, value, extent, Some(stream))
    }
);
