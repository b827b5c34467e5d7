//! Chooses the version of the container for counters, and drops what that version cannot hold.

use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;

use super::release::LlvmRelease;
use super::{ExportFormat, ExportOptions};
use crate::base::guard::Guard;
use crate::error::{Error, ErrorKind, Result, Warning};
use crate::format::container::{
    FIRST_WITH_BITMAPS, FIRST_WITH_SHORT_HASHES, FIRST_WITH_TRACES, FIRST_WITH_VTABLES, Header,
    MAGIC, NEWEST_VERSION, OLDEST_VERSION,
};
use crate::format::counter;
use crate::format::error::FormatError;
use crate::model::counter::layout::{CountedFunction, Layout, ValueKind};
use crate::model::counter::profile::CounterProfile;
use crate::model::counter::style::Style;
use crate::model::counter::sum::CounterSum;
use crate::model::runs::selection::Selected;
use crate::model::weight::Weight;

/// As many temporal traces as `llvm-profdata merge` keeps, and as many functions in each.
const MAX_TRACES: usize = 100;
const MAX_TRACE_LENGTH: usize = 10_000;

/// Counters, and what their files say of the compiler that they are for.
#[derive(Clone)]
pub struct Counters {
    pub profile: CounterProfile,
    /// The newest container that the compiler reads is one of these.
    pub containers: RangeInclusive<u32>,
}

impl Counters {
    pub fn of_runs(profile: CounterProfile, selected: &Selected) -> Self {
        let all = selected.runs.iter().filter_map(|it| containers_of(&it.run.format));
        let containers = all.reduce(older).unwrap_or(OLDEST_VERSION..=NEWEST_VERSION);
        Self { profile, containers }
    }

    /// Reads the file of `ExportOptions::with_instr`, and says whether it has a heap profile too.
    pub fn read(path: &Path) -> Result<(Self, bool)> {
        const HINT: &str = "`ExportOptions::with_instr` takes an indexed profile with counters";
        let refuse = |problem: &dyn std::fmt::Display, hint| {
            let problem = format!("cannot take counters from {}: {problem}", path.display());
            Error::refused(ErrorKind::Profile, problem, hint)
        };
        let damaged = |error: FormatError| refuse(&error, error.hint());
        let bytes = Guard::read(path).map_err(|error| Error::read(path, error))?;
        if !bytes.starts_with(&MAGIC) {
            return Err(refuse(&"it is not an indexed instrumentation profile", HINT));
        }
        let header = Header::read(&bytes).map_err(damaged)?;
        let profile = counter::indexed::read(&bytes, &header).map_err(damaged)?;
        if profile.layout.functions().is_empty() {
            return Err(refuse(&"it has no instrumentation counters", HINT));
        }
        Ok((Self { profile, containers: header.version..=header.version }, header.memprof != 0))
    }

    pub fn plus(&self, other: Option<Self>, warnings: &mut Vec<Warning>) -> Result<Self> {
        let mut sum = CounterSum::default();
        let mut containers = self.containers.clone();
        if let Some(other) = other {
            sum.add(&other.profile, Weight::Whole(1))?;
            containers = older(containers, other.containers);
        }
        sum.add(&self.profile, Weight::Whole(1))?;
        Ok(Self { profile: sum.finish(warnings), containers })
    }

    /// Removes what the file cannot hold, and returns the version of its container.
    pub fn fit(&mut self, options: &ExportOptions, warnings: &mut Vec<Warning>) -> Result<u32> {
        sample_traces(&mut self.profile);
        let layout = Arc::clone(&self.profile.layout);
        if options.format == ExportFormat::Text && layout.style().is_entry_only {
            warnings.push(Warning::new(
                "text cannot record that only the entries of functions are counted",
                "`ExportFormat::Indexed` can",
            ));
        }
        let version = match options.for_llvm.map(LlvmRelease::of).transpose()? {
            Some(release) => {
                fit_to_release(&mut self.profile, &release, options.format, warnings)?;
                release.newest_container
            }
            None if has_short_hashes(&layout)
                && *self.containers.end() >= FIRST_WITH_SHORT_HASHES =>
            {
                FIRST_WITH_SHORT_HASHES
            }
            None => needed_version(&layout).max(*self.containers.start()),
        };
        // Version 14 adds only what GPUs measure.
        Ok(version.min(FIRST_WITH_SHORT_HASHES - u32::from(has_long_hashes(&layout))))
    }
}

/// From the `format` of a run. Text has no version, and so says nothing.
fn containers_of(format: &str) -> Option<RangeInclusive<u32>> {
    let (form, version) = format.rsplit_once(" v")?;
    Some(match (form.contains("raw"), version.parse().ok()?) {
        (false, container) => container..=container,
        // LLVM 14 to 17, 18, 19 to 22, and 23.
        (true, ..=8) => 7..=10,
        (true, 9) => 11..=11,
        (true, 10) => 12..=13,
        (true, _) => 14..=14,
    })
}

fn older(a: RangeInclusive<u32>, b: RangeInclusive<u32>) -> RangeInclusive<u32> {
    *a.start().min(b.start())..=*a.end().min(b.end())
}

fn has_bitmaps(layout: &Layout) -> bool {
    layout.bitmap_bytes() > 0
}

fn has_vtables(layout: &Layout) -> bool {
    let has_sites = |it: &CountedFunction| it.value_sites[ValueKind::Vtable as usize] > 0;
    !layout.vtable_names().is_empty() || layout.functions().iter().any(has_sites)
}

fn has_traces(layout: &Layout) -> bool {
    layout.style().is_temporal
}

/// What only some versions hold, with the first of those. The compiler has no use for binary ids.
type Feature = (fn(&Layout) -> bool, u32, &'static str);
const FEATURES: [Feature; 3] = [
    (has_traces, FIRST_WITH_TRACES, "temporal traces"),
    (has_bitmaps, FIRST_WITH_BITMAPS, "MC/DC bitmaps"),
    (has_vtables, FIRST_WITH_VTABLES, "vtable counts"),
];

fn needed_version(layout: &Layout) -> u32 {
    let used = FEATURES.into_iter().filter(|(is_used, ..)| is_used(layout));
    used.map(|(_, first, _)| first).fold(OLDEST_VERSION, u32::max)
}

/// Whether the front end of clang 21 or older made the hashes.
fn has_long_hashes(layout: &Layout) -> bool {
    !layout.style().is_ir && layout.functions().iter().any(|function| function.hash >> 60 != 0)
}

/// Whether a later one did, although its raw files have the same version.
fn has_short_hashes(layout: &Layout) -> bool {
    // A small function's hash just lists its statements, as six bits from 1 to 32, in any release.
    let is_digest = |function: &CountedFunction| {
        let rests = (0..10).map(|place| function.hash >> (6 * place));
        rests.take_while(|rest| *rest != 0).any(|rest| !(1..=32).contains(&(rest & 63)))
    };
    !layout.style().is_ir && !has_long_hashes(layout) && layout.functions().iter().any(is_digest)
}

/// LLVM picks at random. Even steps give the same file each time.
fn sample_traces(profile: &mut CounterProfile) {
    let traces = &mut profile.traces;
    traces.retain(|trace| !trace.functions.is_empty());
    if traces.len() > MAX_TRACES {
        let picks = (0..MAX_TRACES).map(|pick| traces[pick * traces.len() / MAX_TRACES].clone());
        *traces = picks.collect();
    }
    traces.iter_mut().for_each(|trace| trace.functions.truncate(MAX_TRACE_LENGTH));
}

fn fit_to_release(
    profile: &mut CounterProfile,
    release: &LlvmRelease,
    format: ExportFormat,
    warnings: &mut Vec<Warning>,
) -> Result<()> {
    const HINT: &str = "leave out `ExportOptions::for_llvm`, or name the compiler's own release";
    let &LlvmRelease { number, newest_container: version, .. } = release;
    let style = profile.layout.style();
    if style.has_loop_entries && number < 20 {
        let problem = format!("LLVM {number} would misread counters on the entries of loops");
        return Err(Error::argument(problem, HINT));
    }
    if style.is_single_byte && format == ExportFormat::Text && number < 19 {
        let problem = format!("LLVM {number} reads no text of single-byte coverage");
        return Err(Error::argument(problem, "export with `ExportFormat::Indexed` instead"));
    }
    for (is_used, first, what) in FEATURES {
        if version < first && is_used(&profile.layout) {
            let problem = format!("LLVM {number} reads no {what}, so those are dropped");
            warnings.push(Warning::new(problem, HINT));
        }
    }
    if version < needed_version(&profile.layout) {
        drop_features(profile, version);
    }
    Ok(())
}

/// Vtables came last, so they always go.
fn drop_features(profile: &mut CounterProfile, version: u32) {
    let old = &profile.layout;
    let is_temporal = old.style().is_temporal && version >= FIRST_WITH_TRACES;
    let mut layout = Layout::new(Style { is_temporal, ..old.style() });
    for (index, mut function) in old.functions().iter().copied().enumerate() {
        function.value_sites[ValueKind::Vtable as usize] = 0;
        if version < FIRST_WITH_BITMAPS {
            function.bitmap_bytes = 0;
        }
        layout.add_function(old.name(index), function);
    }
    old.binary_ids().iter().for_each(|id| layout.add_binary_id(id));
    profile.values.retain(|value| value.kind != ValueKind::Vtable);
    profile.bitmaps.truncate(layout.bitmap_bytes());
    profile.layout = Arc::new(layout);
}
