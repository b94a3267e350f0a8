//! The pinned LLVM 22, for the targets that comgr's LLVM 19 lacks or gets wrong.
//!
//! It generates code and assembles in programs of its own, since the worker already holds LLVM 19
//! and each LLVM has process-wide options.

mod disassembler;

use std::process::Command;

pub use disassembler::Disassembler;
use install::Install;
use quirks::Backend;
use targets::TargetId;

use crate::ffi::Action;
use crate::{Error, options, tool};

/// Its library, in the pinned `lib`.
pub const LIBRARY: &str = "libLLVM.so.22.1";
/// Its code generator and assembler, from the pinned `lib`.
pub const PROGRAMS: [&str; 2] = ["../bin/llc-22", "../bin/llvm-mc-22"];

const TRIPLE: &str = "amdgcn-amd-amdhsa";
/// 16-bit values get whole registers, as with LLVM 19, so that listings have one syntax.
const WHOLE_REGISTERS: &str = "-real-true16";

fn program(path: &str, target: TargetId, features: &[&str]) -> Result<Command, Error> {
    let of_target = target.features().map(|(name, on)| [if on { "+" } else { "-" }, name].concat());
    let others = features.iter().chain([&WHOLE_REGISTERS]).map(|&it| it.to_owned());
    let mut command = Command::new(Install::locate()?.pinned(path)?);
    command.env_remove("LD_PRELOAD").arg(format!("-mcpu={}", target.name));
    command.arg(format!("-mattr={}", of_target.chain(others).collect::<Vec<_>>().join(",")));
    command.arg(format!("-amdhsa-code-object-version={}", target.code_object_version()));
    Ok(command)
}

pub fn generate(action: Action, backend: Backend, bitcode: &[u8]) -> Result<Vec<u8>, Error> {
    let features: Vec<_> = options::features(backend).collect();
    let mut llc = program(PROGRAMS[0], backend.target, &features)?;
    llc.args(["-O1", "-relocation-model=pic", "-mtriple", TRIPLE]).args(options::for_llvm(backend));
    llc.args(matches!(action, Action::BitcodeToRelocatable).then_some("-filetype=obj"));
    tool::run(llc, action, bitcode)
}

pub fn assemble(target: TargetId, text: &[u8]) -> Result<Vec<u8>, Error> {
    let mut assembler = program(PROGRAMS[1], target, &[])?;
    assembler.args(["-filetype=obj", "-triple", TRIPLE]);
    tool::run(assembler, Action::Assemble, text)
}
