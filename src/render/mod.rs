//! Results, laid out for people and for other programs.

pub mod html;
mod names;
pub mod profile;
pub mod report;
pub mod table;
pub mod text;
mod units;
