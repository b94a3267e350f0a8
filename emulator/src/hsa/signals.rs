//! Signals and their timestamps.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use super::{Agent, Error, Out, Status};
use crate::signal::{Condition, Signal};
use crate::watcher::{HANDLERS, Job};

type Handle = &'static Signal;

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_create(value: i64, _: u32, _: *const Agent, out: Out<Handle>) -> Status {
    out.set(Signal::create(value))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_signal_create(
    value: i64,
    _: u32,
    _: *const Agent,
    _attributes: u64,
    out: Out<Handle>,
) -> Status {
    out.set(Signal::create(value))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_destroy(signal: Option<Handle>) -> Status {
    signal.map(Signal::destroy).ok_or(Error::SIGNAL)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_load_relaxed(signal: Handle) -> i64 {
    signal.load()
}

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_store_relaxed(signal: Handle, value: i64) {
    signal.store(value);
}

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_store_screlease(signal: Handle, value: i64) {
    signal.store(value);
}

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_silent_store_relaxed(signal: Handle, value: i64) {
    signal.value.store(value, SeqCst);
}

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_add_relaxed(signal: Handle, amount: i64) {
    signal.add(amount);
}

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_subtract_relaxed(signal: Handle, amount: i64) {
    signal.add(amount.wrapping_neg());
}

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_wait_scacquire(
    signal: Handle,
    relation: u32,
    operand: i64,
    timeout: u64,
) -> i64 {
    signal.wait(Duration::from_nanos(timeout), |value| Condition { relation, operand }.holds(value))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_signal_value_pointer(signal: Handle, out: Out<*mut i64>) -> Status {
    out.set(signal.value.as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_signal_async_handler(
    signal: Option<Handle>,
    relation: u32,
    operand: i64,
    handler: extern "C" fn(value: i64, data: usize) -> bool,
    data: usize,
) -> Status {
    HANDLERS.submit(Job {
        signals: vec![signal.ok_or(Error::SIGNAL)?],
        condition: Condition { relation, operand },
        action: Box::new(move |value| handler(value, data)),
    });
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_profiling_get_async_copy_time(signal: Handle, out: Out<[u64; 2]>) -> Status {
    out.set([signal.started.load(SeqCst), signal.ended.load(SeqCst)])
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_profiling_get_dispatch_time(
    _: Agent,
    signal: Handle,
    out: Out<[u64; 2]>,
) -> Status {
    hsa_amd_profiling_get_async_copy_time(signal, out)
}
