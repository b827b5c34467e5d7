//! heaptrack itself, and the binaries of its profiles.
