//! What the compiler will make of a heap profile, and how one moves to new code.
//! These are pure functions of the model.

pub mod align;
pub mod classes;
pub mod hints;
pub mod llvm_undrift;
pub mod undrift;
