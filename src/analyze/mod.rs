//! The commands' questions about runs, and their typed answers.
//!
//! Each reads the stored totals by function where those will do, and else loads the stack table.

pub mod annotate;
mod charge;
pub mod check;
pub mod diff;
pub mod hints;
#[cfg(feature = "cli")]
pub mod listing;
pub mod overlap;
pub mod page;
mod pairs;
pub mod report;
pub mod top;
pub mod trend;
pub mod undrift;
