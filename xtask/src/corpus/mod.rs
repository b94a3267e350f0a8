//! `cargo xtask corpus`: makes real PTX from pinned packages.

pub mod sources;

use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;

use sources::Source;

#[derive(clap::Args)]
pub struct Args {
    /// The sources to take; all of them by default.
    sources: Vec<Source>,
}

pub fn run(args: Args) -> Result<()> {
    let sources = if args.sources.is_empty() { Source::value_variants() } else { &args.sources };
    for source in sources {
        println!("{}", source.make()?.display());
    }
    Ok(())
}

/// The part of the corpus that the tests read.
pub fn candle_core() -> Result<PathBuf> {
    Source::CandleCore.make()
}
