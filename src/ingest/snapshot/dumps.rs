//! Tells which process a cumulative dump is of, and which of its dumps it is.
//!
//! No dump names its process. But the kernel puts each process's vDSO at a random address, which
//! only a forked child shares, and jemalloc puts the process id into the file's name.

use std::path::Path;

use crate::format::snapshot::Snapshot;
use crate::ingest::raw::forks::is_randomized;
use crate::model::heap::recording::ProcessDump;
use crate::model::ids::short_blake3;

/// Dumps with equal totals are told apart by their numbers, which get this many bits of the order.
const NUMBER_BITS: u32 = 20;

/// What the name of a dump says.
#[derive(Debug, Default, PartialEq, Eq)]
struct Name<'a> {
    /// What the names of one process's dumps have in common.
    stem: &'a str,
    process_id: Option<u32>,
    number: u64,
}

impl<'a> Name<'a> {
    /// jemalloc writes `PREFIX.PID.NUMBER.REASON.heap`, and gperftools `PREFIX.NUMBER.heap`.
    fn parse(path: &'a str, profiler: &str) -> Option<Self> {
        let (mut rest, _compression) = path.rsplit_once(".heap")?;
        if profiler == "jemalloc" {
            (rest, _) = rest.rsplit_once('.')?;
        }
        let (stem, number) = rest.rsplit_once('.')?;
        let process_id = match profiler {
            "jemalloc" => Some(stem.rsplit_once('.')?.1.parse().ok()?),
            _ => None,
        };
        Some(Self { stem, process_id, number: number.parse().ok()? })
    }
}

/// `None` if nothing could tie the dump to others.
pub fn identify(snapshot: &Snapshot, path: &Path) -> Option<ProcessDump> {
    let mark = snapshot.dump?;
    let path = path.to_string_lossy();
    let is_numbered = matches!(snapshot.profiler, "jemalloc" | "gperftools");
    let name = Name::parse(&path, snapshot.profiler).filter(|_| is_numbered);
    let identity = match mark.vdso {
        Some(vdso) if is_randomized(vdso) => {
            format!("{vdso} {:?}", name.as_ref().and_then(|name| name.process_id))
        }
        // At fixed addresses all processes of a program look alike, and only names are left.
        _ => name.as_ref()?.stem.to_owned(),
    };
    let identity = format!("{} {:?} {identity}", snapshot.profiler, snapshot.program);
    let mut order = mark.progress.unwrap_or(0);
    if is_numbered {
        let number = name.map_or(0, |name| name.number).min((1 << NUMBER_BITS) - 1);
        order = order.saturating_mul(1 << NUMBER_BITS).saturating_add(number);
    }
    Some(ProcessDump {
        process: format!("{:016x}", short_blake3(identity.as_bytes())),
        order: order.min(i64::MAX as u64),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_give_the_process_and_the_number() {
        let name = |stem, process_id, number| Some(Name { stem, process_id, number });
        assert_eq!(Name::parse("d/a.b.71.12.i11.heap", "jemalloc"), name("d/a.b.71", Some(71), 12));
        assert_eq!(Name::parse("a.71.0.f.heap.gz", "jemalloc"), name("a.71", Some(71), 0));
        assert_eq!(Name::parse("app.0012.heap", "gperftools"), name("app", None, 12));
        assert_eq!(Name::parse("monday.heap", "jemalloc"), None);
    }
}
