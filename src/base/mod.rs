//! Tools that know nothing of profiles: containers, hashing, threads, and safe ways to open and
//! replace files.

pub mod chain_stacks;
pub mod credentials;
pub mod durable;
pub mod guard;
pub mod hash;
pub mod hash_lanes;
pub mod http;
#[cfg(feature = "cli")]
pub mod notice;
pub mod output;
pub mod progress;
pub mod ragged;
pub mod shell;
pub mod shutdown;
pub mod storage;
pub mod streams;
pub mod suggest;
#[cfg(feature = "cli")]
pub mod thread_pool;
pub mod threads;
pub mod wildcard;
