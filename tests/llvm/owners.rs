//! Names and owners in programs from gcc, rustc and Go.
