//! What stops a launch, and how the process gets to know.

use std::ffi::{CString, c_char};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::{complain, lock};

/// The kinds that a [`Handler`] is told. The numbers are part of the library's interface.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Address = 1,
    Misaligned = 2,
    Instruction = 3,
    Trap = 4,
    Hang = 5,
    /// One of [`crate::rules`].
    Rule = 6,
}

#[derive(Debug)]
pub struct Fault {
    pub kind: Kind,
    /// The lane at fault, if it is one lane's.
    pub lane: Option<usize>,
    pub message: String,
}

impl Fault {
    #[cold]
    pub fn new(kind: Kind, message: impl Into<String>) -> Box<Fault> {
        Box::new(Fault { kind, lane: None, message: message.into() })
    }

    #[cold]
    pub fn in_lane(kind: Kind, lane: usize, message: String) -> Box<Fault> {
        Box::new(Fault { kind, lane: Some(lane), message })
    }

    /// Prints the fault and tells the process's handler. Returns whether there is one.
    pub fn report(&self, device: usize) -> bool {
        complain(&self.message);
        let handler = *lock(&HANDLER);
        if let Some(handler) = handler {
            let message = CString::new(self.message.as_str()).unwrap_or_default();
            handler(device as u32, self.kind as u32, message.as_ptr());
        }
        handler.is_some()
    }
}

type Handler = extern "C" fn(device: u32, kind: u32, message: *const c_char);

static HANDLER: Mutex<Option<Handler>> = Mutex::new(None);

/// Has faults go to `handler`, before the failed launch is marked complete, and lets the process
/// live on. With no handler they go to the queue's error callback, where HIP aborts.
#[unsafe(no_mangle)]
extern "C" fn carmine_emulator_on_fault(handler: Option<Handler>) {
    *lock(&HANDLER) = handler;
}

/// A bit for each device.
static HALTED: AtomicU64 = AtomicU64::new(0);

fn bit(device: usize) -> u64 {
    1u64.checked_shl(device as u32).unwrap_or(0)
}

/// Whether the device ends its launches at once, and completes its copies without making them.
pub fn is_halted(device: usize) -> bool {
    HALTED.load(Relaxed) & bit(device) != 0
}

/// Halts a device, or lets it work again. A [`Handler`] that halts it keeps the work behind the
/// failed launch from taking effect.
#[unsafe(no_mangle)]
extern "C" fn carmine_emulator_halt(device: u32, halted: bool) {
    match halted {
        true => HALTED.fetch_or(bit(device as usize), Relaxed),
        false => HALTED.fetch_and(!bit(device as usize), Relaxed),
    };
}
