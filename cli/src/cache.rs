//! `carmine cache`, and the cache as the other commands need it.

use std::fs;
use std::io::{self, Write};

use anyhow::{Context, Result, anyhow};
use indicatif::HumanBytes;
use jit::Cache;

use crate::report::counted;

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_enum, default_value_t = Action::Show)]
    action: Action,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Action {
    /// Say where the cache is and how much it holds.
    Show,
    /// Remove every compiled kernel from it.
    Clear,
}

pub fn run(args: Args) -> Result<()> {
    let cache = open()?;
    let folder = cache.folder().display().to_string();
    let (usage, verb, tail) = match args.action {
        Action::Show => {
            (cache.usage(), "holds", format!(" of at most {}", HumanBytes(cache.limit())))
        }
        Action::Clear => (cache.clear(), "is cleared of", String::new()),
    };
    let usage = usage.with_context(|| folder.clone())?;
    let kernels = counted(usage.entries as usize, "kernel");
    Ok(writeln!(io::stdout(), "{folder} {verb} {kernels}, {}{tail}", HumanBytes(usage.bytes))?)
}

/// The cache that the settings describe, which must not be off.
pub fn open() -> Result<Cache> {
    Cache::from_settings()?
        .context("the cache is off; set CARMINE_CACHE_DIR, and leave CARMINE_CACHE_SIZE above 0")
}

/// The runtime carries on in silence without a cache that it cannot write.
pub fn check_writable(cache: &Cache) -> Result<()> {
    let folder = cache.folder();
    let written = fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder));
    written.map(drop).map_err(|error| {
        anyhow!(
            "cannot write in {} ({}); set CARMINE_CACHE_DIR to a writable folder",
            folder.display(),
            error.kind()
        )
    })
}
