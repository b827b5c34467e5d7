//! Fits the two thresholds of coldness to a profile that is too short for clang's own.
//!
//! Only the four statistics that every export has are used, and the order of the contexts does not
//! matter. So a sum of runs and the file that is written from it get the same thresholds.

use super::classes::{Class, HintRules};
use crate::model::heap::mib::{Field, Mib, NOT_COLD_DENSITY};
use crate::model::heap::mib_list::MibList;
use crate::model::heap::saturation::SATURATED_DENSITY;

/// A block is long-lived if it lasts for this part of a run.
const PART_OF_RUN: f32 = 0.25;
/// The percentage of all accesses that cold blocks may take.
const BUDGET: u128 = 1;
/// This one holds if it makes more than twice as many bytes cold.
const WIDER_BUDGET: u128 = 5;
/// A block with more accesses per byte in a whole run is busy, however busy the others are.
const MOST_ACCESSES_PER_BYTE: f32 = 32.0;
/// One write of each 8 bytes fills a block. That is no sign of use, so it does not count.
const FILLING_ACCESSES_PER_BYTE: f64 = 0.125;

/// `given`, with the thresholds that it leaves open fitted if no context lives long enough for clang.
pub fn fit(given: &HintRules, mibs: &MibList) -> HintRules {
    let seconds = longest_seconds(mibs);
    // Without any lifetime there is nothing to fit to.
    let is_short = seconds > 0.0 && seconds < HintRules::default().cold_lifetime as f32;
    // LLVM 16 has other thresholds.
    if is_short && given.release > 16 { scale(given, mibs) } else { given.clone() }
}

/// `given`, with the thresholds that it leaves open fitted to a profile of any length.
pub fn scale(given: &HintRules, mibs: &MibList) -> HintRules {
    let usual = HintRules::default();
    let seconds = longest_seconds(mibs);
    let with_lifetime = |cold_lifetime| {
        let mut rules = HintRules { cold_lifetime, ..given.clone() };
        if !given.keeps_cold_density && given.cold_density == usual.cold_density {
            rules.cold_density = best_density(&rules, mibs, highest_density(mibs, seconds));
        }
        rules
    };
    if given.keeps_cold_lifetime || given.cold_lifetime != usual.cold_lifetime {
        return with_lifetime(given.cold_lifetime);
    }
    // clang takes whole seconds, and 0 lets the briefest blocks pass.
    let least = u32::from(seconds >= 2.0);
    let long = seconds * PART_OF_RUN;
    let rules = with_lifetime((long as u32).clamp(least, usual.cold_lifetime));
    if rules.cold_lifetime == 0 && is_mostly_brief(&rules, mibs, long) {
        return with_lifetime(1);
    }
    rules
}

/// Whether most cold bytes live for less than `seconds`. Hints on those only slow their allocation.
fn is_mostly_brief(rules: &HintRules, mibs: &MibList, seconds: f32) -> bool {
    let (mut brief, mut lasting) = (0, 0);
    for mib in contexts(mibs).filter(|mib| rules.class(mib) == Class::Cold) {
        let (_, lifetime_ms) = rules.means(&mib);
        let sum = if lifetime_ms < seconds * 1000.0 { &mut brief } else { &mut lasting };
        *sum += u128::from(mib.or_zero(Field::TotalSize));
    }
    brief > lasting
}

/// From clang's own, in steps of 1, 2 and 5, as far as a saturated context stays busy.
pub fn densities() -> impl Iterator<Item = f32> {
    let hundredths = (0..6).flat_map(|power| [1, 2, 5].map(|step| step * 10_u32.pow(power)));
    let range = HintRules::default().cold_density..=SATURATED_DENSITY as f32;
    hundredths.map(|hundredths| hundredths as f32 / 100.0).filter(move |it| range.contains(it))
}

fn contexts(mibs: &MibList) -> impl Iterator<Item = Mib> {
    let all = (0..mibs.len()).map(|context| mibs.get(context));
    all.filter(|mib| mib.or_zero(Field::AllocCount) > 0)
}

/// No profile says how long it ran, so the longest mean lifetime stands for that.
fn longest_seconds(mibs: &MibList) -> f32 {
    let rules = HintRules::default();
    contexts(mibs).map(|mib| rules.means(&mib).1).fold(0.0, f32::max) / 1000.0
}

fn highest_density(mibs: &MibList, seconds: f32) -> f32 {
    // An export gives this density to contexts that were not measured, or that must not be cold.
    let is_marked = |mib: Mib| {
        let count = mib.or_zero(Field::AllocCount);
        mib.or_zero(Field::TotalLifetimeAccessDensity) == count.saturating_mul(NOT_COLD_DENSITY)
    };
    let highest = MOST_ACCESSES_PER_BYTE / seconds;
    if contexts(mibs).any(is_marked) {
        highest.min(NOT_COLD_DENSITY as f32 / 100.0)
    } else {
        highest
    }
}

/// What is cold at one density.
struct ColdPart {
    rules: HintRules,
    bytes: u128,
    accesses: u128,
}

/// The density up to `highest` that makes the most bytes cold within the budget, or else clang's.
fn best_density(rules: &HintRules, mibs: &MibList, highest: f32) -> f32 {
    let empty = |cold_density| ColdPart {
        rules: HintRules { cold_density, ..rules.clone() },
        bytes: 0,
        accesses: 0,
    };
    let mut parts = Vec::from_iter(densities().filter(|density| *density <= highest).map(empty));
    let mut all_accesses = 0;
    for mib in contexts(mibs) {
        let accesses = u128::from(estimate_accesses(&mib));
        all_accesses += accesses;
        for part in parts.iter_mut().filter(|part| part.rules.class(&mib) == Class::Cold) {
            part.bytes += u128::from(mib.or_zero(Field::TotalSize));
            part.accesses += accesses;
        }
    }
    let most_within = |percent: u128| {
        let within = parts.iter().filter(|part| 100 * part.accesses <= percent * all_accesses);
        within.map(|part| part.bytes).max().unwrap_or(0)
    };
    let (usual, wider) = (most_within(BUDGET), most_within(WIDER_BUDGET));
    let bytes = if wider > 2 * usual { wider } else { usual };
    // Of densities that make the same bytes cold, the middle one has a margin for other runs.
    parts.retain(|part| part.bytes == bytes && bytes > 0);
    parts.get(parts.len() / 2).map_or(rules.cold_density, |part| part.rules.cold_density)
}

/// The accesses after the blocks were filled, as if each block were the average one.
fn estimate_accesses(mib: &Mib) -> u64 {
    let (density, lifetime_ms) = HintRules::default().means(mib);
    // The runtime takes a lifetime of 0 for one millisecond.
    let per_byte = f64::from(density) * f64::from(lifetime_ms.max(1.0)) / 1000.0;
    ((per_byte - FILLING_ACCESSES_PER_BYTE).max(0.0) * mib.or_zero(Field::TotalSize) as f64) as u64
}
