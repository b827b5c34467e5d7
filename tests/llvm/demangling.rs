//! Readable names, against `llvm-cxxfilt`.
