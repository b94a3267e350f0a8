//! The gfx targets.
