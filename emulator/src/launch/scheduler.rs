//! Spreads a launch's workgroups over host threads.
//!
//! A thread runs one workgroup to its end if it can, which is kindest to the host's caches. When
//! those it has are waiting, or have run for long, it takes another and gives each a turn, so
//! workgroups that wait for each other make progress. When nothing on any device has moved for
//! the time that the settings allow, that is a fault.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread::Scope;
use std::time::{Duration, Instant};

use super::Launch;
use super::workgroup::{Turn, Workgroup};
use crate::fault::{Fault, Kind};
use crate::isa::{Context, Counts, GlobalBarrier};
use crate::lock;

/// A shorter launch is not worth starting threads for.
const SOLO_TIME: Duration = Duration::from_micros(300);
/// The most workgroups that a thread takes while they seem to be working, and to be waiting.
const MAX_WORKING: usize = 64;
const MAX_WAITING: usize = 4096;
/// Turns without any workgroup ending, after which a thread takes another.
const TURNS_PER_ADMISSION: usize = 64;
/// HIP's kernel for a stream that waits on a value, which may rightly take any time.
const STREAM_WAIT: &str = "__amd_rocclr_streamOpsWait";

/// Counts the turns, of any workgroup of any launch, in which something new happened.
static PROGRESS: AtomicU64 = AtomicU64::new(0);

#[derive(Default)]
pub struct Tally {
    pub counts: Counts,
    pub waves: u64,
    pub elapsed: Duration,
}

/// How long a thread has slept since [`PROGRESS`] last changed. The clock would also count time
/// for which the whole process was stopped.
#[derive(Default)]
struct Stillness {
    progress: u64,
    slept: Duration,
}

struct Scheduler<'a> {
    launch: &'a Launch<'a>,
    started: Instant,
    /// The order of workgroups: index times the first, plus the second, modulo their number.
    order: (u64, u64),
    taken: AtomicU64,
    helped: AtomicBool,
    failed: AtomicBool,
    barrier: Arc<GlobalBarrier>,
    outcome: Mutex<Result<Tally, Box<Fault>>>,
}

pub fn run(launch: &Launch) -> Result<Tally, Box<Fault>> {
    let scheduler = Scheduler {
        launch,
        started: Instant::now(),
        order: launch
            .dispatch
            .settings
            .seed
            .map_or((1, 0), |seed| shuffled(seed, launch.workgroups())),
        taken: AtomicU64::new(0),
        helped: AtomicBool::new(false),
        failed: AtomicBool::new(false),
        barrier: Arc::default(),
        outcome: Mutex::new(Ok(Tally::default())),
    };
    std::thread::scope(|scope| scheduler.work(scope));
    let outcome = std::mem::replace(&mut *lock(&scheduler.outcome), Ok(Tally::default()));
    Ok(Tally { elapsed: scheduler.started.elapsed(), ..outcome? })
}

/// A random multiplier that is coprime to `count`, and a random start.
fn shuffled(seed: u64, count: u64) -> (u64, u64) {
    fn gcd(a: u64, b: u64) -> u64 {
        if b == 0 { a } else { gcd(b, a % b) }
    }
    let (mut random, count) = (fastrand::Rng::with_seed(seed), count.max(1));
    let start = random.u64(..count);
    let multiplier = (random.u64(1..=count)..).find(|&multiplier| gcd(multiplier, count) == 1);
    (multiplier.unwrap_or(1), start)
}

impl Scheduler<'_> {
    fn work<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        let Launch { kernel, dispatch, .. } = self.launch;
        let mut context = Context::new(kernel, dispatch.settings.caches, self.barrier.clone());
        let result = self.run_workgroups(&mut context, scope);
        self.failed.fetch_or(result.is_err(), Relaxed);
        match (&mut *lock(&self.outcome), result) {
            (Ok(tally), Ok(waves)) => {
                tally.counts.add(&context.counts);
                tally.waves += waves;
            }
            (outcome @ Ok(_), Err(fault)) => *outcome = Err(fault),
            (Err(_), _) => {}
        }
    }

    fn take(&self) -> Option<u64> {
        let (count, index) = (self.launch.workgroups(), self.taken.fetch_add(1, Relaxed));
        let (multiplier, start) = self.order;
        let position = u128::from(index) * u128::from(multiplier) + u128::from(start);
        (index < count).then(|| (position % u128::from(count)) as u64)
    }

    fn recruit<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        if self.helped.load(Relaxed) || self.started.elapsed() < SOLO_TIME {
            return;
        }
        self.helped.store(true, Relaxed);
        let left = self.launch.workgroups().saturating_sub(self.taken.load(Relaxed));
        for _ in 0..left.min(self.launch.dispatch.settings.threads as u64 - 1) {
            // If the system has no thread to give, the others do its share.
            drop(std::thread::Builder::new().spawn_scoped(scope, || self.work(scope)));
        }
    }

    /// Returns how many waves it ran.
    fn run_workgroups<'scope>(
        &'scope self,
        context: &mut Context,
        scope: &'scope Scope<'scope, '_>,
    ) -> Result<u64, Box<Fault>> {
        let (mut resident, mut spare) = (Vec::<Workgroup>::new(), Vec::<Workgroup>::new());
        let (mut waves, mut long_turns, mut admit) = (0, 0, true);
        let mut stillness = Stillness::default();
        while !self.failed.load(Relaxed) && !crate::fault::is_halted(self.launch.kernel.device) {
            let admitted = if admit || resident.is_empty() { self.take() } else { None };
            if let Some(index) = admitted {
                let mut group = spare.pop().unwrap_or_default();
                waves += group.start(self.launch, index);
                resident.push(group);
            } else if resident.is_empty() {
                break;
            }
            let (mut waiting, mut stuck) = (true, true);
            // While more are to come, the newest alone shows whether admitting them helps.
            let mut at =
                if admitted.is_some() && !resident.len().is_power_of_two() && long_turns == 0 {
                    resident.len() - 1
                } else {
                    0
                };
            let all_ran = at == 0;
            while at < resident.len() {
                let turn = resident[at].turn(self.launch, context)?;
                waiting &= matches!(turn, Turn::Slept | Turn::Stuck);
                stuck &= turn == Turn::Stuck;
                if turn != Turn::Stuck {
                    PROGRESS.fetch_add(1, Relaxed);
                }
                if turn == Turn::Ended {
                    spare.push(resident.remove(at));
                    long_turns = 0;
                } else {
                    long_turns += usize::from(turn == Turn::Worked);
                    at += 1;
                }
                self.recruit(scope);
            }
            admit = self.launch.dispatch.cooperative
                || (waiting && resident.len() < MAX_WAITING)
                || (long_turns >= TURNS_PER_ADMISSION * resident.len()
                    && resident.len() < MAX_WORKING);
            if admit {
                long_turns = 0;
            }
            if stuck && all_ran && admitted.is_none() {
                self.idle(&resident[0], &mut stillness)?;
            }
        }
        Ok(waves)
    }

    /// Sleeps, since only another thread or the host can free this thread's workgroups.
    fn idle(&self, stuck: &Workgroup, stillness: &mut Stillness) -> Result<(), Box<Fault>> {
        let progress = PROGRESS.load(Relaxed);
        if progress != stillness.progress {
            *stillness = Stillness { progress, slept: Duration::ZERO };
        }
        let patience = self.launch.dispatch.settings.patience;
        if stillness.slept > patience && self.launch.kernel.name != STREAM_WAIT {
            let stale = ", and with the caches on a fence or a scope may be missing";
            let stale = if self.launch.dispatch.settings.caches { stale } else { "" };
            let message = format!(
                "every wave has been waiting for {} s with nothing changing{stale}; if the host will \
                 free them, raise CARMINE_EMULATOR_PATIENCE",
                patience.as_secs()
            );
            return Err(stuck.locate_waiting(self.launch, Fault::new(Kind::Hang, message)));
        }
        let nap = (stillness.slept / 4).clamp(Duration::from_micros(50), Duration::from_millis(20));
        std::thread::sleep(nap);
        stillness.slept += nap;
        Ok(())
    }
}
