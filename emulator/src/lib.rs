//! A software AMD GPU.
