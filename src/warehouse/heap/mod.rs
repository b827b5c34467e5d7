//! The tables of heap runs.

pub mod attribution;
pub mod call_lists;
pub mod declared;
pub mod load;
pub mod many_runs;
pub mod prepared;
pub mod sites;
pub mod stack_keys;
pub mod stacks;
pub mod store;
pub mod timeline;
pub mod trunks;
