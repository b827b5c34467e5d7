//! Results, laid out for people and for other programs.

pub mod table;
pub mod text;
