//! The licences of what a release carries: conda-forge's libraries, and the crates built in.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use install::{DROP_IN_LIBRARIES, EMULATOR};
use serde_json::Value;
use test_support::cargo;

use super::{copy, names_in};
use crate::process;

/// A package, and its files of licence text.
struct Package {
    name: String,
    version: String,
    licence: String,
    texts: Vec<PathBuf>,
}

impl Package {
    fn new(record: &Value, texts: Vec<PathBuf>) -> Package {
        let [name, version, licence] =
            ["name", "version", "license"].map(|key| text(&record[key]).into());
        Package { name, version, licence, texts }
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Copies the texts into a folder for each package, and writes an index of them.
pub fn collect(pinned: &Path, shipped: &BTreeSet<PathBuf>, out: &Path) -> Result<()> {
    let mut index = String::from("# Third-party software in this release\n");
    let libraries = "Unmodified conda-forge builds in `lib/carmine/rocm`. Each package's feedstock names its source.";
    for (title, packages) in [
        (libraries, conda_packages(pinned, shipped)?),
        ("Crates from crates.io, built into Carmine.", crates()?),
    ] {
        index += &format!("\n{title}\n\n| package | version | licence |\n|---|---|---|\n");
        for Package { name, version, licence, texts } in packages {
            index += &format!("| {name} | {version} | {licence} |\n");
            for file in texts {
                copy(
                    &file,
                    &out.join(format!("{name}-{version}"))
                        .join(file.file_name().unwrap_or_default()),
                )?;
            }
        }
    }
    Ok(fs::write(out.join("README.md"), index)?)
}

fn conda_packages(pinned: &Path, shipped: &BTreeSet<PathBuf>) -> Result<Vec<Package>> {
    let records = pinned.join("../conda-meta");
    let mut names = names_in(&records)?;
    names.sort();
    let mut packages = Vec::new();
    for name in names.iter().filter(|name| name.extension().is_some_and(|end| end == "json")) {
        let record: Value = serde_json::from_slice(&fs::read(records.join(name))?)?;
        let mut files = record["files"].as_array().into_iter().flatten();
        if files.any(|file| {
            let in_lib = text(file).strip_prefix("lib/").map(PathBuf::from);
            shipped.contains(&in_lib.unwrap_or_else(|| Path::new("..").join(text(file))))
        }) {
            // Licence texts stay in the package manager's cache; some packages install theirs too.
            let unpacked = Path::new(text(&record["extracted_package_dir"]));
            names_in(unpacked)
                .context("conda's cache was cleaned; remove .toolchain/rocm and try again")?;
            let texts = ["info/licenses", "share/licenses"]
                .iter()
                .flat_map(|folder| files_below(&unpacked.join(folder)));
            packages.push(Package::new(&record, texts.collect()));
        }
    }
    Ok(packages)
}

fn files_below(path: &Path) -> Vec<PathBuf> {
    match names_in(path) {
        Ok(names) => names.iter().flat_map(|name| files_below(&path.join(name))).collect(),
        Err(_) => path.is_file().then(|| path.into()).into_iter().collect(),
    }
}

fn crates() -> Result<Vec<Package>> {
    let roots = DROP_IN_LIBRARIES
        .iter()
        .chain([&EMULATOR])
        .map(|library| library.package)
        .chain(["carmine"]);
    let mut tree = cargo();
    tree.args(["tree", "--quiet", "--edges", "normal,no-proc-macro", "--prefix", "none"]);
    let tree = process::output(tree.args(roots.flat_map(|package| ["--package", package])))?;
    let used: BTreeSet<_> = tree.lines().map(|line| line.trim_end_matches(" (*)")).collect();
    let metadata = process::output(cargo().args(["metadata", "--quiet", "--format-version", "1"]))?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    let mut packages = Vec::new();
    for record in metadata["packages"].as_array().into_iter().flatten() {
        if used.contains(&*format!("{} v{}", text(&record["name"]), text(&record["version"]))) {
            let folder = Path::new(text(&record["manifest_path"])).with_file_name("");
            let is_licence = |name: &PathBuf| {
                ["LICEN", "COPYING", "NOTICE"]
                    .iter()
                    .any(|start| name.to_string_lossy().to_uppercase().starts_with(start))
            };
            let texts = names_in(&folder)?
                .into_iter()
                .filter(is_licence)
                .flat_map(|name| files_below(&folder.join(name)));
            packages.push(Package::new(record, texts.collect()));
        }
    }
    Ok(packages)
}
