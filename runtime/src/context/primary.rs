//! Each device's primary context. Its handle stays the same through releases and resets.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use cuda_abi::{Error, Out, Result, exports};
use parking_lot::Mutex;

use super::{Context, check_flags, faults};
use crate::device::Device;
use crate::handle::Handle;

#[derive(Default)]
pub struct Primary(Mutex<(Option<Arc<Context>>, u32)>);

/// Runs `action` on a device's primary context and its count of users.
fn with_primary(device: i32, action: impl FnOnce(&Context, &mut u32) -> Result) -> Result {
    let device = Device::at(device)?;
    let (slot, users) = &mut *device.primary.0.lock();
    let context = match slot {
        Some(context) => context,
        None => slot.insert(Context::create(device, 0, true)?.get()?),
    };
    action(context, users)
}

fn deactivate(context: &Context) -> Result {
    if context.active.swap(false, Relaxed) { context.clear() } else { Ok(()) }
}

exports!(
    fn cuDevicePrimaryCtxRetain(out: Out<Handle<Context>>, device: i32) -> Result {
        with_primary(device, |context, users| {
            out.set(context.handle)?;
            faults::resume(context.device)?;
            *users += 1;
            context.active.store(true, Relaxed);
            Ok(())
        })
    }

    #[also(cuDevicePrimaryCtxRelease)]
    fn cuDevicePrimaryCtxRelease_v2(device: i32) -> Result {
        with_primary(device, |context, users| {
            *users = users.checked_sub(1).ok_or(Error::INVALID_CONTEXT)?;
            if *users == 0 { deactivate(context) } else { Ok(()) }
        })
    }

    /// Those who hold the context keep it, empty.
    #[also(cuDevicePrimaryCtxReset)]
    fn cuDevicePrimaryCtxReset_v2(device: i32) -> Result {
        with_primary(device, |context, _| {
            context.flags.store(0, Relaxed);
            if context.active.load(Relaxed) { context.clear() } else { Ok(()) }
        })
    }

    #[also(cuDevicePrimaryCtxSetFlags)]
    fn cuDevicePrimaryCtxSetFlags_v2(device: i32, flags: u32) -> Result {
        with_primary(device, |context, _| {
            check_flags(flags).map(|()| context.flags.store(flags, Relaxed))
        })
    }

    fn cuDevicePrimaryCtxGetState(device: i32, flags: Out<u32>, active: Out<i32>) -> Result {
        with_primary(device, |context, _| {
            flags.set(context.flags.load(Relaxed))?;
            active.set(context.active.load(Relaxed).into())
        })
    }
);
