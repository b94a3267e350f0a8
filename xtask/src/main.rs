//! Project tasks: `cargo xtask TASK`. This package builds with no toolchain installed.
#![allow(clippy::print_stdout, clippy::print_stderr, reason = "a command-line program")]

mod build;
mod corpus;
mod process;
mod test;
mod toolchain;

use std::process::ExitCode;

use clap::Parser;

/// Carmine's project tasks. Each installs what it needs into `.toolchain/`.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build the command, the drop-in libraries and the emulator.
    Build(build::Args),
    /// Install everything that `cargo test` needs.
    Setup,
    /// Check the format, lint, and run all tests.
    Test,
    /// Make real PTX from pinned packages, and compile it.
    Corpus(corpus::Args),
}

fn main() -> ExitCode {
    let outcome = match Task::parse() {
        Task::Build(args) => build::run(args),
        Task::Setup => test::setup(),
        Task::Test => test::run(),
        Task::Corpus(args) => corpus::run(args),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
