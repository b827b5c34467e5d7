//! Against LLVM 23.
