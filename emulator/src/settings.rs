//! The `CARMINE_EMULATE` and `CARMINE_EMULATOR_*` variables, read once.

use std::fs::File;
use std::num::NonZeroUsize;
use std::str::FromStr;
use std::sync::LazyLock;
use std::time::Duration;

use targets::{DEFAULT_EMULATED, TargetId};

use crate::rules::Allowed;

pub struct Settings {
    /// One GPU for each.
    pub devices: Vec<TargetId>,
    /// Gets a JSON line for each launch.
    pub stats: Option<File>,
    /// Shuffles the order of workgroups and waves.
    pub seed: Option<u64>,
    /// Whether approximate instructions are as wrong as the manuals allow.
    pub stress: bool,
    /// The most host threads that one launch uses.
    pub threads: usize,
    /// How long all waves may wait before that is a fault.
    pub patience: Duration,
    pub allowed: Allowed,
    /// Whether caches keep stale lines.
    pub caches: bool,
    /// Whether the link to the host carries any atomics.
    pub pcie_atomics: bool,
}

/// The settings, or what is wrong with them.
pub fn get() -> Result<&'static Settings, &'static str> {
    static SETTINGS: LazyLock<Result<Settings, String>> = LazyLock::new(read);
    SETTINGS.as_ref().map_err(String::as_str)
}

fn read() -> Result<Settings, String> {
    if !crate::isa::host_is_supported() {
        return Err("this CPU lacks AVX2, FMA or BMI2".into());
    }
    let devices =
        parse("CARMINE_EMULATE", "a list of targets")?.unwrap_or(DEFAULT_EMULATED.to_owned());
    let device = |name| TargetId::parse_emulated(name).map(TargetId::with_default_features);
    let devices = devices.split(',').map(device).collect::<Result<_, _>>();
    let stats = std::env::var_os("CARMINE_EMULATOR_STATS").filter(|path| !path.is_empty());
    let stats = stats.map(|path| {
        let opened = File::options().append(true).create(true).open(&path);
        opened.map_err(|error| format!("CARMINE_EMULATOR_STATS: {}: {error}", path.display()))
    });
    let threads = parse("CARMINE_EMULATOR_THREADS", "a number above 0")?;
    let patience = parse("CARMINE_EMULATOR_PATIENCE", "a whole number of seconds")?;
    let allowed = parse::<String>("CARMINE_EMULATOR_ALLOW", "a list of rules")?;
    let allowed = allowed.as_deref().unwrap_or("none").parse();
    Ok(Settings {
        devices: devices.map_err(|error| format!("CARMINE_EMULATE: {error}"))?,
        stats: stats.transpose()?,
        seed: parse("CARMINE_EMULATOR_SEED", "a whole number")?,
        stress: switch("CARMINE_EMULATOR_STRESS")?,
        caches: switch("CARMINE_EMULATOR_CACHES")?,
        pcie_atomics: parse::<u8>("CARMINE_EMULATOR_PCIE_ATOMICS", "0 or 1")? != Some(0),
        threads: threads.or(std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get),
        patience: Duration::from_secs(patience.unwrap_or(10)),
        allowed: allowed.map_err(|error| format!("CARMINE_EMULATOR_ALLOW: {error}"))?,
    })
}

fn switch(name: &str) -> Result<bool, String> {
    Ok(parse::<u8>(name, "0 or 1")?.is_some_and(|on| on != 0))
}

fn parse<T: FromStr>(name: &str, expected: &str) -> Result<Option<T>, String> {
    let Some(value) = std::env::var_os(name).filter(|value| !value.is_empty()) else {
        return Ok(None);
    };
    let value = value.to_string_lossy();
    value
        .trim()
        .parse()
        .map(Some)
        .map_err(|_| format!("{name} is `{value}`, but must be {expected}"))
}
