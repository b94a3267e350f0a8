//! HSA signals. A thread that waits for one sleeps, and never spins.

use std::sync::atomic::{AtomicI64, AtomicU32, AtomicU64, Ordering::SeqCst};
use std::sync::{Condvar, LazyLock, Mutex};
use std::time::{Duration, Instant};

use crate::lock;
use crate::memory::{self, Owner};
use crate::watcher::{COPIES, HANDLERS};

/// The clock of all timestamps, in nanoseconds.
pub fn now() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as u64 + 1
}

/// Starts as AMD's `amd_signal_t`, which device code reads and writes.
#[derive(Default)]
#[repr(C, align(64))]
pub struct Signal {
    kind: AtomicI64,
    pub value: AtomicI64,
    /// Where device code stores the event id before it interrupts. Were it null, it would not.
    mailbox_address: AtomicU64,
    event_id: u64,
    pub started: AtomicU64,
    pub ended: AtomicU64,
    reserved: [u64; 2],
    mailbox: AtomicU64,
    waiters: AtomicU32,
    /// How many jobs of the watchers wait for it.
    pub watches: AtomicU32,
    mutex: Mutex<()>,
    changed: Condvar,
}

/// Signals are reused but never freed, so a stale handle is harmless.
struct Pool {
    slabs: Vec<&'static [Signal]>,
    free: Vec<&'static Signal>,
}

static POOL: Mutex<Pool> = Mutex::new(Pool { slabs: Vec::new(), free: Vec::new() });

impl Signal {
    pub fn create(value: i64) -> &'static Signal {
        const USER_KIND: i64 = 1;
        let mut pool = lock(&POOL);
        let signal = pool.free.pop().unwrap_or_else(|| {
            let slab: &[Signal] = Vec::leak((0..256).map(|_| Signal::default()).collect());
            memory::lend(slab.as_ptr() as u64, size_of_val(slab), Owner::Host);
            pool.slabs.push(slab);
            pool.free.extend(&slab[1..]);
            &slab[0]
        });
        signal.kind.store(USER_KIND, SeqCst);
        signal.mailbox_address.store(signal.mailbox.as_ptr() as u64, SeqCst);
        signal.value.store(value, SeqCst);
        signal
    }

    pub fn destroy(&'static self) {
        if self.kind.swap(0, SeqCst) != 0 {
            lock(&POOL).free.push(self);
        }
    }

    pub fn load(&self) -> i64 {
        self.value.load(SeqCst)
    }

    pub fn store(&self, value: i64) {
        self.value.store(value, SeqCst);
        self.notify();
    }

    pub fn add(&self, amount: i64) {
        self.value.fetch_add(amount, SeqCst);
        self.notify();
    }

    /// Marks a packet or copy that began at `started` as done.
    pub fn complete(&self, started: u64) {
        self.started.store(started, SeqCst);
        self.ended.store(now(), SeqCst);
        self.add(-1);
    }

    pub fn notify(&self) {
        if self.waiters.load(SeqCst) != 0 {
            drop(lock(&self.mutex));
            self.changed.notify_all();
        }
        if self.watches.load(SeqCst) != 0 {
            HANDLERS.wake();
            COPIES.wake();
        }
    }

    /// Sleeps until `satisfied` or the timeout, and returns the value.
    pub fn wait(&self, timeout: Duration, satisfied: impl Fn(i64) -> bool) -> i64 {
        self.waiters.fetch_add(1, SeqCst);
        let mut value = 0;
        drop(self.changed.wait_timeout_while(lock(&self.mutex), timeout, |()| {
            value = self.load();
            !satisfied(value)
        }));
        self.waiters.fetch_sub(1, SeqCst);
        value
    }
}

/// Device code has changed some signal in memory.
pub fn interrupt() {
    let slabs = lock(&POOL).slabs.clone();
    slabs.into_iter().flatten().for_each(Signal::notify);
}

/// HSA's `hsa_signal_condition_t`, with its operand.
#[derive(Clone, Copy)]
pub struct Condition {
    pub relation: u32,
    pub operand: i64,
}

impl Condition {
    pub const ZERO: Condition = Condition { relation: 0, operand: 0 };

    pub fn holds(self, value: i64) -> bool {
        match self.relation {
            0 => value == self.operand,
            1 => value != self.operand,
            2 => value < self.operand,
            _ => value >= self.operand,
        }
    }
}
