//! Reading `CARMINE_*` variables.

use std::env;
use std::path::PathBuf;
use std::str::FromStr;

use crate::Error;

/// A variable that holds a path. An empty one counts as unset.
pub fn path(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// A variable that holds a number. An empty one counts as unset.
pub fn number<T: FromStr>(name: &str, expected: &str) -> Result<Option<T>, Error> {
    let Some(value) = path(name) else { return Ok(None) };
    let value = value.to_string_lossy();
    let invalid = |_| Error::Setup(format!("{name} is `{value}`; it must be {expected}"));
    value.trim().parse().map(Some).map_err(invalid)
}
