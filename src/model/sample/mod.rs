//! Sample profiles: counts per line, for each function or each calling context.
//!
//! A record's total is stored, and need not be the sum of its lines. A line with a count of 0
//! differs from a missing line. Functions are identified by the MD5 of their name, so that profiles
//! with and without names can be merged.

pub mod amounts;
pub mod event;
pub mod merge;
pub mod run;
pub mod summary;
pub mod tags;
pub mod trace;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::ids::Guid;
use crate::base::hash::short_blake3;

/// The most frames in a context, and the deepest nesting of inlinees.
pub const MAX_DEPTH: usize = 1024;

/// The bits of [`Record::attributes`].
pub const WAS_INLINED: u32 = 1;
pub const SHOULD_BE_INLINED: u32 = 2;
pub const DUPLICATED_INTO_BASE: u32 = 4;

/// A line as an offset from its function's first, or else the index of a probe.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    pub offset: u32,
    pub discriminator: u32,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.offset.fmt(f)?;
        if self.discriminator == 0 { Ok(()) } else { write!(f, ".{}", self.discriminator) }
    }
}

/// A function, and where in it the next frame is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SampleFrame {
    pub function: Guid,
    pub location: Location,
}

impl SampleFrame {
    pub fn leaf(function: Guid) -> Self {
        Self { function, location: Location::default() }
    }
}

/// A calling context: outermost caller first, and never empty. In a profile that is not
/// context-sensitive, it has one frame.
pub type Context = Box<[SampleFrame]>;

pub fn leaf_of(context: &[SampleFrame]) -> Guid {
    context[context.len() - 1].function
}

/// The content id of a context, or of the path to an inlinee.
pub fn context_id(context: &[SampleFrame]) -> u64 {
    let mut bytes = Vec::with_capacity(16 * context.len());
    for SampleFrame { function, location } in context {
        bytes.extend(function.0.to_le_bytes());
        bytes.extend(location.offset.to_le_bytes());
        bytes.extend(location.discriminator.to_le_bytes());
    }
    short_blake3(&bytes)
}

/// A map whose key is a location and a name's GUID, such as a call and its target.
pub type Named<T> = BTreeMap<(Location, Guid), T>;

/// The entries at one location.
pub fn at<T>(map: &Named<T>, location: Location) -> impl Iterator<Item = (Guid, &T)> {
    map.range((location, Guid(0))..=(location, Guid(u64::MAX)))
        .map(|((_, name), value)| (*name, value))
}

/// Adds to the count of `key`, which starts at 0. The sum saturates.
pub fn add_to<K: Ord>(counts: &mut BTreeMap<K, u64>, key: K, amount: u64) {
    let count = counts.entry(key).or_default();
    *count = count.saturating_add(amount);
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record {
    pub total: u64,
    /// The entry count. No file has it for an inlinee.
    pub head: u64,
    /// The checksum of the function's control-flow graph, or 0 for none.
    pub checksum: u64,
    pub attributes: u32,
    pub lines: BTreeMap<Location, u64>,
    /// The counts of call targets. Each of their locations is also in `lines`.
    pub targets: Named<u64>,
    pub vtables: Named<u64>,
    pub inlinees: Named<Box<Record>>,
}

impl Record {
    /// The samples that no inlinee accounts for.
    pub fn own_samples(&self) -> u64 {
        self.inlinees.values().fold(self.total, |rest, inlinee| rest.saturating_sub(inlinee.total))
    }

    /// How often the function was entered, going by its first line.
    pub fn entry_estimate(&self) -> u64 {
        let first_line = self.lines.first_key_value();
        let estimate = match self.inlinees.first_key_value() {
            Some((&(call, _), _)) if first_line.is_none_or(|(line, _)| call <= *line) => {
                at(&self.inlinees, call)
                    .fold(0u64, |sum, (_, inlinee)| sum.saturating_add(inlinee.entry_estimate()))
            }
            _ => first_line.map_or(0, |(_, count)| *count),
        };
        estimate.max(u64::from(self.total > 0))
    }

    fn walk<'a>(
        &'a self,
        path: &mut Vec<SampleFrame>,
        visit: &mut impl FnMut(&[SampleFrame], &'a Self),
    ) {
        visit(path, self);
        let last = path.len() - 1;
        for (&(location, function), inlinee) in &self.inlinees {
            path[last].location = location;
            path.push(SampleFrame::leaf(function));
            inlinee.walk(path, visit);
            path.pop();
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flags {
    /// Keys are calling contexts, and no record has inlinees.
    pub is_context_sensitive: bool,
    pub is_probe_based: bool,
    pub is_preinlined: bool,
    pub is_flow_sensitive: bool,
    pub is_partial: bool,
}

/// The strings behind the GUIDs, as far as they are known.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Names(pub FxHashMap<Guid, String>);

impl Names {
    pub fn add(&mut self, name: &str) -> Guid {
        let guid = Guid::of_name(name.as_bytes());
        self.0.entry(guid).or_insert_with(|| name.to_owned());
        guid
    }

    pub fn get(&self, function: Guid) -> Option<&str> {
        self.0.get(&function).map(String::as_str)
    }

    /// The string, or else the MD5 in decimal.
    pub fn display(&self, function: Guid) -> impl fmt::Display {
        fmt::from_fn(move |f| match self.get(function) {
            Some(name) => f.write_str(name),
            None => write!(f, "{}", function.0),
        })
    }

    /// `main:3 @ callee`
    pub fn display_context(&self, context: &[SampleFrame]) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            for caller in &context[..context.len() - 1] {
                write!(f, "{}:{} @ ", self.display(caller.function), caller.location)?;
            }
            write!(f, "{}", self.display(leaf_of(context)))
        })
    }
}

pub type Records = IndexMap<Context, Record, FxBuildHasher>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SampleProfile {
    pub flags: Flags,
    pub records: Records,
    pub names: Names,
    /// The functions that the profiled binary had, sampled or not.
    pub symbols: BTreeSet<String>,
}

impl SampleProfile {
    /// Visits every record with its path, each before its inlinees.
    pub fn walk<'a>(&'a self, mut visit: impl FnMut(&[SampleFrame], &'a Record)) {
        let mut path = Vec::new();
        for (context, record) in &self.records {
            path.clear();
            path.extend_from_slice(context);
            record.walk(&mut path, &mut visit);
        }
    }

    /// Whether the record at a path that [`Self::walk`] gave is nested in another.
    pub fn is_inlinee(&self, path: &[SampleFrame]) -> bool {
        path.len() > 1 && !self.flags.is_context_sensitive
    }

    /// Puts a record at a path that [`Self::walk`] gave. `record` must have no inlinees, since
    /// those are placed separately. The calls may come in any order.
    pub fn place(&mut self, path: Context, record: Record) {
        if self.flags.is_context_sensitive {
            self.records.insert(path, record);
            return;
        }
        let mut slot =
            self.records.entry([SampleFrame::leaf(path[0].function)].into()).or_default();
        for call in path.windows(2) {
            slot = slot.inlinees.entry((call[0].location, call[1].function)).or_default();
        }
        *slot = Record { inlinees: std::mem::take(&mut slot.inlinees), ..record };
    }

    /// How many records, at any depth, pass the test.
    pub fn count(&self, test: impl Fn(&[SampleFrame], &Record) -> bool) -> u64 {
        let mut count = 0;
        self.walk(|path, record| count += u64::from(test(path, record)));
        count
    }

    /// Every name in use, in ascending order of GUID.
    pub fn functions(&self) -> Vec<Guid> {
        let mut used = FxHashSet::default();
        self.walk(|path, record| {
            used.extend(path.iter().map(|frame| frame.function));
            used.extend(record.targets.keys().chain(record.vtables.keys()).map(|(_, name)| *name));
        });
        let mut used = Vec::from_iter(used);
        used.sort_unstable();
        used
    }

    /// Visits every record with the samples that it adds to the profile's total.
    pub fn walk_samples<'a>(&'a self, mut visit: impl FnMut(&[SampleFrame], &'a Record, u64)) {
        // An inlinee that was duplicated into its function's base record is counted there, and so
        // are its own inlinees. `copy_depth` is the depth of the duplicate that the walk is inside,
        // or `usize::MAX`.
        let mut copy_depth = usize::MAX;
        self.walk(|path, record| {
            if path.len() <= copy_depth {
                let is_copy =
                    self.is_inlinee(path) && record.attributes & DUPLICATED_INTO_BASE != 0;
                copy_depth = if is_copy { path.len() } else { usize::MAX };
            }
            visit(path, record, if copy_depth == usize::MAX { record.own_samples() } else { 0 });
        });
    }
}
