//! The tables of sample runs.

pub mod amounts;
pub mod costs;
pub mod estimate;
pub mod load;
pub mod store;
