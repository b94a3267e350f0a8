//! A clang of the user's choice, in place of the pinned LLVM 22 for the targets that comgr lacks.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use targets::TargetId;

use crate::ffi::Action;
use crate::{Error, tool};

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
    /// The one that `CARMINE_CLANG` names, if it is new enough.
    pub fn for_target(target: TargetId) -> Result<Clang, Error> {
        let path = env::var_os("CARMINE_CLANG").filter(|path| !path.is_empty());
        let path = PathBuf::from(path.ok_or(Error::NeedsClang(target))?);
        let named = Clang::probe(path.clone()).filter(|clang| clang.major >= target.min_llvm);
        named.ok_or(Error::UnfitClang { path, target })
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
        let mut clang = Command::new(&self.path);
        clang.args(["--target=amdgcn-amd-amdhsa", "-nogpulib", &format!("-mcpu={target}")]);
        clang.arg(if matches!(action, Action::BitcodeToAssembly) { "-S" } else { "-c" });
        let language = if matches!(action, Action::Assemble) { "assembler" } else { "ir" };
        clang.args(options).args(["-x", language, "-", "-o", "-"]);
        tool::run(clang, action, input)
    }
}
