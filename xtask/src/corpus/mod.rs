//! `cargo xtask corpus`: makes real PTX from pinned packages, and compiles it.

mod compile;
pub mod sources;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use sources::Source;

#[derive(clap::Args)]
pub struct Args {
    /// The sources to take; all of them by default.
    sources: Vec<Source>,
    /// The targets to compile for.
    #[arg(
        long,
        value_name = "GFX",
        value_delimiter = ',',
        default_value = "gfx1100,gfx1201,gfx942"
    )]
    arch: Vec<String>,
    /// Compile all of llama.cpp's kernels, not a seeded tenth.
    #[arg(long)]
    all: bool,
    /// Only make the PTX, in .toolchain/corpus.
    #[arg(long)]
    make_only: bool,
}

pub fn run(args: Args) -> Result<()> {
    let sources = if args.sources.is_empty() { Source::value_variants() } else { &args.sources };
    let folders = sources.iter().map(|source| source.make()).collect::<Result<Vec<_>>>()?;
    if args.make_only {
        return Ok(());
    }
    let carmine = crate::build::product("release")?.binary()?;
    println!(
        "| source | target | kernels | pass `check` | resumable | compiled |\n|---|---|---|---|---|---|"
    );
    let mut failures = 0;
    for (source, folder) in sources.iter().zip(folders) {
        let one_in = if *source == Source::Llama && !args.all { 10 } else { 1 };
        for target in &args.arch {
            let compile::Tally { kernels, supported, resumable, attempted, compiled } =
                compile::tally(&carmine, &folder, target, one_in)?;
            let name = folder.file_name().unwrap_or_default().display();
            println!(
                "| {name} | {target} | {kernels} | {supported} | {resumable} | {compiled} of {attempted} |"
            );
            failures += kernels - supported + attempted - compiled;
        }
    }
    ensure!(failures == 0, "{failures} kernels failed");
    Ok(())
}

/// The part of the corpus that the tests read.
pub fn candle_core() -> Result<PathBuf> {
    Source::CandleCore.make()
}
