//! Threads that act when signals reach a value: one for HIP's callbacks, one for copies.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Condvar, Mutex, Once, PoisonError};
use std::time::{Duration, Instant};

use crate::lock;
use crate::signal::{Condition, Signal};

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
    /// The jobs that wait or run.
    unfinished: AtomicUsize,
}

/// Runs HIP's callbacks.
pub static HANDLERS: Watcher = Watcher::new();
/// Runs copies, which must go on while a callback blocks.
pub static COPIES: Watcher = Watcher::new();

/// HIP frees its devices at exit without waiting for its callbacks, which then crash. So they get
/// a while to finish first. A kernel or a callback that never ends must not keep the process alive.
pub fn finish_handlers_at_exit() {
    extern "C" fn wait() {
        let deadline = Instant::now() + Duration::from_secs(2);
        while HANDLERS.unfinished.load(SeqCst) > 0 && Instant::now() < deadline {
            std::thread::sleep(Duration::from_micros(200));
        }
    }
    // SAFETY: it only reads an atomic. Being registered later, it runs before HIP's destructors.
    unsafe { libc::atexit(wait) };
}

impl Watcher {
    const fn new() -> Watcher {
        Watcher {
            jobs: Mutex::new(Vec::new()),
            changed: Condvar::new(),
            thread: Once::new(),
            unfinished: AtomicUsize::new(0),
        }
    }

    pub fn submit(&'static self, job: Job) {
        self.thread.call_once(|| drop(std::thread::spawn(|| self.serve())));
        self.unfinished.fetch_add(1, SeqCst);
        for signal in &job.signals {
            signal.watches.fetch_add(1, SeqCst);
        }
        lock(&self.jobs).push(job);
        self.changed.notify_one();
    }

    /// Has it look at its jobs again, since a signal has changed.
    pub fn wake(&self) {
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
            self.unfinished.fetch_sub(1, SeqCst);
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
