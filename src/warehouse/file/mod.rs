//! The SQLite file itself: its connections, its locks and its views.

pub mod bulk;
pub mod connection;
pub mod disk_full;
pub mod loading;
pub mod schema;
pub mod write_lock;
