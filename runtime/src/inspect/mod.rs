//! `carmine run --sanitize` and `--verify`: launches go to the interpreter, on the calling thread.
//!
//! One launch runs at a time, after all earlier work on the device, and no copy or fill starts
//! meanwhile. So the interpreter can work on copies of device memory, which a real GPU's needs.

mod log;
mod reproducer;
mod sanitize;
mod verify;

use std::cell::Cell;
use std::sync::LazyLock;

use cuda_abi::{Address, Error, Result};
use interpreter::session::{self, Entry, Settings};
use parking_lot::{Mutex, MutexGuard};

use self::log::Log;
use crate::context::Context;
use crate::hip;
use crate::memory::watched;
use crate::module::Function;
use crate::operation::Operation;
use crate::stream::Queue;

pub struct Session {
    settings: Settings,
    log: Log,
    /// Held during a launch, and while a copy or fill is queued.
    turn: Mutex<sanitize::State>,
}

thread_local! {
    /// Whether this thread holds the turn for a copy or a fill, which may launch kernels of our own.
    static IS_IN_OPERATION: Cell<bool> = const { Cell::new(false) };
}

/// The session, if the program runs under either flag.
#[inline]
pub fn session() -> Option<&'static Session> {
    static SESSION: LazyLock<Option<Session>> = LazyLock::new(|| {
        let text = std::env::var(session::VARIABLE).ok()?;
        let start = || -> std::result::Result<_, Box<dyn std::error::Error>> {
            let settings: Settings = serde_json::from_str(&text)?;
            Ok(Session { log: Log::open(&settings.log)?, settings, turn: Mutex::default() })
        };
        start()
            .inspect_err(|cause| {
                tracing::error!("no kernel is checked: {}: {cause}", session::VARIABLE)
            })
            .ok()
    });
    SESSION.as_ref()
}

/// The session, if the program runs under `--sanitize`.
#[inline]
pub fn sanitizer() -> Option<&'static Session> {
    session().filter(|session| session.settings.reproducers.is_none())
}

/// A launch, as the program made it.
pub struct Request<'a> {
    pub function: &'a Function,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared: u32,
    pub cooperative: bool,
    /// An array of a pointer to each.
    pub arguments: Address,
}

/// Runs a launch as the session has it, or else `compiled`.
#[inline]
pub fn launch(request: Request, queue: &Queue, compiled: impl Fn() -> Result) -> Result {
    match session() {
        Some(session) if !IS_IN_OPERATION.get() => session.launch(&request, queue, &compiled),
        _ => compiled(),
    }
}

/// Keeps launches out while it lives.
pub struct Turn(#[expect(dead_code, reason = "it is held")] MutexGuard<'static, sanitize::State>);

impl Drop for Turn {
    fn drop(&mut self) {
        IS_IN_OPERATION.set(false);
    }
}

/// Notes what an operation is about to write. The result is to be kept until that is queued.
#[inline]
pub fn before(operation: &Operation) -> Option<Turn> {
    let session = session()?;
    if !matches!(operation, Operation::Copy(_) | Operation::Fill(_) | Operation::Value(_)) {
        return None;
    }
    let turn = Turn(session.turn.lock());
    IS_IN_OPERATION.set(true);
    match operation {
        Operation::Copy(copy) => {
            copy.rows().for_each(|(to, from, size)| watched::copy(to, from, size))
        }
        Operation::Fill(fill) => fill.rows().for_each(|(to, size)| watched::write(to, size)),
        Operation::Value(value) => {
            value.written().into_iter().for_each(|(to, size)| watched::write(to, size))
        }
        _ => {}
    }
    Some(turn)
}

impl Session {
    fn launch(&self, request: &Request, queue: &Queue, compiled: &dyn Fn() -> Result) -> Result {
        let (name, wanted) = (request.function.name(), &self.settings.kernels);
        let is_named =
            |part: &String| name.contains(part) || interpreter::demangle(&name).contains(part);
        let mut state = self.turn.lock();
        if !wanted.is_empty() && !wanted.iter().any(is_named) {
            self.log.add(&Entry::Skipped);
            watched::write_everything();
            return compiled();
        }
        hip::call!(hipDeviceSynchronize())?;
        queue.context.check()?;
        let launch = self.describe(request, &queue.context);
        match &self.settings.reproducers {
            None => self.sanitize(&mut state, request.function, launch, queue),
            Some(folder) => self.verify(request.function, &launch, queue, compiled, folder),
        }
    }

    fn describe(&self, request: &Request, context: &Context) -> interpreter::Launch {
        let mut bytes = Vec::new();
        for (index, parameter) in request.function.signature.params.iter().enumerate() {
            bytes.resize(parameter.offset, 0);
            // SAFETY: the launch has checked the array, and the program points to values of these sizes.
            bytes.extend(unsafe {
                let value = *(request.arguments as *const *const u8).add(index);
                std::slice::from_raw_parts(value, parameter.size)
            });
        }
        let mut launch = interpreter::Launch::new(request.grid, request.block, bytes);
        (launch.shared_bytes, launch.is_cooperative) = (request.shared, request.cooperative);
        (launch.stack_bytes, launch.seed) = (context.stack_size() as u64, self.settings.seed);
        launch
    }
}

/// Copies between any two places, from any thread, and waits for it.
fn copy(queue: &Queue, to: Address, from: Address, size: usize) -> Result {
    queue.context.device.select()?;
    hip::call!(hipMemcpyAsync(to, from, size, hip::hipMemcpyDefault, queue.raw()))?;
    hip::call!(hipStreamSynchronize(queue.raw()))
}

/// What the interpreter reads device memory with.
fn reader(queue: &Queue) -> impl Fn(u64, &mut [u8]) -> std::result::Result<(), String> + Sync {
    |address, bytes| {
        let done = copy(queue, bytes.as_mut_ptr() as Address, address as Address, bytes.len());
        done.map_err(|error: Error| format!("{error:?}"))
    }
}
