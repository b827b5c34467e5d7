//! Adds up counter profiles. Functions with the same name and hash are one.

use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::layout::{CountedFunction, Layout, ValueKind};
use super::profile::{CounterProfile, MAX_COUNT, ProfiledValue, TemporalTrace};
use super::style::Style;
use crate::error::{Result, Warning};
use crate::model::weight::{Weight, WeightedSum};

/// Runs of one layout are summed counter by counter, and functions are matched only at the end.
#[derive(Debug, Default)]
pub struct CounterSum {
    style: Option<Style>,
    /// By the digest of their layout.
    builds: IndexMap<[u8; 32], BuildSum>,
    traces: Vec<TemporalTrace>,
    traces_seen: u64,
    /// How many functions the last [`Self::compact`] left.
    compacted_size: usize,
}

/// Below this many functions, builds are not worth matching before the end.
const COMPACT_FROM: usize = 200_000;

#[derive(Debug)]
struct BuildSum {
    layout: Arc<Layout>,
    /// How many runs have given the function a weight.
    runs: Vec<u32>,
    counts: Vec<u64>,
    /// The part of each count that came with fractional weights. Empty until there is one.
    fractions: Vec<f64>,
    bitmaps: Vec<u8>,
    values: IndexMap<(u32, ValueKind, u16, u64), WeightedSum, FxBuildHasher>,
}

/// What the runs of one layout add to a function.
#[derive(Clone, Copy)]
struct Part<'a> {
    name: &'a [u8],
    function: CountedFunction,
    build: &'a CounterProfile,
    /// The function's index there.
    at: usize,
    runs: u32,
}

impl CounterSum {
    /// Fails, and adds nothing, if the profile's style cannot be summed with the others.
    pub fn add(&mut self, profile: &CounterProfile, weight: Weight) -> Result<()> {
        let build = self.build_for(profile)?;
        if weight == Weight::ONE && is_small(&profile.counts) && is_small(&build.counts) {
            build.add_small(profile);
        } else {
            build.add(profile, |_| Some(weight));
        }
        Ok(())
    }

    /// As [`Self::add`], with a weight for each function's index. `None` leaves a function out.
    pub fn add_functions(
        &mut self,
        profile: &CounterProfile,
        weight_of: impl Fn(usize) -> Option<Weight>,
    ) -> Result<()> {
        self.build_for(profile)?.add(profile, weight_of);
        Ok(())
    }

    /// Takes the profile's style and traces, and returns the sum that its counts belong to.
    fn build_for(&mut self, profile: &CounterProfile) -> Result<&mut BuildSum> {
        let layout = &profile.layout;
        self.style = Some(self.style.unwrap_or(layout.style()).joined(layout.style())?);
        self.traces.extend_from_slice(&profile.traces);
        self.traces_seen = self.traces_seen.saturating_add(profile.traces_seen);
        Ok(self.builds.entry(layout.digest()).or_insert_with(|| BuildSum::new(layout)))
    }

    /// Joins the builds if they have grown large, so that the memory for many programs follows
    /// their distinct functions. It rounds, so it suits only whole weights.
    pub fn compact(&mut self, warnings: &mut Vec<Warning>) -> Result<()> {
        let size: usize = self.builds.values().map(|build| build.runs.len()).sum();
        if self.builds.len() > 2 && size > COMPACT_FROM.max(2 * self.compacted_size) {
            let sum = std::mem::take(self).finish(warnings);
            self.compacted_size = sum.layout.functions().len();
            self.add(&sum, Weight::ONE)?;
        }
        Ok(())
    }

    /// The functions of the sum are in the order of their names and hashes.
    pub fn finish(self, warnings: &mut Vec<Warning>) -> CounterProfile {
        let builds = Vec::from_iter(self.builds.into_values().map(BuildSum::rounded));
        let mut all = Vec::new();
        for (build, runs) in &builds {
            for (at, &function) in build.layout.functions().iter().enumerate() {
                if runs[at] > 0 {
                    all.push(Part {
                        name: build.layout.name(at),
                        function,
                        build,
                        at,
                        runs: runs[at],
                    });
                }
            }
        }
        all.sort_by_key(|part| (part.name, part.function.hash));

        let mut layout = Layout::new(self.style.unwrap_or_default());
        let mut sum = CounterProfile {
            traces: self.traces,
            traces_seen: self.traces_seen,
            ..CounterProfile::default()
        };
        for same in all.chunk_by(|a, b| (a.function.hash, a.name) == (b.function.hash, b.name)) {
            let Part { name, function: first, .. } = same[0];
            let index = layout.add_function(name, first);
            sum.counts.resize(layout.counter_count(), 0);
            sum.bitmaps.resize(layout.bitmap_bytes(), 0);
            if same.iter().any(|part| part.function != first) {
                warnings.push(mismatch(name, first));
            }
            let first_value = sum.values.len();
            for Part { build, at, .. } in same.iter().filter(|part| part.function == first) {
                add_counts(&mut sum.counts[layout.counter_range(index)], build.counts_of(*at), 1);
                add_bits(&mut sum.bitmaps[layout.bitmap_range(index)], build.bitmap_of(*at));
                let moved = |it: &ProfiledValue| ProfiledValue { function: index as u32, ..*it };
                sum.values.extend(build.values_of(*at).iter().map(moved));
            }
            if same.len() > 1 || same[0].runs > 1 {
                // So the order of the runs does not matter. LLVM does the same.
                sum.values[first_value..].sort_unstable();
            }
        }
        for (build, _) in &builds {
            build.layout.vtable_names().iter().for_each(|name| layout.add_vtable_name(name));
            build.layout.binary_ids().iter().for_each(|id| layout.add_binary_id(id));
        }
        sum.layout = Arc::new(layout);
        sum.add_up_values();
        sum
    }
}

impl BuildSum {
    fn new(layout: &Arc<Layout>) -> Self {
        Self {
            layout: Arc::clone(layout),
            runs: vec![0; layout.functions().len()],
            counts: vec![0; layout.counter_count()],
            fractions: Vec::new(),
            bitmaps: vec![0; layout.bitmap_bytes()],
            values: IndexMap::default(),
        }
    }

    fn add(&mut self, profile: &CounterProfile, weight_of: impl Fn(usize) -> Option<Weight>) {
        for function in 0..self.runs.len() {
            let Some(weight) = weight_of(function) else { continue };
            self.runs[function] += 1;
            let range = self.layout.counter_range(function);
            let counts = &profile.counts[range.clone()];
            match weight {
                Weight::Whole(times) => add_counts(&mut self.counts[range], counts, times),
                Weight::Fraction(_) if is_marked(counts) => {
                    add_counts(&mut self.counts[range], counts, 1);
                }
                Weight::Fraction(share) => {
                    self.fractions.resize(self.counts.len(), 0.0);
                    for (sum, count) in self.fractions[range].iter_mut().zip(counts) {
                        *sum += *count as f64 * share;
                    }
                }
            }
            let range = self.layout.bitmap_range(function);
            add_bits(&mut self.bitmaps[range.clone()], &profile.bitmaps[range]);
        }
        self.add_values(profile, weight_of);
    }

    /// The usual case, in loops that the compiler turns into vector instructions.
    fn add_small(&mut self, profile: &CounterProfile) {
        self.runs.iter_mut().for_each(|runs| *runs += 1);
        self.counts.iter_mut().zip(&profile.counts).for_each(|(sum, count)| *sum += count);
        add_bits(&mut self.bitmaps, &profile.bitmaps);
        self.add_values(profile, |_| Some(Weight::ONE));
    }

    fn add_values(
        &mut self,
        profile: &CounterProfile,
        weight_of: impl Fn(usize) -> Option<Weight>,
    ) {
        for &ProfiledValue { function, kind, site, value, count } in &profile.values {
            if let Some(weight) = weight_of(function as usize) {
                self.values.entry((function, kind, site, value)).or_default().add(count, weight);
            }
        }
    }

    fn rounded(self) -> (CounterProfile, Vec<u32>) {
        let Self { layout, runs, mut counts, fractions, bitmaps, values } = self;
        for (count, fraction) in counts.iter_mut().zip(fractions) {
            if fraction > 0.0 {
                // To the compiler, 0 means that the code never ran.
                *count = WeightedSum { whole: *count, fraction }.rounded().clamp(1, MAX_COUNT);
            }
        }
        let values = values.into_iter().map(|((function, kind, site, value), sum)| ProfiledValue {
            function,
            kind,
            site,
            value,
            count: sum.rounded(),
        });
        let values = values.collect();
        let mut profile =
            CounterProfile { layout, counts, bitmaps, values, ..CounterProfile::default() };
        profile.add_up_values();
        (profile, runs)
    }
}

/// Whether no count is a mark, and the sum of two such cannot reach the limit.
fn is_small(counts: &[u64]) -> bool {
    counts.iter().fold(0, |bits, count| bits | count) < 1 << 62
}

/// Whether a function is only marked as hot or warm.
fn is_marked(counts: &[u64]) -> bool {
    counts.first().is_some_and(|first| *first > MAX_COUNT)
}

fn add_counts(sums: &mut [u64], counts: &[u64], times: u64) {
    if is_marked(counts) || is_marked(sums) {
        // The mark for hot is the larger one, and wins.
        sums[0] = sums[0].max(counts[0]);
        return;
    }
    for (sum, count) in sums.iter_mut().zip(counts) {
        *sum = sum.saturating_add(count.saturating_mul(times)).min(MAX_COUNT);
    }
}

fn add_bits(sums: &mut [u8], bytes: &[u8]) {
    sums.iter_mut().zip(bytes).for_each(|(sum, byte)| *sum |= byte);
}

fn mismatch(name: &[u8], kept: CountedFunction) -> Warning {
    let name = String::from_utf8_lossy(name);
    Warning::new(
        format!(
            "{name} has the same hash in two builds, but other counters; only the profiles that \
             give it {} are summed",
            kept.counters
        ),
        "take only the profiles of one build",
    )
}
