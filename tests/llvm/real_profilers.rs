//! DHAT, jemalloc, gperftools and Go themselves.
