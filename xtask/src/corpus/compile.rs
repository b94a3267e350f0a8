//! Checks a source's kernels, and compiles them to code objects.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use serde_json::Value;

/// How a source fared on one target.
#[derive(Default)]
pub struct Tally {
    pub kernels: usize,
    pub supported: usize,
    pub resumable: usize,
    pub attempted: usize,
    pub compiled: usize,
}

/// Checks every kernel in a folder, and compiles one in `one_in` of those that pass.
pub fn tally(carmine: &Path, folder: &Path, target: &str, one_in: u32) -> Result<Tally> {
    let check = Command::new(carmine)
        .arg("check")
        .arg(folder)
        .args(["--json", "--arch", target])
        .stderr(Stdio::inherit())
        .output()?;
    let report: Value =
        serde_json::from_slice(&check.stdout).context("`carmine check` gave no report")?;
    let list = |key: &str| report[key].as_array().into_iter().flatten();
    anyhow::ensure!(list("errors").next().is_none(), "{:#}", report["errors"]);

    let (mut tally, mut rng) = (Tally::default(), fastrand::Rng::with_seed(1));
    let mut chosen = BTreeMap::<&str, Vec<&str>>::new();
    for kernel in list("kernels") {
        let [name, module, place, cause] = ["name", "module", "place", "cause"]
            .map(|key| kernel[key].as_str().unwrap_or_default());
        let drawn = rng.u32(..one_in) == 0;
        tally.kernels += 1;
        tally.resumable += usize::from(kernel["resumable"] == true);
        if kernel["supported"] == false {
            eprintln!("{place}: {cause}");
            continue;
        }
        tally.supported += 1;
        chosen.entry(module).or_default().extend(drawn.then_some(name));
    }
    let files: Vec<_> = list("files").filter_map(|file| file["name"].as_str()).collect();
    for (module, kernels) in chosen.into_iter().filter(|(_, kernels)| !kernels.is_empty()) {
        let mut compile = Command::new(carmine);
        compile
            .args(["compile", "--arch", target, "-o", "/dev/null"])
            .args(files.iter().filter(|file| stem(file) == stem(module)));
        let succeeded =
            compile.args(kernels.iter().flat_map(|name| ["--kernel", name])).status()?.success();
        tally.attempted += kernels.len();
        tally.compiled += if succeeded { kernels.len() } else { 0 };
    }
    Ok(tally)
}

/// Files whose names agree up to the first dot are one program.
fn stem(file: &str) -> Option<&std::ffi::OsStr> {
    Path::new(file).file_prefix()
}
