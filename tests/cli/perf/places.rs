//! The files and lines of a sample's frames.

use serde_json::json;

use super::*;

#[test]
fn callers_are_at_the_lines_of_their_calls() {
    let sandbox = workplace();
    ingest(&sandbox, recorded().finished(), "--binary app").ok();
    let frames = |leaf: &str| {
        sandbox.sql(&format!(
            "SELECT f.depth, short_name, module, file LIKE '%app.c', line
             FROM sample_contexts c JOIN site_frames f ON (f.run_id, stack_id) = (c.run_id, context_id)
             WHERE c.function = '{leaf}' AND self_samples > 0 ORDER BY 1"
        ))
    };
    // These are lines of `stored_trace/app.c`, in which `folded` is inlined.
    assert_eq!(
        frames("leaf"),
        json!([
            [0, "leaf", "app", 1, null],
            [1, "folded", "app", 1, 9],
            [2, "descend", "app", 1, 15],
            [3, "_start", "app", 1, 19]
        ])
    );
    assert_eq!(
        frames("descend"),
        json!([
            [0, "descend", "app", 1, null],
            [1, "descend", "app", 1, 14],
            [2, "_start", "app", 1, 19]
        ])
    );
    assert_eq!(frames("clear")[1], json!([1, "fault", "[kernel.kallsyms]", null, null]));
}
