//! A recorder's file that cannot grow, or is damaged.

use serde_json::json;

use super::{build, of_owner, record};
use crate::support::raw::word;

const HEADER_BYTES: usize = 128;
/// Where the header has the length of the file's used part.
const LENGTH_AT: usize = 16;

#[test]
fn a_file_that_cannot_grow_harms_only_the_profile() {
    let sandbox = build("endings");
    let limited = |kibibytes: u32| {
        let script = format!("ulimit -f {kibibytes}; ./endings branch; echo $?");
        let ran = record(&sandbox, &["bash", "-c", &script]).ok();
        assert_eq!(ran.stdout, "started\nended\n3\n");
        ran
    };
    limited(64).says(&["incomplete", "ulimit -f"]);
    assert_eq!(sandbox.value("SELECT is_cut_short FROM runs WHERE program = 'endings'"), 1);
    assert_eq!(of_owner(&sandbox, "leak", "total_size"), json!([100]));
    limited(1).says(&["could not make a file"]);
}

#[test]
fn a_damaged_or_cut_file_is_refused_with_its_place() {
    let sandbox = build("starts");
    // The shell's file is the first.
    let script = r#"./starts 5; head -c 65536 "${LD_PRELOAD%/*}/1.memrec" >whole"#;
    record(&sandbox, &["sh", "-c", script]).ok();
    let mut whole = sandbox.read("whole");
    whole.truncate(word(&whole, LENGTH_AT) as usize);
    sandbox.run("ingest whole --db whole.db").ok();

    let ingest = |bytes: &[u8]| {
        sandbox.write("broken", bytes);
        sandbox.run("ingest broken --db broken.db")
    };
    let changed =
        |at: usize, value: u64| [&whole[..at], &value.to_le_bytes(), &whole[at + 8..]].concat();
    ingest(&whole[..50]).fails(&["broken", "the header"]);
    ingest(&whole[..whole.len() - 1]).fails(&["broken", "the list of records", "128"]);
    ingest(&changed(8, 2)).fails(&["broken", "version"]);
    ingest(&changed(LENGTH_AT, 8)).fails(&["broken", "less than the header's"]);
    ingest(&changed(LENGTH_AT, u64::MAX)).fails(&["broken", "limit"]);
    ingest(&changed(HEADER_BYTES, 99)).fails(&["broken", "128", "99 is no kind of record"]);
    ingest(&changed(HEADER_BYTES, 7 << 8 | 1)).fails(&["broken", "128", "a caller is undefined"]);
    ingest(&changed(HEADER_BYTES, 7 << 16 | 2)).fails(&["broken", "128", "stack is undefined"]);

    // Whichever word is wrong, the file is taken or refused.
    for at in (8..whole.len()).step_by(8) {
        sandbox.write(&format!("many/{at}"), changed(at, u64::MAX));
    }
    let ran = sandbox.run("ingest many --db many.db");
    assert!(ran.status == Some(2) && !ran.stderr.contains("panicked"), "{}", ran.stderr);
}
