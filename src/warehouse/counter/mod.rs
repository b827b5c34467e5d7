//! The tables of counter runs.

pub mod block;
pub mod layouts;
pub mod load;
pub mod store;
#[cfg(test)]
pub mod tests;
