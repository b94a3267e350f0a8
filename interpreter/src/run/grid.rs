//! What the blocks of a launch share.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use parking_lot::Mutex;

use super::worker::Workers;
use super::{Launch, Outcome};
use crate::finding::{Site, Stop};
use crate::memory::{DYNAMIC_SHARED, Extent, Extents, Global, Storage};
use crate::sanitize::Causality;
use crate::{Allocation, Finding, Kernel, Kind, Memory};

const MOST_THREADS: u64 = 1024;
/// What NVIDIA's headers keep behind `%envreg1` and `%envreg2`, and a counter for `system.ptx`.
const WORKSPACE_BYTES: u64 = 16;

pub struct Grid<'l> {
    pub kernel: &'l Kernel,
    pub launch: &'l Launch,
    pub global: Global<'l>,
    /// The kernel's shared variables, and the launch's.
    pub shared: Extents<String>,
    pub causality: Causality,
    /// 0 unless the launch is cooperative.
    pub workspace: u64,
    pub id: u64,
    pub start: Instant,
    /// Whether a strong read has looked at memory that the host may write.
    pub polls_host: AtomicBool,
    pub printed: Mutex<Vec<u8>>,
    pub findings: Mutex<Vec<(Site, Finding)>>,
    pub fault: OnceLock<Stop>,
}

impl Kernel {
    /// Runs a launch to its end.
    pub fn run(&self, launch: &Launch, memory: &Memory) -> Outcome {
        static LAUNCHES: AtomicU64 = AtomicU64::new(0);
        let count = |shape: [u32; 3]| shape.into_iter().map(u64::from).fold(1, u64::saturating_mul);
        let needed = self.signature.params.last().map_or(0, |last| last.offset + last.size);
        if !(1..=MOST_THREADS).contains(&count(launch.block)) || launch.arguments.len() < needed {
            let message = format!(
                "a launch needs 1 to {MOST_THREADS} threads in a block, and {needed} bytes of arguments"
            );
            return Outcome {
                fault: Some(Finding::new(Kind::NotJudged, message, Vec::new())),
                ..Outcome::default()
            };
        }
        let storage = Storage::new(WORKSPACE_BYTES);
        // SAFETY: the storage outlives the grid.
        let workspace = unsafe {
            Allocation::new(storage.address(), WORKSPACE_BYTES, "grid's barrier").in_place()
        };
        let workspace = launch.is_cooperative.then_some(&workspace);
        let mut shared = self.layout.shared.clone();
        let (size, offset) = (launch.shared_bytes.into(), shared.next_offset());
        shared.0.push(Extent { start: DYNAMIC_SHARED, size, offset, name: String::new() });
        let grid = Grid {
            kernel: self,
            launch,
            global: Global::new(
                memory,
                self.layout.statics.iter().map(|it| &it.1).chain(workspace),
            ),
            shared,
            causality: Causality::default(),
            workspace: workspace.map_or(0, |it| it.base),
            id: LAUNCHES.fetch_add(1, Relaxed),
            start: Instant::now(),
            polls_host: false.into(),
            printed: Mutex::default(),
            findings: Mutex::default(),
            fault: OnceLock::new(),
        };
        Workers::run(&grid, count(launch.grid));
        if grid.causality.has_given_up() {
            let message =
                "its threads synchronise in too many ways to follow, so races may have been missed";
            grid.note((Kind::NotJudged, [0; 2]), || {
                Finding::new(Kind::NotJudged, message.into(), Vec::new())
            });
        }
        Outcome {
            changes: grid.global.into_changes(),
            printed: grid.printed.into_inner(),
            findings: grid.findings.into_inner().into_iter().map(|(_, finding)| finding).collect(),
            fault: grid.fault.into_inner().map(|stop| *stop),
        }
    }
}

impl Grid<'_> {
    /// Counts a repeat of a finding, and gives the count; `None` if it is the first.
    pub fn repeat(&self, site: Site) -> Option<u64> {
        let mut findings = self.findings.lock();
        let (_, finding) = findings.iter_mut().find(|(known, _)| *known == site)?;
        finding.count += 1;
        Some(finding.count)
    }

    /// Records a bug that the launch can go on past, and says how often it has happened.
    pub fn note(&self, site: Site, describe: impl FnOnce() -> Finding) -> u64 {
        self.repeat(site).unwrap_or_else(|| {
            let finding = describe();
            let mut findings = self.findings.lock();
            match findings.iter_mut().find(|(known, _)| *known == site) {
                Some((_, known)) => known.count += 1,
                None => findings.push((site, finding)),
            }
            1
        })
    }
}
