//! libcudart on libcuda.
