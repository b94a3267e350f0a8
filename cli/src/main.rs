//! The `carmine` command.

fn main() {}
