//! `libcublas.so.12` and `libcublas.so.13`: handles, the GEMM family and TRSM, on our `libcuda`.
//!
//! The kernels are portable PTX, specialised for the element types when first used and compiled
//! like any program's. They are there for right results; they are not a tuned BLAS.

mod gemm;
mod handle;
mod kernels;
mod status;
mod transfer;
mod trsm;

use status::{enter, refusal};

include!(concat!(env!("OUT_DIR"), "/refused.rs"));
