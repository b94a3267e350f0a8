//! Judges a compiled launch by interpreting it from the same memory.
//!
//! If the bytes differ, the launch is interpreted again with other orders of threads, and with the
//! errors that the manual allows pushed each way. Results that move in those runs may move about as
//! far in the compiled one. That is evidence and no proof, in either direction.

mod allowance;
mod snapshot;

use self::allowance::Comparison;
use self::snapshot::Snapshot;
use crate::memory::Reader;
use crate::{Allocation, Heap, Kernel, Kind, Launch, Memory, Page};

/// The further runs that a difference costs.
const VARIANTS: u64 = 6;

/// How the two ways compare.
#[derive(Debug)]
pub enum Verdict {
    /// They wrote the same bytes.
    Same,
    /// They differ only as the manual allows.
    Close,
    /// There is no one right result to compare with, for this reason.
    NotJudged(String),
    /// The compiled code is wrong, or the interpreter is.
    Differs(Difference),
}

/// The first place at which the two ways differ, and what it takes to see that again.
#[derive(Debug)]
pub struct Difference {
    /// What differs.
    pub message: String,
    /// The allocation, and the place in it.
    pub memory: Option<String>,
    /// The address of the first wrong bytes, with those that the interpreter wrote.
    pub expected: Option<Page>,
    /// What the launch can reach, as it was before.
    pub before: Vec<Page>,
}

impl Kernel {
    /// Interprets `launch` without changing `allocations`, of which none is in place, and then has
    /// `run_compiled` make the launch and wait for it. That gives an error if the kernel fails.
    pub fn verify(
        &self,
        launch: &Launch,
        allocations: &[Allocation],
        read: &Reader,
        run_compiled: impl FnOnce() -> Result<(), String>,
    ) -> Verdict {
        let snapshot = Snapshot::new(allocations, read);
        let interpret = |launch: &Launch| {
            let (read, heap) = (
                |address, bytes: &mut [u8]| snapshot.read(address, bytes),
                Heap::new(Heap::USUAL_SIZE),
            );
            self.run(launch, &Memory { allocations, read: &read, heap: &heap })
        };
        let first = interpret(launch);
        let before = snapshot.finish();
        let compiled = run_compiled();
        let because =
            |finding| {
                let report = self.report(launch, finding);
                let place = report.threads.last().and_then(|thread| thread.stack.first());
                Verdict::NotJudged(place.map_or(report.message.clone(), |place| {
                    format!("{}, at {place}", report.message)
                }))
            };
        match (&first.fault, &compiled) {
            (Some(fault), Ok(())) if matches!(fault.kind, Kind::Trap | Kind::Assertion) => {}
            (Some(fault), _) => return because(fault),
            (None, _) => {}
        }
        let failure = match (&first.fault, compiled) {
            (Some(fault), _) => {
                Some(format!("only the interpreted kernel stopped: {}", fault.message))
            }
            (None, compiled) => {
                compiled.err().map(|error| format!("only the compiled kernel failed: {error}"))
            }
        };
        let mut comparison = match before.map(|before| {
            Comparison::new(allocations, read, before, &first.changes, failure.is_none())
        }) {
            Ok(Ok(comparison)) => comparison,
            Ok(Err(cause)) | Err(cause) => {
                return Verdict::NotJudged(format!("cannot read device memory: {cause}"));
            }
        };
        if failure.is_none() && comparison.is_same() {
            return Verdict::Same;
        }

        let mut bug = None;
        for variant in 1..=VARIANTS {
            let mut other = launch.clone();
            (other.seed, other.skew, other.sanitizes) =
                (launch.seed.wrapping_add(variant), variant, variant == 1);
            let outcome = interpret(&other);
            if outcome.fault.is_some() != first.fault.is_some() {
                return Verdict::NotJudged(
                    "whether the kernel fails depends on what the manual leaves open".into(),
                );
            }
            comparison.add_variant(&outcome.changes);
            // What nothing wrote is the same both ways in global memory, and varies here in shared memory.
            bug = bug.or(outcome
                .findings
                .into_iter()
                .find(|finding| finding.kind != Kind::Uninitialized));
            if failure.is_none() && comparison.first_unexplained().is_none() {
                return Verdict::Close;
            }
        }
        let latitude = self.layout.latitude;
        match (bug, latitude.machine) {
            (Some(bug), _) => because(&bug),
            (_, Some(what)) => Verdict::NotJudged(format!("the kernel uses {what}")),
            _ if latitude.thread_order
                && failure.is_none()
                && !comparison.is_wrong_in_any_order() =>
            {
                Verdict::NotJudged("the results depend on the order of atomics".into())
            }
            _ => Verdict::Differs(comparison.into_difference(failure)),
        }
    }
}
