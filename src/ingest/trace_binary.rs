//! Finds which of a trace's files is a binary that the user named.
//!
//! A build id decides, and failing that a name. Either way the trace's branches must start at
//! branch instructions, which also finds a renamed binary and refuses a rebuilt one.

use std::collections::{BTreeMap, BTreeSet};

use crate::error::{Error, ErrorKind, Result, Warning};
use crate::model::code::program::{Flow, Program};
use crate::model::sample::trace::{MappedFile, Place, Trace};
use crate::symbolize::Binary;

/// An index into the trace's files, or `None` for the addresses that no event covers.
type Source = Option<u32>;

const HINT: &str = "name the very build that was recorded with --binary, and print the script \
    with `perf script --show-mmap-events -F pid,ip,brstack`";

fn refuse(problem: String) -> Error {
    Error::refused(ErrorKind::Binary, problem, HINT)
}

fn source_of(place: Place) -> Source {
    match place {
        Place::Mapped(file, _) | Place::Linked(file, _) => Some(file),
        Place::Offset(_) | Place::Unmapped(_) => None,
    }
}

/// `None` if neither ids nor names say.
fn is_same(file: &MappedFile, binary: &Binary<'_>) -> Option<bool> {
    match (&file.build_id, &binary.file.build_id) {
        (Some(recorded), Some(own)) => Some(recorded == own),
        _ => binary.is_called(file.name()).then_some(true),
    }
}

/// The binaries, the most sampled first, each with whether the trace names it and has samples there.
pub fn candidates<'a>(trace: &Trace, binaries: Vec<Binary<'a>>) -> Result<Vec<(Binary<'a>, bool)>> {
    if binaries.is_empty() {
        return Err(refuse("a trace needs its binary, and none was given".to_owned()));
    }
    let mut weights = vec![0u64; trace.files.len()];
    for sample in trace.samples() {
        if let Some(file) = source_of(trace.branches[sample.branches[0] as usize].1) {
            weights[file as usize] = weights[file as usize].saturating_add(sample.count);
        }
    }
    let weigh = |binary: &Binary<'_>| {
        let files = trace
            .files
            .iter()
            .zip(&weights)
            .filter(|(file, _)| is_same(file, binary) == Some(true));
        files.fold(0u64, |sum, (_, weight)| sum.saturating_add(*weight))
    };
    let mut weighed = Vec::from_iter(binaries.into_iter().map(|binary| (weigh(&binary), binary)));
    weighed.sort_by_key(|(weight, binary)| std::cmp::Reverse((*weight, binary.file.is_executable)));
    Ok(weighed.into_iter().map(|(weight, binary)| (binary, weight > 0)).collect())
}

/// The parts of a trace that are one binary.
pub struct Match<'a> {
    binary: &'a Binary<'a>,
    sources: BTreeSet<Source>,
}

impl<'a> Match<'a> {
    pub fn find(
        trace: &Trace,
        binary: &'a Binary<'a>,
        program: &Program,
        warnings: &mut Vec<Warning>,
    ) -> Result<Self> {
        let fits = fits(trace, binary, program);
        let verdict =
            |source: Source| source.and_then(|file| is_same(&trace.files[file as usize], binary));
        let (mut sources, path) = (BTreeSet::new(), binary.file.path.display());
        let mut misfit = None;
        for source in (0..trace.files.len() as u32).map(Some) {
            let (fitting, all) = fits.get(&source).copied().unwrap_or_default();
            if verdict(source) != Some(true) {
                continue;
            }
            let problem = format!(
                "{} of the trace's {all} distinct branches in {path} start where it has no branch instruction",
                all - fitting
            );
            if 2 * fitting < all {
                misfit = Some(problem);
                continue;
            } else if 20 * fitting < 19 * all {
                warnings
                    .push(Warning::new(problem, "be sure that it is the build that was recorded"));
            }
            sources.insert(source);
        }
        let is_renamed = !sources.iter().any(|source| fits.contains_key(source));
        let is_named = !sources.is_empty();
        for (&source, &(fitting, all)) in &fits {
            match source.map(|file| &trace.files[file as usize]) {
                // Where the binary's addresses have its build id, the bare ones are another file's.
                None if has_linked_addresses(trace, &sources) => {}
                None if 2 * fitting > all && is_named && is_renamed => {
                    return Err(refuse(format!(
                        "the branches are not where the mmap events put {path}; they look like the \
                         offsets of `brstackoff`, which could be in any file"
                    )));
                }
                // Without mmap events an address is taken as it stands.
                None if 2 * fitting > all => drop(sources.insert(source)),
                Some(file)
                    if is_renamed
                        && verdict(source).is_none()
                        && all >= 4
                        && 20 * fitting >= 19 * all =>
                {
                    let problem = format!(
                        "the trace does not name {path}, so {} was taken for it, whose branches fit",
                        file.path
                    );
                    warnings.push(Warning::new(
                        problem,
                        "record with `perf record --buildid-mmap` to be sure",
                    ));
                    sources.insert(source);
                }
                _ => {}
            }
        }
        match misfit {
            Some(problem) if sources.is_empty() => {
                Err(refuse(format!("{problem}, so it is another build")))
            }
            _ if sources.is_empty() => Err(nothing_inside(trace, binary)),
            _ => Ok(Self { binary, sources }),
        }
    }

    /// The link-time address of a place, if it is in the binary.
    pub fn address(&self, place: Place) -> Option<u64> {
        let is_ours = matches!(place, Place::Offset(_)) || self.sources.contains(&source_of(place));
        address(self.binary, place).filter(|_| is_ours)
    }
}

fn has_linked_addresses(trace: &Trace, sources: &BTreeSet<Source>) -> bool {
    let is_ours = |place| matches!(place, Place::Linked(file, _) if sources.contains(&Some(file)));
    trace.branches.iter().any(|(from, to)| is_ours(*from) || is_ours(*to))
}

fn address(binary: &Binary<'_>, place: Place) -> Option<u64> {
    match place {
        Place::Mapped(_, offset) | Place::Offset(offset) => binary.address_of(offset),
        Place::Unmapped(address) | Place::Linked(_, address) => {
            binary.has_code_at(address).then_some(address)
        }
    }
}

/// For each source: how many of the branches within it could be the binary's, and how many it has.
fn fits(trace: &Trace, binary: &Binary<'_>, program: &Program) -> BTreeMap<Source, (u64, u64)> {
    let mut fits: BTreeMap<Source, (u64, u64)> = BTreeMap::new();
    // An interrupt leaves from any instruction, but to another file.
    for &(from, to) in trace.branches.iter().filter(|(from, to)| source_of(*from) == source_of(*to))
    {
        let (source, from, to) = (source_of(from), address(binary, from), address(binary, to));
        let is_stub =
            from.is_some_and(|from| program.stubs.iter().any(|stubs| stubs.contains(&from)));
        if is_stub || source.is_none() && from.and(to).is_none() {
            continue;
        }
        let instruction = from.and_then(|from| program.find(from)).map(|index| program.at(index));
        let does_fit = instruction.is_some_and(|branch| {
            branch.flow != Flow::Straight && branch.target().is_none_or(|target| Some(target) == to)
        });
        let (fitting, all) = fits.entry(source).or_default();
        (*fitting, *all) = (*fitting + u64::from(does_fit), *all + 1);
    }
    fits
}

pub fn nothing_inside(trace: &Trace, binary: &Binary<'_>) -> Error {
    const SHOWN: usize = 4;
    let namesake = trace
        .files
        .iter()
        .filter(|file| binary.is_called(file.name()) && is_same(file, binary) == Some(false));
    if let Some(id) = namesake.filter_map(|file| file.build_id.as_ref()).next() {
        return refuse(format!(
            "the trace was taken from build id {id}, but {}",
            binary.file.describe()
        ));
    }
    let sampled: BTreeSet<u32> =
        trace.branches.iter().filter_map(|(from, _)| source_of(*from)).collect();
    let paths =
        Vec::from_iter(sampled.iter().take(SHOWN).map(|file| &*trace.files[*file as usize].path));
    let elsewhere = match sampled.len() {
        0 => "no mmap event says where they are".to_owned(),
        1..=SHOWN => format!("they are in {}", paths.join(", ")),
        count => format!("they are in {} and {} more", paths.join(", "), count - SHOWN),
    };
    refuse(format!(
        "none of the trace's samples falls into {}; {elsewhere}",
        binary.file.path.display()
    ))
}
