//! Results, laid out for people and for other programs.

pub mod flame;
pub mod html;
pub mod report;
pub mod table;
pub mod text;
mod units;
