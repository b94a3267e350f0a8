//! Threads that act when signals reach a value: one for HIP's callbacks, one for copies.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Condvar, Mutex, Once, PoisonError};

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
