//! Results, laid out for people and for other programs.

pub mod answers;
pub mod html;
mod names;
pub mod table;
pub mod text;
pub mod units;
