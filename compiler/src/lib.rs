//! PTX to optimised LLVM IR for AMD GPUs. Nothing here reads a file or knows HIP.
//!
//! Each kernel is translated apart from its neighbours, with its own copy of every function that it
//! calls: `flow` holds it as control-flow graphs, `passes` rewrite and analyse those, `emit` builds
//! the LLVM functions, and `lower` says what each instruction becomes.

mod data;
mod emit;
mod flow;
mod ir;
mod libraries;
mod lower;
mod optimise;
mod passes;
mod pipeline;

pub use data::compile_data;
pub use libraries::{link_device_libraries, link_device_libraries_for};
pub use pipeline::{compile, compile_for};
use ptx_parser::Diagnostic;
use serde::{Deserialize, Serialize};
use targets::TargetId;

/// How kernels find their module's `.global` and `.const` variables.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Linkage {
    /// By name, in the object that [`compile_data`] makes. A trap is the hardware's.
    SelfContained,
    /// Through slots named by [`ptx_parser::address_symbol`], which the runtime fills in before it
    /// loads the code object. A trap is reported through [`ptx_parser::FAULT_VARIABLE`].
    Patched,
}

/// The shapes of block that kernels are compiled for. It matters to few of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Blocks {
    /// All. A kernel that needs resume points only in other shapes than [`Blocks::WholeRows`] is
    /// built twice, and picks its version when it starts.
    Any,
    /// Those whose rows are whole warps. If a kernel relies on that, its code object has the slot
    /// [`ptx_parser::supplied::WHOLE_ROWS`], and whoever launches it must check.
    WholeRows,
}

/// What to produce.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Goal {
    /// Only the reports: the IR is built and verified, then dropped.
    Check,
    /// Optimised bitcode.
    Bitcode,
    /// Optimised IR as text.
    Text,
}

/// How to compile.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Options {
    /// The GPU.
    pub target: TargetId,
    /// How variables are found.
    pub linkage: Linkage,
    /// What to produce.
    pub goal: Goal,
    /// The most vector registers that a thread may use. What does not fit goes to memory.
    pub max_registers: Option<u32>,
}

/// What is worth knowing about a kernel that was translated.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct KernelFacts {
    /// Its lanes may wait for each other across branches, so each keeps a resume point. A second
    /// version for blocks whose rows are not whole warps does not count.
    pub resumable: bool,
    /// Functions and variables that it uses and no file defines. Linking will miss them.
    pub undefined: Vec<String>,
}

/// What became of one kernel.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct KernelReport {
    /// Its name.
    pub name: String,
    /// Its facts, or why it was left out.
    pub outcome: Result<KernelFacts, Diagnostic>,
}

/// The result of compiling a unit.
#[derive(Debug, Clone)]
pub struct Output {
    /// A report for each of the unit's kernels, in order.
    pub kernels: Vec<KernelReport>,
    /// The kernels that succeeded, in the form that the goal names.
    pub ir: Vec<u8>,
    /// Whether the IR is unfinished until [`link_device_libraries`] has had it.
    pub needs_device_libraries: bool,
}
