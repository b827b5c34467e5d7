//! Brings the file of an earlier release up to date, by the migrations in `file::schema`.

pub mod migrate;
#[cfg(test)]
mod trial_migration;
pub mod upgraded_copy;
