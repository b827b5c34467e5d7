//! What `owner` looks past.
