//! The instruction set: one definition per instruction, from which decoding, operand checking and
//! the coverage page derive.

mod form;
mod modifier;
mod special;
mod table;

pub(crate) use form::{Decoded, decode};
pub use form::{Form, Group, OperandRule, Shape, TypeRule};
pub use modifier::{Mod, Modifiers};
pub use special::Special;
pub use table::Opcode;
