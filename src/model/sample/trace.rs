//! The samples of a `perf script` trace, each kept once, and not yet tied to a binary.

use std::collections::BTreeMap;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::add_to;
use crate::model::ids::BuildId;

/// An address in a form that does not depend on where its file was loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// An index into [`Trace::files`], and an offset in that file.
    Mapped(u32, u64),
    /// An index into [`Trace::files`], and an address as that file was linked.
    Linked(u32, u64),
    /// An offset in a file that the script does not name.
    Offset(u64),
    /// An address that no mmap event covers.
    Unmapped(u64),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MappedFile {
    /// If the script knows the file only by its build id, this is a phrase that says so.
    pub path: String,
    pub build_id: Option<BuildId>,
}

impl MappedFile {
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

/// Indexes into [`Trace::frames`] and [`Trace::branches`].
#[derive(Clone, Copy, Debug)]
pub struct Sample<'a> {
    /// Innermost first.
    pub stack: &'a [u32],
    /// Newest first.
    pub branches: &'a [u32],
    pub count: u64,
}

#[derive(Debug, Default)]
pub struct Trace {
    pub files: IndexSet<MappedFile, FxBuildHasher>,
    pub frames: IndexSet<Place, FxBuildHasher>,
    /// The frames whose `(inlined)` lines do not say how many calls in a row they stand for.
    pub uncounted_frames: FxHashSet<u32>,
    /// The source and the target of each branch.
    pub branches: IndexSet<(Place, Place), FxBuildHasher>,
    /// Each key is the depth of the stack, the stack, and then the branches.
    samples: IndexMap<Box<[u32]>, u64, FxBuildHasher>,
    /// A buffer in which [`Self::add`] builds a key without allocating.
    key: Vec<u32>,
    pub has_stacks: bool,
    pub tally: Tally,
}

impl Trace {
    pub fn add(&mut self, Sample { stack, branches, count }: Sample<'_>) {
        let Self { key, samples, .. } = self;
        key.clear();
        key.push(stack.len() as u32);
        key.extend_from_slice(stack);
        key.extend_from_slice(branches);
        match samples.get_mut(&key[..]) {
            Some(sum) => *sum = sum.saturating_add(count),
            None => {
                samples.insert(key[..].into(), count);
            }
        }
    }

    pub fn distinct_samples(&self) -> usize {
        self.samples.len()
    }

    pub fn sample(&self, index: usize) -> Sample<'_> {
        let (key, &count) = self.samples.get_index(index).unwrap_or_else(|| unreachable!());
        let (stack, branches) = key[1..].split_at(key[0] as usize);
        Sample { stack, branches, count }
    }

    pub fn samples(&self) -> impl Iterator<Item = Sample<'_>> {
        (0..self.samples.len()).map(|index| self.sample(index))
    }
}

/// What can be said of a sample. Each is either used, or dropped for one reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Remark {
    Used,
    Outside,
    InPrologue,
    NoBranches,
    NoStack,
    CutShort,
    DamagedRecord,
    BrokenRange,
    ReturnWithoutCall,
    ProbeWithoutDescriptor,
}

/// How often each remark was made.
#[derive(Clone, Debug, Default)]
pub struct Tally(BTreeMap<Remark, u64>);

impl Tally {
    pub fn add(&mut self, remark: Remark, count: u64) {
        add_to(&mut self.0, remark, count);
    }

    pub fn merge(&mut self, other: &Self) {
        for (remark, count) in &other.0 {
            self.add(*remark, *count);
        }
    }

    pub fn get(&self, remark: Remark) -> u64 {
        self.0.get(&remark).copied().unwrap_or(0)
    }

    pub fn report(&self) -> TraceReport {
        let list = |texts: &[(Remark, &'static str)]| {
            let counted = texts.iter().map(|(remark, text)| (*text, self.get(*remark)));
            counted.filter(|(_, count)| *count > 0).collect()
        };
        TraceReport {
            used: self.get(Remark::Used),
            dropped: list(&[
                (Remark::Outside, "outside the binary"),
                (Remark::InPrologue, "in a prologue or epilogue, where the stack is unreliable"),
                (Remark::NoBranches, "without branch records"),
                (Remark::NoStack, "without a call stack"),
                (Remark::CutShort, "cut short at the end of the file"),
            ]),
            oddities: list(&[
                (Remark::DamagedRecord, "samples that end at a damaged branch record"),
                (Remark::BrokenRange, "samples with branches that do not follow each other"),
                (Remark::ReturnWithoutCall, "returns to an address with no call before it"),
                (Remark::ProbeWithoutDescriptor, "probes left out for having no descriptor"),
            ]),
        }
    }
}

/// What became of the samples of a `perf script` trace.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct TraceReport {
    /// How many are in the profile.
    pub used: u64,
    /// The others: each reason in words, with its number of samples.
    pub dropped: Vec<(&'static str, u64)>,
    /// What was wrong with the rest, likewise.
    pub oddities: Vec<(&'static str, u64)>,
}
