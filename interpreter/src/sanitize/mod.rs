//! What the sanitizer remembers in order to find data races: a happens-before detector, with a few
//! earlier accesses for each word, as in ThreadSanitizer.

mod causality;
mod history;
mod order;

pub use causality::{Causality, Link};
pub use history::{History, Stamp};
pub use order::Order;
