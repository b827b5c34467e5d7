//! Two runs of an instrumented program, as text profiles.

use super::Sandbox;

/// `main` has an indirect call and a copy. Two files each have a `step`, and `unused` never runs.
fn profile(entries: u64, size: u64) -> String {
    format!(
        ":ir\nmain\n7\n4\n{entries}\n0\n9223372036854775808\n0\n2\n0\n1\n1\na.c;step:{entries}\n1\n1\n1\n{size}:3\n\n\
         a.c;step\n8\n2\n0\n{entries}\n\nb.c;step\n9\n1\n{size}\n\nunused\n10\n3\n0\n0\n0\n"
    )
}

pub fn two_runs() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("first", profile(5, 8));
    sandbox.write("second", profile(30, 16));
    sandbox.run("ingest first second").ok();
    sandbox
}

/// Each is ordered, and has rows.
pub const QUERIES: [&str; 5] = [
    "SELECT * FROM counter_functions ORDER BY 1, 3",
    "SELECT * FROM counter_values ORDER BY 1, 2, 4",
    "SELECT * FROM counter_targets ORDER BY 1, 2, 4",
    "SELECT * FROM measured_runs ORDER BY 1",
    "SELECT * FROM measured_functions ORDER BY 1, 2",
];
