//! The files of DHAT, jemalloc, gperftools and pprof.
