//! Programs whose heap profiles are easily misread.
