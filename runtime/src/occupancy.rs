//! How many blocks of a kernel run at once.

use cuda_abi::{Address, Error, Out, Result, exports};

use crate::context::Context;
use crate::hip;
use crate::module::Function;

const WARP: i32 = 32;

/// Gives the dynamic shared memory for a block size.
type SharedForBlock = Option<unsafe extern "C" fn(i32) -> usize>;

pub fn active_blocks(function: &Function, threads: i32, shared: usize) -> Result<i32> {
    Error::INVALID_VALUE.when(threads <= 0)?;
    let code = function.code()?;
    if threads as u32 > code.max_threads || shared > function.dynamic_shared_limit()? as usize {
        return Ok(0);
    }
    let (kernel, device) = (code.function, function.context().device);
    let blocks =
        hip::call!(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(_, kernel, threads, shared))?;
    Ok(device.most_blocks(threads as u32)?.min(blocks))
}

// The one flag is about a cache that AMD GPUs do not have.
exports!(
    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
        blocks: Out<i32>,
        function: Address,
        threads: i32,
        shared: usize,
    ) -> Result {
        blocks.set(active_blocks(&*Function::named(function)?, threads, shared)?)
    }

    fn cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        blocks: Out<i32>,
        function: Address,
        threads: i32,
        shared: usize,
        flags: u32,
    ) -> Result {
        Error::INVALID_VALUE.when(flags > 1)?;
        cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared)
    }

    fn cuOccupancyMaxPotentialBlockSize(
        grid: Out<i32>,
        block: Out<i32>,
        function: Address,
        shared_for: SharedForBlock,
        shared: usize,
        limit: i32,
    ) -> Result {
        let function = Function::named(function)?;
        Error::INVALID_VALUE.when(limit < 0)?;
        let most =
            (function.code()?.max_threads as i32).min(if limit == 0 { i32::MAX } else { limit });
        let mut best = (0, 0);
        for threads in
            std::iter::once(most).chain((1..=(most - 1) / WARP).rev().map(|warps| warps * WARP))
        {
            // SAFETY: the program gave this function to be called so.
            let shared = shared_for.map_or(shared, |size| unsafe { size(threads) });
            let blocks = active_blocks(&function, threads, shared)?;
            if blocks * threads > best.0 * best.1 {
                best = (blocks, threads);
            }
        }
        grid.set(best.0 * Context::current()?.device.multiprocessors()?)?;
        block.set(best.1)
    }

    fn cuOccupancyMaxPotentialBlockSizeWithFlags(
        grid: Out<i32>,
        block: Out<i32>,
        function: Address,
        shared_for: SharedForBlock,
        shared: usize,
        limit: i32,
        flags: u32,
    ) -> Result {
        Error::INVALID_VALUE.when(flags > 1)?;
        cuOccupancyMaxPotentialBlockSize(grid, block, function, shared_for, shared, limit)
    }

    fn cuOccupancyAvailableDynamicSMemPerBlock(
        shared: Out<usize>,
        function: Address,
        blocks: i32,
        threads: i32,
    ) -> Result {
        let function = Function::named(function)?;
        Error::INVALID_VALUE.when(blocks <= 0 || active_blocks(&function, threads, 0)? < blocks)?;
        let (mut fits, mut too_much) = (0, function.dynamic_shared_limit()? as usize + 1);
        while fits + 1 < too_much {
            let middle = fits.midpoint(too_much);
            if active_blocks(&function, threads, middle)? >= blocks {
                fits = middle
            } else {
                too_much = middle
            }
        }
        shared.set(fits)
    }
);
