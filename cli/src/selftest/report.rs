//! The report: the machine, a count for each group of checks, and each failure.

use std::collections::BTreeMap;
use std::{env, fs};

use ::selftest::Check;

use super::runner::Machine;

/// How many failures the summary names.
const NAMED: usize = 10;

pub enum Verdict {
    Passed,
    Failed(String),
    /// Too many checks before it have hung.
    NotRun,
}

pub struct Report {
    machine: Machine,
    /// For each group, the checks that passed, and all of them.
    groups: BTreeMap<String, (usize, usize)>,
    /// Each with its check's name.
    failures: Vec<(String, String)>,
    not_run: usize,
}

/// What is known of the machine without HIP.
fn system() -> Machine {
    let read = |path| Some(fs::read_to_string(path).ok()?.trim().to_owned());
    let release = read("/etc/os-release").unwrap_or_default();
    let name = release.lines().find_map(|line| line.strip_prefix("PRETTY_NAME="));
    let is_setting =
        |name: &str| ["CARMINE_", "HIP_", "HSA_", "ROCR_"].iter().any(|it| name.starts_with(it));
    let mut settings: Vec<_> = env::vars_os()
        .map(|(name, value)| format!("{}={}", name.display(), value.display()))
        .filter(|setting| is_setting(setting))
        .collect();
    settings.sort();
    let facts = [
        ("system", name.map(|name| name.trim_matches('"').to_owned())),
        ("Linux", read("/proc/sys/kernel/osrelease")),
        ("amdgpu", read("/sys/module/amdgpu/version")),
        ("all GPUs", Some(install::amd_gpus().join(", "))),
        ("settings", Some(settings.join(" "))),
    ];
    let known = |(name, value): (&str, Option<String>)| {
        Some((name.into(), value.filter(|it| !it.is_empty())?))
    };
    facts.into_iter().filter_map(known).collect()
}

impl Report {
    pub fn new(gpu: Machine, verdicts: Vec<(&Check, Verdict)>) -> Report {
        let own = vec![("Carmine".into(), env!("CARGO_PKG_VERSION").into())];
        let (machine, groups) = ([own, gpu, system()].concat(), BTreeMap::new());
        let mut report = Report { machine, groups, failures: Vec::new(), not_run: 0 };
        for (check, verdict) in verdicts {
            let (passed, all) = report.groups.entry(check.group.clone()).or_default();
            *all += 1;
            match verdict {
                Verdict::Passed => *passed += 1,
                Verdict::Failed(fault) => report.failures.push((check.name.clone(), fault)),
                Verdict::NotRun => report.not_run += 1,
            }
        }
        report
    }

    pub fn without_gpu(why: &str) -> Report {
        let failures = vec![("starting the GPU".into(), why.into())];
        Report { failures, ..Report::new(Machine::new(), Vec::new()) }
    }

    pub fn is_clean(&self) -> bool {
        self.failures.is_empty()
    }

    fn head(&self) -> String {
        let facts = self.machine.iter().map(|(name, value)| format!("{name:10} {value}\n"));
        let counts = self
            .groups
            .iter()
            .map(|(group, (passed, all))| format!("{passed:4} of {all:3} passed: {group}\n"));
        let mut head: String = facts.chain(["\n".into()]).chain(counts).collect();
        if self.not_run > 0 {
            head += &format!("{} were not run, since those before them hung\n", self.not_run);
        }
        head
    }

    pub fn summary(&self) -> String {
        let first_line = |(name, fault): &(String, String)| {
            format!("FAIL {name}: {}\n", fault.lines().next().unwrap_or_default())
        };
        self.head() + &self.failures.iter().take(NAMED).map(first_line).collect::<String>()
    }

    pub fn full(&self) -> String {
        let failure = |(name, fault): &(String, String)| format!("\nFAIL {name}\n{fault}\n");
        self.head() + &self.failures.iter().map(failure).collect::<String>()
    }
}
