//! Questions about the history, with typed answers.

pub mod annotate;
pub mod answer;
pub mod charge;
pub mod check;
pub mod cold_share;
pub mod diff;
pub mod hints;
pub mod overlap;
pub mod pairs;
pub mod top;
pub mod trend;
pub mod undrift;
