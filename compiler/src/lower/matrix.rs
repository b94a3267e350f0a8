//! Matrix instructions.

use ptx_parser::tree::Problem;

use crate::emit::Site;

pub fn instruction(op: Site) -> Result<(), Problem> {
    op.refuse("yet")
}
