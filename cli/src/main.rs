//! The `carmine` command.

mod assemble;
mod bundle;
mod cache;
mod check;
mod compile;
mod disasm;
mod doctor;
mod foreign;
mod gpu;
mod hip;
mod input;
mod inspect;
mod launch;
mod list_targets;
mod nvvm;
mod output;
mod precompile;
mod report;
mod run;
mod search;
mod selftest;
mod worker;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

/// Runs NVIDIA PTX on AMD GPUs.
#[derive(Parser)]
#[command(name = "carmine", version)]
enum Command {
    /// Compile PTX to a code object that HIP loads.
    Compile(compile::Args),
    /// Say which kernels would fail and why, and whether a program will run.
    Check(check::Args),
    /// Run a CUDA program on Carmine's libraries.
    Run(run::Args),
    /// Run one kernel, and print or save its buffers.
    Launch(launch::Args),
    /// Compile a program's kernels into the cache ahead of its first run.
    Precompile(precompile::Args),
    /// Show or clear the cache.
    Cache(cache::Args),
    /// List a code object as assembly.
    Disasm(disasm::Args),
    /// Assemble AMD assembly to a code object.
    Asm(assemble::Args),
    /// List the GPUs that Carmine compiles for.
    Targets(list_targets::Args),
    /// Show what was found of ROCm and the GPU, and run a kernel.
    Doctor,
    /// Run Carmine's own tests on this machine's GPU, and write a report.
    Selftest(selftest::Args),
    /// Print a shell's completion script.
    Completions {
        /// The shell.
        shell: clap_complete::Shell,
    },
    #[command(hide = true)]
    NvvmToPtx(nvvm::Args),
    #[command(hide = true)]
    Worker(worker::Args),
    #[command(hide = true)]
    SelftestRunner,
}

/// A mistake in the command line that clap cannot see.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

/// A failure that the command's own output has explained.
#[derive(Debug, thiserror::Error)]
#[error("see above")]
struct Reported;

/// Exit status 1 is bad or unsupported input, and 2 is bad usage.
fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Compile(args) => compile::run(args),
        Command::Check(args) => check::run(args),
        Command::Run(args) => run::run(args),
        Command::Launch(args) => launch::run(args),
        Command::Precompile(args) => precompile::run(args),
        Command::Cache(args) => cache::run(args),
        Command::Disasm(args) => disasm::run(args),
        Command::Asm(args) => assemble::run(args),
        Command::Targets(args) => list_targets::run(args),
        Command::Doctor => doctor::run(),
        Command::Selftest(args) => selftest::run(args),
        Command::SelftestRunner => selftest::serve(),
        Command::Completions { shell } => completions(shell),
        Command::NvvmToPtx(args) => nvvm::run(args),
        Command::Worker(args) => worker::run(args),
    };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    let cause = error.downcast_ref::<io::Error>().map(io::Error::kind);
    if !error.is::<Reported>() && cause != Some(io::ErrorKind::BrokenPipe) {
        report::tell(report::render(&error));
    }
    ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<()> {
    // The generator would offer hidden commands too.
    let all = Command::command();
    let shown = all.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    let mut command =
        clap::Command::new("carmine").version(env!("CARGO_PKG_VERSION")).subcommands(shown);
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "carmine", &mut script);
    Ok(io::stdout().write_all(&script)?)
}
