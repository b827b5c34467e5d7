//! A stored `perf script` trace, and the forms in which perf prints it.
