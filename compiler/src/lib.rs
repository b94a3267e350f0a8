//! PTX to LLVM IR.
