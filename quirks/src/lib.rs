//! Which LLVM generates a target's code, and which of its faults Carmine must answer there.
//!
//! The answers themselves are in `compiler`, which shapes the IR, and in `comgr`, which sets the code
//! generator's options. Each asks [`Backend::answers`].

mod backend;
mod table;

pub use backend::{Backend, Generator, SettingError};
pub use table::{Quirk, Row, TABLE};
