//! Filling memory with a value of 1, 2 or 4 bytes.
#![allow(non_snake_case)]

use cuda_abi::{Address, Error, Result, exports};

use super::{Kind, is_within_reach, reach, require};
use crate::handle::Handle;
use crate::hip;
use crate::operation::Operation;
use crate::own_kernels::{self, Source};
use crate::stream::{Queue, Stream};

#[repr(C)]
#[derive(Clone, Copy)]
pub struct CUDA_MEMSET_NODE_PARAMS {
    dst: Address,
    pitch: usize,
    value: u32,
    elementSize: u32,
    width: usize,
    height: usize,
}

/// A fill that has been checked.
#[derive(Clone, Copy)]
pub struct Fill {
    pub request: CUDA_MEMSET_NODE_PARAMS,
    /// None if there is nothing to fill.
    kind: Option<Kind>,
}

impl Fill {
    pub fn new(request: CUDA_MEMSET_NODE_PARAMS) -> Result<Self> {
        let CUDA_MEMSET_NODE_PARAMS { dst, pitch, width, height, .. } = request;
        let element = request.elementSize as usize;
        Error::INVALID_VALUE.when(![1, 2, 4].contains(&element))?;
        if width == 0 || height == 0 {
            return Ok(Self { request, kind: None });
        }
        let row = width.saturating_mul(element);
        let bad_pitch = height > 1 && (pitch < row || !pitch.is_multiple_of(element));
        Error::INVALID_VALUE.when(bad_pitch || !dst.is_multiple_of(element))?;
        let kind = require(dst, pitch.saturating_mul(height - 1).saturating_add(row))?;
        Ok(Self { request, kind: Some(kind) })
    }

    /// Of one word.
    pub fn word(dst: Address, value: u32) -> Result<Self> {
        Self::new(CUDA_MEMSET_NODE_PARAMS {
            dst,
            pitch: 0,
            value,
            elementSize: 4,
            width: 1,
            height: 1,
        })
    }

    pub fn run(&self, queue: &Queue) -> Result {
        let CUDA_MEMSET_NODE_PARAMS { dst, pitch, value, width, height, .. } = self.request;
        let Some(kind) = self.kind else { return Ok(()) };
        let element = self.request.elementSize as usize;
        let (row, stream) = (width * element, queue.raw());
        // HIP fills host memory on the calling thread, after waiting for the stream.
        let is_guarded = queue.context.faults.is_guarded();
        if kind.is_seen_by_host() || is_guarded && is_within_reach(dst, queue.context.device) {
            let pattern =
                u32::from_le_bytes([0, 1, 2, 3].map(|at| value.to_le_bytes()[at % element]));
            let size = if pitch == row { [row * height, 1] } else { [row, height] };
            return own_kernels::rows(queue, (dst, pitch), Source::Pattern(pattern), size);
        } else if is_guarded {
            queue.wait()?;
        }
        let one_byte = value.to_le_bytes()[..element].iter().all(|&byte| byte == value as u8);
        if height == 1 || pitch == row {
            self.linear(dst, row * height, stream)
        } else if one_byte && kind == Kind::Device {
            hip::call!(hipMemset2DAsync(dst, pitch, (value as u8).into(), row, height, stream))
        } else {
            (0..height).try_for_each(|y| self.linear(dst + y * pitch, row, stream))
        }
    }

    /// The address and size of each row.
    pub fn rows(&self) -> impl Iterator<Item = (Address, usize)> {
        let CUDA_MEMSET_NODE_PARAMS { dst, pitch, width, height, elementSize, .. } = self.request;
        (0..self.kind.map_or(0, |_| height))
            .map(move |y| (dst + y * pitch, width * elementSize as usize))
    }

    fn linear(&self, mut to: Address, size: usize, stream: hip::Raw) -> Result {
        let (value, end) = (self.request.value, to + size);
        while to < end {
            let part = (end - to).min(reach(to));
            match self.request.elementSize {
                1 => hip::call!(hipMemsetD8Async(to, value as u8, part, stream)),
                2 => hip::call!(hipMemsetD16Async(to, value as u16, part / 2, stream)),
                _ => hip::call!(hipMemsetD32Async(to, value, part / 4, stream)),
            }?;
            to += part;
        }
        Ok(())
    }
}

/// With no `stream`, this is the synchronous form, on the default stream.
fn fill<T: Into<u32>>(
    dst: Address,
    pitch: usize,
    value: T,
    width: usize,
    height: usize,
    stream: Option<Handle<Stream>>,
) -> Result {
    let queue = Queue::of(stream.unwrap_or(Handle::NULL))?;
    let (value, elementSize) = (value.into(), size_of::<T>() as u32);
    let fill =
        Fill::new(CUDA_MEMSET_NODE_PARAMS { dst, pitch, value, elementSize, width, height })?;
    queue.submit(Operation::Fill(fill))?;
    if stream.is_some() {
        return Ok(());
    }
    let on_host = fill.kind.is_some_and(Kind::is_seen_by_host);
    queue.end_memory_call(on_host || super::waits_for_memory_calls(dst))
}

exports!(
    #[per_thread(cuMemsetD8_v2_ptds)]
    fn cuMemsetD8_v2(to: Address, value: u8, count: usize) -> Result {
        fill(to, 0, value, count, 1, None)
    }

    #[per_thread(cuMemsetD8Async_ptsz)]
    fn cuMemsetD8Async(to: Address, value: u8, count: usize, stream: Handle<Stream>) -> Result {
        fill(to, 0, value, count, 1, Some(stream))
    }

    #[per_thread(cuMemsetD2D8_v2_ptds)]
    fn cuMemsetD2D8_v2(
        to: Address,
        pitch: usize,
        value: u8,
        width: usize,
        height: usize,
    ) -> Result {
        fill(to, pitch, value, width, height, None)
    }

    #[per_thread(cuMemsetD2D8Async_ptsz)]
    fn cuMemsetD2D8Async(
        to: Address,
        pitch: usize,
        value: u8,
        width: usize,
        height: usize,
        stream: Handle<Stream>,
    ) -> Result {
        fill(to, pitch, value, width, height, Some(stream))
    }

    #[per_thread(cuMemsetD16_v2_ptds)]
    fn cuMemsetD16_v2(to: Address, value: u16, count: usize) -> Result {
        fill(to, 0, value, count, 1, None)
    }

    #[per_thread(cuMemsetD16Async_ptsz)]
    fn cuMemsetD16Async(to: Address, value: u16, count: usize, stream: Handle<Stream>) -> Result {
        fill(to, 0, value, count, 1, Some(stream))
    }

    #[per_thread(cuMemsetD2D16_v2_ptds)]
    fn cuMemsetD2D16_v2(
        to: Address,
        pitch: usize,
        value: u16,
        width: usize,
        height: usize,
    ) -> Result {
        fill(to, pitch, value, width, height, None)
    }

    #[per_thread(cuMemsetD2D16Async_ptsz)]
    fn cuMemsetD2D16Async(
        to: Address,
        pitch: usize,
        value: u16,
        width: usize,
        height: usize,
        stream: Handle<Stream>,
    ) -> Result {
        fill(to, pitch, value, width, height, Some(stream))
    }

    #[per_thread(cuMemsetD32_v2_ptds)]
    fn cuMemsetD32_v2(to: Address, value: u32, count: usize) -> Result {
        fill(to, 0, value, count, 1, None)
    }

    #[per_thread(cuMemsetD32Async_ptsz)]
    fn cuMemsetD32Async(to: Address, value: u32, count: usize, stream: Handle<Stream>) -> Result {
        fill(to, 0, value, count, 1, Some(stream))
    }

    #[per_thread(cuMemsetD2D32_v2_ptds)]
    fn cuMemsetD2D32_v2(
        to: Address,
        pitch: usize,
        value: u32,
        width: usize,
        height: usize,
    ) -> Result {
        fill(to, pitch, value, width, height, None)
    }

    #[per_thread(cuMemsetD2D32Async_ptsz)]
    fn cuMemsetD2D32Async(
        to: Address,
        pitch: usize,
        value: u32,
        width: usize,
        height: usize,
        stream: Handle<Stream>,
    ) -> Result {
        fill(to, pitch, value, width, height, Some(stream))
    }
);
