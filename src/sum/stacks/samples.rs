//! Adds sample runs to a stack table. Each frame is a callsite, and a context has a row for each of
//! its lines and sets of tags.

use rustc_hash::FxHashMap;

use super::{SidedRun, StackLoader};
use crate::base::progress::Progress;
use crate::error::Result;
use crate::model::ids::Guid;
use crate::model::measure::Measure;
use crate::model::runs::selection::SelectedRun;
use crate::model::sample::amounts::Tags;
use crate::model::sample::{Record, SampleFrame, context_id, leaf_of};
use crate::model::stacks::{StackFrame, StackOrigin};
use crate::model::weight::Weight;
use crate::warehouse::sample::amounts;
use crate::warehouse::sample::load::{self, ContextReader};

/// A context's id, a line of its function, and an index into the table's sets of tags.
type RowKey = (u64, Option<u32>, u32);

/// What the sample runs of one table share.
struct SampleRows<'a> {
    contexts: ContextReader<'a>,
    rows: FxHashMap<RowKey, usize>,
    /// By the warehouse's key.
    tag_sets: FxHashMap<i64, u32>,
}

impl StackLoader<'_> {
    pub(super) fn add_sample_runs(
        &mut self,
        runs: &[SidedRun<'_>],
        progress: &Progress,
    ) -> Result<()> {
        progress.expect(runs.len() as u64);
        let contexts = ContextReader::new(self.db);
        let mut known =
            SampleRows { contexts, rows: FxHashMap::default(), tag_sets: FxHashMap::default() };
        for &(run, side) in runs {
            let measures = amounts::measures(self.db, run.id)?;
            let used = match measures.is_empty() {
                true => self.add_counts(run, side, &mut known)?,
                false => self.add_amounts(run, side, &measures, &mut known)?,
            };
            if let Some(export) = &mut self.export {
                export.note_names(self.db, run, &self.table, &used)?;
            }
            progress.advance()?;
        }
        Ok(())
    }

    /// Adds a run that has measures of its own, and returns the callsites that it uses.
    fn add_amounts(
        &mut self,
        run: &SelectedRun,
        side: usize,
        measures: &[Measure],
        known: &mut SampleRows<'_>,
    ) -> Result<Vec<u32>> {
        let position = |wanted: Measure| measures.iter().position(|measure| *measure == wanted);
        let positions = Vec::from_iter(self.table.columns.iter().map(|it| position(it.measure)));
        let mut callsite_of_frame = FxHashMap::<SampleFrame, u32>::default();
        let mut path = Vec::new();
        let mut stack = Vec::new();
        let needed = self.charged_to.map(|names| amounts::charged_to(self.db, run.id, names));
        let needed = needed.transpose()?;
        amounts::for_each_row(self.db, run.id, measures.len(), |row| {
            let values = positions.iter().map(|position| position.map_or(0, |it| row.values[it]));
            let is_needless = needed.as_ref().is_some_and(|keys| !keys.contains(&row.context_key));
            if is_needless || values.clone().all(|value| value == 0) {
                return Ok(());
            }
            let id = known.contexts.read(row.context_key, &mut path)?;
            let weight = self.export.as_ref().map_or(Some(Weight::ONE), |it| it.weight(run, &path));
            let (Some(weight), Some(leaf)) = (weight, path.last_mut()) else { return Ok(()) };
            leaf.location.offset = row.line_offset;
            stack.clear();
            for frame in path.iter().rev() {
                stack.push(match callsite_of_frame.get(frame) {
                    Some(callsite) => *callsite,
                    None => {
                        let line_offset = Some(frame.location.offset);
                        let callsite = self.sample_callsite(frame.function, line_offset, run)?;
                        *callsite_of_frame.entry(*frame).or_insert(callsite)
                    }
                });
            }
            let tags = match known.tag_sets.get(&row.tag_set_key) {
                Some(tags) => *tags,
                None => {
                    let tags = self.add_tags(amounts::tags(self.db, row.tag_set_key)?);
                    *known.tag_sets.entry(row.tag_set_key).or_insert(tags)
                }
            };
            let index = self.row_of((id, Some(row.line_offset), tags), &stack, known);
            for (column, value) in self.table.columns.iter_mut().zip(values) {
                let export = self.export.as_mut();
                let value = export.map_or(value, |it| it.weigh(id, column.measure, value, weight));
                column.add(index, side, value);
            }
            Ok(())
        })?;
        Ok(callsite_of_frame.into_values().collect())
    }

    /// Adds a run that has only the counts of LLVM's formats, and returns the callsites that it uses.
    fn add_counts(
        &mut self,
        run: &SelectedRun,
        side: usize,
        known: &mut SampleRows<'_>,
    ) -> Result<Vec<u32>> {
        let profile = load::load(self.db, run.id)?;
        // A profile by pseudo-probes does not say on which lines they are.
        let has_lines = !profile.flags.is_probe_based && self.export.is_none();
        let mut records = Vec::new();
        profile.walk_samples(|path, record, samples| {
            let weighted = match &mut self.export {
                Some(export) => export.weight(run, path).map(|weight| {
                    export.weigh(context_id(path), Measure::Samples, samples, weight)
                }),
                None => (samples > 0).then_some(samples),
            };
            records.extend(weighted.map(|samples| (path.to_vec(), record, samples)));
        });
        let no_tags = self.add_tags(Tags::new());
        let mut used = Vec::new();
        for (path, record, samples) in records {
            let context = context_id(&path);
            let shares =
                if has_lines { spread_over_lines(record, samples) } else { vec![(None, samples)] };
            let mut stack = self.sample_stack(&path, has_lines, run)?;
            for (line_offset, share) in shares {
                stack[0] = self.sample_callsite(leaf_of(&path), line_offset, run)?;
                let row = self.row_of((context, line_offset, no_tags), &stack, known);
                for column in &mut self.table.columns {
                    column.add(
                        row,
                        side,
                        if column.measure == Measure::Samples { share } else { 0 },
                    );
                }
            }
            used.extend(stack.into_iter().filter(|_| self.export.is_some()));
        }
        Ok(used)
    }

    fn add_tags(&mut self, tags: Tags) -> u32 {
        self.table.tag_sets.insert_full(tags).0 as u32
    }

    /// A new row has no amounts yet.
    fn row_of(&mut self, key: RowKey, stack: &[u32], known: &mut SampleRows<'_>) -> usize {
        let (context, _, tags) = key;
        *known.rows.entry(key).or_insert_with(|| {
            self.table.origins.push(StackOrigin::Id(context));
            self.table.tags.push(tags);
            self.table.stacks.push(stack.iter().copied())
        })
    }

    /// The callsites of a context, whose leaf is on no line yet.
    fn sample_stack(
        &mut self,
        path: &[SampleFrame],
        has_lines: bool,
        run: &SelectedRun,
    ) -> Result<Vec<u32>> {
        let callsites = path.iter().rev().enumerate().map(|(depth, frame)| {
            let line_offset = (has_lines && depth > 0).then_some(frame.location.offset);
            self.sample_callsite(frame.function, line_offset, run)
        });
        callsites.collect()
    }

    fn sample_callsite(
        &mut self,
        guid: Guid,
        line_offset: Option<u32>,
        run: &SelectedRun,
    ) -> Result<u32> {
        let index = self.function(guid, run)?;
        // A sample run keeps nothing by which to tell whether its lines have moved.
        let function = &mut self.table.functions[index as usize];
        function.has_guessed_lines |= function.build_id != run.run.build_id;
        Ok(self.callsite_of(StackFrame { function: index, line_offset }))
    }
}

/// A record's total need not be the sum of its lines, so they share it in proportion.
fn spread_over_lines(record: &Record, samples: u64) -> Vec<(Option<u32>, u64)> {
    let whole: u128 = record.lines.values().map(|count| u128::from(*count)).sum();
    if whole == 0 {
        return vec![(None, samples)];
    }
    let mut shares = Vec::new();
    let mut counted = 0;
    let mut given = 0;
    for (location, count) in &record.lines {
        counted += u128::from(*count);
        let due = if counted == whole {
            samples
        } else {
            (counted.saturating_mul(samples.into()) / whole) as u64
        };
        if due > given {
            shares.push((Some(location.offset), due - given));
            given = due;
        }
    }
    shares
}
