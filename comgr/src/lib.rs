//! A safe wrapper of AMD's code object manager.
