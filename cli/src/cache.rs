//! `carmine cache`.

use std::io::{self, Write};

use anyhow::{Context, Result};
use indicatif::HumanBytes;
use jit::Cache;

use crate::report::counted;

pub const DISABLED: &str =
    "the cache is off; set CARMINE_CACHE_DIR, and leave CARMINE_CACHE_SIZE above 0";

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
    let cache = Cache::from_settings()?.context(DISABLED)?;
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
