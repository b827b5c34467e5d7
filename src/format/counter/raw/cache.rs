//! The plans of the builds that were read last, shared by all threads.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use super::description::Description;
use super::dump::Dump;
use super::fields::RecordFormat;
use super::plan::Plan;
use crate::format::bytes::Result;
use crate::model::counter::style::Style;

/// Each shared library of a program is a build of its own.
const MAX_BUILDS: usize = 256;
/// Of records and stored names. A plan takes a few times as much. The newest build always stays.
const MAX_BYTES: usize = 32 << 20;

/// The oldest is first.
static BUILDS: RwLock<VecDeque<Arc<Build>>> = RwLock::new(VecDeque::new());

/// All of a dump that its plan depends on. A build id would not do: it may be missing, and it says
/// nothing of damage.
struct Build {
    header: Header,
    binary_ids: Vec<Vec<u8>>,
    records: Vec<u8>,
    names: Vec<u8>,
    vtable_names: Vec<u8>,
    /// One thread makes it, while the others of this build wait.
    plan: Mutex<Option<Arc<Plan>>>,
}

#[derive(PartialEq)]
struct Header {
    format: RecordFormat,
    style: Style,
    sizes: [usize; 3],
    distances: [u64; 2],
}

impl Header {
    fn of(dump: &Dump<'_>) -> Self {
        // Without bitmaps, that distance is an address, which differs in each run.
        let bitmaps_distance = if dump.bitmaps.is_empty() { 0 } else { dump.bitmaps_distance };
        Self {
            format: dump.format,
            style: dump.style,
            sizes: [dump.records, dump.counters, dump.bitmaps].map(|it| it.rest().len()),
            distances: [dump.counters_distance, bitmaps_distance],
        }
    }
}

impl Build {
    fn of(dump: &Dump<'_>) -> Self {
        Self {
            header: Header::of(dump),
            binary_ids: dump.binary_ids.iter().map(|id| id.to_vec()).collect(),
            records: dump.records.rest().to_vec(),
            names: dump.names.rest().to_vec(),
            vtable_names: dump.vtable_names.rest().to_vec(),
            plan: Mutex::default(),
        }
    }

    fn has_written(&self, dump: &Dump<'_>) -> bool {
        let (size, varying) = (dump.format.size(), dump.format.varying_bytes());
        let mut pairs = self.records.chunks_exact(size).zip(dump.records.rest().chunks_exact(size));
        self.header == Header::of(dump)
            && self.binary_ids == dump.binary_ids
            && self.names == dump.names.rest()
            && self.vtable_names == dump.vtable_names.rest()
            && pairs.all(|(a, b)| {
                a[..varying.start] == b[..varying.start] && a[varying.end..] == b[varying.end..]
            })
    }

    fn bytes(&self) -> usize {
        self.records.len() + self.names.len() + self.vtable_names.len()
    }
}

pub fn plan_of(dump: &Dump<'_>) -> Result<Arc<Plan>> {
    let build = build_of(dump);
    let mut slot = build.plan.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(plan) = &*slot {
        return Ok(Arc::clone(plan));
    }
    let plan = Plan::new(dump, &Description::of_dump(dump)?)?;
    Ok(Arc::clone(slot.insert(Arc::new(plan))))
}

fn build_of(dump: &Dump<'_>) -> Arc<Build> {
    let find_in = |builds: &VecDeque<Arc<Build>>| {
        builds.iter().rev().find(|build| build.has_written(dump)).cloned()
    };
    if let Some(build) = find_in(&BUILDS.read().unwrap_or_else(PoisonError::into_inner)) {
        return build;
    }
    let mut builds = BUILDS.write().unwrap_or_else(PoisonError::into_inner);
    // Another thread may have added it meanwhile.
    if let Some(build) = find_in(&builds) {
        return build;
    }
    let build = Arc::new(Build::of(dump));
    let mut bytes = build.bytes() + builds.iter().map(|build| build.bytes()).sum::<usize>();
    while (builds.len() >= MAX_BUILDS || bytes > MAX_BYTES)
        && let Some(oldest) = builds.pop_front()
    {
        bytes -= oldest.bytes();
    }
    builds.push_back(Arc::clone(&build));
    build
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::counter::raw::dump::all_in;

    #[test]
    fn runs_at_other_addresses_share_a_plan() {
        const BITMAPS_DISTANCE_AT: usize = 11 * 8;
        let here = include_bytes!("../../../../tests/cli/counters/100.profraw").to_vec();
        let mut elsewhere = here.clone();
        elsewhere[BITMAPS_DISTANCE_AT + 3] ^= 1;
        let plans = [here, elsewhere].map(|file| plan_of(&all_in(&file).unwrap()[0]).unwrap());
        assert!(Arc::ptr_eq(&plans[0], &plans[1]));
    }
}
