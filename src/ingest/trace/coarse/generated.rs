//! Names the code that JIT compilers generated, from their files `/tmp/perf-PID.map`.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use super::modules::SampledModules;
use crate::base::guard::Guard;
use crate::error::Warning;
use crate::format::perf::jit_map;
use crate::model::sample::trace::{Trace, TraceAddress};

/// Allows for the clock of another file system, and for a script that writes the map afterwards.
const GRACE: Duration = Duration::from_secs(60);
/// A smaller share of the samples is not worth a warning.
const MIN_PERCENT: u64 = 1;
const ASK_FOR_MAP: &str = "have the runtime write that file, as with `node --perf-basic-prof`, \
    `python -X perf` or `java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit`, and ingest \
    while it is there";

/// By process, and then by address.
#[derive(Default)]
pub struct GeneratedNames(BTreeMap<i64, BTreeMap<u64, String>>);

impl GeneratedNames {
    pub fn find(trace: &Trace, modules: &SampledModules, warnings: &mut Vec<Warning>) -> Self {
        // Anonymous memory may also hold a copy of a binary's code.
        let place =
            |frame: usize| locate(trace, frame).filter(|_| modules.addresses[frame].is_none());
        let mut wanted = BTreeMap::<i64, BTreeSet<u64>>::new();
        for (process, address) in (0..trace.frames.len()).filter_map(place) {
            // A return address is looked up in the call before it.
            wanted.entry(process).or_default().extend([address, address.saturating_sub(1)]);
        }
        let mut names = Self::default();
        let mut lacking = BTreeMap::new();
        for (process, addresses) in wanted {
            match read_map(process, trace) {
                Ok(map) => drop(names.0.insert(process, jit_map::names_at(&map, addresses))),
                Err(warning) => drop(lacking.insert(process, (0, warning))),
            }
        }
        if lacking.is_empty() {
            return names;
        }

        let mut all = 0;
        for sample in trace.samples() {
            all += sample.count;
            let mut places = sample.stack.iter().filter_map(|frame| place(*frame as usize));
            if let Some((samples, _)) = places.next().and_then(|(it, _)| lacking.get_mut(&it)) {
                *samples += sample.count;
            }
        }
        if 100 * lacking.values().map(|(samples, _)| samples).sum::<u64>() >= MIN_PERCENT * all {
            let worst = lacking.into_values().max_by_key(|(samples, _)| *samples);
            warnings.extend(worst.map(|(_, warning)| warning));
        }
        names
    }

    pub fn at(&self, trace: &Trace, frame: usize, is_return: bool) -> Option<&str> {
        let (process, address) = locate(trace, frame)?;
        self.0.get(&process)?.get(&address.saturating_sub(is_return.into())).map(String::as_str)
    }
}

/// The process and the address of a frame in anonymous memory. A forked child's inherited code is
/// its parent's.
fn locate(trace: &Trace, frame: usize) -> Option<(i64, u64)> {
    let TraceAddress::Mapped(file, offset) = trace.frames[frame] else { return None };
    let memory = trace.files[file as usize].memory?;
    Some((memory.process, memory.base.wrapping_add(offset)))
}

fn read_map(process: i64, trace: &Trace) -> Result<Vec<u8>, Warning> {
    let path = format!("/tmp/perf-{process}.map");
    let refuse = |why: &str, hint: &str| {
        Warning::new(format!("generated code has no names, since {path} {why}"), hint.to_owned())
    };
    let file =
        Path::new(&path).symlink_metadata().map_err(|_| refuse("is not there", ASK_FOR_MAP))?;

    // Anyone can put a file in /tmp, but nobody can replace another's.
    let user = Path::new("/proc/self").metadata().map_or(0, |own| own.uid());
    if !file.is_file() || ![0, user].contains(&file.uid()) {
        return Err(refuse(
            "is not a regular file of yours or of root",
            "if you trust it, put a copy of your own in its place, and ingest with \
             `IngestOptions::again`",
        ));
    }
    let ended_by = trace.written_at.filter(|_| trace.ended.contains(&process));
    let delay = ended_by.and_then(|end| file.modified().ok()?.duration_since(end).ok());
    if delay.is_some_and(|delay| delay > GRACE) {
        return Err(refuse(
            "was written after its process had ended, and so by another",
            "if it is a copy of the right file, give it the recording's time with `touch -r`, and \
             ingest with `IngestOptions::again`",
        ));
    }
    Guard::read(Path::new(&path)).map_err(|error| {
        refuse(&format!("cannot be read: {error}"), "ingest as the user who owns it")
    })
}
