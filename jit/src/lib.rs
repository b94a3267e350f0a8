//! The cache and the compile workers.
