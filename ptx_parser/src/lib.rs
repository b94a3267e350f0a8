//! PTX text to a typed, checked tree.
//!
//! Work is done as late as possible. A [`Program`] only indexes the top-level items of its files. A
//! [`Unit`] is the text of some kernels and all they reach, small enough to hash and to send to
//! another process. [`Unit::check`] parses it and yields a [`tree::Module`].

mod check;
mod diagnostic;
pub mod isa;
pub mod limits;
mod program;
mod source;
pub mod supplied;
mod syntax;
pub mod tree;
mod types;

pub use diagnostic::{Diagnostic, DiagnosticKind, Location};
pub use program::{
    DataVariable, Parameter, Program, Relocation, SYSTEM_CALLS, Signature, SourceLine, Unit,
};
pub use source::{Source, Span};
pub use types::{Space, Type};

/// The variable that receives a CUDA error code when a kernel traps. The runtime supplies it.
pub const FAULT_VARIABLE: &str = "__carmine_fault";

/// The symbol of the 8-byte slot from which a code object reads the address of `variable`.
pub fn address_symbol(variable: &str) -> String {
    format!("__carmine_address.{variable}")
}
