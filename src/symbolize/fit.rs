//! Tells whether a binary is the one that a process ran, and where it was loaded, without a build id.
//!
//! Each address of a stack is the last byte of a call, and the loader moves code by whole pages. So
//! few load addresses can be right, and the names that the profile gives decide between those.

use std::path::Path;
use std::sync::Arc;

use super::code::Code;
use super::elf::{CodeSegment, ElfFile};
use super::symbols::SymbolTable;
use super::unloading::may_end_call;
use super::{OpenModule, Symbolizer};
use crate::format::snapshot::Mapping;
use crate::model::code::segment::Origin;
use crate::model::ids::BuildId;
use crate::names::library_name::is_library;
use crate::names::recorded_name;

const PAGE: u64 = 4096;
/// One address in this many need not end a call, since a signal interrupts any instruction.
const ADDRESSES_PER_STRAY: usize = 20;
/// One name in this many may differ from the symbol, as aliases and folded functions do.
const NAMES_PER_STRANGER: usize = 5;
/// This many addresses without names do not end calls by chance.
const CONVINCING_ADDRESSES: usize = 6;
/// How many addresses are tried as a starting point, when none is known to be in the binary.
const ANCHORS: usize = 64;

/// An address in the stacks of a process.
#[derive(Clone, Copy, Debug)]
pub struct Sighting<'a> {
    pub address: u64,
    /// What the profile calls the function that holds it.
    pub name: Option<&'a str>,
}

/// What a profile says about one of its modules. Both lists ascend by address.
#[derive(Clone, Copy, Debug)]
pub struct Evidence<'a> {
    pub build_id: Option<&'a BuildId>,
    pub mapping: Option<Mapping>,
    /// The addresses that are in the module.
    pub certain: &'a [Sighting<'a>],
    /// Those of which the profile does not say where they are.
    pub possible: &'a [Sighting<'a>],
    pub is_library: bool,
}

/// Where a binary was loaded.
#[derive(Clone, Debug)]
pub struct Load {
    pub build_id: BuildId,
    /// What the loader added to its link-time addresses.
    pub bias: u64,
    /// Where its code was.
    pub code: std::ops::Range<u64>,
}

#[derive(Clone, Debug)]
pub enum Fit {
    Yes(Load),
    No,
    /// The profile has too few addresses in the module to tell.
    Unsure,
}

/// A file that may be one of a profile's modules.
#[derive(Clone, Debug)]
pub struct Candidate(Arc<ElfFile>);

impl Candidate {
    pub fn path(&self) -> &Path {
        &self.0.path
    }

    pub fn has_build_id(&self, id: &BuildId) -> bool {
        self.0.build_id.as_ref() == Some(id)
    }

    /// Some libraries can be run too, as the C library can.
    pub fn is_program(&self) -> bool {
        self.0.is_executable && self.0.file_name().is_some_and(|name| !is_library(&name))
    }
}

impl Symbolizer {
    /// The binaries that the user named.
    pub fn named_candidates(&self) -> Vec<Candidate> {
        self.search.named.iter().cloned().map(Candidate).collect()
    }

    /// The libraries that the modules found so far link to.
    pub fn linked_candidates(&self) -> Vec<Candidate> {
        self.search.linked.iter().cloned().map(Candidate).collect()
    }

    /// `None` if there is no binary at the path.
    pub fn recorded_candidate(&mut self, path: &Path) -> Option<Candidate> {
        self.search.open_recorded(path).map(Candidate)
    }

    /// If it fits, the binary is a module from now on.
    pub fn fit_candidate(&mut self, Candidate(file): &Candidate, evidence: Evidence<'_>) -> Fit {
        if evidence.build_id.is_some_and(|id| file.build_id.as_ref().is_some_and(|own| own != id)) {
            return Fit::No;
        }
        let id = file.identity().clone();
        self.find(&id);
        // Debug files have the local symbols.
        self.complete(&id);
        let module = &self.modules[&id];
        let Some(judge) = Judge::new(file, module, evidence) else { return Fit::No };
        judge.fit(id)
    }
}

struct Judge<'a> {
    file: &'a ElfFile,
    module: &'a OpenModule,
    evidence: Evidence<'a>,
    symbols: SymbolTable,
    /// The link-time addresses of all its code.
    first: u64,
    end: u64,
}

/// How well the addresses suit one load bias.
#[derive(Clone, Copy, Debug, Default)]
struct Score {
    addresses: usize,
    agreeing_names: usize,
}

impl<'a> Judge<'a> {
    /// `None` for a file without code, or a damaged one.
    fn new(file: &'a ElfFile, module: &'a OpenModule, evidence: Evidence<'a>) -> Option<Self> {
        let end_of = |code: &CodeSegment| code.address.saturating_add(code.size);
        Some(Self {
            file,
            module,
            evidence,
            symbols: module.symbols().ok()?,
            first: file.segments.iter().map(|code| code.address).min()?,
            end: file.segments.iter().map(end_of).max()?,
        })
    }

    fn fit(&self, build_id: BuildId) -> Fit {
        let parsed = self.module.code_file().and_then(|file| file.parse().ok());
        // A debug file has no instructions, and only those of x86-64 can be read.
        let code = parsed.as_ref().and_then(|parsed| Code::new(parsed, &self.symbols));
        let is_placed = self.mapping().is_some() || self.file.has_fixed_address;
        let is_identified = is_placed && self.evidence.build_id == Some(&build_id);
        let mut scores: Vec<(u64, Score)> = Vec::new();
        for bias in self.biases() {
            if is_identified {
                scores.push((bias, Score::default()));
            } else if let Some(score) = self.score(bias, code.as_ref()) {
                scores.push((bias, score));
            }
        }
        scores.sort_by_key(|(_, score)| std::cmp::Reverse(score.agreeing_names));
        let (bias, best) = match scores[..] {
            [] => return Fit::No,
            [(_, best), (_, second), ..] if best.agreeing_names == second.agreeing_names => {
                return Fit::Unsure;
            }
            [best, ..] => best,
        };
        let needed_addresses = if is_placed { 1 } else { CONVINCING_ADDRESSES };
        if !is_identified && best.agreeing_names == 0 && best.addresses < needed_addresses {
            return Fit::Unsure;
        }
        let code = self.first.wrapping_add(bias)..self.end.wrapping_add(bias);
        Fit::Yes(Load { build_id, bias, code })
    }

    /// Some writers give an empty mapping for addresses that are not as linked. It then says nothing.
    fn mapping(&self) -> Option<Mapping> {
        let Evidence { mapping, certain, possible, .. } = self.evidence;
        let is_in_code =
            |sighting: &Sighting<'_>| (self.first..self.end).contains(&sighting.address);
        mapping.filter(|mapping| {
            *mapping != Mapping::AS_LINKED || certain.iter().chain(possible).any(is_in_code)
        })
    }

    /// The load biases that are worth a look.
    fn biases(&self) -> Vec<u64> {
        let Evidence { certain, possible, .. } = self.evidence;
        let mut biases = Vec::new();
        if let Some(mapping) = self.mapping() {
            match mapping.origin {
                Origin::LoadBias(_) if self.file.has_fixed_address => biases.push(0),
                Origin::LoadBias(bias) => biases.push(bias),
                Origin::FileOffset(offset) => {
                    let segments = self.file.segments.iter();
                    biases.extend(segments.filter_map(|code| bias_of(*code, mapping, offset)));
                }
            }
        } else if let Some(lowest) = certain.first() {
            biases.extend(self.places_of(lowest).map(|place| lowest.address.wrapping_sub(place)));
        } else {
            for anchor in possible.iter().step_by(possible.len().div_ceil(ANCHORS).max(1)) {
                let is_named = |place: &u64| self.name_agrees(anchor, *place) == Some(true);
                let places = self.places_of(anchor).filter(is_named);
                biases.extend(places.map(|place| anchor.address.wrapping_sub(place)));
            }
        }
        biases.retain(|bias| !self.file.has_fixed_address || *bias == 0);
        biases.sort_unstable();
        biases.dedup();
        biases
    }

    /// The link-time addresses of the code that are as far into their page as this one.
    fn places_of(&self, sighting: &Sighting<'_>) -> impl Iterator<Item = u64> {
        // A damaged header could claim any size.
        const MAX_PAGES: usize = 1 << 20;
        let in_first_page = self.first / PAGE * PAGE + sighting.address % PAGE;
        let places = (in_first_page..self.end).step_by(PAGE as usize).take(MAX_PAGES);
        places.filter(|place| *place >= self.first)
    }

    /// `None` if the profile or the binary has no name for it.
    fn name_agrees(&self, sighting: &Sighting<'_>, place: u64) -> Option<bool> {
        Some(recorded_name::agrees(&self.symbols.at(place)?.name, sighting.name?))
    }

    /// `None` if the binary cannot have been loaded there.
    fn score(&self, bias: u64, code: Option<&Code<'_>>) -> Option<Score> {
        let Evidence { certain, possible, is_library, .. } = self.evidence;
        let is_inside = |sighting: &Sighting<'_>| {
            (self.first..self.end).contains(&sighting.address.wrapping_sub(bias))
        };
        if !certain.first().into_iter().chain(certain.last()).all(is_inside) {
            return None;
        }
        let below = |place: u64| {
            possible.partition_point(|sighting| sighting.address < place.wrapping_add(bias))
        };
        let inside = possible.get(below(self.first)..below(self.end))?;
        let addresses = certain.len() + inside.len();
        // The C library has few addresses in a profile, and one is where signal handlers return.
        let has_spare = is_library && addresses >= CONVINCING_ADDRESSES / 2;
        let mut allowed_strays = addresses / ADDRESSES_PER_STRAY + usize::from(has_spare);
        let mut agreeing_names = 0;
        let mut strangers = 0;
        for sighting in certain.iter().chain(inside) {
            let place = sighting.address.wrapping_sub(bias);
            if code.is_some_and(|code| !may_end_call(code, place)) {
                allowed_strays = allowed_strays.checked_sub(1)?;
            }
            match self.name_agrees(sighting, place) {
                Some(true) => agreeing_names += 1,
                Some(false) => strangers += 1,
                None => {}
            }
        }
        let do_names_agree = strangers * NAMES_PER_STRANGER <= strangers + agreeing_names;
        do_names_agree.then_some(Score { addresses, agreeing_names })
    }
}

/// What the loader added to the addresses of `code`, if the mapping is all or part of it.
fn bias_of(code: CodeSegment, mapping: Mapping, file_offset: u64) -> Option<u64> {
    let end_in_file = code.file_offset.checked_add(code.size)?;
    let mapped_end = file_offset.checked_add(mapping.end.checked_sub(mapping.start)?)?;
    let overlaps = file_offset < end_in_file && code.file_offset < mapped_end;
    let start_of_file = mapping.start.wrapping_sub(file_offset);
    overlaps.then(|| start_of_file.wrapping_add(code.file_offset).wrapping_sub(code.address))
}
