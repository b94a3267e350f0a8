//! The `carmine` command.
#![allow(clippy::print_stderr, reason = "a command-line program")]

mod list_targets;
mod run;
mod worker;

use std::io;
use std::process::ExitCode;

use clap::Parser;

/// Runs NVIDIA PTX on AMD GPUs.
#[derive(Parser)]
#[command(name = "carmine", version)]
enum Command {
    /// Run a CUDA program on Carmine's libraries.
    Run(run::Args),
    /// List the GPUs that Carmine compiles for.
    Targets,
    #[command(hide = true)]
    Worker(worker::Args),
}

/// Exit status 1 is bad or unsupported input. clap exits with 2 for bad usage.
fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Run(args) => run::run(args),
        Command::Targets => list_targets::run(),
        Command::Worker(args) => worker::run(args),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let cause = error.downcast_ref::<io::Error>().map(io::Error::kind);
            if cause != Some(io::ErrorKind::BrokenPipe) {
                eprintln!("error: {error:#}");
            }
            ExitCode::FAILURE
        }
    }
}
