//! Finds which of a trace's files is a binary that the user named.
//!
//! Files are matched by build id, or else by name. Either way the trace's branches must start at
//! branch instructions of the binary. That test also finds a renamed binary, and refuses a rebuilt
//! one.

use std::collections::{BTreeMap, BTreeSet};

use crate::error::{Error, ErrorKind, Result, Warning};
use crate::ingest::trace::files::{self, FileId, is_same, link_address};
use crate::model::code::program::{Flow, Program};
use crate::model::sample::trace::{Trace, TraceAddress};
use crate::symbolize::Binary;

const NEARLY_ALL_PERCENT: u64 = 95;
/// Fewer branches than this could fit another binary by chance.
const MIN_CONVINCING_BRANCHES: u64 = 4;

const HINT: &str = "name the very build that was recorded with `IngestOptions::binaries`, and \
    print the script \
    with `perf script --show-mmap-events -F pid,ip,brstack`";

fn refuse(problem: String) -> Error {
    Error::refused(ErrorKind::Binary, problem, HINT)
}

pub fn none_given() -> Error {
    refuse("a trace needs its binary, and none was given".to_owned())
}

/// The samples in each of the trace's files.
pub fn weights(trace: &Trace) -> Vec<u64> {
    let mut weights = vec![0u64; trace.files.len()];
    for sample in trace.samples() {
        let (_, newest_target) = trace.branches[sample.branches[0] as usize];
        if let Some(file) = newest_target.file() {
            weights[file as usize] = weights[file as usize].saturating_add(sample.count);
        }
    }
    weights
}

/// The samples in those of the trace's files that have the binary's build id or name.
pub fn samples_in(trace: &Trace, weights: &[u64], binary: &Binary<'_>) -> u64 {
    let files = trace.files.iter().zip(weights);
    let own = files.filter(|(file, _)| is_same(file, binary) == Some(true));
    own.fold(0, |sum, (_, weight)| sum.saturating_add(*weight))
}

/// How many distinct branches lie within one recorded file, and how many of those match a branch
/// instruction of the binary.
#[derive(Clone, Copy, Default)]
struct BranchFit {
    fitting: u64,
    all: u64,
}

impl BranchFit {
    fn is_minority(self) -> bool {
        2 * self.fitting < self.all
    }

    fn is_majority(self) -> bool {
        2 * self.fitting > self.all
    }

    fn is_nearly_all(self) -> bool {
        100 * self.fitting >= NEARLY_ALL_PERCENT * self.all
    }
}

/// The recorded files that turned out to be one binary.
pub struct BinaryMatch<'a> {
    binary: &'a Binary<'a>,
    file_ids: BTreeSet<FileId>,
}

impl<'a> BinaryMatch<'a> {
    pub fn find(
        trace: &Trace,
        binary: &'a Binary<'a>,
        program: &Program,
        warnings: &mut Vec<Warning>,
    ) -> Result<Self> {
        let fits = fits(trace, binary, program);
        let mut found = Self { binary, file_ids: BTreeSet::new() };
        let mismatch = found.add_named(trace, &fits, warnings);
        found.add_unnamed(trace, &fits, warnings)?;
        if !found.file_ids.is_empty() {
            return Ok(found);
        }
        match mismatch {
            Some(problem) => Err(refuse(format!("{problem}, so it is another build"))),
            None => Err(nothing_inside(trace, binary)),
        }
    }

    /// Adds the files that have the binary's build id or name, if their branches fit. Returns
    /// what is wrong with the last one that does not fit.
    fn add_named(
        &mut self,
        trace: &Trace,
        fits: &BTreeMap<FileId, BranchFit>,
        warnings: &mut Vec<Warning>,
    ) -> Option<String> {
        let mut mismatch = None;
        for (index, file) in trace.files.iter().enumerate() {
            if is_same(file, self.binary) != Some(true) {
                continue;
            }
            let file_id = Some(index as u32);
            let fit = fits.get(&file_id).copied().unwrap_or_default();
            let problem = format!(
                "{} of the trace's {} distinct branches in {} start where it has no branch \
                 instruction",
                fit.all - fit.fitting,
                fit.all,
                self.binary.file.path.display()
            );
            if fit.is_minority() {
                mismatch = Some(problem);
                continue;
            }
            if !fit.is_nearly_all() {
                let hint = "be sure that it is the build that was recorded";
                warnings.push(Warning::new(problem, hint));
            }
            self.file_ids.insert(file_id);
        }
        mismatch
    }

    /// Adds the files that have neither the binary's build id nor its name, but whose branches fit
    /// it.
    fn add_unnamed(
        &mut self,
        trace: &Trace,
        fits: &BTreeMap<FileId, BranchFit>,
        warnings: &mut Vec<Warning>,
    ) -> Result<()> {
        let path = self.binary.file.path.display();
        let is_named = !self.file_ids.is_empty();
        let has_named_branches = self.file_ids.iter().any(|file_id| fits.contains_key(file_id));
        // If the binary's addresses come with its build id, then addresses without a file belong to
        // another one.
        if fits.get(&None).is_some_and(|fit| fit.is_majority())
            && !has_linked_addresses(trace, &self.file_ids)
        {
            if is_named && !has_named_branches {
                return Err(refuse(format!(
                    "the branches are not where the mmap events put {path}; they look like the \
                     offsets of `brstackoff`, which could be in any file"
                )));
            }
            // Without mmap events an address is taken as it stands.
            self.file_ids.insert(None);
        }
        if has_named_branches {
            return Ok(());
        }
        for (&file_id, fit) in fits {
            let Some(file) = file_id.map(|file| &trace.files[file as usize]) else { continue };
            let is_convincing = fit.all >= MIN_CONVINCING_BRANCHES && fit.is_nearly_all();
            if is_convincing && is_same(file, self.binary).is_none() {
                let problem = format!(
                    "the trace does not name {path}, so {} was taken for it, whose branches fit",
                    file.path
                );
                let hint = "record with `perf record --buildid-mmap` to be sure";
                warnings.push(Warning::new(problem, hint));
                self.file_ids.insert(file_id);
            }
        }
        Ok(())
    }

    /// The link-time address of a place, if it is in the binary.
    pub fn address(&self, place: TraceAddress) -> Option<u64> {
        let is_ours =
            matches!(place, TraceAddress::Offset(_)) || self.file_ids.contains(&place.file());
        if is_ours { link_address(self.binary, place) } else { None }
    }
}

fn has_linked_addresses(trace: &Trace, file_ids: &BTreeSet<FileId>) -> bool {
    let is_ours =
        |place| matches!(place, TraceAddress::Linked(file, _) if file_ids.contains(&Some(file)));
    trace.branches.iter().any(|(from, to)| is_ours(*from) || is_ours(*to))
}

fn fits(trace: &Trace, binary: &Binary<'_>, program: &Program) -> BTreeMap<FileId, BranchFit> {
    let mut fits: BTreeMap<FileId, BranchFit> = BTreeMap::new();
    for &(from, to) in &trace.branches {
        let file_id = from.file();
        // A branch to another file may be an interrupt, which can leave from any instruction.
        if file_id != to.file() {
            continue;
        }
        let from = link_address(binary, from);
        let to = link_address(binary, to);
        let is_stub =
            from.is_some_and(|from| program.stubs.iter().any(|stubs| stubs.contains(&from)));
        if is_stub || (file_id.is_none() && (from.is_none() || to.is_none())) {
            continue;
        }
        let instruction = from.and_then(|from| program.find(from)).map(|index| program.at(index));
        let does_fit = instruction.is_some_and(|branch| {
            branch.flow != Flow::Straight && branch.target().is_none_or(|target| Some(target) == to)
        });
        let fit = fits.entry(file_id).or_default();
        fit.fitting += u64::from(does_fit);
        fit.all += 1;
    }
    fits
}

pub fn nothing_inside(trace: &Trace, binary: &Binary<'_>) -> Error {
    let sampled = trace.branches.iter().filter_map(|(from, _)| from.file()).collect();
    let other_build = files::other_build(trace, binary);
    refuse(other_build.unwrap_or_else(|| files::elsewhere(trace, binary, &sampled)))
}
