//! Brings the file of an earlier release up to date.

pub mod migrate;
pub mod migrations;
pub mod progress;
#[cfg(test)]
mod trial_migration;
pub mod upgraded_copy;
