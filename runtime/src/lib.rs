//! libcuda on HIP.
