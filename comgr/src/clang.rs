//! An installed clang, for the targets that the pinned comgr lacks.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use targets::TargetId;

use crate::Error;
use crate::ffi::Action;

/// A clang on this machine.
#[derive(Clone, Debug)]
pub struct Clang {
    /// The program.
    pub path: PathBuf,
    /// Its first line of `--version`.
    pub version: String,
    major: u32,
}

impl Clang {
    /// The one that `CARMINE_CLANG` names, or else the newest on `PATH` or in ROCm, if it is new enough.
    pub fn for_target(target: TargetId) -> Result<Clang, Error> {
        let is_fit = |clang: &Clang| clang.major >= target.min_llvm;
        if let Some(path) = env::var_os("CARMINE_CLANG").filter(|path| !path.is_empty()) {
            let named = Clang::probe(path.clone().into()).filter(is_fit);
            return named.ok_or(Error::UnfitClang { path: path.into(), target });
        }
        let newest =
            installed().into_iter().filter_map(Clang::probe).max_by_key(|clang| clang.major);
        newest.filter(is_fit).ok_or(Error::NeedsClang(target))
    }

    fn probe(path: PathBuf) -> Option<Clang> {
        let output = Command::new(&path).arg("--version").output().ok()?;
        let version = String::from_utf8_lossy(&output.stdout).lines().next()?.to_owned();
        let major = version.split_once("clang version ")?.1.split('.').next()?.parse().ok()?;
        Some(Clang { path, version, major })
    }

    pub(crate) fn run(
        &self,
        action: Action,
        target: TargetId,
        options: &[String],
        input: &[u8],
    ) -> Result<Vec<u8>, Error> {
        let failed = |cause| Error::Clang { path: self.path.clone(), cause };
        let folder = tempfile::tempdir().map_err(Error::TemporaryFolder)?;
        let file = folder.path().join(action.input_name(0));
        fs::write(&file, input).map_err(failed)?;
        let output = Command::new(&self.path)
            .args(["--target=amdgcn-amd-amdhsa", "-nogpulib", &format!("-mcpu={target}")])
            .arg(if matches!(action, Action::BitcodeToAssembly) { "-S" } else { "-c" })
            .args(options)
            .arg(file)
            .args(["-o", "-"])
            .output()
            .map_err(failed)?;
        if !output.status.success() {
            return Err(Error::failed(action.describe().0, &output.stderr));
        }
        Ok(output.stdout)
    }
}

/// Every `clang` and `clang-N` on `PATH` and in the system's ROCm.
fn installed() -> Vec<PathBuf> {
    let rocm = env::var_os("ROCM_PATH").unwrap_or_else(|| "/opt/rocm".into());
    let path = env::var_os("PATH").unwrap_or_default();
    let is_clang = |name: &str| {
        name == "clang" || name.strip_prefix("clang-").is_some_and(|n| n.parse::<u32>().is_ok())
    };
    env::split_paths(&path)
        .chain([Path::new(&rocm).join("llvm/bin")])
        .flat_map(|folder| fs::read_dir(folder).into_iter().flatten().flatten())
        .filter(|entry| entry.file_name().to_str().is_some_and(is_clang))
        .map(|entry| entry.path())
        .collect()
}
