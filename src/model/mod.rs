//! What a profile says, apart from how it is encoded or stored.

pub mod answers;
pub mod code;
pub mod costs;
pub mod counter;
pub mod cutoffs;
pub mod debug_info;
pub mod heap;
pub mod ids;
pub mod kind;
pub mod label;
pub mod measure;
pub mod path_id;
pub mod path_pattern;
pub mod printed_name;
pub mod profilers;
pub mod runs;
pub mod sample;
pub mod stacks;
pub mod time;
pub mod weight;
