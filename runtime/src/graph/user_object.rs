//! A program's own resources, counted so that they live as long as the graphs that use them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::AcqRel, Ordering::Acquire};
use std::thread;

use cuda_abi::types::CUhostFn;
use cuda_abi::{Address, Error, Out, Result, exports};

use super::Graph;
use crate::handle::{Handle, object};

const CU_USER_OBJECT_NO_DESTRUCTOR_SYNC: u32 = 1;
const CU_GRAPH_USER_OBJECT_MOVE: u32 = 1;

pub struct UserObject {
    handle: Handle<UserObject>,
    data: Address,
    destroy: unsafe extern "C" fn(Address),
    count: AtomicU32,
}

object!(UserObject, INVALID_VALUE);

impl UserObject {
    fn retain(&self, count: u32) -> Result {
        let added = self.count.fetch_update(AcqRel, Acquire, |old| old.checked_add(count));
        Error::INVALID_VALUE.when(count == 0 || added.is_err())
    }

    fn release(&self, count: u32) -> Result {
        Error::INVALID_VALUE.when(count == 0)?;
        let before = self.count.fetch_update(AcqRel, Acquire, |old| old.checked_sub(count));
        if before.map_err(|_| Error::INVALID_VALUE)? == count {
            self.handle.remove()?;
            let (destroy, data) = (self.destroy, self.data);
            // SAFETY: the program gave this function to be called so. As on CUDA it runs on
            // another thread, where it can take any lock.
            let started = thread::Builder::new().spawn(move || unsafe { destroy(data) });
            started.map_err(|_| Error::OPERATING_SYSTEM)?;
        }
        Ok(())
    }
}

/// Counts that a graph holds, and shares with its clones and launches.
pub struct Reference {
    object: Arc<UserObject>,
    count: u32,
}

impl Drop for Reference {
    fn drop(&mut self) {
        let _ = self.object.release(self.count);
    }
}

exports!(
    fn cuUserObjectCreate(
        object: Out<Handle<UserObject>>,
        data: Address,
        destroy: CUhostFn,
        count: u32,
        flags: u32,
    ) -> Result {
        Error::INVALID_VALUE.when(count == 0 || flags != CU_USER_OBJECT_NO_DESTRUCTOR_SYNC)?;
        let (destroy, count) = (destroy.ok_or(Error::INVALID_VALUE)?, count.into());
        object.create(|| Ok(Handle::register(|handle| UserObject { handle, data, destroy, count })))
    }

    fn cuUserObjectRetain(object: Handle<UserObject>, count: u32) -> Result {
        object.get()?.retain(count)
    }

    fn cuUserObjectRelease(object: Handle<UserObject>, count: u32) -> Result {
        object.get()?.release(count)
    }

    fn cuGraphRetainUserObject(
        graph: Handle<Graph>,
        object: Handle<UserObject>,
        count: u32,
        flags: u32,
    ) -> Result {
        let (graph, object) = (graph.get()?, object.get()?);
        match flags {
            0 => object.retain(count)?,
            _ => Error::INVALID_VALUE.when(flags != CU_GRAPH_USER_OBJECT_MOVE || count == 0)?,
        }
        graph.references.lock().push(Arc::new(Reference { object, count }));
        Ok(())
    }

    fn cuGraphReleaseUserObject(
        graph: Handle<Graph>,
        object: Handle<UserObject>,
        count: u32,
    ) -> Result {
        let (graph, object) = (graph.get()?, object.get()?);
        let mut references = graph.references.lock();
        let is_its = |reference: &Arc<Reference>| reference.object.handle == object.handle;
        let held: u32 =
            references.iter().filter(|r| is_its(r)).map(|reference| reference.count).sum();
        let left = held.checked_sub(count).filter(|_| count != 0).ok_or(Error::INVALID_VALUE)?;
        // The old references may be shared, so what is left becomes a new one.
        let kept = (left > 0).then(|| {
            object.retain(left).map(|()| Reference { object: object.clone(), count: left })
        });
        references.retain(|reference| !is_its(reference));
        references.extend(kept.transpose()?.map(Arc::new));
        Ok(())
    }
);
