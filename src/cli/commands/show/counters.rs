//! Prints a counter profile as `llvm-profdata show` does.

use std::io::{self, Write};

use super::flags::ListingFlags;
use super::summary::{Totals, percent, print_cutoffs};
use crate::analyze::listing::counters::CounterListing;
use crate::format::counter::text;
use crate::model::counter::layout::ValueKind;
use crate::model::counter::profile::CounterProfile;
use crate::model::cutoffs::{CUTOFFS, reach_in_turn};
use crate::model::ids::Guid;

/// `format` is the file's, as the view `runs` has it.
pub fn print(
    out: &mut dyn Write,
    profile: &CounterProfile,
    format: &str,
    flags: &ListingFlags,
) -> io::Result<()> {
    let listing = CounterListing::new(profile, flags.showcs);
    let mut printer = Printer { out, profile, listing: &listing, flags };
    if flags.text {
        return printer.text();
    }
    if flags.covered {
        return printer.covered();
    }
    let listed = if flags.list_below_cutoff { printer.below_cutoff()? } else { printer.list()? };
    printer.summary(&listed)?;
    printer.details_of_file(format)
}

struct Printer<'a> {
    out: &'a mut dyn Write,
    profile: &'a CounterProfile,
    listing: &'a CounterListing<'a>,
    flags: &'a ListingFlags,
}

impl Printer<'_> {
    /// A name need not be UTF-8, and is printed as it is.
    fn line_with(&mut self, before: &str, name: &[u8], after: &str) -> io::Result<()> {
        self.out.write_all(&[before.as_bytes(), name, after.as_bytes(), b"\n"].concat())
    }

    fn chosen(&self) -> Vec<usize> {
        let has_text = |function: usize, text: &str| {
            memchr::memmem::find(self.profile.layout.name(function), text.as_bytes()).is_some()
        };
        let mut chosen = self.listing.functions.clone();
        chosen.retain(|&function| {
            self.flags.all_functions
                || self.flags.function.as_ref().is_some_and(|text| has_text(function, text))
        });
        chosen
    }

    fn text(&mut self) -> io::Result<()> {
        if self.profile.layout.style().is_ir {
            writeln!(self.out, ":ir")?;
        }
        let chosen = self.chosen();
        text::write_functions(&mut self.out, self.profile, chosen)
    }

    fn covered(&mut self) -> io::Result<()> {
        for &function in &self.listing.functions {
            if self.listing.is_covered(function) {
                self.line_with("", self.profile.layout.name(function), "")?;
            }
        }
        Ok(())
    }

    /// Returns the functions that were listed in full, which are none.
    fn below_cutoff(&mut self) -> io::Result<Vec<usize>> {
        let cutoff = self.flags.value_cutoff;
        writeln!(self.out, "The list of functions with the maximum counter less than {cutoff}:")?;
        for &function in &self.listing.functions {
            if let Some(max) = self.listing.max_count(function).filter(|max| *max < cutoff) {
                let figures = format!(": (Max = {max} Sum = {})", self.profile.total_of(function));
                self.line_with("  ", self.profile.layout.name(function), &figures)?;
            }
        }
        Ok(Vec::new())
    }

    /// Returns the functions that it listed.
    fn list(&mut self) -> io::Result<Vec<usize>> {
        let mut listed = self.chosen();
        listed.retain(|&function| !self.listing.is_below(function, self.flags.value_cutoff));
        if !listed.is_empty() {
            writeln!(self.out, "Counters:")?;
        }
        listed.iter().try_for_each(|&function| self.function(function))?;
        Ok(listed)
    }

    fn function(&mut self, function: usize) -> io::Result<()> {
        let layout = &self.profile.layout;
        let mut counts = self.profile.counts_of(function);
        self.line_with("  ", layout.name(function), ":")?;
        writeln!(self.out, "    Hash: {:#018x}", layout.functions()[function].hash)?;
        write!(self.out, "    Counters: {}", counts.len())?;
        if self.listing.max_count(function).is_none() {
            let mark = if counts[0] == u64::MAX { "Hot" } else { "Warm" };
            return writeln!(self.out, "    <Pseudo{mark}>");
        }
        writeln!(self.out)?;
        if let [entries, blocks @ ..] = counts
            && !layout.style().is_ir
        {
            writeln!(self.out, "    Function count: {entries}")?;
            counts = blocks;
        }

        let mut kinds = self.value_kinds();
        kinds.retain(|words| {
            words.kind != ValueKind::Size || self.listing.site_count(function, words.kind) > 0
        });
        for ValueWords { kind, sites, .. } in &kinds {
            writeln!(self.out, "    {sites}: {}", self.listing.site_count(function, *kind))?;
        }
        if self.flags.counts {
            let counts = Vec::from_iter(counts.iter().map(u64::to_string));
            writeln!(self.out, "    Block counts: [{}]", counts.join(", "))?;
        }
        for ValueWords { kind, values, .. } in kinds {
            writeln!(self.out, "    {values} Results:")?;
            self.values(function, kind)?;
        }
        Ok(())
    }

    fn value_kinds(&self) -> Vec<ValueWords> {
        let are_wanted = [self.flags.ic_targets, self.flags.show_vtables, self.flags.memop_sizes];
        let kinds = VALUE_WORDS.into_iter().zip(are_wanted);
        kinds.filter_map(|(words, is_wanted)| is_wanted.then_some(words)).collect()
    }

    fn values(&mut self, function: usize, kind: ValueKind) -> io::Result<()> {
        for site in self.listing.sites(function, kind) {
            let total = site.iter().fold(0, |sum: u64, it| sum.saturating_add(it.count));
            for value in site {
                let before = format!("\t[ {:2}, ", value.site);
                let after = format!(", {:10} ] ({})", value.count, percent(value.count, total));
                if kind == ValueKind::Size {
                    writeln!(self.out, "{before}{:4}{after}", value.value)?;
                } else {
                    self.line_with(&before, self.listing.name_of(Guid(value.value)), &after)?;
                }
            }
        }
        Ok(())
    }

    fn summary(&mut self, listed: &[usize]) -> io::Result<()> {
        let (flags, style) = (self.flags, self.profile.layout.style());
        if style.is_ir {
            writeln!(
                self.out,
                "Instrumentation level: IR  entry_first = {}  instrument_loop_entries = {}",
                u8::from(style.has_entry_first),
                u8::from(style.has_loop_entries)
            )?;
        } else {
            writeln!(self.out, "Instrumentation level: Front-end")?;
        }
        if flags.all_functions || flags.function.is_some() {
            writeln!(self.out, "Functions shown: {}", listed.len())?;
        }
        let summary = self.listing.summary();
        let totals = Totals {
            functions: summary.functions,
            max_entry: summary.max_first,
            max_internal: summary.max_internal,
            blocks: summary.counters,
            total: summary.total,
        };
        totals.print(self.out)?;
        if flags.value_cutoff > 0 {
            let cutoff = flags.value_cutoff;
            let all = self.listing.functions.iter();
            let below = all.filter(|it| self.listing.is_below(**it, cutoff)).count() as u64;
            let others = totals.functions.saturating_sub(below);
            writeln!(self.out, "Number of functions with maximum count (< {cutoff}): {below}")?;
            writeln!(self.out, "Number of functions with maximum count (>= {cutoff}): {others}")?;
        }
        if flags.topn > 0 {
            self.hottest()?;
        }
        if !listed.is_empty() {
            self.value_kinds().iter().try_for_each(|words| self.site_statistics(listed, words))?;
        }
        if flags.detailed_summary {
            let mut cutoffs = flags.detailed_summary_cutoffs.clone();
            if cutoffs.is_empty() {
                cutoffs.extend(CUTOFFS);
            }
            cutoffs.sort_unstable();
            let reached =
                cutoffs.iter().copied().map(reach_in_turn(&summary.nonzero, summary.total));
            print_cutoffs(self.out, cutoffs.iter().copied().zip(reached), summary.counters)?;
        }
        Ok(())
    }

    fn hottest(&mut self) -> io::Result<()> {
        let ListingFlags { topn, value_cutoff, list_below_cutoff, .. } = *self.flags;
        writeln!(self.out, "Top {topn} functions with the largest internal block counts: ")?;
        let limit = if list_below_cutoff { 0 } else { topn };
        for (function, max) in self.listing.hottest(value_cutoff).into_iter().take(limit) {
            let name = self.profile.layout.name(function);
            self.line_with("  ", name, &format!(", max count = {max}"))?;
        }
        Ok(())
    }

    fn site_statistics(&mut self, listed: &[usize], words: &ValueWords) -> io::Result<()> {
        let sites: u64 = listed.iter().map(|it| self.listing.site_count(*it, words.kind)).sum();
        let histogram = self.listing.site_histogram(listed, words.kind);
        let with_values: usize = histogram.values().sum();
        let values: usize = histogram.iter().map(|(values, sites)| values * sites).sum();
        writeln!(self.out, "Statistics for {} profile:", words.statistics)?;
        writeln!(self.out, "  Total number of sites: {sites}")?;
        writeln!(self.out, "  Total number of sites with values: {with_values}")?;
        writeln!(self.out, "  Total number of profiled values: {values}")?;
        writeln!(self.out, "  Value sites histogram:\n\tNumTargets, SiteCount")?;
        histogram.iter().try_for_each(|(values, sites)| writeln!(self.out, "\t{values}, {sites}"))
    }

    fn details_of_file(&mut self, format: &str) -> io::Result<()> {
        let CounterProfile { layout, traces, traces_seen, .. } = self.profile;
        if self.flags.binary_ids && !layout.binary_ids().is_empty() {
            writeln!(self.out, "Binary IDs: ")?;
            layout
                .binary_ids()
                .iter()
                .try_for_each(|id| writeln!(self.out, "{}", hex::encode(id)))?;
        }
        if self.flags.profile_version {
            writeln!(self.out, "Profile version: {}", self.listing.version(format))?;
        }
        if self.flags.temporal_profile_traces {
            let kept = traces.len();
            writeln!(self.out, "Temporal Profile Traces (samples={kept} seen={traces_seen}):")?;
            for (index, trace) in traces.iter().enumerate() {
                let (weight, count) = (trace.weight, trace.functions.len());
                writeln!(
                    self.out,
                    "  Temporal Profile Trace {index} (weight={weight} count={count}):"
                )?;
                for &function in &trace.functions {
                    self.line_with("    ", self.listing.name_of(function), "")?;
                }
            }
        }
        Ok(())
    }
}

/// What LLVM's lines call a kind of value.
struct ValueWords {
    kind: ValueKind,
    sites: &'static str,
    values: &'static str,
    statistics: &'static str,
}

const VALUE_WORDS: [ValueWords; 3] = [
    ValueWords {
        kind: ValueKind::IndirectCall,
        sites: "Indirect Call Site Count",
        values: "Indirect Target",
        statistics: "indirect call sites",
    },
    ValueWords {
        kind: ValueKind::Vtable,
        sites: "Number of instrumented vtables",
        values: "VTable",
        statistics: "vtable",
    },
    ValueWords {
        kind: ValueKind::Size,
        sites: "Number of Memory Intrinsics Calls",
        values: "Memory Intrinsic Size",
        statistics: "memory intrinsic calls sizes",
    },
];
