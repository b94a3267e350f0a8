//! Copies. Each form becomes the driver's three-dimensional one.
#![allow(non_camel_case_types, non_snake_case)]

use cuda_abi::client::{primary, ready};
use cuda_abi::types::{
    CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_HOST, CU_MEMORYTYPE_UNIFIED, CUDA_MEMCPY3D,
};
use cuda_abi::{Address, Error, In, Result, exports};

use crate::driver::call;
use crate::errors::{INVALID_MEMCPY_DIRECTION, INVALID_PITCH_VALUE};
use crate::memory::{cudaExtent, cudaPitchedPtr};
use crate::registry;

#[allow(non_upper_case_globals)]
mod kind {
    pub const cudaMemcpyHostToHost: u32 = 0;
    pub const cudaMemcpyHostToDevice: u32 = 1;
    pub const cudaMemcpyDeviceToHost: u32 = 2;
    pub const cudaMemcpyDeviceToDevice: u32 = 3;
    pub const cudaMemcpyDefault: u32 = 4;
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct cudaMemcpy3DParms {
    srcArray: Address,
    srcPos: [usize; 3],
    srcPtr: cudaPitchedPtr,
    dstArray: Address,
    dstPos: [usize; 3],
    dstPtr: cudaPitchedPtr,
    extent: cudaExtent,
    kind: u32,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct cudaMemcpy3DPeerParms {
    srcArray: Address,
    srcPos: [usize; 3],
    srcPtr: cudaPitchedPtr,
    srcDevice: i32,
    dstArray: Address,
    dstPos: [usize; 3],
    dstPtr: cudaPitchedPtr,
    dstDevice: i32,
    extent: cudaExtent,
}

/// Has the driver check the ends that `kind` says are on the device.
fn directed(request: CUDA_MEMCPY3D, kind: u32) -> Result<CUDA_MEMCPY3D> {
    ready()?;
    let (srcMemoryType, dstMemoryType) = match kind {
        kind::cudaMemcpyHostToHost | kind::cudaMemcpyDefault => {
            (CU_MEMORYTYPE_UNIFIED, CU_MEMORYTYPE_UNIFIED)
        }
        kind::cudaMemcpyHostToDevice => (CU_MEMORYTYPE_UNIFIED, CU_MEMORYTYPE_DEVICE),
        kind::cudaMemcpyDeviceToHost => (CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_UNIFIED),
        kind::cudaMemcpyDeviceToDevice => (CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_DEVICE),
        _ => return Err(INVALID_MEMCPY_DIRECTION),
    };
    Ok(CUDA_MEMCPY3D { srcMemoryType, dstMemoryType, ..request })
}

pub fn linear(to: Address, from: Address, size: usize, kind: u32) -> Result<CUDA_MEMCPY3D> {
    directed(CUDA_MEMCPY3D::linear(to, from, size), kind)
}

fn rows(
    to: (Address, usize),
    from: (Address, usize),
    width: usize,
    height: usize,
    kind: u32,
) -> Result<CUDA_MEMCPY3D> {
    INVALID_PITCH_VALUE.when(height > 1 && width > to.1.min(from.1))?;
    directed(CUDA_MEMCPY3D::rows(to, from, width, height), kind)
}

fn peer(
    to: Address,
    to_device: i32,
    from: Address,
    from_device: i32,
    size: usize,
) -> Result<CUDA_MEMCPY3D> {
    primary(to_device).and(primary(from_device))?;
    linear(to, from, size, kind::cudaMemcpyDeviceToDevice)
}

fn within_symbol(symbol: Address, offset: usize, size: usize) -> Result<Address> {
    let (address, length) = registry::variable(symbol)?;
    Error::INVALID_VALUE.when(offset.saturating_add(size) > length).map(|()| address + offset)
}

pub fn to_symbol(
    symbol: Address,
    from: Address,
    size: usize,
    offset: usize,
    kind: u32,
) -> Result<CUDA_MEMCPY3D> {
    INVALID_MEMCPY_DIRECTION
        .when(matches!(kind, kind::cudaMemcpyHostToHost | kind::cudaMemcpyDeviceToHost))?;
    linear(within_symbol(symbol, offset, size)?, from, size, kind)
}

pub fn from_symbol(
    to: Address,
    symbol: Address,
    size: usize,
    offset: usize,
    kind: u32,
) -> Result<CUDA_MEMCPY3D> {
    INVALID_MEMCPY_DIRECTION
        .when(matches!(kind, kind::cudaMemcpyHostToHost | kind::cudaMemcpyHostToDevice))?;
    linear(to, within_symbol(symbol, offset, size)?, size, kind)
}

impl cudaMemcpy3DParms {
    pub fn request(self) -> Result<CUDA_MEMCPY3D> {
        // No array can have been made.
        Error::INVALID_VALUE.when(self.srcArray != 0 || self.dstArray != 0)?;
        let Self { srcPos: [srcXInBytes, srcY, srcZ], dstPos: [dstXInBytes, dstY, dstZ], .. } =
            self;
        let (to, from, extent) = (self.dstPtr, self.srcPtr, self.extent);
        let flat = rows(
            (to.ptr, to.pitch),
            (from.ptr, from.pitch),
            extent.width,
            extent.height,
            self.kind,
        )?;
        let (dstHeight, srcHeight, Depth) = (to.ysize, from.ysize, extent.depth);
        Ok(CUDA_MEMCPY3D {
            srcXInBytes,
            srcY,
            srcZ,
            srcHeight,
            dstXInBytes,
            dstY,
            dstZ,
            dstHeight,
            Depth,
            ..flat
        })
    }

    pub fn of(r: &CUDA_MEMCPY3D) -> Self {
        let end = |memory_type, host, device, pitch, ysize| {
            let ptr = if memory_type == CU_MEMORYTYPE_HOST { host } else { device };
            cudaPitchedPtr { ptr, pitch, xsize: r.WidthInBytes, ysize }
        };
        Self {
            srcArray: 0,
            srcPos: [r.srcXInBytes, r.srcY, r.srcZ],
            srcPtr: end(r.srcMemoryType, r.srcHost, r.srcDevice, r.srcPitch, r.srcHeight),
            dstArray: 0,
            dstPos: [r.dstXInBytes, r.dstY, r.dstZ],
            dstPtr: end(r.dstMemoryType, r.dstHost, r.dstDevice, r.dstPitch, r.dstHeight),
            extent: cudaExtent { width: r.WidthInBytes, height: r.Height, depth: r.Depth },
            kind: match (
                r.srcMemoryType == CU_MEMORYTYPE_DEVICE,
                r.dstMemoryType == CU_MEMORYTYPE_DEVICE,
            ) {
                (false, false) => kind::cudaMemcpyDefault,
                (false, true) => kind::cudaMemcpyHostToDevice,
                (true, false) => kind::cudaMemcpyDeviceToHost,
                (true, true) => kind::cudaMemcpyDeviceToDevice,
            },
        }
    }
}

impl cudaMemcpy3DPeerParms {
    fn request(self) -> Result<CUDA_MEMCPY3D> {
        let Self {
            srcArray,
            srcPos,
            srcPtr,
            srcDevice,
            dstArray,
            dstPos,
            dstPtr,
            dstDevice,
            extent,
        } = self;
        primary(srcDevice).and(primary(dstDevice))?;
        let kind = kind::cudaMemcpyDeviceToDevice;
        cudaMemcpy3DParms { srcArray, srcPos, srcPtr, dstArray, dstPos, dstPtr, extent, kind }
            .request()
    }
}

fn now(request: CUDA_MEMCPY3D) -> Result {
    call!(cuMemcpy3D_v2(&request))
}

fn queued(request: CUDA_MEMCPY3D, stream: Address) -> Result {
    call!(cuMemcpy3DAsync_v2(&request, stream))
}

exports!(
    #[per_thread(cudaMemcpy_ptds)]
    fn cudaMemcpy(to: Address, from: Address, size: usize, kind: u32) -> Result {
        now(linear(to, from, size, kind)?)
    }

    #[per_thread(cudaMemcpyAsync_ptsz)]
    fn cudaMemcpyAsync(
        to: Address,
        from: Address,
        size: usize,
        kind: u32,
        stream: Address,
    ) -> Result {
        queued(linear(to, from, size, kind)?, stream)
    }

    #[per_thread(cudaMemcpy2D_ptds)]
    fn cudaMemcpy2D(
        to: Address,
        to_pitch: usize,
        from: Address,
        from_pitch: usize,
        width: usize,
        height: usize,
        kind: u32,
    ) -> Result {
        now(rows((to, to_pitch), (from, from_pitch), width, height, kind)?)
    }

    #[per_thread(cudaMemcpy2DAsync_ptsz)]
    fn cudaMemcpy2DAsync(
        to: Address,
        to_pitch: usize,
        from: Address,
        from_pitch: usize,
        width: usize,
        height: usize,
        kind: u32,
        stream: Address,
    ) -> Result {
        queued(rows((to, to_pitch), (from, from_pitch), width, height, kind)?, stream)
    }

    #[per_thread(cudaMemcpy3D_ptds)]
    fn cudaMemcpy3D(copy: In<cudaMemcpy3DParms>) -> Result {
        now(copy.get()?.request()?)
    }

    #[per_thread(cudaMemcpy3DAsync_ptsz)]
    fn cudaMemcpy3DAsync(copy: In<cudaMemcpy3DParms>, stream: Address) -> Result {
        queued(copy.get()?.request()?, stream)
    }

    #[per_thread(cudaMemcpy3DPeer_ptds)]
    fn cudaMemcpy3DPeer(copy: In<cudaMemcpy3DPeerParms>) -> Result {
        now(copy.get()?.request()?)
    }

    #[per_thread(cudaMemcpy3DPeerAsync_ptsz)]
    fn cudaMemcpy3DPeerAsync(copy: In<cudaMemcpy3DPeerParms>, stream: Address) -> Result {
        queued(copy.get()?.request()?, stream)
    }

    fn cudaMemcpyPeer(
        to: Address,
        to_device: i32,
        from: Address,
        from_device: i32,
        size: usize,
    ) -> Result {
        now(peer(to, to_device, from, from_device, size)?)
    }

    fn cudaMemcpyPeerAsync(
        to: Address,
        to_device: i32,
        from: Address,
        from_device: i32,
        size: usize,
        stream: Address,
    ) -> Result {
        queued(peer(to, to_device, from, from_device, size)?, stream)
    }

    #[per_thread(cudaMemcpyToSymbol_ptds)]
    fn cudaMemcpyToSymbol(
        symbol: Address,
        from: Address,
        size: usize,
        offset: usize,
        kind: u32,
    ) -> Result {
        now(to_symbol(symbol, from, size, offset, kind)?)
    }

    #[per_thread(cudaMemcpyToSymbolAsync_ptsz)]
    fn cudaMemcpyToSymbolAsync(
        symbol: Address,
        from: Address,
        size: usize,
        offset: usize,
        kind: u32,
        stream: Address,
    ) -> Result {
        queued(to_symbol(symbol, from, size, offset, kind)?, stream)
    }

    #[per_thread(cudaMemcpyFromSymbol_ptds)]
    fn cudaMemcpyFromSymbol(
        to: Address,
        symbol: Address,
        size: usize,
        offset: usize,
        kind: u32,
    ) -> Result {
        now(from_symbol(to, symbol, size, offset, kind)?)
    }

    #[per_thread(cudaMemcpyFromSymbolAsync_ptsz)]
    fn cudaMemcpyFromSymbolAsync(
        to: Address,
        symbol: Address,
        size: usize,
        offset: usize,
        kind: u32,
        stream: Address,
    ) -> Result {
        queued(from_symbol(to, symbol, size, offset, kind)?, stream)
    }
);
