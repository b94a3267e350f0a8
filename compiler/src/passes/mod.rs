//! Rewrites and analyses of a kernel's control-flow graphs. `pipeline` gives their order.

mod divergence;
pub mod early_end;
mod exits;
mod hazards;
mod inline;
mod local_arrays;
mod matrix;
mod members;
mod paths;
pub mod provenance;
mod reach;
mod resume;
mod spin;
mod subnormals;
mod traps;
mod uniformity;

pub use hazards::{Hazards, settle_hazards};
pub use inline::inline_waiting_functions;
pub use local_arrays::promote_local_arrays;
pub use matrix::use_matrix_unit;
pub use resume::place_resume_points;
pub use subnormals::choose_subnormal_mode;
pub use traps::hasten_traps;
