//! Tells whether a binary is the one that a process ran, and where it was loaded, without a build id.
//!
//! Each address of a stack is the last byte of a call, and the loader moves code by whole pages. So
//! few load addresses can be right, and the names that the profile gives decide between those.

use std::path::Path;
use std::sync::Arc;

use super::code::Code;
use super::elf::{CodeSegment, ElfFile, PAGE};
use super::{OpenModule, Symbolizer};
use crate::format::snapshot::Mapping;
use crate::model::code::segment::SegmentBase;
use crate::model::ids::BuildId;
use crate::names::recorded_name;

/// One address in this many need not end a call, since a signal interrupts any instruction.
const ADDRESSES_PER_NON_CALL: usize = 20;
/// One name in this many may differ from the symbol, as aliases and folded functions do.
const NAMES_PER_MISMATCH: usize = 5;
/// If this many addresses all end calls, that is no accident, so they identify a binary without
/// names.
const CONVINCING_ADDRESSES: usize = 6;
/// How many addresses are tried as a starting point, when none is known to be in the binary.
const ANCHORS: usize = 64;

/// An address in the stacks of a process.
#[derive(Clone, Copy, Debug)]
pub struct StackAddress<'a> {
    pub address: u64,
    /// What the profile calls the function that holds it.
    pub name: Option<&'a str>,
    /// False for one that was sampled, which may be any instruction.
    pub is_call: bool,
}

/// What a profile says about one of its modules. Both lists ascend by address.
#[derive(Clone, Copy, Debug)]
pub struct ModuleEvidence<'a> {
    pub build_id: Option<&'a BuildId>,
    pub mapping: Option<Mapping>,
    /// The addresses that are in the module.
    pub certain: &'a [StackAddress<'a>],
    /// The addresses for which the profile names no module.
    pub possible: &'a [StackAddress<'a>],
    pub is_library: bool,
}

/// Where a binary was loaded.
#[derive(Clone, Debug)]
pub struct LoadedBinary {
    pub build_id: BuildId,
    /// What the loader added to its link-time addresses.
    pub bias: u64,
    /// Where its code was.
    pub code: std::ops::Range<u64>,
}

#[derive(Clone, Debug)]
pub enum ModuleFit {
    Yes(LoadedBinary),
    No,
    /// The profile has too few addresses in the module to tell.
    Unsure,
}

impl Symbolizer {
    /// The binaries that the user named.
    pub fn named_candidates(&self) -> Vec<Arc<ElfFile>> {
        self.locator.named.clone()
    }

    /// The libraries that the modules found so far link to.
    pub fn linked_candidates(&self) -> Vec<Arc<ElfFile>> {
        self.locator.linked.clone()
    }

    /// `None` if there is no binary at the path.
    pub fn recorded_candidate(&mut self, path: &Path) -> Option<Arc<ElfFile>> {
        self.locator.open_recorded(path)
    }

    /// If it fits, the binary is a module from now on.
    pub fn fit_candidate(&mut self, file: &ElfFile, evidence: ModuleEvidence<'_>) -> ModuleFit {
        if evidence.build_id.is_some_and(|id| file.build_id.as_ref().is_some_and(|own| own != id)) {
            return ModuleFit::No;
        }
        let id = file.identity().clone();
        // Debug files have the local symbols.
        self.open(&id);
        let module = &self.modules[&id];
        let Some(matcher) = Matcher::new(file, module, evidence) else { return ModuleFit::No };
        matcher.fit(id)
    }
}

struct Matcher<'a> {
    file: &'a ElfFile,
    module: &'a OpenModule,
    evidence: ModuleEvidence<'a>,
    /// The link-time addresses of all its code.
    first: u64,
    end: u64,
}

/// How well the addresses suit one load bias.
#[derive(Clone, Copy, Debug, Default)]
struct BiasScore {
    addresses: usize,
    agreeing_names: usize,
}

impl<'a> Matcher<'a> {
    /// `None` for a file without code.
    fn new(
        file: &'a ElfFile,
        module: &'a OpenModule,
        evidence: ModuleEvidence<'a>,
    ) -> Option<Self> {
        let end_of = |code: &CodeSegment| code.address.saturating_add(code.size);
        Some(Self {
            file,
            module,
            evidence,
            first: file.segments.iter().map(|code| code.address).min()?,
            end: file.segments.iter().map(end_of).max()?,
        })
    }

    fn fit(&self, build_id: BuildId) -> ModuleFit {
        let code = self.module.code();
        let is_bias_known = self.mapping().is_some() || self.file.has_fixed_address;
        let is_identified = is_bias_known && self.evidence.build_id == Some(&build_id);
        let mut scores: Vec<(u64, BiasScore)> = Vec::new();
        for bias in self.biases() {
            if is_identified {
                scores.push((bias, BiasScore::default()));
            } else if let Some(score) = self.score(bias, code.as_ref()) {
                scores.push((bias, score));
            }
        }
        scores.sort_by_key(|(_, score)| std::cmp::Reverse(score.agreeing_names));
        let (bias, best) = match scores[..] {
            [] => return ModuleFit::No,
            [(_, best), (_, second), ..] if best.agreeing_names == second.agreeing_names => {
                return ModuleFit::Unsure;
            }
            [best, ..] => best,
        };
        let needed_addresses = if is_bias_known { 1 } else { CONVINCING_ADDRESSES };
        if !is_identified && best.agreeing_names == 0 && best.addresses < needed_addresses {
            return ModuleFit::Unsure;
        }
        let code = self.first.wrapping_add(bias)..self.end.wrapping_add(bias);
        ModuleFit::Yes(LoadedBinary { build_id, bias, code })
    }

    /// Some writers give an empty mapping, which should mean link-time addresses, although theirs
    /// are not. Such a mapping is ignored.
    fn mapping(&self) -> Option<Mapping> {
        let ModuleEvidence { mapping, certain, possible, .. } = self.evidence;
        let is_in_code = |seen: &StackAddress<'_>| (self.first..self.end).contains(&seen.address);
        mapping.filter(|mapping| {
            *mapping != Mapping::AS_LINKED || certain.iter().chain(possible).any(is_in_code)
        })
    }

    /// The load biases that are worth a look.
    fn biases(&self) -> Vec<u64> {
        let ModuleEvidence { certain, possible, .. } = self.evidence;
        let mut biases = Vec::new();
        if let Some(mapping) = self.mapping() {
            match mapping.origin {
                SegmentBase::LoadBias(_) if self.file.has_fixed_address => biases.push(0),
                SegmentBase::LoadBias(bias) => biases.push(bias),
                SegmentBase::FileOffset(offset) => {
                    let segments = self.file.segments.iter();
                    biases.extend(segments.filter_map(|code| bias_of(*code, mapping, offset)));
                }
            }
        } else if let Some(lowest) = certain.first() {
            biases.extend(
                self.link_addresses_of(lowest)
                    .map(|linked_at| lowest.address.wrapping_sub(linked_at)),
            );
        } else {
            for anchor in possible.iter().step_by(possible.len().div_ceil(ANCHORS).max(1)) {
                let is_named = |linked_at: &u64| self.name_agrees(anchor, *linked_at) == Some(true);
                let linked = self.link_addresses_of(anchor).filter(is_named);
                biases.extend(linked.map(|linked_at| anchor.address.wrapping_sub(linked_at)));
            }
        }
        biases.retain(|bias| !self.file.has_fixed_address || *bias == 0);
        biases.sort_unstable();
        biases.dedup();
        biases
    }

    /// The link-time addresses in the code that have the same offset within their page as this one.
    fn link_addresses_of(&self, seen: &StackAddress<'_>) -> impl Iterator<Item = u64> {
        // A damaged header could claim any size.
        const MAX_PAGES: usize = 1 << 20;
        let in_first_page = self.first / PAGE * PAGE + seen.address % PAGE;
        let linked = (in_first_page..self.end).step_by(PAGE as usize).take(MAX_PAGES);
        linked.filter(|linked_at| *linked_at >= self.first)
    }

    /// `None` if the profile or the binary has no name for it.
    fn name_agrees(&self, seen: &StackAddress<'_>, linked_at: u64) -> Option<bool> {
        Some(recorded_name::agrees(&self.module.symbol(linked_at)?.name, seen.name?))
    }

    /// `None` if the binary cannot have been loaded there.
    fn score(&self, bias: u64, code: Option<&Code<'_>>) -> Option<BiasScore> {
        let ModuleEvidence { certain, possible, is_library, .. } = self.evidence;
        let is_inside = |seen: &StackAddress<'_>| {
            (self.first..self.end).contains(&seen.address.wrapping_sub(bias))
        };
        if !certain.first().into_iter().chain(certain.last()).all(is_inside) {
            return None;
        }
        let below = |linked_at: u64| {
            possible.partition_point(|seen| seen.address < linked_at.wrapping_add(bias))
        };
        let inside = possible.get(below(self.first)..below(self.end))?;
        let addresses = certain.len() + inside.len();
        let stack_addresses = || certain.iter().chain(inside);
        let calls = || stack_addresses().filter(|seen| seen.is_call);
        // One of the C library's few addresses may be where signal handlers return to, which ends
        // no call.
        let may_have_signal_frame = is_library && addresses >= CONVINCING_ADDRESSES / 2;
        let allowed_non_calls =
            calls().count() / ADDRESSES_PER_NON_CALL + usize::from(may_have_signal_frame);
        let link_address = |seen: &StackAddress<'_>| seen.address.wrapping_sub(bias);
        // This rules out nearly every wrong bias, and costs far less than comparing names.
        let ends_no_call =
            |it: &&StackAddress<'_>| code.is_some_and(|code| !code.may_end_call(link_address(it)));
        if calls().filter(ends_no_call).nth(allowed_non_calls).is_some() {
            return None;
        }

        let mut agreeing_names = 0;
        let mut other_names = 0;
        let named = stack_addresses()
            .filter_map(|it| Some((self.module.symbol(link_address(it))?, it.name?)));
        let named = Vec::from_iter(named);
        // The addresses in one function are neighbours, so its name is compared just once.
        for in_function in
            named.chunk_by(|(a, a_name), (b, b_name)| a.start == b.start && a_name == b_name)
        {
            let (symbol, name) = in_function[0];
            if recorded_name::agrees(&symbol.name, name) {
                agreeing_names += in_function.len();
            } else {
                other_names += in_function.len();
            }
        }
        let do_names_agree = other_names * NAMES_PER_MISMATCH <= other_names + agreeing_names;
        do_names_agree.then_some(BiasScore { addresses, agreeing_names })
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
