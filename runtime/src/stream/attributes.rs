//! A stream's attributes. Apart from its priority they are hints, which are only remembered.

use cuda_abi::{Error, In, Out, Result, exports};

use super::{Queue, Stream};
use crate::context::Context;
use crate::handle::Handle;

const CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW: u32 = 1;
const CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY: u32 = 3;
const CU_LAUNCH_ATTRIBUTE_PRIORITY: u32 = 8;
const CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP: u32 = 9;
const CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN: u32 = 10;

const HINTS: [u32; 4] = [
    CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW,
    CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY,
    CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP,
    CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN,
];

/// The part of a `CUstreamAttrValue` that any of them uses.
type Value = [u32; 8];

pub type Hints = parking_lot::Mutex<[Value; HINTS.len()]>;

fn slot(attribute: u32) -> Result<usize> {
    HINTS.iter().position(|&hint| hint == attribute).ok_or(Error::INVALID_VALUE)
}

fn priority_is_fixed() -> Error {
    crate::unsupported("changing a stream's priority")
}

impl Queue {
    fn hints(&self) -> &Hints {
        self.stream.as_ref().map_or(&self.context.legacy_hints, |stream| &stream.hints)
    }
}

exports!(
    #[per_thread(cuStreamGetAttribute_ptsz)]
    fn cuStreamGetAttribute(stream: Handle<Stream>, attribute: u32, value: Out<Value>) -> Result {
        match attribute {
            CU_LAUNCH_ATTRIBUTE_PRIORITY => super::cuStreamGetPriority(stream, value.cast()),
            _ => value.set(Queue::of(stream)?.hints().lock()[slot(attribute)?]),
        }
    }

    #[per_thread(cuStreamSetAttribute_ptsz)]
    fn cuStreamSetAttribute(stream: Handle<Stream>, attribute: u32, value: In<Value>) -> Result {
        if attribute == CU_LAUNCH_ATTRIBUTE_PRIORITY {
            return Err(priority_is_fixed());
        }
        Queue::of(stream)?.hints().lock()[slot(attribute)?] = value.get()?;
        Ok(())
    }

    #[per_thread(cuStreamCopyAttributes_ptsz)]
    fn cuStreamCopyAttributes(to: Handle<Stream>, from: Handle<Stream>) -> Result {
        let (to, from) = (Queue::of(to)?, Queue::of(from)?);
        Error::INVALID_VALUE.when(to.context.handle != from.context.handle)?;
        if to.priority() != from.priority() {
            return Err(priority_is_fixed());
        }
        let hints = *from.hints().lock();
        *to.hints().lock() = hints;
        Ok(())
    }

    /// The device reports room for no persisting lines, so there are none to reset.
    fn cuCtxResetPersistingL2Cache() -> Result {
        Context::current().map(drop)
    }
);
