//! The library as another program uses it. None of this needs the feature `cli`.

mod answers;
mod demo;
mod errors;
mod recipes;

/// A program has only one allocator, so this would not compile if the library chose one.
#[global_allocator]
static ALLOCATOR: std::alloc::System = std::alloc::System;
