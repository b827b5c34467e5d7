//! Source lines with what each of them costs.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};

use super::answer::{Answer, load_stacks};
use super::pairs::with_sides;
use crate::error::{Error, ErrorKind, Result, Warning};
use crate::model::measure::Measure;
use crate::model::paths::normalized;
use crate::model::runs::selection::Selection;
use crate::query::rows::{Table, Value};
use crate::query::{Answered, Session};
use crate::sum::call_stacks::places::{Place, Places};
use crate::sum::call_stacks::{CallStacks, Frame, Sums, add};
use crate::symbolize::find::sources::{ProfiledFile, Sources};
use crate::warehouse::Warehouse;

/// How to annotate source lines. Start from `default()` and set what differs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Annotate {
    /// The runs to show.
    pub runs: Selection,
    /// Earlier runs to compare them with. Each side is then a mean per run.
    pub baseline: Option<Selection>,
    /// By default bytes, or live bytes if the runs lack those, or samples.
    pub measure: Option<Measure>,
    /// Folders to find sources or their git checkout in, before the recorded paths and debuginfod.
    pub source_folders: Vec<PathBuf>,
    /// How many lines to show around those with a cost. By default 3.
    pub context: u32,
}

impl Default for Annotate {
    fn default() -> Self {
        Self {
            runs: Selection::default(),
            baseline: None,
            measure: None,
            source_folders: Vec::new(),
            context: 3,
        }
    }
}

/// The answer to [`Annotate`].
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Annotated {
    /// The runs, the measure, and any warnings, such as of a file that does not match the build.
    pub about: Answered,
    /// A row for each line, with the columns of `memprof-db annotate`. A row without a line has
    /// the costs of code that is on none.
    pub table: Table,
}

/// The text of a source file, which is listed once for all the builds that agree on it.
struct Listing {
    path: String,
    /// The latest run of those builds.
    run_id: i64,
    /// Empty if the text was not found.
    lines: Vec<String>,
    /// Indexes into [`Places::files`].
    files: Vec<usize>,
}

/// The index of a [`Listing`], and a line in it.
type Line = (usize, Option<u32>);

#[derive(Clone, Copy, Default)]
struct Cost {
    /// Of the stacks whose owner or leaf is on the line.
    own: Sums,
    inclusive: Sums,
}

/// What is annotated.
enum Subject {
    /// All that go by the name, such as overloads.
    Functions(Vec<u32>),
    File(String),
}

impl Annotate {
    /// `subject` names a function, or a source file by the end of its path.
    pub fn run(&self, warehouse: &Warehouse, subject: &str) -> Result<Annotated> {
        let sources = Sources::anywhere(&self.source_folders)?;
        let session = Session::new(warehouse)?;
        let answer =
            with_sides(&session, self.measure, self.baseline.as_ref(), &self.runs, |question| {
                let stacks = load_stacks(&question)?;
                let places = question.read(|db| Places::of_all(db, &stacks))?;
                let subject = Subject::find(&session, &stacks, &places, subject)?;
                self.answer(question.about, &stacks, &places, &subject, &sources)
            })?;
        Ok(Annotated { table: answer.table_by_measure(), about: answer.about })
    }

    fn answer(
        &self,
        mut about: Answered,
        stacks: &CallStacks,
        places: &Places,
        subject: &Subject,
        sources: &Sources,
    ) -> Result<Answer> {
        let frames = subject.frames(stacks, places);
        let functions = BTreeSet::from_iter(frames.keys().map(|frame| frame.function));
        let files = places.profiled_files(stacks, &about.selections, functions.iter().copied());
        let (listings, mut warnings) = listings(&files, frames.values(), sources)?;
        let costs = costs(stacks, &frames, &listings);
        let mut columns = vec!["file", "line", "own_amount", "inclusive_amount"];
        if self.baseline.is_some() {
            columns.extend(["change_own_amount", "change_inclusive_amount"]);
        }
        let cost_cells = |cost: Option<&Cost>| {
            let amounts =
                cost.map(|cost| [cost.own, cost.inclusive].map(|sums| stacks.amounts(sums)));
            let numbers =
                amounts.map(|[own, all]| [own[1], all[1], own[1] - own[0], all[1] - all[0]]);
            let cells = (0..columns.len() - 2).map(move |at| numbers.map(|numbers| numbers[at]));
            cells.map(|cell| cell.map_or(Value::Null, Value::Integer))
        };
        let has_versions = listings.windows(2).any(|pair| pair[0].path == pair[1].path);
        let mut rows = Vec::new();
        for (index, listing) in listings.iter().enumerate() {
            let costly =
                BTreeSet::from_iter(costs.keys().filter(|it| it.0 == index).map(|it| it.1));
            let starts =
                subject.functions().iter().filter_map(|function| places.of_function(*function));
            let starts = starts.filter(|start| listing.files.contains(&start.file));
            let first_lines = starts.filter_map(|start| start.line).collect();
            for line in self.shown(costly, &first_lines, listing.lines.len() as u32) {
                let text = line.and_then(|line| listing.lines.get(line as usize - 1));
                let mut row = vec![
                    Value::Text(listing.path.clone()),
                    line.map_or(Value::Null, |line| Value::Integer(line.into())),
                ];
                row.extend(cost_cells(costs.get(&(index, line))));
                row.extend(has_versions.then_some(Value::Integer(listing.run_id)));
                row.push(text.cloned().map_or(Value::Null, Value::Text));
                rows.push(row);
            }
        }
        if functions.iter().any(|function| stacks.functions[*function as usize].has_guessed_lines) {
            warnings.push(Warning::new(
                "the runs are of several builds, so where an older one's costs belong is a guess",
                "for certainty, annotate the runs of one build, with its sources",
            ));
        }
        if let Some(side) = about.selections.last_mut() {
            side.warnings.extend(warnings);
        }
        columns.extend(has_versions.then_some("run_id"));
        columns.push("source");
        Ok(Answer { table: Table::new(&columns, rows), about })
    }

    /// The lines with a cost, those around them that the file has, and a function's first.
    fn shown(
        &self,
        costly: BTreeSet<Option<u32>>,
        first_lines: &BTreeSet<u32>,
        file_lines: u32,
    ) -> BTreeSet<Option<u32>> {
        let mut shown = costly.clone();
        for line in costly.into_iter().flatten() {
            let first_line = first_lines.range(..=line).next_back().unwrap_or(&1);
            let start = line.saturating_sub(self.context).max(*first_line);
            shown.extend((start..=line.saturating_add(self.context).min(file_lines)).map(Some));
        }
        shown.extend(first_lines.range(..=file_lines).copied().map(Some));
        shown
    }
}

impl Subject {
    fn find(session: &Session, stacks: &CallStacks, places: &Places, typed: &str) -> Result<Self> {
        let wanted = normalized(typed);
        let paths = BTreeSet::from_iter(places.files.iter().map(|file| file.path()));
        // A build may have recorded more of the path than was typed, or less.
        let fits = |path: &&String| {
            Path::new(path).ends_with(&wanted) || Path::new(&wanted).ends_with(path)
        };
        let fitting = paths.get(&wanted).map_or_else(
            || paths.iter().filter(fits).cloned().collect(),
            |exact| vec![exact.clone()],
        );
        match &fitting[..] {
            [] => {}
            [path] => return Ok(Self::File(path.clone())),
            [first, second, ..] => {
                let problem = format!("{} source files are called `{typed}`", fitting.len());
                return Err(Error::argument(
                    problem,
                    format!("choose one, such as {first} or {second}"),
                ));
            }
        }
        let names = session.functions(typed).map_err(|error| {
            if Path::new(typed).extension().is_none() || typed.contains(['(', ':']) {
                return error;
            }
            let problem = format!("the runs have no cost in a file or function `{typed}`");
            Error::argument(problem, "`memprof-db top --by file` lists files")
        })?;
        let functions = Vec::from_iter(names.iter().filter_map(|name| stacks.function_named(name)));
        if functions.is_empty() {
            let problem = format!("the selected runs have no cost in `{typed}`");
            return Err(Error::refused(
                ErrorKind::Selection,
                problem,
                "choose other runs, or another measure",
            ));
        }
        if functions.iter().all(|function| places.of_function(*function).is_none()) {
            let problem = format!("the runs do not say where `{typed}` is in the source");
            return Err(Error::refused(
                ErrorKind::Binary,
                problem,
                "build with -g, and ingest the profile with that binary",
            ));
        }
        Ok(Self::Functions(functions))
    }

    fn functions(&self) -> &[u32] {
        if let Self::Functions(functions) = self { functions } else { &[] }
    }

    /// Its frames in the stacks that have a cost, each with its place.
    fn frames(&self, stacks: &CallStacks, places: &Places) -> BTreeMap<Frame, Place> {
        let paths = Vec::from_iter(places.files.iter().map(|file| file.path()));
        let has = |(frame, place): &(Frame, Place)| match self {
            Self::Functions(functions) => functions.contains(&frame.function),
            Self::File(path) => paths[place.file] == *path,
        };
        let mut is_used = vec![false; stacks.chains.len()];
        stacks.stacks.items().iter().for_each(|&chain| is_used[chain as usize] = true);
        let used = stacks.chains.iter().zip(is_used).filter(|(_, is_used)| *is_used);
        let frames = used.flat_map(|(chain, _)| chain);
        frames.filter_map(|frame| Some((*frame, places.of_frame(*frame)?))).filter(has).collect()
    }
}

/// The texts of the files that `places` are in, by path and then from the latest back. A function
/// that later builds lack has the lines of its own build, so it needs the text of that build.
fn listings<'a>(
    files: &[ProfiledFile],
    places: impl Iterator<Item = &'a Place>,
    sources: &Sources,
) -> Result<(Vec<Listing>, Vec<Warning>)> {
    let mut wanted = Vec::from_iter(BTreeSet::from_iter(places.map(|place| place.file)));
    wanted.sort_by_cached_key(|&index| {
        let ProfiledFile { file, is_superseded, run_id, .. } = &files[index];
        (file.path(), *is_superseded, Reverse(*run_id))
    });
    let mut warnings = Vec::new();
    let mut by_text = IndexMap::<_, Vec<usize>>::new();
    for index in wanted {
        let file = &files[index].file;
        let source = sources.find(&files[index])?;
        warnings.extend(source.warning.filter(|warning| !warnings.contains(warning)));
        // Without a text, only a checksum can tell that two builds have the same lines.
        let version = source.lines.is_empty().then(|| file.md5.as_ref().unwrap_or(&file.build_id));
        by_text.entry((file.path(), source.lines, version)).or_default().push(index);
    }
    let listings = by_text.into_iter().map(|((path, lines, _), indexes)| Listing {
        path,
        run_id: files[indexes[0]].run_id,
        lines,
        files: indexes,
    });
    Ok((listings.collect(), warnings))
}

fn costs(
    stacks: &CallStacks,
    frames: &BTreeMap<Frame, Place>,
    listings: &[Listing],
) -> BTreeMap<Line, Cost> {
    let mut lines = IndexSet::<Line>::new();
    let mut line_of_frame = BTreeMap::<Frame, usize>::new();
    for (frame, place) in frames {
        if let Some(listing) = listings.iter().position(|it| it.files.contains(&place.file)) {
            line_of_frame.insert(*frame, lines.insert_full((listing, place.line)).0);
        }
    }
    let line_of = |frame: Frame| line_of_frame.get(&frame).copied();
    let inclusive = stacks.inclusive_sums(lines.len(), line_of).into_iter();
    let mut costs =
        Vec::from_iter(inclusive.map(|inclusive| Cost { inclusive, ..Cost::default() }));
    for (stack, sums) in stacks.iter() {
        let of_owner = stacks.owner(stack).and_then(line_of);
        let of_leaf = stacks.leaf(stack).and_then(line_of).filter(|line| Some(*line) != of_owner);
        for line in of_owner.into_iter().chain(of_leaf) {
            add(&mut costs[line].own, sums);
        }
    }
    lines.into_iter().zip(costs).filter(|(_, cost)| cost.inclusive != Sums::default()).collect()
}
