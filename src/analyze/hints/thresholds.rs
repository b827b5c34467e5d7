//! Advice on thresholds, for runs that are shorter or busier than the servers that clang's defaults
//! suit, and for a profile in which nothing is cold.

use std::cmp::Ordering;

use super::{HintInput, Hints, Prediction};
use crate::error::{Error, ErrorKind, Result, Warning};
use crate::model::heap::mib::{Field, Mib};
use crate::model::heap::mib_list::MibList;
use crate::model::heap::records::HeapRecords;
use crate::model::runs::selection::{Selected, Selection};
use crate::pgo::hints::classes::{Class, HintRules};
use crate::pgo::hints::fit::{densities, scale};
use crate::query::rows::{Table, Value};
use crate::warehouse::Warehouse;

const COLUMNS: [&str; 6] =
    ["choice", "seconds", "density", "cold_bytes", "hinted_bytes", "access_share"];

/// The table has a row for each of these percentages of all accesses that cold blocks may take.
const ACCESS_BUDGETS: [f64; 4] = [0.1, 1.0, 5.0, 20.0];

/// Thresholds that are scaled to some runs.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Suggested {
    /// The runs, and any warnings.
    pub selected: Selected,
    /// The cold bytes and their share of all accesses: first by the given rules, and then at
    /// rising densities.
    pub table: Table,
    /// The rules to compile with. `None` if no threshold hints any blocks that are seldom touched.
    pub rules: Option<HintRules>,
}

/// What is cold under some rules.
#[derive(Clone)]
struct Trial {
    rules: HintRules,
    cold_contexts: usize,
    cold_bytes: u64,
    /// In percent.
    access_share: f64,
}

/// A trial, and how many of its cold bytes would get a hint.
struct HintedTrial {
    trial: Trial,
    hinted_bytes: u64,
}

impl Hints {
    /// Suggests the two thresholds for coldness. The other rules stay as they are.
    pub fn suggest(&self, warehouse: &Warehouse, selection: &Selection) -> Result<Suggested> {
        if self.rules.release == 16 {
            let problem = "LLVM 16 cannot pass hints to an allocator, and has other thresholds";
            return Err(Error::argument(problem, "choose a later release"));
        }
        self.with_sum(warehouse, selection, &[], |mut summed| {
            let mibs = &summed.loaded.records.mibs;
            if mibs.len() > 0 && !mibs.fields_present().contains(Field::TotalAccessCount) {
                let problem = "these runs have no counts of accesses to weigh thresholds by";
                let hint = "ingest raw profiles, DHAT's, or files made with llvm-profdata's `--memprof-full-schema`";
                return Err(Error::refused(ErrorKind::Selection, problem, hint));
            }
            let scaled = Trial::new(mibs, scale(&self.rules, mibs));
            let suggested_contexts = scaled.cold_contexts;
            let mut trials = trials(mibs, &scaled.rules);
            trials.retain(|trial| trial.cold_contexts != suggested_contexts);
            trials.push(scaled);
            trials.retain(|trial| trial.cold_contexts > 0);
            trials.sort_by_key(|trial| trial.cold_contexts);
            let rows = Vec::from_iter(trials.into_iter().map(|it| HintedTrial::new(it, &summed)));
            let chosen = rows.iter().position(|row| {
                row.trial.cold_contexts == suggested_contexts && row.hinted_bytes > 0
            });

            let current = HintedTrial::new(Trial::new(mibs, self.rules.clone()), &summed);
            let mut cells = vec![current.cells(Some("current"))];
            for (index, row) in rows.iter().enumerate() {
                cells.push(row.cells((Some(index) == chosen).then_some("suggested")));
            }
            let rules = chosen.map(|index| rows[index].trial.rules.clone());
            summed.selected.warnings.extend(caution(rules.as_ref()));
            Ok(Suggested { selected: summed.selected, table: Table::new(&COLUMNS, cells), rules })
        })
    }
}

fn caution(rules: Option<&HintRules>) -> Option<Warning> {
    match rules {
        None => Some(Warning::new(
            "no threshold hints blocks that are long-lived and seldom touched",
            "record a longer run of the real work; if it stays so, hints will not help this program",
        )),
        Some(rules) if rules.cold_lifetime == 0 => Some(Warning::new(
            "no block lived for 2 seconds, so the lifetime is 0, and brief blocks that are seldom touched are cold too",
            "record a longer run, or check the cold calls with `hints` and these thresholds",
        )),
        Some(_) => None,
    }
}

/// For each budget, the rules that make the most cold within it. None is there twice.
fn trials(mibs: &MibList, rules: &HintRules) -> Vec<Trial> {
    let at = |cold_density| Trial::new(mibs, HintRules { cold_density, ..rules.clone() });
    let all = Vec::from_iter(densities().map(at));
    // Of densities that make the same contexts cold, the middle one has a margin for other runs.
    let alike = all.chunk_by(|a, b| a.cold_contexts == b.cold_contexts);
    let distinct = Vec::from_iter(alike.map(|alike| &alike[alike.len() / 2]));
    let best_within = |budget: &f64| distinct.iter().rfind(|trial| trial.access_share <= *budget);
    let mut best = Vec::from_iter(ACCESS_BUDGETS.iter().filter_map(best_within).copied().cloned());
    best.dedup_by_key(|trial| trial.cold_contexts);
    best
}

impl Trial {
    fn new(mibs: &MibList, rules: HintRules) -> Self {
        let mut trial = Self { rules, cold_contexts: 0, cold_bytes: 0, access_share: 0.0 };
        let mut accesses = 0.0;
        let mut cold_accesses = 0.0;
        for mib in (0..mibs.len()).map(|context| mibs.get(context)) {
            let own = mib.or_zero(Field::TotalAccessCount) as f64;
            accesses += own;
            if trial.rules.class(&mib) == Class::Cold {
                trial.cold_contexts += 1;
                trial.cold_bytes = trial.cold_bytes.saturating_add(mib.or_zero(Field::TotalSize));
                cold_accesses += own;
            }
        }
        if accesses > 0.0 {
            trial.access_share = 100.0 * cold_accesses / accesses;
        }
        trial
    }
}

impl HintedTrial {
    fn new(trial: Trial, summed: &HintInput<'_>) -> Self {
        let groups = Prediction::new(&summed.loaded, &trial.rules).groups;
        let hinted = groups.iter().filter(|group| group.is_hinted_cold());
        Self {
            trial,
            hinted_bytes: hinted.map(|group| group.cold_bytes).fold(0, u64::saturating_add),
        }
    }

    fn cells(&self, choice: Option<&str>) -> Vec<Value> {
        let Trial { rules, cold_bytes, access_share, .. } = &self.trial;
        // Widening the number itself would turn 0.05 into 0.05000000074505806.
        let density = rules.cold_density.to_string().parse();
        vec![
            choice.map_or(Value::Null, |choice| Value::Text(choice.to_owned())),
            Value::Integer(rules.cold_lifetime.into()),
            density.map_or(Value::Null, Value::Real),
            Value::count(*cold_bytes),
            Value::count(self.hinted_bytes),
            Value::Real(*access_share),
        ]
    }
}

/// Names the thresholds at which the context that comes nearest would be cold.
pub fn nothing_is_cold(profile: &HeapRecords, rules: &HintRules) -> Option<Warning> {
    let nearest = (0..profile.contexts.len())
        .map(|context| ColdCandidate::new(&profile.mibs.get(context), rules))
        .filter(|candidate| candidate.density.is_finite())
        .max_by(ColdCandidate::compare_nearness)?;
    let mut options = Vec::new();
    if !nearest.is_sparse {
        // The test is strict, and rounds. Two hundredths more are sure to be above the density.
        let threshold = ((nearest.density * 100.0).floor() + 2.0) / 100.0;
        options.push(format!("--memprof-lifetime-access-density-cold-threshold={threshold}"));
    }
    if !nearest.is_long_lived {
        let seconds = (nearest.lifetime_ms / 1000.0).floor();
        options.push(format!("--memprof-ave-lifetime-cold-threshold={seconds}"));
    }
    let options = options.join(" ");
    Some(Warning::new(
        "no context is cold",
        format!(
            "the first would be with {options}; give the same to `flags use`, or to clang after \
             -mllvm, or see `Hints::suggest`"
        ),
    ))
}

/// How a context fares in the compiler's two tests for coldness.
struct ColdCandidate {
    density: f32,
    lifetime_ms: f32,
    is_sparse: bool,
    is_long_lived: bool,
}

impl ColdCandidate {
    fn new(mib: &Mib, rules: &HintRules) -> Self {
        let (density, lifetime_ms) = rules.means(mib);
        let (is_sparse, is_long_lived) = rules.tests((density, lifetime_ms));
        Self { density, lifetime_ms, is_sparse, is_long_lived }
    }

    /// The greater is nearer to being cold. A sparse context is nearer than any other, and the
    /// nearer the longer it lives. Among the rest, long life counts first, and then low density.
    fn compare_nearness(&self, other: &Self) -> Ordering {
        if self.is_sparse && other.is_sparse {
            return self.lifetime_ms.total_cmp(&other.lifetime_ms);
        }
        self.is_sparse
            .cmp(&other.is_sparse)
            .then(self.is_long_lived.cmp(&other.is_long_lived))
            .then(other.density.total_cmp(&self.density))
    }
}
