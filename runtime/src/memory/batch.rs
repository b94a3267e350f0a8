//! Batches of copies.
#![allow(non_snake_case)]

use cuda_abi::types::{CUDA_MEMCPY3D, CUmemLocation};
use cuda_abi::{Address, Error, In, Out, Result, exports};

use super::Transfer;
use crate::handle::Handle;
use crate::operation::Operation;
use crate::stream::{Queue, Stream};

const CU_MEMCPY_SRC_ACCESS_ORDER_STREAM: u32 = 1;
const CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL: u32 = 2;
const CU_MEMCPY_SRC_ACCESS_ORDER_ANY: u32 = 3;
const CU_MEMCPY_FLAG_PREFER_OVERLAP_WITH_COMPUTE: u32 = 1;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct CUmemcpyAttributes {
    srcAccessOrder: u32,
    srcLocHint: CUmemLocation,
    dstLocHint: CUmemLocation,
    flags: u32,
}

/// Checks that `attributes` are valid, and that with their `starts` they cover `count` copies.
fn check_attributes(attributes: &[CUmemcpyAttributes], starts: &[usize], count: usize) -> Result {
    let orders = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM..=CU_MEMCPY_SRC_ACCESS_ORDER_ANY;
    let valid = attributes.iter().all(|each| {
        orders.contains(&each.srcAccessOrder)
            && each.flags <= CU_MEMCPY_FLAG_PREFER_OVERLAP_WITH_COMPUTE
    });
    let cover =
        starts.first() == Some(&0) && starts.iter().chain([&count]).is_sorted_by(|a, b| a < b);
    Error::INVALID_VALUE.when(!valid || !cover)
}

exports!(
    #[per_thread(cuMemcpyBatchAsync_ptsz)]
    fn cuMemcpyBatchAsync(
        to: In<Address>,
        from: In<Address>,
        sizes: In<usize>,
        count: usize,
        attributes: In<CUmemcpyAttributes>,
        starts: In<usize>,
        attribute_count: usize,
        failed: Out<usize>,
        stream: Handle<Stream>,
    ) -> Result {
        failed.offer(usize::MAX);
        let (queue, attributes) = (Queue::of(stream)?, attributes.slice(attribute_count)?);
        Error::INVALID_VALUE.when(queue.stream.is_none())?;
        check_attributes(attributes, starts.slice(attribute_count)?, count)?;
        let (to, from, sizes) = (to.slice(count)?, from.slice(count)?, sizes.slice(count)?);
        let checked = |at: usize| {
            Transfer::new(CUDA_MEMCPY3D::linear(to[at], from[at], sizes[at]))
                .inspect_err(|_| failed.offer(at))
        };
        for transfer in (0..count).map(checked).collect::<Result<Vec<_>>>()? {
            queue.submit(Operation::Copy(transfer))?;
        }
        let is_fleeting = |each: &CUmemcpyAttributes| {
            each.srcAccessOrder == CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL
        };
        if attributes.iter().any(is_fleeting) { queue.wait() } else { Ok(()) }
    }

    #[per_thread(cuMemcpyBatchAsync_v2_ptsz)]
    fn cuMemcpyBatchAsync_v2(
        to: In<Address>,
        from: In<Address>,
        sizes: In<usize>,
        count: usize,
        attributes: In<CUmemcpyAttributes>,
        starts: In<usize>,
        attribute_count: usize,
        stream: Handle<Stream>,
    ) -> Result {
        cuMemcpyBatchAsync(
            to,
            from,
            sizes,
            count,
            attributes,
            starts,
            attribute_count,
            Out::NULL,
            stream,
        )
    }
);
