//! A software AMD GPU. It stands in for `libhsa-runtime64.so.1` under AMD's own HIP and executes
//! the machine code that a GPU would get.
//!
//! From the outside in: `hsa` is the C interface; `queue` processes the packets that HIP writes;
//! `launch` schedules one kernel's workgroups on the host's cores; `isa` turns each instruction
//! into a closure over a wave's registers. `memory` knows every address a kernel may touch.

pub mod code_object;
mod executable;
mod fault;
mod hsa;
mod isa;
mod launch;
mod memory;
mod queue;
mod rules;
mod settings;
mod signal;
mod watcher;

use std::io::{self, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex. A panic has already ended the process or failed its launch, so poison is ignored.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Tells the user something that HSA's status codes cannot carry.
fn complain(message: impl std::fmt::Display) {
    // `eprintln!` would panic on a closed stream, and a queue whose thread dies never completes.
    _ = writeln!(io::stderr(), "carmine emulator: {message}");
}
