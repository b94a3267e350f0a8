//! The model, by the manual's families. Patterns of names follow the manual's syntax lines.

mod approximate;
mod bits;
mod compare;
mod convert;
mod float;
mod integer;
mod memory;
mod video;

pub use approximate::approximate;
pub use bits::bits;
pub(crate) use bits::moves;
pub use compare::compare;
pub(crate) use compare::plain_tests;
pub use convert::convert;
pub use float::float;
pub use integer::integer;
pub(crate) use integer::through_flag;
pub use memory::memory;
pub use video::video;

use crate::form::{Form, Name, names};

/// A form for each name of each pattern.
fn each(patterns: &[&str], form: impl Fn(&Name) -> Form) -> Vec<Form> {
    patterns.iter().flat_map(|pattern| names(pattern)).map(|name| form(&name)).collect()
}
