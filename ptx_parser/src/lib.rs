//! PTX text to a checked tree.
