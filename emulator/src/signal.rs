//! HSA signals, and threads that act when signals reach a value. Nothing here spins.

use std::sync::atomic::{AtomicI64, AtomicU32, AtomicU64, Ordering::SeqCst};
use std::sync::{Condvar, LazyLock, Mutex, Once, PoisonError};
use std::time::{Duration, Instant};

use crate::lock;
use crate::memory::{self, Owner};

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
    /// How many jobs of [`Watcher`]s wait for it.
    watches: AtomicU32,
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

/// Something to do once a condition holds for each of some signals.
pub struct Job {
    pub signals: Vec<&'static Signal>,
    pub condition: Condition,
    /// Gets the last signal's value, and returns whether to wait and run again.
    pub action: Box<dyn FnMut(i64) -> bool + Send>,
}

impl Job {
    /// The last signal's value, if the job can run.
    pub fn ready(&self) -> Option<i64> {
        let mut values = self.signals.iter().map(|signal| signal.load());
        values.try_fold(0, |_, value| self.condition.holds(value).then_some(value))
    }
}

/// A thread that runs [`Job`]s as they become ready, with no lock held.
pub struct Watcher {
    jobs: Mutex<Vec<Job>>,
    changed: Condvar,
    thread: Once,
}

/// Runs HIP's callbacks.
pub static HANDLERS: Watcher = Watcher::new();
/// Runs copies, which must go on while a callback blocks.
pub static COPIES: Watcher = Watcher::new();

impl Watcher {
    const fn new() -> Watcher {
        Watcher { jobs: Mutex::new(Vec::new()), changed: Condvar::new(), thread: Once::new() }
    }

    pub fn submit(&'static self, job: Job) {
        self.thread.call_once(|| drop(std::thread::spawn(|| self.serve())));
        for signal in &job.signals {
            signal.watches.fetch_add(1, SeqCst);
        }
        lock(&self.jobs).push(job);
        self.changed.notify_one();
    }

    fn wake(&self) {
        if !lock(&self.jobs).is_empty() {
            self.changed.notify_one();
        }
    }

    fn serve(&'static self) {
        loop {
            let (mut job, value) = self.next();
            for signal in &job.signals {
                signal.watches.fetch_sub(1, SeqCst);
            }
            if (job.action)(value) {
                self.submit(job);
            }
        }
    }

    fn next(&self) -> (Job, i64) {
        let mut jobs = lock(&self.jobs);
        loop {
            let ready = jobs.iter().enumerate().find_map(|(at, job)| Some((at, job.ready()?)));
            if let Some((at, value)) = ready {
                return (jobs.remove(at), value);
            }
            jobs = self.changed.wait(jobs).unwrap_or_else(PoisonError::into_inner);
        }
    }
}
