//! The host's threads, which take blocks one at a time.
//!
//! A block may wait for one that has not started. So a worker whose blocks get nowhere takes
//! another, and runs them all in turn. When all blocks are stuck and none is left, that is a deadlock.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use fastrand::Rng;
use parking_lot::Mutex;

use super::block::{Block, Progress};
use super::grid::Grid;
use crate::finding::Stop;

/// Rounds, for each block that a worker has, before it takes one more.
const PATIENCE: usize = 256;
/// A seed shuffles blocks within runs of this many, so that few must be resident.
const SHUFFLED: u64 = 16;
/// How long stuck blocks wait for the program's other host threads, if those could free them.
const HOST_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq)]
enum State {
    Running,
    /// Its blocks were all stuck when the count of changes was this.
    StuckAt(u64),
    Done,
}

pub struct Workers<'l> {
    grid: &'l Grid<'l>,
    blocks: u64,
    started: AtomicU64,
    /// Counts the rounds in which some block changed global memory.
    changes: AtomicU64,
    states: Mutex<Vec<State>>,
}

impl<'l> Workers<'l> {
    pub fn run(grid: &'l Grid<'l>, blocks: u64) {
        let count = blocks.min(grid.launch.workers as u64).max(1) as usize;
        let states = Mutex::new(vec![State::Running; count]);
        let workers = &Workers { grid, blocks, started: 0.into(), changes: 0.into(), states };
        let work = move |worker: usize| {
            if let Err(stop) = workers.work(worker) {
                grid.fault.get_or_init(|| stop);
            }
            workers.states.lock()[worker] = State::Done;
        };
        std::thread::scope(|scope| {
            for worker in 1..count {
                if std::thread::Builder::new().spawn_scoped(scope, move || work(worker)).is_err() {
                    workers.states.lock()[worker] = State::Done;
                }
            }
            work(0);
        });
    }

    fn next_block(&self) -> Option<Block<'l>> {
        let turn = self
            .started
            .try_update(SeqCst, SeqCst, |turn| (turn < self.blocks).then_some(turn + 1))
            .ok()?;
        let (seed, first) = (self.grid.launch.seed, turn - turn % SHUFFLED);
        let mut run: Vec<_> = (first..self.blocks.min(first + SHUFFLED)).collect();
        if seed != 0 {
            Rng::with_seed(seed ^ first).shuffle(&mut run);
        }
        Some(Block::new(self.grid, run[(turn - first) as usize]))
    }

    fn work(&self, worker: usize) -> Result<(), Stop> {
        let (mut resident, mut rounds, mut stuck_since) = (Vec::new(), 0, None);
        while self.grid.fault.get().is_none() {
            if rounds >= PATIENCE * resident.len() {
                resident.extend(self.next_block());
                rounds = 0;
            }
            if resident.is_empty() {
                break;
            }
            rounds += 1;
            let (changes, mut are_stuck) = (self.changes.load(SeqCst), true);
            for at in (0..resident.len()).rev() {
                let progress = resident[at].round(&self.changes)?;
                are_stuck &= progress == Progress::StuckAt(changes);
                if progress == Progress::Finished {
                    resident.remove(at);
                    rounds = 0;
                }
            }
            if !are_stuck {
                stuck_since = None;
            } else if let Some(block) = self.next_block() {
                resident.push(block);
            } else if self.all_are_stuck(worker, changes) {
                let since = *stuck_since.get_or_insert_with(Instant::now);
                if !self.grid.polls_host.load(SeqCst) || since.elapsed() > HOST_PATIENCE {
                    return Err(resident[0].deadlock());
                }
                std::thread::sleep(Duration::from_millis(1));
            } else {
                std::thread::yield_now();
            }
        }
        Ok(())
    }

    fn all_are_stuck(&self, worker: usize, changes: u64) -> bool {
        let mut states = self.states.lock();
        states[worker] = State::StuckAt(changes);
        states.iter().all(|&state| state == State::Done || state == State::StuckAt(changes))
            && self.changes.load(SeqCst) == changes
    }
}
