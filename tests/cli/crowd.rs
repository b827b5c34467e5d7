//! Many who work on one folder at once. `tests/llvm/buckets.rs` does the same in a bucket.

use crate::support::crowd::Crowd;

#[test]
fn a_crowd_loses_nothing_on_a_disk() {
    Crowd::new("team", None).work_and_check(3);
}
