//! Where Carmine's files are.
