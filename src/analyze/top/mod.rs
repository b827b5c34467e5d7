//! What costs the most in the sum of some runs.

mod look_alikes;
mod pass_through;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use super::charge::sums_by_name;
use crate::base::progress::Progress;
use crate::error::Result;
use crate::model::answers::{Cost, percentage};
use crate::model::ids::StackId;
use crate::model::kind::Kind;
use crate::model::measure::Measure;
use crate::model::runs::selection::{Selected, Selection};
use crate::model::stacks::{Charge, Divisors, NEW, StackFrame, StackOrigin, StackTable, clamped};
use crate::names::start_up::is_start_up;
use crate::query::focus::Focus;
use crate::query::joined::NameUse;
use crate::query::question::{Question, QuestionRuns};
use crate::query::rows::Table;
use crate::query::{Answered, Session};
use crate::render::answers::{self, RowSubject};
use crate::sum::stacks::{self, places::SourcePlaces};
use crate::warehouse::{Warehouse, heap, lookup};

/// How many of the owner's callers name a stack.
const CALLERS: usize = 4;
/// The search for heaviest lines leaves out older runs past this many stacks, so that it stays
/// quick on a long history.
const MOST_STACKS_FOR_LINES: u64 = 100_000;
/// Likewise for sample runs, whose stacks take longer to read.
const MOST_CONTEXTS_FOR_LINES: u64 = 20_000;

/// How to rank costs. Start from `default()` and set what differs.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Top {
    /// By default bytes, or live bytes if the runs lack those, or the default of sample runs.
    pub measure: Option<Measure>,
    /// What bears the cost of a stack. It has no effect with `lists_stacks`.
    pub by: Charge,
    /// Rank the values of the tag with this key, such as `thread`, instead of anything else.
    pub by_tag: Option<String>,
    /// Rank single stacks, or the contexts of sample runs, instead of functions.
    pub lists_stacks: bool,
    /// Count only stacks with a function whose name has this text or regular expression. With
    /// `A > B`, one that matches A must call, at any distance, one that matches B.
    pub focus: Option<String>,
    /// Count no stacks that match this.
    pub ignore: Option<String>,
    /// Count only the samples with these tags, each a key and a value. Of several values for one key,
    /// any will do. The value `[none]` stands for the samples that lack the key.
    pub tags: Vec<(String, String)>,
    /// With [`Charge::Inclusive`], leave out the functions that only start a program or a thread.
    pub hides_start_up: bool,
    /// With `lists_stacks`, give stacks with the same last calls different names, by adding the calls
    /// at which they part.
    pub tells_stacks_apart: bool,
    /// The most rows to list.
    pub limit: Option<usize>,
}

/// The answer to [`Top`].
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Ranking {
    /// The runs, any warnings, and the measure.
    pub about: Answered,
    /// The highest first.
    pub costs: Vec<Cost>,
    /// The same, with the columns of `memprof-db top`. It is not serialized.
    #[serde(skip)]
    pub table: Table,
    /// If most of the cost is owned by a function that seems only to pass allocations on: that
    /// function, and any callers of the same kind. [`Warehouse::add_wrappers`] looks past them.
    pub pass_throughs: Vec<String>,
}

impl Top {
    /// Ranks the costs of the selected runs, which must be of one kind.
    pub fn run(&self, warehouse: &Warehouse, selection: &Selection) -> Result<Ranking> {
        self.ask(&Session::new(warehouse)?, selection)
    }

    /// As [`Self::run`], on either engine. DuckDB gives a function's first profiled line, and
    /// knows no files, modules or tags.
    pub fn ask(&self, session: &Session, selection: &Selection) -> Result<Ranking> {
        let name_use = NameUse {
            focus: Focus::new(&self.focus, &self.ignore, &self.tags)
                .listing(self.by_tag.as_deref()),
            sums_inclusive: self.by == Charge::Inclusive && !self.lists_stacks,
            ..NameUse::default()
        };
        session.with_question(
            QuestionRuns::Sum(selection),
            self.measure,
            &name_use,
            |mut question| {
                let (subject, (costs, pass_throughs)) = if let Some(key) = &self.by_tag {
                    (RowSubject::Tag(key), (self.rank_tag_values(&question, key)?, Vec::new()))
                } else if self.lists_stacks {
                    (RowSubject::Path, (self.rank_stacks(&question)?, Vec::new()))
                } else {
                    (RowSubject::Charged(self.by), self.rank_charged(&question)?)
                };
                if costs.is_empty() && question.keeps_nothing(question.newest())? {
                    question.about.warn([name_use.focus.keeps_nothing("these runs")]);
                }
                let table = answers::top(&costs, subject, question.measure);
                Ok(Ranking { about: question.about, costs, table, pass_throughs })
            },
        )
    }

    fn row_limit(&self) -> usize {
        self.limit.unwrap_or(usize::MAX)
    }

    fn highest(
        &self,
        question: &Question<'_>,
        sums: impl IntoIterator<Item = (String, u64)>,
    ) -> Result<Vec<Cost>> {
        let scale = AmountScale::new(question)?;
        let mut costs = Vec::from_iter(sums.into_iter().map(|(name, sum)| scale.cost(name, sum)));
        costs.sort_by_key(|cost| Reverse(cost.amount));
        costs.truncate(self.row_limit());
        Ok(costs)
    }

    fn rank_tag_values(&self, question: &Question<'_>, key: &str) -> Result<Vec<Cost>> {
        let sums = stacks::of_question(question, &Progress::default())?.sums_by_tag(key);
        self.highest(question, sums.into_iter().map(|(value, sums)| (value, sums[NEW])))
    }

    /// Ranks functions, files or modules. Also gives [`Ranking::pass_throughs`].
    fn rank_charged(&self, question: &Question<'_>) -> Result<(Vec<Cost>, Vec<String>)> {
        let is_filtered = question.has_focus();
        let needs_stacks = is_filtered || !self.by.is_to_functions();
        let kept = needs_stacks
            .then(|| stacks::of_question(question, &Progress::default()))
            .transpose()?;
        let mut sums = BTreeMap::new();
        if let Some(table) = &kept {
            let found = sums_by_name(question, table, self.by)?;
            sums.extend(found.into_iter().map(|(name, sums)| (name, sums[NEW])));
        } else {
            let found = question.costs(question.newest(), self.by)?;
            sums.extend(found.into_iter().map(|(name, cost)| (name, cost.sum)));
        }
        let hides_start_up = self.hides_start_up && self.by == Charge::Inclusive;
        sums.retain(|name, sum| *sum > 0 && !(hides_start_up && is_start_up(name)));

        let mut costs = self.highest(question, sums)?;
        if self.by == Charge::File {
            costs.iter_mut().for_each(|cost| cost.file = Some(cost.name.clone()));
        }
        if !self.by.is_to_functions() || question.measure.kind() == Kind::Counter {
            return Ok((costs, Vec::new()));
        }

        let mut pass_throughs = Vec::new();
        if question.has_warehouse() {
            let table = kept.map_or_else(|| self.stacks_for_lines(question, &costs), Ok)?;
            set_heaviest_lines(question, &table, self.by, &mut costs)?;
            if self.by == Charge::Owner && question.measure.kind() == Kind::Heap && !is_filtered {
                pass_throughs = pass_through::find(&table);
            }
        }
        set_first_lines(question, &mut costs)?;
        Ok((costs, pass_throughs))
    }

    fn stacks_for_lines(&self, question: &Question<'_>, costs: &[Cost]) -> Result<StackTable> {
        let latest = latest_runs(question)?;
        if self.by == Charge::Inclusive || question.measure.kind() == Kind::Heap {
            return stacks::of_runs(question, &[latest], &Progress::default());
        }
        stacks::charged_to(question, latest, &Vec::from_iter(costs.iter().map(|it| &*it.name)))
    }

    /// Ranks single stacks, or the contexts of sample runs.
    fn rank_stacks(&self, question: &Question<'_>) -> Result<Vec<Cost>> {
        let table = stacks::of_question(question, &Progress::default())?;
        let scale = AmountScale::new(question)?;
        let mut groups = stack_groups(question, &table);
        groups.sort_unstable_by_key(|(_, sum)| Reverse(*sum));
        // Ids break ties, so every stack as heavy as the last one listed needs its id.
        if let Some(least) = groups.get(self.row_limit()).map(|(_, sum)| scale.amount(*sum)) {
            groups.retain(|(_, sum)| scale.amount(*sum) >= least);
        }
        let mut ranked = Vec::new();
        for (row, sum) in groups {
            let id = match table.origins[row] {
                StackOrigin::Key(key) => question.read(|db| heap::stacks::id(db, key))?,
                StackOrigin::Id(id) => StackId(id).to_string(),
            };
            ranked.push((Reverse(scale.amount(sum)), id, row, sum));
        }
        ranked.sort_unstable();
        ranked.truncate(self.row_limit());

        let rows = Vec::from_iter(ranked.iter().map(|(_, _, row, _)| *row));
        let mut costs = Vec::new();
        let mut owners = Vec::new();
        for (_, id, row, sum) in ranked {
            let stack = &table.stacks[row];
            let cost = scale.cost(table.path_to_owner(stack, CALLERS), sum);
            costs.push(Cost { stack_id: Some(id), ..cost });
            owners.push(table.owner(stack));
        }
        set_lines_of_frames(question, &table, &owners, &mut costs)?;
        if self.tells_stacks_apart {
            look_alikes::tell_apart(question, &table, &rows, &mut costs)?;
        }
        Ok(costs)
    }
}

/// Turns a sum over the runs into an amount and a share.
struct AmountScale {
    divisors: Divisors,
    /// Of all stacks, whatever the filters keep.
    total: i64,
}

impl AmountScale {
    fn new(question: &Question<'_>) -> Result<Self> {
        let totals = question.whole_totals(question.newest())?;
        Ok(Self {
            divisors: question.divisors(),
            total: clamped(totals.into_values().fold(0, u64::saturating_add)),
        })
    }

    fn amount(&self, sum: u64) -> i64 {
        self.divisors.amounts([0, sum])[NEW]
    }

    fn cost(&self, name: String, sum: u64) -> Cost {
        let share = percentage(clamped(sum), self.total);
        Cost { name, amount: self.amount(sum), share, file: None, line: None, stack_id: None }
    }
}

/// The rows of the table that are listed as one stack, each as the row to show and their sum.
fn stack_groups(question: &Question<'_>, table: &StackTable) -> Vec<(usize, u64)> {
    fn group_by<K: Eq + std::hash::Hash, R: Ord>(
        table: &StackTable,
        key: impl Fn(usize) -> K,
        preference: impl Fn(usize) -> R,
    ) -> Vec<(usize, u64)> {
        let mut groups = FxHashMap::<K, (usize, u64)>::default();
        for (row, sums) in table.sums().iter().enumerate() {
            let (shown, sum) = groups.entry(key(row)).or_insert((row, 0));
            *sum = sum.saturating_add(sums[NEW]);
            if preference(row) > preference(*shown) {
                *shown = row;
            }
        }
        groups.into_values().collect()
    }
    let builds = question.newest().distinct(|run| &run.build_id).len();
    if question.measure.kind() == Kind::Heap && builds > 1 {
        // A rebuild gives stacks new ids, so those with one path and one line in their owner add
        // up. The newest is shown.
        let path_id = table.path_ids(|_| true);
        let key = |row: usize| (path_id(&table.stacks[row]), table.owner(&table.stacks[row]));
        return group_by(table, key, |row| table.origins[row]);
    }
    // The lines of a sample context add up, and the heaviest is shown.
    group_by(table, |row| table.origins[row], |row| table.sums()[row])
}

fn latest_runs(question: &Question<'_>) -> Result<Selected> {
    let counts = question.read(lookup::stack_counts)?;
    let most = match question.measure.kind() {
        Kind::Sample => MOST_CONTEXTS_FOR_LINES,
        _ => MOST_STACKS_FOR_LINES,
    };
    let mut latest = Selected::default();
    let mut stack_count = 0;
    for run in question.newest().runs.iter().rev() {
        stack_count += counts.get(&run.id).unwrap_or(&0);
        if stack_count > most && !latest.runs.is_empty() {
            break;
        }
        latest.runs.push(run.clone());
    }
    latest.runs.reverse();
    Ok(latest)
}

fn set_place(cost: &mut Cost, places: &SourcePlaces, frame: StackFrame) {
    if let Some(place) = places.of_frame(frame) {
        cost.file = Some(places.files[place.file].recorded.clone());
        cost.line = place.line.map(i64::from);
    }
}

/// Gives each function that is in `table` the line that bears most of its cost.
fn set_heaviest_lines(
    question: &Question<'_>,
    table: &StackTable,
    by: Charge,
    costs: &mut [Cost],
) -> Result<()> {
    let names = table.functions.iter().map(|function| function.name.as_str());
    let indexes = FxHashMap::<&str, u32>::from_iter(names.zip(0..));
    let listed = Vec::from_iter(costs.iter().map(|cost| indexes.get(cost.name.as_str()).copied()));
    let places =
        question.read(|db| SourcePlaces::of(db, table, listed.iter().flatten().copied()))?;

    let is_placed = |frame: &StackFrame| places.of_frame(*frame).is_some();
    let mut frames = if by == Charge::Inclusive {
        let frames: IndexSet<_> =
            table.callsites.items().iter().copied().filter(is_placed).collect();
        let sums = table.inclusive_sums(frames.len(), |frame| frames.get_index_of(&frame));
        Vec::from_iter(frames.into_iter().zip(sums))
    } else {
        let sums = table.sums_by_frame(by).into_iter();
        sums.filter_map(|(frame, sums)| Some((frame.filter(is_placed)?, sums))).collect()
    };
    frames.retain(|(_, sums)| sums[NEW] > 0);
    // The last frame of a function wins. A known line beats a heavier one that the compiler made up.
    frames.sort_by_key(|(frame, sums)| {
        let has_line = places.of_frame(*frame).is_some_and(|place| place.line.is_some());
        (has_line, sums[NEW], Reverse(frame.line_offset))
    });
    let heaviest =
        FxHashMap::from_iter(frames.into_iter().map(|(frame, _)| (frame.function, frame)));
    for (cost, function) in costs.iter_mut().zip(listed) {
        if let Some(frame) = function.and_then(|function| heaviest.get(&function)) {
            set_place(cost, &places, *frame);
        }
    }
    Ok(())
}

/// Gives each function that has no place yet its first profiled line.
fn set_first_lines(question: &Question<'_>, costs: &mut [Cost]) -> Result<()> {
    let unplaced = costs.iter().filter(|cost| cost.file.is_none());
    let lines = question.known_lines(unplaced.map(|cost| cost.name.as_str()).collect())?;
    for cost in costs {
        if let Some(first) = lines.get(&cost.name).and_then(|lines| lines.first()) {
            cost.file.clone_from(&first.file);
            cost.line = first.line;
        }
    }
    Ok(())
}

/// Gives each cost the place of its frame in `frames`.
fn set_lines_of_frames(
    question: &Question<'_>,
    table: &StackTable,
    frames: &[Option<StackFrame>],
    costs: &mut [Cost],
) -> Result<()> {
    let functions = frames.iter().flatten().map(|frame| frame.function);
    let placed = costs.iter_mut().zip(frames).filter_map(|(cost, frame)| Some((cost, (*frame)?)));
    if question.has_warehouse() {
        let places = question.read(|db| SourcePlaces::of(db, table, functions))?;
        placed.for_each(|(cost, frame)| set_place(cost, &places, frame));
        return Ok(());
    }
    let lines = question.known_lines(functions.map(|function| table.name(function)).collect())?;
    for (cost, frame) in placed {
        let mut known = lines.get(table.name(frame.function)).into_iter().flatten();
        if let Some(same) = known.find(|it| it.line_offset == frame.line_offset.map(i64::from)) {
            cost.file.clone_from(&same.file);
            cost.line = same.line;
        }
    }
    Ok(())
}
