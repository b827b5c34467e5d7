//! How much memory a running program keeps touching.

use std::process::{Command, Stdio};
use std::time::Duration;

const INTERVAL: Duration = Duration::from_millis(100);

/// The bytes in the anonymous pages that the command touches within an interval: the median of all
/// intervals, so that start-up does not count. This slows the command, so time it separately.
pub fn touched_bytes(command: &mut Command) -> f64 {
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let folder = format!("/proc/{}", child.id());
    let mut intervals = Vec::new();
    let status = loop {
        // 1 clears the pages' marks of use. 4 also flushes the TLB, where a page would stay unmarked.
        let cleared = ["1", "4"].map(|what| std::fs::write(format!("{folder}/clear_refs"), what));
        std::thread::sleep(INTERVAL);
        let mappings = std::fs::read_to_string(format!("{folder}/smaps"));
        if let Some(status) = child.try_wait().unwrap() {
            break status;
        }
        if let (Ok(mappings), [Ok(()), Ok(())]) = (mappings, cleared) {
            intervals.push(referenced_anonymous_bytes(&mappings));
        }
    };
    assert!(status.success(), "{command:?}");
    assert!(intervals.len() >= 5, "{command:?} ended too soon");
    intervals.sort_by(f64::total_cmp);
    intervals[intervals.len() / 2]
}

fn referenced_anonymous_bytes(mappings: &str) -> f64 {
    let mut is_anonymous = false;
    let mut bytes = 0.0;
    for line in mappings.lines() {
        match Vec::from_iter(line.split_whitespace())[..] {
            ["Referenced:", kibibytes, _] if is_anonymous => {
                bytes += kibibytes.parse::<f64>().unwrap() * 1024.0;
            }
            [range, _permissions, _offset, _device, inode, ..] if !range.ends_with(':') => {
                is_anonymous = inode == "0";
            }
            _ => {}
        }
    }
    bytes
}
