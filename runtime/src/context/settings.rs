//! A context's flags, limits, preferences and peers.

use std::sync::atomic::Ordering::Relaxed;

use cuda_abi::{Error, Out, Result, exports};

use super::{Context, check_flags};
use crate::handle::Handle;
use crate::hip;

const CU_LIMIT_STACK_SIZE: u32 = 0;
const CU_LIMIT_PRINTF_FIFO_SIZE: u32 = 1;
const CU_LIMIT_MALLOC_HEAP_SIZE: u32 = 2;
const CU_LIMIT_MAX: u32 = 10;
const CU_FUNC_CACHE_PREFER_EQUAL: u32 = 3;
const CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE: u32 = 1;
const CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE: u32 = 2;

pub struct Settings {
    /// Only remembered: HIP prints as the kernel runs, so there is no buffer to outgrow.
    printf_size: usize,
    /// Only remembered: AMD's shared memory is not carved out of a cache.
    cache_preference: u32,
    /// The devices whose memory this context has been given access to, by HIP's numbers.
    peers: Vec<i32>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { printf_size: 1 << 20, cache_preference: 0, peers: Vec::new() }
    }
}

/// HIP's number for a limit that it has.
fn hip_limit(limit: u32) -> Result<u32> {
    match limit {
        CU_LIMIT_STACK_SIZE => Ok(hip::hipLimitStackSize),
        CU_LIMIT_MALLOC_HEAP_SIZE => Ok(hip::hipLimitMallocHeapSize),
        _ if limit < CU_LIMIT_MAX => Err(Error::UNSUPPORTED_LIMIT),
        _ => Err(Error::INVALID_VALUE),
    }
}

pub fn check_cache_preference(preference: u32) -> Result {
    Error::INVALID_VALUE.when(preference > CU_FUNC_CACHE_PREFER_EQUAL)
}

pub fn check_bank_size(banks: u32) -> Result {
    Error::INVALID_VALUE.when(banks > CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE)
}

exports!(
    fn cuCtxGetFlags(flags: Out<u32>) -> Result {
        flags.set(Context::current()?.flags.load(Relaxed))
    }

    fn cuCtxSetFlags(flags: u32) -> Result {
        check_flags(flags)?;
        Context::current().map(|context| context.flags.store(flags, Relaxed))
    }

    fn cuCtxGetLimit(value: Out<usize>, limit: u32) -> Result {
        let context = Context::current()?;
        value.set(match limit {
            CU_LIMIT_PRINTF_FIFO_SIZE => context.settings.lock().printf_size,
            _ => hip::call!(hipDeviceGetLimit(_, hip_limit(limit)?))?,
        })
    }

    fn cuCtxSetLimit(limit: u32, value: usize) -> Result {
        let context = Context::current()?;
        match limit {
            CU_LIMIT_PRINTF_FIFO_SIZE => context.settings.lock().printf_size = value,
            _ => hip::call!(hipDeviceSetLimit(hip_limit(limit)?, value))?,
        }
        Ok(())
    }

    fn cuCtxGetCacheConfig(preference: Out<u32>) -> Result {
        preference.set(Context::current()?.settings.lock().cache_preference)
    }

    fn cuCtxSetCacheConfig(preference: u32) -> Result {
        check_cache_preference(preference)?;
        Context::current().map(|context| context.settings.lock().cache_preference = preference)
    }

    fn cuCtxGetSharedMemConfig(banks: Out<u32>) -> Result {
        Context::current()?;
        banks.set(CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE)
    }

    /// The reference says that this does nothing where the bank size is fixed.
    fn cuCtxSetSharedMemConfig(banks: u32) -> Result {
        Context::current()?;
        check_bank_size(banks)
    }

    fn cuCtxGetStreamPriorityRange(least: Out<i32>, greatest: Out<i32>) -> Result {
        Context::current()?;
        least.offer(0);
        greatest.offer(crate::stream::greatest_priority()?);
        Ok(())
    }

    fn cuCtxEnablePeerAccess(peer: Handle<Context>, flags: u32) -> Result {
        let (context, peer) = (Context::current()?, peer.get()?.device.hip);
        Error::INVALID_VALUE.when(flags != 0)?;
        Error::PEER_ACCESS_UNSUPPORTED.when(peer == context.device.hip)?;
        let peers = &mut context.settings.lock().peers;
        Error::PEER_ACCESS_ALREADY_ENABLED.when(peers.contains(&peer))?;
        match hip::call!(hipDeviceEnablePeerAccess(peer, 0)) {
            Ok(()) | Err(Error::PEER_ACCESS_ALREADY_ENABLED) => peers.push(peer),
            Err(_) => return Err(Error::PEER_ACCESS_UNSUPPORTED),
        }
        Ok(())
    }

    /// HIP's access is for the whole device, so it stays on for the sake of other contexts.
    fn cuCtxDisablePeerAccess(peer: Handle<Context>) -> Result {
        let (context, peer) = (Context::current()?, peer.get()?.device.hip);
        let peers = &mut context.settings.lock().peers;
        peers.swap_remove(
            peers.iter().position(|&p| p == peer).ok_or(Error::PEER_ACCESS_NOT_ENABLED)?,
        );
        Ok(())
    }
);
