//! Tells which process a cumulative dump is of, and which of its dumps it is.
//!
//! No dump names its process. But the kernel puts each process's vDSO at a random address, which
//! only a forked child shares, and the names of the files tell those apart. The warehouse then
//! holds the dump against the others that seem to be of the same process.

use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::base::hash::short_blake3_hex;
use crate::format::snapshot::{DumpName, Snapshot};
use crate::ingest::input::modified;
use crate::ingest::raw::forks::is_randomized;
use crate::model::ids::BuildId;
use crate::model::runs::recording::{DumpSeries, FallingTotals, ProcessDump, Recording};
use crate::model::time::Time;

/// Gives `recording` the process, the order and the time of a dump, as far as they can be told.
/// `given_time` is the user's.
pub fn identify(
    recording: &mut Recording,
    snapshot: &Snapshot,
    path: &Path,
    build_id: Option<&BuildId>,
    given_time: Option<Time>,
) {
    let Some(mark) = snapshot.dump else { return };
    let has_numbers = mark.parse_name.is_some();
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let absolute = absolute.to_string_lossy();
    let name = mark.parse_name.and_then(|parse| parse(&absolute));
    // These files hold no time, but each is written at the moment of its dump.
    let written = Some(path).filter(|_| has_numbers).and_then(modified);
    recording.time = recording.time.or(written.map(Time::from));
    recording.process.pid = name.as_ref().and_then(|name| name.pid);

    let vdso = mark.vdso.filter(|address| is_randomized(*address));
    let prefix = match (&name, vdso) {
        // Together these tell the process, also if its files were moved to several folders.
        (Some(DumpName { prefix, pid: Some(_), .. }), Some(_)) => prefix.rsplit('/').next(),
        (Some(name), _) => Some(name.prefix),
        (None, Some(_)) => None,
        // At fixed addresses all processes of a program look alike.
        (None, None) => return,
    };
    let build_id = build_id.map(ToString::to_string);
    let mut identity = serde_json::json!([
        snapshot.profiler,
        snapshot.program.as_deref().map(Path::to_string_lossy),
        build_id,
        vdso,
        prefix
    ]);
    // One process has a series of dumps for each event.
    if let Some(event) = &recording.event {
        identity = serde_json::json!([identity, event]);
    }

    let given = given_time.map(|time| UNIX_EPOCH + Duration::from_secs(time.0.max(0) as u64));
    let by_time = snapshot.taken.or(given).or(written).map_or(0, nanoseconds);
    let on_falling_totals = match &name {
        Some(DumpName { pid: Some(_), .. }) => FallingTotals::Reset,
        _ if has_numbers => FallingTotals::OtherProcess,
        _ => FallingTotals::Deltas,
    };
    recording.dump = Some(ProcessDump {
        process: short_blake3_hex(&identity.to_string()),
        order: name.as_ref().map_or(by_time, |name| name.number).min(i64::MAX as u64),
        series: Some(DumpSeries { is_numbered: name.is_some(), on_falling_totals }),
    });
}

fn nanoseconds(moment: SystemTime) -> u64 {
    let since_epoch = moment.duration_since(UNIX_EPOCH).unwrap_or_default();
    since_epoch.as_nanos().try_into().unwrap_or(u64::MAX)
}
