//! What can be known of the runs that were stored before runs had recordings.

use std::path::Path;

use rusqlite::{Connection, named_params};

use super::load_all;
use crate::base::hash::short_blake3_hex;
use crate::error::Result;
use crate::model::runs::Run;
use crate::model::runs::recording::{CUT_SHORT_LABEL, EVENT_LABEL, without_cargo_hash};

/// `record` wrote into a new folder with this name and six random characters.
const FOLDER_PREFIX: &str = "memprof-db-";

impl Run {
    /// Fills in the facts that its source, its labels and its program tell.
    pub fn infer_recording(&mut self) {
        self.executable = self.program.clone();
        self.program = self.program.as_deref().map(|name| without_cargo_hash(name).to_owned());
        self.recording.event = self.labels.get(EVENT_LABEL).cloned();
        self.recording.is_cut_short = self.labels.contains_key(CUT_SHORT_LABEL).then_some(true);

        let recorded = recorded_file(&self.source, self.profiler());
        let identity = match (&recorded, self.process()) {
            (Some(file), _) => Some(file.folder.to_owned()),
            // Dumps of two builds could be taken for one process.
            (None, Some(process)) => Some(format!("{process} {:?}", self.build_id)),
            (None, None) => None,
        };
        self.recording.key = identity.as_deref().map(short_blake3_hex);
        if let Some(file) = recorded {
            self.recording.process.pid = file.pid;
            self.recording.unwinder = file.unwinder.map(str::to_owned);
            self.recording.time = Some(self.time).filter(|_| self.recording.dump.is_none());
        }
    }
}

/// What the path of a file from `record` says.
struct RecordedPath<'a> {
    folder: &'a str,
    pid: Option<u32>,
    unwinder: Option<&'static str>,
}

fn recorded_file<'a>(source: &'a str, profiler: Option<&str>) -> Option<RecordedPath<'a>> {
    let path = Some(Path::new(source)).filter(|path| path.is_absolute())?;
    let random = path.parent()?.file_name()?.to_str()?.strip_prefix(FOLDER_PREFIX)?;
    if random.len() != 6 {
        return None;
    }
    let words = Vec::from_iter(path.file_name()?.to_str()?.split('.'));
    let (pid, unwinder) = match (profiler?, &words[..]) {
        ("heaptrack", ["heaptrack", .., pid, "zst"])
        | ("dhat", ["dhat", pid])
        | ("jemalloc", ["jemalloc", .., pid, _, _, "heap"]) => (*pid, Some("dwarf")),
        ("memprof", ["memprof", .., pid]) => (*pid, None),
        ("perf", ["perf", "data"]) => ("", Some("fp")),
        ("perf", ["perf", "script"]) => ("", Some("dwarf")),
        _ => return None,
    };
    Some(RecordedPath { folder: path.parent()?.to_str()?, pid: pid.parse().ok(), unwinder })
}

/// The data migration of schema 8.
pub fn infer_recordings(db: &Connection) -> Result<()> {
    db.execute_batch(include_str!("../../../queries/internal/part_old_dumps.sql"))?;
    let mut update = db.prepare(
        "UPDATE run SET program = :program, executable = :executable, recording = :recording,
                        pid = :pid, event = :event, unwinder = :unwinder,
                        is_cut_short = :is_cut_short, has_own_time = :has_own_time
         WHERE run_id = :run_id",
    )?;
    for (run_id, mut run) in load_all(db)? {
        run.infer_recording();
        update.execute(named_params! {
            ":run_id": run_id,
            ":program": run.program,
            ":executable": run.executable,
            ":recording": run.recording.key,
            ":pid": run.recording.process.pid,
            ":event": run.recording.event,
            ":unwinder": run.recording.unwinder,
            ":is_cut_short": run.recording.is_cut_short,
            ":has_own_time": run.recording.time.is_some(),
        })?;
    }
    Ok(())
}
