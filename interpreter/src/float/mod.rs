//! Floating point. Every format's values are held as `f64`, and rounded once, to their format.

pub mod arithmetic;
mod format;
mod skew;

pub use format::{Format, Rounding};
pub use skew::Skew;
