//! Reading `CARMINE_*` variables.

use std::env;
use std::path::PathBuf;
use std::str::FromStr;

use targets::TargetId;

use crate::Error;

/// A variable that holds a path. An empty one counts as unset.
pub fn path(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// A variable of the form `MAJOR.MINOR`.
pub fn version(name: &str, default: (u32, u32)) -> Result<(u32, u32), Error> {
    let Some(value) = path(name) else { return Ok(default) };
    let (value, (major, minor)) = (value.to_string_lossy(), default);
    let parse = |(major, minor): (&str, &str)| {
        Some((major.parse::<u8>().ok()?.into(), minor.parse().ok().filter(|&minor| minor < 10)?))
    };
    let invalid = || Error::Setup(format!("{name} is `{value}`; write it like {major}.{minor}"));
    value.trim().split_once('.').and_then(parse).ok_or_else(invalid)
}

/// What programs are told of the GPU. It decides which of a container's PTX is taken.
pub fn compute_capability() -> Result<(u32, u32), Error> {
    version("CARMINE_COMPUTE_CAPABILITY", (8, 6))
}

/// The model of each emulated GPU, or else of each of the machine's.
pub fn gpu_models() -> Vec<String> {
    let split = |list: PathBuf| list.to_string_lossy().split(',').map(String::from).collect();
    path("CARMINE_EMULATE").map_or_else(install::amd_gpus, split)
}

/// The known ones among those models, each once.
pub fn gpus() -> Vec<TargetId> {
    let mut names = gpu_models();
    names.sort();
    names.dedup();
    names.iter().flat_map(|name| name.parse()).collect()
}

/// A variable that holds a number. An empty one counts as unset.
pub fn number<T: FromStr>(name: &str, expected: &str) -> Result<Option<T>, Error> {
    let Some(value) = path(name) else { return Ok(None) };
    let value = value.to_string_lossy();
    let invalid = |_| Error::Setup(format!("{name} is `{value}`; it must be {expected}"));
    value.trim().parse().map(Some).map_err(invalid)
}
