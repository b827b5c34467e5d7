//! The debuginfod client, against a server of the test's own.
