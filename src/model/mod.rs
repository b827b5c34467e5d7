//! What a profile says, apart from how it is encoded or stored.

pub mod allocations;
pub mod calls;
pub mod chain_stacks;
pub mod contexts;
pub mod costs;
pub mod data_access;
pub mod demangle;
pub mod frame;
pub mod hash_lanes;
pub mod heap_run;

pub mod ids;
pub mod import;
pub mod kind;
pub mod label;
pub mod measure;
pub mod mib;
pub mod mib_list;
pub mod names;
pub mod paths;
pub mod printed_name;
pub mod probes;
pub mod program;
pub mod ragged;
pub mod records;
pub mod sample;
pub mod segment;

pub mod sites;
pub mod time;
pub mod trace;
