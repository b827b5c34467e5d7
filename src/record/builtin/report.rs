//! Says which programs of a recording the recorder could not see.

use std::collections::BTreeSet;

use super::RecorderOptions;
use super::files::ProcessFiles;
use crate::base::notice::Notice;
use crate::error::Error;
use crate::record::child::is_running;
use crate::record::failed;
use crate::record::profiler::Ended;
use crate::record::workload::ExecutableFacts;

const SHOWN_NAMES: usize = 8;
const UNSEEN_HINT: &str = "a program is not seen if it is static, set-uid or 32-bit, runs as \
    another user than `record`, or is killed as it starts; record it by itself to learn which";

pub fn blind_spots(
    files: &ProcessFiles,
    lost_processes: u64,
    options: &RecorderOptions,
) -> Vec<Notice> {
    let mut notices = Vec::new();
    let picked = files.programs.iter().filter(|(_, (_, is_picked))| *is_picked);
    for (executable, (name, _)) in picked {
        let facts = ExecutableFacts::of(executable);
        // A program with MemProf leaves a profile of its own.
        if let Some(blind_spot) = facts.blind_spot().filter(|_| !facts.has_memprof) {
            let problem = format!("{name} {}, so its allocations are missing", blind_spot.reason);
            notices.push(Notice::warning(problem, blind_spot.remedy));
        }
    }
    let unseen = files.children.iter().filter(|child| {
        let has_file = files.last_of_process.get(&child.pid) >= Some(&child.first_file);
        !has_file && options.picks([&*child.name]) && !is_running(child.pid)
    });
    if let Some(names) = list(unseen.map(|child| &*child.name)) {
        notices.push(Notice::warning(format!("the recorder could not see {names}"), UNSEEN_HINT));
    }
    if lost_processes > 0 {
        notices.push(Notice::warning(
            format!("{lost_processes} of the processes could not make a file, and so have no run"),
            "a process needs a free descriptor, room in TMPDIR, and to start as the user of `record`",
        ));
    }
    notices
}

pub fn no_profile(files: &ProcessFiles, ended: Ended, options: &RecorderOptions) -> Error {
    let (name, exit) = (ended.workload.name(), ended.exit);
    match list(files.programs.values().map(|(name, _)| &**name)) {
        Some(names) if !options.only.is_empty() => failed(
            format!("no program that allocated matches --only {}", options.only.join(" or ")),
            format!("these have run: {names}"),
        ),
        _ => failed(format!("the recorder saw no allocation of {name}, which {exit}"), UNSEEN_HINT),
    }
}

/// The distinct names, or `None` if there are none.
fn list<'a>(names: impl Iterator<Item = &'a str>) -> Option<String> {
    let names = Vec::from_iter(BTreeSet::from_iter(names));
    let (shown, more) = names.split_at(names.len().min(SHOWN_NAMES));
    let more = if more.is_empty() { String::new() } else { format!(" and {} more", more.len()) };
    (!names.is_empty()).then(|| shown.join(", ") + &more)
}
