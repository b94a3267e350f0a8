//! Finds PTX in containers.
