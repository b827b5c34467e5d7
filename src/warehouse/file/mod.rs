//! The SQLite file itself: its connections, its locks and its views.

pub mod bulk;
pub mod bulk_load;
pub mod connection;
pub mod disk_full;
pub mod schema;
pub mod write_lock;
