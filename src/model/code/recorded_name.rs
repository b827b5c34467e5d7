//! Function names as other profilers print them.

/// The symbol behind a printed name if that can be told, or else the name as we would print it.
pub fn normalize(recorded: &str) -> String {
    recorded.to_owned()
}
