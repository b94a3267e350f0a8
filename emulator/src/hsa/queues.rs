//! Creating queues, and their indices.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use super::{Agent, Error, Out, Status, settings};
use crate::queue::{ErrorCallback, Queue};

#[unsafe(no_mangle)]
extern "C" fn hsa_queue_create(
    agent: Agent,
    slots: u32,
    kind: u32,
    on_error: Option<ErrorCallback>,
    data: usize,
    _private_bytes: u32,
    _group_bytes: u32,
    out: Out<*const Queue>,
) -> Status {
    if !slots.is_power_of_two() {
        return Err(Error::ARGUMENT);
    }
    let on_error = on_error.map(|callback| (callback, data));
    out.set(Arc::into_raw(Queue::create(settings()?, agent.gpu()?.0, slots, kind, on_error)?))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_queue_destroy(queue: *const Queue) -> Status {
    // SAFETY: this takes back the reference that `hsa_queue_create` gave away.
    unsafe { Arc::from_raw(queue) }.close();
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn hsa_queue_add_write_index_screlease(queue: &Queue, count: u64) -> u64 {
    queue.write_index.fetch_add(count, SeqCst)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_queue_load_write_index_relaxed(queue: &Queue) -> u64 {
    queue.write_index.load(SeqCst)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_queue_load_read_index_relaxed(queue: &Queue) -> u64 {
    queue.read_index.load(SeqCst)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_queue_load_read_index_scacquire(queue: &Queue) -> u64 {
    queue.read_index.load(SeqCst)
}
