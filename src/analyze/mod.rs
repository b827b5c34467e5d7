//! Questions about the history, with typed answers.

pub mod hints;
pub mod undrift;
