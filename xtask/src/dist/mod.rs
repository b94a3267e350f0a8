//! `cargo xtask dist` and `cargo xtask install`: a release tree that works wherever it is put.

mod licences;

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use install::{DROP_IN_LIBRARIES, EMULATOR, Install, PRIVATE_DIR};

use crate::{build, process, selftest};

const NAME: &str = concat!("carmine-", env!("CARGO_PKG_VERSION"), "-linux-x86_64");
const DEVICE_BITCODE: &str = "amdgcn/bitcode";
const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "share/bash-completion/completions/carmine"),
    ("zsh", "share/zsh/site-functions/_carmine"),
    ("fish", "share/fish/vendor_completions.d/carmine.fish"),
];

#[derive(clap::Args)]
pub struct InstallArgs {
    /// Where `bin`, `lib` and `share` go.
    #[arg(long, value_name = "DIR")]
    prefix: PathBuf,
}

pub fn install(args: InstallArgs) -> Result<()> {
    let prefix = std::path::absolute(args.prefix)?;
    lay_out(&prefix).with_context(|| format!("cannot install in {}", prefix.display()))?;
    verify(&prefix)?;
    println!("installed {}", prefix.join("bin/carmine").display());
    Ok(())
}

pub fn dist() -> Result<()> {
    let tree = test_support::output_dir().with_file_name("dist");
    if tree.exists() {
        fs::remove_dir_all(&tree)?;
    }
    lay_out(&tree)?;
    let tarball = tree.with_file_name(format!("{NAME}.tar.gz"));
    let mut tar = Command::new("tar");
    tar.args(["--create", "--gzip", "--sort=name", "--owner=0", "--group=0", "--numeric-owner"]);
    tar.arg(format!("--transform=s,^dist,{NAME},S")).arg("--file").arg(&tarball).arg("dist");
    process::run(tar.current_dir(tree.join("..")))?;

    let elsewhere = tempfile::Builder::new().prefix("carmine release ").tempdir()?;
    process::run(Command::new("tar").arg("-xzf").arg(&tarball).current_dir(&elsewhere))?;
    verify(&elsewhere.path().join(NAME))?;
    let mut checks = Command::new(elsewhere.path().join(NAME).join("bin/carmine"));
    checks.args(["selftest", "--emulate", "gfx1100"]);
    process::run(checks.current_dir(&elsewhere).env_clear())?;
    println!("{}\n{}", tree.display(), tarball.display());
    Ok(())
}

fn lay_out(root: &Path) -> Result<()> {
    let built = build::product("release")?;
    copy(&built.binary()?, &root.join("bin/carmine"))?;
    copy(&built.emulator()?, &root.join(PRIVATE_DIR).join(EMULATOR.soname))?;
    for library in DROP_IN_LIBRARIES {
        copy(&built.library_dir()?.join(library.soname), &root.join("lib").join(library.soname))?;
        library
            .aliases
            .iter()
            .try_for_each(|alias| link(library.soname, &root.join("lib").join(alias)))?;
    }

    let (pinned, rocm) = (built.pinned("")?, root.join(PRIVATE_DIR).join("rocm/lib"));
    let files = pinned_files(&built)?;
    for name in &files {
        // A library keeps its full version in its file's name, with its SONAME as a link.
        let real = pinned.join(name).canonicalize()?;
        let real_name = real.file_name().context("a library has no name")?;
        copy(&real, &rocm.join(name).with_file_name(real_name))?;
        if Some(real_name) != name.file_name() {
            link(real_name, &rocm.join(name))?;
        }
    }

    selftest::export(&Install::Release(root.into()).selftest_checks())?;
    for (shell, file) in COMPLETIONS {
        let script = process::output(Command::new(built.binary()?).args(["completions", shell]))?;
        fs::write(make_room(&root.join(file))?, script)?;
    }
    let documents = root.join("share/doc/carmine");
    let pages = names_in(&install::checkout().join("docs"))?
        .into_iter()
        .map(|page| Path::new("docs").join(page));
    for file in pages.chain(["README.md", "LICENSE-MIT", "LICENSE-APACHE"].map(PathBuf::from)) {
        copy(&install::checkout().join(&file), &documents.join(&file))?;
    }
    licences::collect(&pinned, &files, &documents.join("third-party"))
}

/// What is needed of the pinned prefix's `lib`: HIP, comgr, LLVM 22 and its programs, all that they
/// load, and the device bitcode.
fn pinned_files(built: &Install) -> Result<BTreeSet<PathBuf>> {
    let (folder, hip) = (built.pinned("")?, built.pinned_hip()?);
    let programs = comgr::LLVM_22_PROGRAMS.map(PathBuf::from);
    let mut ldd = Command::new("ldd");
    ldd.arg(&hip).args(programs.iter().map(|program| folder.join(program)));
    let loaded = process::output(ldd.env_remove("LD_LIBRARY_PATH"))?;
    let names =
        loaded.lines().filter_map(|line| Some(PathBuf::from(line.split_once(" => ")?.0.trim())));
    let bitcode = names_in(&folder.join(DEVICE_BITCODE))?
        .into_iter()
        .map(|name| Path::new(DEVICE_BITCODE).join(name));
    Ok(names
        .filter(|name| folder.join(name).exists())
        .chain(hip.file_name().map(PathBuf::from))
        .chain(programs)
        .chain(bitcode)
        .collect())
}

/// Compiles and runs a kernel with no variable set, and sees that nothing came from the checkout.
fn verify(root: &Path) -> Result<()> {
    let logs = tempfile::tempdir()?;
    let mut doctor = Command::new(root.join("bin/carmine"));
    doctor.arg("doctor").current_dir(&logs).env_clear();
    process::run(doctor.env("LD_DEBUG", "libs").env("LD_DEBUG_OUTPUT", "loader"))?;
    for log in names_in(logs.path())? {
        let log = fs::read_to_string(logs.path().join(log))?;
        let mut loaded =
            log.lines().filter_map(|line| Some(Path::new(line.split_once("calling init: ")?.1)));
        let stray =
            loaded.find(|file| file.starts_with(install::checkout()) && !file.starts_with(root));
        ensure!(stray.is_none(), "the release loads {stray:?} from the checkout");
    }
    Ok(())
}

fn names_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).with_context(|| folder.display().to_string())?;
    entries.map(|entry| Ok(entry?.file_name().into())).collect()
}

/// Makes a file's folder and removes the file, so that a running program keeps its old copy.
fn make_room(file: &Path) -> io::Result<&Path> {
    fs::create_dir_all(file.parent().unwrap_or(file))?;
    match fs::remove_file(file) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => Ok(file),
    }
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    let copied = make_room(to).and_then(|to| fs::copy(from, to));
    copied.map(drop).with_context(|| format!("cannot copy {} to {}", from.display(), to.display()))
}

fn link(target: impl AsRef<Path>, at: &Path) -> Result<()> {
    Ok(symlink(target, make_room(at)?)?)
}
