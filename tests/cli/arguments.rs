//! File names and argument files.
