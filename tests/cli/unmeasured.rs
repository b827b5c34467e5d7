//! What a run did not measure is never taken for 0.
