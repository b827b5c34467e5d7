//! The less common forms of debug info and symbols.
