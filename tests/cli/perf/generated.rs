//! The names of the code that JIT compilers generate.

use std::fs::File;
use std::os::unix::fs::{MetadataExt, chown, symlink};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use super::*;

const CODE: u64 = 0x5000_0000;

/// The map file of a made-up process. Its id is above those of real ones.
struct Map {
    process: u32,
    path: PathBuf,
}

impl Map {
    /// Each test has numbers of its own, below 8.
    fn new(number: u32, content: &str) -> Self {
        let process = (1 << 30) + 8 * std::process::id() + number;
        let path = PathBuf::from(format!("/tmp/perf-{process}.map"));
        std::fs::write(&path, content).unwrap();
        Self { process, path }
    }
}

impl Drop for Map {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}

#[test]
fn each_process_has_its_own_names() {
    let node = Map::new(0, "50000000 100 old\n50000000 10 JS:*f /a.js:1\n50000010 10 JS:g\n");
    let java = Map::new(1, "0x50000000 0x100 int A.run(int)\n");
    let mut recording = Recording::of(&["cpu-clock"]);
    // The kernel gives such memory its address as its offset, and perf gives it 0 when it attaches.
    recording.map_part(node.process, [CODE, 0x1000, CODE], "//anon");
    recording.map_part(java.process, [CODE, 0x1000, 0], "//anon");
    recording.fork(java.process, 72);
    recording.sample(0, node.process, &[CODE + 0x10, CODE + 0x10], &[]);
    for process in [java.process, 72] {
        recording.sample(0, process, &[CODE + 0x10], &[]);
    }
    recording.sample(0, java.process, &[CODE + 0x100], &[]);
    let sandbox = workplace();
    ingest(&sandbox, recording.finished(), "").ok().without_warning();
    assert_eq!(folded(&sandbox), "JS:*f /a.js:1;JS:g 1\n[anon] 1\nint A.run(int) 2\n");
    assert_eq!(sandbox.rows("top --by module")[0][0], "[JIT]");
}

#[test]
fn a_map_that_cannot_be_trusted_gives_no_names() {
    let (sandbox, map) = (workplace(), Map::new(2, "50000000 100 compiled\n"));
    let mut recording = Recording::of(&["cpu-clock"]);
    recording.map(map.process, CODE, "//anon");
    recording.sample(0, map.process, &[CODE], &[]);
    let running = recording.finished();
    recording.exit(map.process);
    let is_refused = |content: &[u8], why: &str| {
        ingest(&sandbox, content, "").ok().says(&[why]);
        assert_eq!(folded(&sandbox), "[anon] 1\n");
    };
    ingest(&sandbox, recording.finished(), "").ok().without_warning();
    assert_eq!(folded(&sandbox), "compiled 1\n");

    // A process that outlives the recording goes on writing.
    let later = SystemTime::now() + Duration::from_secs(3600);
    File::open(&map.path).unwrap().set_modified(later).unwrap();
    ingest(&sandbox, &running, "").ok().without_warning();
    is_refused(&recording.finished(), "after its process had ended");

    // Only root can give a file away.
    if map.path.metadata().unwrap().uid() == 0 {
        chown(&map.path, Some(65_534), None).unwrap();
        is_refused(&running, "not a regular file of yours");
    }
    std::fs::remove_file(&map.path).unwrap();
    is_refused(&running, "is not there");
    sandbox.write("elsewhere", "50000000 100 compiled\n");
    symlink(sandbox.path("elsewhere"), &map.path).unwrap();
    is_refused(&running, "not a regular file");
}
