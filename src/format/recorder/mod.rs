//! The files of our own recorder, which has already counted by stack.

#[allow(dead_code, reason = "a part of it is for the recorder")]
#[path = "../../../recorder/src/layout.rs"]
pub mod layout;
pub mod records;
mod sites;

use std::io::Read;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use super::definition::{FormatDefinition, Parsed, ReadMethod, Recognition, Shape};
use super::limits;
use super::snapshot::{self, DepthLimit, Mapping, Module, Snapshot, Unloading};
use super::text::StreamError;
use crate::base::shell::quote;
use crate::error::Warning;
use crate::model::ids::BuildId;
use crate::model::profilers::BUILTIN;
use crate::model::runs::recording::{Process, ProcessDump};
use layout::{Header, MAX_DEPTH, SHORT_DEPTH, flag, state};
use records::{Invocation, Record, RecorderFile};
use sites::Sites;

pub const FORMAT: FormatDefinition = FormatDefinition {
    name: "recorder",
    description: "A file that the recorder of `record` left",
    title: "a file of memprof-db's recorder",
    recognition: Recognition::Magic(&layout::MAGIC),
    reader: ReadMethod::Stream { read, yields_trace: false },
};

/// What GLib keeps for good. heaptrack hides these too.
const DEFAULT_SUPPRESSIONS: [&str; 2] = ["g_main_context_new", "g_thread_self"];

/// The allocation function is one more frame.
const DEPTH_LIMIT: DepthLimit = DepthLimit {
    depths: MAX_DEPTH + 1..=MAX_DEPTH + 1,
    owner: "the recorder's",
    remedy: "no profiler goes deeper",
};

fn read(source: &mut dyn Read) -> Result<Parsed, StreamError> {
    let file = RecorderFile::read(source)?;
    let header = &file.header;
    let mut snapshot = describe(header);
    let mut sites = Sites::new(header);
    let mut invocation = None;
    file.visit(|offset, record| {
        match record {
            Record::Module { build_id, path } => {
                limits::MODULES.check(snapshot.modules.len() + 1)?;
                snapshot.modules.push(Module {
                    path: snapshot::parse_path(path)?,
                    build_id: BuildId::new(build_id),
                    mapping: Some(Mapping::AS_LINKED),
                });
            }
            Record::Command(command) => invocation = Some(command),
            Record::Suppressions(text) => {
                limits::RECORD_BYTES.check(text.len())?;
                let text = String::from_utf8_lossy(text);
                let patterns = text.lines().filter_map(|line| line.trim().strip_prefix("leak:"));
                snapshot.suppressions.extend(patterns.map(str::to_owned));
            }
            Record::Child { .. } => {}
            other => sites.add(offset, other, &mut snapshot)?,
        }
        Ok(())
    })?;
    sites.finish(&mut snapshot);
    snapshot.program = snapshot.modules.first().map(|module| module.path.clone());
    snapshot.started_as = program_name(invocation, snapshot.program.as_deref());
    snapshot.process.command = invocation.map(command_line);
    let format = format!("recorder v{}", header.version);
    Ok(Parsed {
        warnings: warnings(header),
        ..Parsed::new(format, Shape::Snapshot(Box::new(snapshot)))
    })
}

/// What the header alone says.
fn describe(header: &Header) -> Snapshot {
    let has_exited = header.state == state::EXITED;
    let has_ended = [state::EXITED, state::REPLACED, state::GONE].contains(&header.state);
    let is_incomplete = header.flags & flag::INCOMPLETE != 0;
    let since_1970 =
        Duration::from_nanos(header.started_ns) + Duration::from_millis(header.clock_ms);
    let process = Process {
        pid: header.pid.try_into().ok(),
        parent_pid: header.parent_pid.try_into().ok(),
        exit_status: header.exit_status.try_into().ok().filter(|_| has_exited),
        duration_ms: Some(header.clock_ms)
            .filter(|_| ![state::RUNNING, state::GONE].contains(&header.state)),
        max_rss: Some(header.max_rss.saturating_sub(header.own_bytes)).filter(|bytes| *bytes > 0),
        ..Process::default()
    };
    let dump = ProcessDump {
        // No two processes have one id in one nanosecond.
        process: format!("{:016x}", header.started_ns ^ header.pid << 40),
        order: header.dump_number.min(i64::MAX as u64),
        series: None,
    };
    Snapshot {
        profiler: BUILTIN,
        sample_period: Some(header.sample_period).filter(|period| *period > 0),
        process,
        known_dump: Some(dump).filter(|_| header.dump_number > 0),
        taken: UNIX_EPOCH.checked_add(since_1970),
        unwinder: Some("dwarf"),
        suppressions: Vec::from(DEFAULT_SUPPRESSIONS.map(str::to_owned)),
        has_runtime_blocks: has_ended,
        is_running: header.state == state::DUMPED,
        is_cut_short: is_incomplete || !(has_ended || header.state == state::DUMPED),
        depth_limit: Some(DEPTH_LIMIT),
        unloading: Unloading::Tracked,
        ..Snapshot::default()
    }
}

fn warnings(header: &Header) -> Vec<Warning> {
    let mut warnings = Vec::new();
    if header.flags & flag::INCOMPLETE != 0 {
        warnings.push(Warning::new(
            "the profile is incomplete: the recorder ran out of disk or memory, and stopped counting",
            "make room in TMPDIR, or raise the limits of `ulimit -f` and `ulimit -v`",
        ));
    } else if header.state == state::RUNNING {
        warnings.push(Warning::new(
            "the profile is incomplete: the process was not seen to end, so `live` is what it held \
             last",
            "let a server run in the foreground, and a script wait for what it starts",
        ));
    }
    if header.flags & flag::SHORT_STACKS != 0 {
        warnings.push(Warning::new(
            format!("the process had so many stacks that later ones keep only {SHORT_DEPTH} frames"),
            "totals are right, but inclusive amounts near main fall short; sample to get whole stacks",
        ));
    }
    warnings
}

/// The name by which a program was started. For a script, that is the script's.
pub fn program_name(
    invocation: Option<Invocation<'_>>,
    executable: Option<&Path>,
) -> Option<String> {
    // A path such as /proc/self/exe is no name.
    let is_name = |path: &&[u8]| !path.starts_with(b"/proc/") && !path.starts_with(b"/dev/fd/");
    let given = invocation.map(|it| it.path).filter(is_name).map(snapshot::parse_path);
    let given = given.and_then(Result::ok);
    Some(given.as_deref().or(executable)?.file_name()?.to_string_lossy().into_owned())
}

/// As it could be typed into a shell.
fn command_line(invocation: Invocation<'_>) -> String {
    let words = invocation.arguments().map(|word| quote(&String::from_utf8_lossy(word)));
    Vec::from_iter(words).join(" ")
}
