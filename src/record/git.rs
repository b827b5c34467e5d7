//! The labels that a git checkout gives.

use std::process::Command;

/// `commit`, `branch` and `dirty` of the working directory, as far as it has them.
pub fn labels() -> Vec<(&'static str, String)> {
    let branch = git(&["branch", "--show-current"]);
    // Untracked files do not count, since the program and the warehouse are often among them.
    let changes = git(&["--no-optional-locks", "status", "--porcelain", "--untracked-files=no"]);
    let dirty = changes.map(|_| "yes".to_owned());
    let answers = [("commit", commit()), ("branch", branch), ("dirty", dirty)];
    answers.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
}

pub fn commit() -> Option<String> {
    git(&["rev-parse", "--verify", "--quiet", "HEAD"])
}

/// What git prints, or `None` if it fails or prints nothing.
fn git(arguments: &[&str]) -> Option<String> {
    let output = Command::new("git").args(arguments).output().ok()?;
    let answer = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    (output.status.success() && !answer.is_empty()).then_some(answer)
}
