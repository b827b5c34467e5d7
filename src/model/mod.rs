//! What a profile says, apart from how it is encoded or stored.

pub mod code;
pub mod heap;
pub mod ids;
pub mod kind;
pub mod label;
pub mod measure;
pub mod path_id;
pub mod paths;
pub mod run_ids;
pub mod sample;
pub mod time;
pub mod weight;
