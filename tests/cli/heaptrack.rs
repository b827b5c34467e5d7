//! heaptrack's files.
