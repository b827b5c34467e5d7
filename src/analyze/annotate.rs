//! Source lines with what each of them costs.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};

use super::pairs::with_baseline;
use crate::base::progress::Progress;
use crate::error::{Error, ErrorKind, Result, Warning};
use crate::model::answers::{AnnotatedLine, LineCost};
use crate::model::costs::add;
use crate::model::debug_info::normalized_path;
use crate::model::kind::Kind;
use crate::model::measure::Measure;
use crate::model::runs::selection::Selection;
use crate::model::stacks::{Divisors, SideSums, StackFrame, StackTable};
use crate::query::question::{Question, lacks_in_counter_runs};
use crate::query::rows::Table;
use crate::query::{Answered, Session};
use crate::render::answers::SourceListing;
use crate::sum::stacks::{
    self,
    places::{SourcePlace, SourcePlaces},
};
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
    /// By default bytes, or live bytes if the runs lack those, or the default of sample runs.
    pub measure: Option<Measure>,
    /// Count only the samples with these tags, as for [`Top::tags`](crate::Top::tags).
    pub tags: Vec<(String, String)>,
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
            tags: Vec::new(),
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
    #[serde(skip)]
    listing: SourceListing,
}

impl Annotated {
    /// The lines as `memprof-db annotate` shows them to people, with marks for those left out.
    pub fn table_for_people(&self) -> Table {
        self.listing.table_for_people()
    }
}

/// The text of a source file, which is listed once for all the builds that agree on it.
struct FileText {
    path: String,
    /// The latest run of those builds.
    run_id: i64,
    /// Empty if the text was not found.
    lines: Vec<String>,
    /// Indexes into [`SourcePlaces::files`].
    files: Vec<usize>,
}

/// The index of a [`FileText`], and a line in it.
type ListedLine = (usize, Option<u32>);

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
        let baseline = self.baseline.as_ref();
        with_baseline(&session, self.measure, baseline, &self.runs, &self.tags, |mut question| {
            let listing = self.listing(&mut question, subject, &sources)?;
            Ok(Annotated { about: question.about, table: listing.table(), listing })
        })
    }

    fn listing(
        &self,
        question: &mut Question<'_>,
        typed: &str,
        sources: &Sources,
    ) -> Result<SourceListing> {
        if question.measure.kind() == Kind::Counter {
            return Err(lacks_in_counter_runs("source lines"));
        }
        let stacks = stacks::of_question(question, &Progress::default())?;
        let places = question.read(|db| SourcePlaces::of_all(db, &stacks))?;
        let subject = Subject::find(question, &stacks, &places, typed)?;
        let frames = subject.frames(&stacks, &places);
        let functions = BTreeSet::from_iter(frames.keys().map(|frame| frame.function));
        let selections = &question.about.selections;
        let files = places.profiled_files(&stacks, selections, functions.iter().copied());
        let (texts, mut warnings) = file_texts(&files, frames.values(), sources)?;
        let costs = costs(&stacks, &frames, &texts, question.divisors());

        let mut lines = Vec::new();
        for (index, text) in texts.iter().enumerate() {
            let costly = costs.keys().filter(|(file, _)| *file == index).map(|(_, line)| *line);
            let starts =
                subject.functions().iter().filter_map(|function| places.of_function(*function));
            let starts = starts.filter(|start| text.files.contains(&start.file));
            let first_lines = starts.filter_map(|start| start.line).collect();
            let shown = self.shown(costly.collect(), &first_lines, text.lines.len() as u32);
            lines.extend(shown.into_iter().map(|line| AnnotatedLine {
                file: text.path.clone(),
                run_id: text.run_id,
                line,
                text: line.and_then(|line| text.lines.get(line as usize - 1)).cloned(),
                cost: costs.get(&(index, line)).copied(),
            }));
        }
        if functions.iter().any(|function| stacks.functions[*function as usize].has_guessed_lines) {
            warnings.push(Warning::new(
                "the runs are of several builds, so where an older one's costs belong is a guess",
                "for certainty, annotate the runs of one build, with its sources",
            ));
        }
        question.about.warn(warnings);
        Ok(SourceListing {
            lines,
            measure: question.measure,
            has_baseline: self.baseline.is_some(),
            has_versions: texts.windows(2).any(|pair| pair[0].path == pair[1].path),
        })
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
    fn find(
        question: &Question<'_>,
        stacks: &StackTable,
        places: &SourcePlaces,
        typed: &str,
    ) -> Result<Self> {
        let wanted = normalized_path(typed);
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
        let names = question.functions(typed).map_err(|error| {
            if Path::new(typed).extension().is_none() || typed.contains(['(', ':']) {
                return error;
            }
            let problem = format!("the runs have no cost in a file or function `{typed}`");
            Error::argument(problem, "a ranking by `Charge::File` lists files")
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
    fn frames(
        &self,
        stacks: &StackTable,
        places: &SourcePlaces,
    ) -> BTreeMap<StackFrame, SourcePlace> {
        let paths = Vec::from_iter(places.files.iter().map(|file| file.path()));
        let has = |(frame, place): &(StackFrame, SourcePlace)| match self {
            Self::Functions(functions) => functions.contains(&frame.function),
            Self::File(path) => paths[place.file] == *path,
        };
        let mut is_used = vec![false; stacks.callsites.len()];
        stacks.stacks.items().iter().for_each(|&callsite| is_used[callsite as usize] = true);
        let used = stacks.callsites.iter().zip(is_used).filter(|(_, is_used)| *is_used);
        let frames = used.flat_map(|(callsite, _)| callsite);
        frames.filter_map(|frame| Some((*frame, places.of_frame(*frame)?))).filter(has).collect()
    }
}

/// The texts of the files that `places` are in, by path and then from the latest back. A function
/// that later builds lack has the lines of its own build, so it needs the text of that build.
fn file_texts<'a>(
    files: &[ProfiledFile],
    places: impl Iterator<Item = &'a SourcePlace>,
    sources: &Sources,
) -> Result<(Vec<FileText>, Vec<Warning>)> {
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
    let texts = by_text.into_iter().map(|((path, lines, _), indexes)| FileText {
        path,
        run_id: files[indexes[0]].run_id,
        lines,
        files: indexes,
    });
    Ok((texts.collect(), warnings))
}

fn costs(
    stacks: &StackTable,
    frames: &BTreeMap<StackFrame, SourcePlace>,
    texts: &[FileText],
    divisors: Divisors,
) -> BTreeMap<ListedLine, LineCost> {
    let mut lines = IndexSet::<ListedLine>::new();
    let mut line_of_frame = BTreeMap::<StackFrame, usize>::new();
    for (frame, place) in frames {
        if let Some(listing) = texts.iter().position(|it| it.files.contains(&place.file)) {
            line_of_frame.insert(*frame, lines.insert_full((listing, place.line)).0);
        }
    }
    let line_of = |frame: StackFrame| line_of_frame.get(&frame).copied();
    let inclusive = stacks.inclusive_sums(lines.len(), line_of);
    let mut own = vec![SideSums::default(); lines.len()];
    for (stack, sums) in stacks.iter() {
        let of_owner = stacks.owner(stack).and_then(line_of);
        let of_leaf = stacks.leaf(stack).and_then(line_of).filter(|line| Some(*line) != of_owner);
        for line in of_owner.into_iter().chain(of_leaf) {
            add(&mut own[line], sums);
        }
    }
    let costs = lines.into_iter().zip(own).zip(inclusive);
    let costly = costs.filter(|(_, inclusive)| *inclusive != SideSums::default());
    let cost = |own, inclusive| LineCost {
        own: divisors.amounts(own),
        inclusive: divisors.amounts(inclusive),
    };
    costly.map(|((line, own), inclusive)| (line, cost(own, inclusive))).collect()
}
