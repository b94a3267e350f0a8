//! The conformance suite: one folder for each family of kernels.

mod base;
