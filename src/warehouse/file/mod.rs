//! The SQLite file itself: its connections, its locks and its schema.

pub mod bulk;
pub mod connection;
pub mod disk_full;
pub mod loading;
pub mod progress;
pub mod schema;
pub mod write_lock;
