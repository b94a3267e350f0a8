//! `carmine selftest`: runs the checks that a release carries, and writes a report.

mod child;
mod driver;
mod report;
mod runner;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;
use std::{fs, thread};

use ::selftest::Check;
use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use install::Install;
use targets::TargetId;

use self::child::{Child, Lost, Setup};
use self::report::{Report, Verdict};
pub use self::runner::serve;
use crate::{Reported, gpu, output};

/// Each has a HIP and a compiler of its own.
const MOST_CHILDREN: usize = 4;
/// How often a racy check runs on a real GPU.
const REPEATS: usize = 50;
/// After so many checks that hang, the GPU is taken to be lost.
const MOST_HANGS: usize = 4;

#[derive(clap::Args)]
pub struct Args {
    /// Run on a software GPU of this model.
    #[arg(long, value_name = "GFX", value_parser = TargetId::parse_emulated)]
    emulate: Option<TargetId>,
    /// Where the report goes.
    #[arg(short, long, value_name = "FILE", default_value = "carmine-selftest.txt")]
    output: PathBuf,
    /// Run only the checks whose names contain this.
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    only: String,
    /// How long one check may take before it counts as a hang.
    #[arg(long, value_name = "SECONDS", default_value_t = 120, value_parser = clap::value_parser!(u64).range(1..))]
    timeout: u64,
    /// A folder of checks, in place of the release's.
    #[arg(long, value_name = "DIR", hide = true)]
    checks: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<()> {
    let install = Install::locate()?;
    output::check(&args.output, [])?;
    comgr::check_temporary_folder()?;
    let advice = match install {
        Install::Release(_) => "install Carmine again",
        Install::Checkout(_) => "in a checkout, run `cargo xtask selftest`",
    };
    let folder = args.checks.unwrap_or(install.selftest_checks());
    let mut checks = load(&folder)
        .with_context(|| format!("cannot read the checks in {}; {advice}", folder.display()))?;
    checks.retain(|(_, check)| check.name.contains(&args.only));
    ensure!(!checks.is_empty(), "no check in {} is named `{}`", folder.display(), args.only);

    let emulated = gpu::to_emulate(args.emulate.as_slice(), None);
    let setup =
        Setup { program: install.binary()?, emulated, timeout: Duration::from_secs(args.timeout) };
    let report = match Child::start(&setup) {
        Ok(first) => Report::new(first.machine.clone(), run_all(&setup, first, &checks)),
        Err(lost) => Report::without_gpu(&lost.to_string()),
    };
    output::write(&args.output, report.full().as_bytes())?;
    if args.output != Path::new("-") {
        write!(io::stdout(), "{}", report.summary())?;
        writeln!(io::stdout(), "The report is in {}.", args.output.display())?;
    }
    if report.is_clean() { Ok(()) } else { Err(Reported.into()) }
}

fn load(folder: &Path) -> Result<Vec<(PathBuf, Check)>> {
    let mut files =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.sort();
    let read = |file: PathBuf| {
        let check = Check::load(&file).with_context(|| file.display().to_string())?;
        Ok((file, check))
    };
    files.into_iter().map(read).collect()
}

/// The checks run in child processes, so that one which crashes or hangs is a finding like any other.
fn run_all<'c>(
    setup: &Setup,
    first: Child,
    checks: &'c [(PathBuf, Check)],
) -> Vec<(&'c Check, Verdict)> {
    let (idle, hangs) = (Mutex::new(vec![first]), AtomicUsize::new(0));
    let progress = ProgressBar::new(checks.len() as u64);
    let run = |file: &Path, check: &Check| {
        let spare = idle.lock().ok().and_then(|mut idle| idle.pop());
        let mut child = spare.map_or_else(|| Child::start(setup), Ok)?;
        let repeats = if check.is_racy && setup.emulated.is_none() { REPEATS } else { 1 };
        let outcome = child.run(file, repeats)?;
        // A kernel that failed may have spoilt more than its context.
        if outcome.is_ok() && check.error.is_none() {
            _ = idle.lock().map(|mut idle| idle.push(child));
        }
        Ok(outcome)
    };
    let children = thread::available_parallelism().map_or(1, usize::from).min(MOST_CHILDREN);
    let verdicts = jit::parallel_map(children, checks, |(file, check)| {
        if hangs.load(Relaxed) >= MOST_HANGS {
            return Verdict::NotRun;
        }
        let outcome = run(file, check).unwrap_or_else(|lost: Lost| {
            hangs.fetch_add(matches!(lost, Lost::Hung(_)).into(), Relaxed);
            Err(lost.to_string())
        });
        progress.inc(1);
        outcome.map_or_else(Verdict::Failed, |()| Verdict::Passed)
    });
    progress.finish_and_clear();
    checks.iter().map(|(_, check)| check).zip(verdicts).collect()
}
