//! Profiles of instrumented programs: exact counts, for PGO and for coverage.

pub mod layout;
pub mod profile;
pub mod style;
pub mod sum;
pub mod summary;
