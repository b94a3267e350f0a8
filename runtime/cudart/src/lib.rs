//! `libcudart.so.12` and `libcudart.so.13`: CUDA's runtime API, as a thin layer on our `libcuda`.
//!
//! Streams, events, graphs and pools are the driver's own handles, so most functions only pass
//! their arguments on; they are listed in `forward`. The two versions are built from this one
//! source, and differ where `cuda13` says.

mod copy;
mod device;
mod driver;
mod errors;
mod forward;
mod graph;
mod launch;
mod memory;
mod properties;
mod registry;

use errors::{enter, refusal};

include!(concat!(env!("OUT_DIR"), "/refused.rs"));
