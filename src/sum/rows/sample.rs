//! A recipe's rows of `sample_contexts`, checked against the stored ones.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::cells::{RecipeCells, RowKey};
use super::columns::SAMPLE_VALUES;
use super::{KeptCounts, RecipeReader, replace};
use crate::error::{Error, ErrorKind, Result};
use crate::model::kind::Kind;
use crate::model::measure::Measure;
use crate::model::runs::selection::SelectedRun;
use crate::model::sample::amounts::Amounts;
use crate::model::sample::{
    Record, SHOULD_BE_INLINED, SampleFrame, SampleProfile, WAS_INLINED, context_id,
};
use crate::model::weight::Weight;
use crate::warehouse::sample::{amounts, load};

/// The records that a recipe keeps of one run.
#[derive(Debug, Default)]
pub struct SampleRows {
    /// By context id. The callers of an inlinee are here too.
    chosen: FxHashMap<u64, Choice>,
    /// Whether any record's should-be-inlined bit differs from the stored one.
    pub changes_inlining: bool,
    pub has_fractions: bool,
    /// No count of the run is above this once it is weighted.
    pub largest_count: f64,
}

/// What to export of one record, besides its counts.
#[derive(Clone, Copy, Debug)]
pub struct Choice {
    pub weight: Weight,
    pub head: u64,
    pub checksum: u64,
    pub attributes: u32,
}

impl SampleRows {
    /// `None` if the record at `path` is left out.
    pub fn choice(&self, path: &[SampleFrame]) -> Option<Choice> {
        self.chosen.get(&context_id(path)).copied()
    }

    pub fn weight_of(&self, path: &[SampleFrame]) -> Option<Weight> {
        self.choice(path).map(|choice| choice.weight)
    }
}

/// One row as the query returned it. A field is `None` if there is no such column, and a count is
/// `Some(None)` for NULL.
#[derive(Debug)]
struct ReturnedRecord {
    weight: Weight,
    was_inlined: Option<bool>,
    should_be_inlined: Option<bool>,
    attributes: Option<u32>,
    checksum: Option<u64>,
    head_samples: Option<Option<u64>>,
    total_samples: Option<Option<u64>>,
    self_samples: Option<Option<u64>>,
}

impl ReturnedRecord {
    /// The cells are those of `columns`.
    fn read(cells: &RecipeCells<'_>, columns: &[&str], weight: Weight) -> Result<Self> {
        let column = |name: &str| columns.iter().position(|known| *known == name);
        let flag =
            |name| column(name).map(|at| Ok::<_, Error>(cells.bounded(at, 1)? == 1)).transpose();
        let count = |name| column(name).map(|at| cells.count(at)).transpose();
        Ok(Self {
            weight,
            was_inlined: flag("was_inlined")?,
            should_be_inlined: flag("should_be_inlined")?,
            attributes: column("attributes").map(|at| cells.bounded(at, u32::MAX)).transpose()?,
            checksum: column("checksum").map(|at| cells.hash(at)).transpose()?,
            head_samples: count("head_samples")?,
            total_samples: count("total_samples")?,
            self_samples: count("self_samples")?,
        })
    }

    /// A bit's own column counts only where it differs from the stored bit. So `SELECT *` can
    /// change either that column or `attributes`, and leave the other as it is.
    fn attributes(&self, stored: u32, count: &mut KeptCounts) -> u32 {
        let mut attributes = self.attributes.unwrap_or(stored);
        count.replaced_values += u64::from(attributes != stored);
        for (returned, bit) in
            [(self.was_inlined, WAS_INLINED), (self.should_be_inlined, SHOULD_BE_INLINED)]
        {
            if returned.is_some_and(|is_set| is_set != (stored & bit != 0)) {
                attributes = attributes & !bit | !stored & bit;
                count.replaced_values += 1;
            }
        }
        attributes
    }

    fn head(&self, stored: &StoredRow<'_>, count: &mut KeptCounts) -> Result<u64> {
        let Some(returned) = self.head_samples else { return Ok(stored.record.head) };
        if !stored.has_samples {
            let hint = "that run did not count samples; leave them NULL";
            let refuse = |head| Err(stored.key.out_of_range("head_samples", head, hint));
            return returned.map_or(Ok(stored.record.head), refuse);
        }
        match (returned, stored.is_inlinee) {
            (None, true) => Ok(stored.record.head),
            (Some(_), false) => Ok(replace(Some(stored.record.head), returned, count).unwrap_or(0)),
            (Some(head), true) => {
                let hint = "no file holds the head samples of an inlinee; leave them NULL";
                Err(stored.key.out_of_range("head_samples", head, hint))
            }
            (None, false) => {
                let hint = "only an inlinee has no head samples";
                Err(stored.key.out_of_range("head_samples", "NULL", hint))
            }
        }
    }

    fn checksum(&self, stored: &StoredRow<'_>, count: &mut KeptCounts) -> Result<u64> {
        let Some(checksum) = self.checksum.filter(|returned| *returned != stored.record.checksum)
        else {
            return Ok(stored.record.checksum);
        };
        if checksum != 0 && !stored.is_probe_based {
            let hint = "that run is line-based, and only a probe-based profile holds checksums";
            return Err(stored.key.out_of_range("checksum", checksum as i64, hint));
        }
        count.replaced_values += 1;
        Ok(checksum)
    }

    /// Ignoring a changed total would give another profile than the query seems to ask for.
    fn check_totals(&self, stored: &StoredRow<'_>) -> Result<()> {
        for (column, returned, total) in [
            ("total_samples", self.total_samples, stored.record.total),
            ("self_samples", self.self_samples, stored.self_samples),
        ] {
            let shown = stored.has_samples.then_some(total.min(i64::MAX as u64));
            if returned.is_some_and(|returned| returned != shown) {
                return Err(Error::refused(
                    ErrorKind::Sql,
                    format!(
                        "for {}, the query changes `{column}`, which cannot be replaced",
                        stored.key
                    ),
                    "return a `weight`, which scales a record's lines along with its total",
                ));
            }
        }
        Ok(())
    }

    fn choose(
        &self,
        stored: &StoredRow<'_>,
        run_weight: u64,
        count: &mut KeptCounts,
    ) -> Result<Choice> {
        self.check_totals(stored)?;
        count.rows += 1;
        count.amount += stored.amount.min(i64::MAX as u64) as f64;
        Ok(Choice {
            weight: self.weight.times(run_weight),
            head: self.head(stored, count)?,
            checksum: self.checksum(stored, count)?,
            attributes: self.attributes(stored.record.attributes, count),
        })
    }
}

/// One row of the view.
struct StoredRow<'a> {
    key: RowKey,
    record: &'a Record,
    self_samples: u64,
    /// Of the measure in which the kept share is counted.
    amount: u64,
    has_samples: bool,
    is_inlinee: bool,
    is_probe_based: bool,
}

/// Returns the runs that go into the sum.
pub fn read(
    source: &RecipeReader<'_>,
    sizes: &BTreeMap<i64, u64>,
    measure: Measure,
    count: &mut KeptCounts,
) -> Result<BTreeMap<i64, SampleRows>> {
    let mut columns = SAMPLE_VALUES.to_vec();
    columns.retain(|value| source.recipe.columns().iter().any(|name| name == value));
    let add = |run: &mut FxHashMap<u64, ReturnedRecord>, cells: &RecipeCells<'_>, weight| match run
        .insert(cells.key.id, ReturnedRecord::read(cells, &columns, weight)?)
    {
        Some(_) => Err(cells.key.repeated()),
        None => Ok(()),
    };
    let mut returned = source.collect(Kind::Sample, sizes, &columns, add)?;
    let mut runs = BTreeMap::new();
    for run in &source.selected.runs {
        let Some(returned) = returned.remove(&run.id) else { continue };
        let profile = load::load(source.db, run.id)?;
        let amounts = amounts::load(source.db, run.id)?;
        let rows = choose(&profile, &amounts, measure, run, returned, count)?;
        if !rows.chosen.is_empty() {
            runs.insert(run.id, rows);
        }
    }
    for run in source.empty_runs(sizes, &runs) {
        runs.insert(run.id, SampleRows::default());
    }
    Ok(runs)
}

fn choose(
    profile: &SampleProfile,
    amounts: &Amounts,
    measure: Measure,
    run: &SelectedRun,
    mut returned: FxHashMap<u64, ReturnedRecord>,
    count: &mut KeptCounts,
) -> Result<SampleRows> {
    let key_of = |id| RowKey { kind: Kind::Sample, run_id: run.id, id };
    let mut rows = SampleRows::default();
    let mut outcome = Ok(());
    // Inlinees follow their caller. This is the depth of the dropped record that the walk is inside.
    let mut dropped_depth = None;
    let mut by_record = amounts.by_record(measure, profile.records.len()).into_iter();
    let has_samples = amounts.has_samples();
    profile.walk_samples(|path, record, self_samples| {
        let amount = match measure {
            Measure::Samples => self_samples,
            _ => by_record.next().unwrap_or(0),
        };
        let key = key_of(context_id(path));
        let row = returned.remove(&key.id).filter(|row| row.weight != Weight::ZERO);
        let is_inlinee = profile.is_inlinee(path);
        if is_inlinee && dropped_depth.is_some_and(|depth| path.len() > depth) {
            return;
        }
        dropped_depth = row.is_none().then_some(path.len());
        let Some(row) = row else { return };
        let is_probe_based = profile.flags.is_probe_based;
        let stored = StoredRow {
            key,
            record,
            self_samples,
            amount,
            has_samples,
            is_inlinee,
            is_probe_based,
        };
        match row.choose(&stored, run.weight, count) {
            Ok(choice) => rows.add(key.id, choice, record),
            Err(error) => outcome = Err(error),
        }
    });
    outcome?;
    match returned.into_keys().min() {
        Some(id) => Err(key_of(id).unknown()),
        None => Ok(rows),
    }
}

impl SampleRows {
    fn add(&mut self, id: u64, choice: Choice, stored: &Record) {
        self.changes_inlining |= (choice.attributes ^ stored.attributes) & SHOULD_BE_INLINED != 0;
        self.has_fractions |= matches!(choice.weight, Weight::Fraction(_));
        let counts =
            stored.lines.values().chain(stored.targets.values()).chain(stored.vtables.values());
        let largest = counts.copied().fold(stored.total.max(choice.head), u64::max);
        // A sum, since a caller's total grows by those of its inlinees.
        self.largest_count += largest as f64 * choice.weight.as_f64();
        self.chosen.insert(id, choice);
    }
}
