//! What the page of the report and the explorer knows about one or two selections. It gets every
//! stack, so that no detail is out of reach.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::ZlibEncoder;
use indexmap::IndexMap;
use rusqlite::Connection;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::pairs::with_baseline;
use super::trend::Trend;
use crate::base::chain_stacks::ChainStacks;
use crate::base::progress::Progress;
use crate::error::{Error, Result, Warning};
use crate::model::answers::Point;
use crate::model::costs::add;
use crate::model::debug_info::SourceFile;
use crate::model::heap::mib::{Field, FieldSet, Mib};
use crate::model::heap::mib_list::MibList;
use crate::model::kind::Kind;
use crate::model::measure::Measure;
use crate::model::runs::run_ids::id_ranges;
use crate::model::runs::selection::{Selected, Selection};
use crate::model::runs::selector::{RunWithId, latest_first};
use crate::model::sample::amounts::Tags;
use crate::model::sample::tags::Tag;
use crate::model::stacks::{Divisors, StackTable};
use crate::names::short_name;
use crate::names::start_up::is_start_up;
use crate::pgo::hints::classes::{Class, HintRules};
use crate::pgo::hints::fit::fit;
use crate::query::named::Query;
use crate::query::question::Question;
use crate::query::rows::{Table, Value};
use crate::query::{Answered, Arguments, Session};
use crate::sum::stacks::{self, places::SourcePlaces};
use crate::symbolize::find::sources::ProfiledFile;
use crate::warehouse::lookup::{self, CLASS_FIELDS};

/// The class `Profile` in `render/page/stacks.js` reads this.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PageProfile {
    #[serde(skip)]
    pub about: Answered,
    /// The source files that the page may ask for, by their names in `sources`.
    #[serde(skip)]
    pub source_files: BTreeMap<String, ProfiledFile>,
    programs: Vec<String>,
    /// Says which runs these are.
    subject: String,
    /// What else the reader must know about their figures.
    remarks: Vec<String>,
    measure: Measure,
    unit: &'static str,
    kind: &'static str,
    caveat: Option<&'static str>,
    warnings: Vec<Warning>,
    is_differential: bool,
    divisors: Divisors,
    /// Headline figures, each after its caption.
    facts: Vec<[String; 2]>,
    functions: Vec<PageFunction>,
    /// The path of each source file.
    files: Vec<String>,
    /// The same, followed by its run if a later build has the file too.
    sources: Vec<String>,
    /// Three numbers for each frame of each callsite, outermost first: its function, its file
    /// counted from 1, and its line. 0 is unknown.
    frames: Vec<u32>,
    chain_lengths: Vec<usize>,
    /// As [`pack`] gives them.
    stacks: String,
    /// In the same way, an index into `tag_sets` for each stack of sample runs.
    stack_tags: String,
    tag_sets: Vec<Tags>,
    timeline: Option<PageTimeline>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PageFunction {
    name: String,
    /// The shortest form that tells it from the others.
    short: String,
    /// The shortest form of all.
    bare: Option<String>,
    has_guessed_lines: bool,
    is_wrapper: bool,
    is_start_up: bool,
    module: String,
    first_line: Option<u32>,
}

/// The heap over time in one run.
#[derive(Serialize)]
struct PageTimeline {
    run: i64,
    rows: Vec<Vec<Value>>,
}

impl PageProfile {
    pub fn load(
        session: &Session,
        measure: Option<Measure>,
        baseline: Option<&Selection>,
        runs: &Selection,
        tags: &[Tag],
        progress: &Progress,
    ) -> Result<Self> {
        with_baseline(session, measure, baseline, runs, tags, |it| Self::of(it, tags, progress))
    }

    /// The names in `source_files` of the files with the program's own code, as opposed to that of
    /// its libraries.
    pub fn program_sources(&self) -> BTreeSet<&str> {
        let own_source = |&[function, file, _]: &[u32; 3]| {
            let function = &self.functions[function as usize];
            let source = self.sources[file.checked_sub(1)? as usize].as_str();
            let is_library =
                function.is_wrapper || function.is_start_up || source.starts_with("/usr/include/");
            (!is_library).then_some(source)
        };
        self.frames.as_chunks().0.iter().filter_map(own_source).collect()
    }

    fn of(question: Question<'_>, tags: &[Tag], progress: &Progress) -> Result<Self> {
        let sides = &question.about.selections;
        let measure = question.measure;
        let stacks = stacks::of_question(&question, progress)?;
        let mut packed = Ok(Default::default());
        let mut short_names = BTreeMap::new();
        let (places, facts) = rayon::in_place_scope(|scope| {
            scope.spawn(|_| packed = pack(&stacks));
            scope.spawn(|_| {
                short_names =
                    short_name::distinct(stacks.functions.iter().map(|it| it.name.as_str()))
            });
            question.read(|db| Ok((SourcePlaces::of_all(db, &stacks)?, facts(db, &question)?)))
        })?;

        let functions = (0..).zip(&stacks.functions).map(|(index, function)| PageFunction {
            name: function.name.clone(),
            short: short_names[function.name.as_str()].clone(),
            bare: short_name::forms(&function.name).next(),
            has_guessed_lines: function.has_guessed_lines,
            is_wrapper: function.is_wrapper,
            is_start_up: is_start_up(&function.name),
            module: places.module(index).to_owned(),
            first_line: places.of_function(index).and_then(|place| place.line),
        });
        let files = places.profiled_files(&stacks, sides, 0..stacks.functions.len() as u32);
        let sources = Vec::from_iter(files.iter().map(source_name));
        let mut frames = Vec::new();
        for frame in stacks.callsites.iter().flat_map(|frames| frames.iter().rev()) {
            let place = places.of_frame(*frame);
            let line = place.and_then(|place| place.line).unwrap_or(0);
            frames.extend([frame.function, place.map_or(0, |place| place.file as u32 + 1), line]);
        }
        let programs = question.newest().distinct(|run| &run.program);
        let [packed_stacks, stack_tags] = packed.map_err(Error::output)?;
        let mut remarks = Vec::from_iter(precision(sides).map(str::to_owned));
        if !tags.is_empty() {
            let tags = Vec::from_iter(tags.iter().map(|(key, value)| format!("{key}={value}")));
            remarks.push(format!("only the samples with {} count", tags.join(", ")));
        }
        Ok(Self {
            source_files: sources.iter().cloned().zip(files).collect(),
            programs: programs.into_iter().map(str::to_owned).collect(),
            subject: subject(sides),
            remarks,
            measure,
            unit: measure.unit().name(),
            kind: measure.kind().name(),
            caveat: measure.caveat(),
            warnings: sides.iter().flat_map(Selected::warnings).cloned().collect(),
            is_differential: sides.len() > 1,
            divisors: question.divisors(),
            facts,
            functions: functions.collect(),
            files: places.files.iter().map(SourceFile::path).collect(),
            sources,
            frames,
            chain_lengths: stacks.callsites.iter().map(<[_]>::len).collect(),
            stacks: packed_stacks,
            stack_tags,
            tag_sets: used_tag_sets(&stacks),
            timeline: timeline(&question)?,
            about: question.about,
        })
    }
}

/// A set that no stack has any longer is emptied, so that a narrowed report does not give it away.
fn used_tag_sets(stacks: &StackTable) -> Vec<Tags> {
    let mut sets = vec![None; stacks.tag_sets.len()];
    for &set in &stacks.tags {
        sets[set as usize] = Some(&stacks.tag_sets[set as usize]);
    }
    sets.into_iter().map(|tags| tags.cloned().unwrap_or_default()).collect()
}

fn source_name(profiled: &ProfiledFile) -> String {
    let path = profiled.file.path();
    if profiled.is_superseded { format!("{path} of run {}", profiled.run_id) } else { path }
}

fn facts(db: &Connection, question: &Question<'_>) -> Result<Vec<[String; 2]>> {
    if question.measure.kind() != Kind::Heap {
        return Ok(Vec::new());
    }
    let share = cold_share(db, question.newest())?;
    let share = share.map_or("not measured".to_owned(), |share| format!("{share:.1}%"));
    Ok(vec![["Cold by default".to_owned(), share]])
}

/// The cold bytes at the thresholds of `flags use`, in percent, as the query `classes` gives them.
/// `None` if that was not measured.
fn cold_share(db: &Connection, selected: &Selected) -> Result<Option<f64>> {
    let mut contexts = FxHashMap::<i64, [u64; CLASS_FIELDS.len()]>::default();
    let mut could_be_cold = false;
    for run in &selected.runs {
        lookup::for_each_context(db, run.id, |context_id, mut mib| {
            could_be_cold |= CLASS_FIELDS.iter().all(|field| mib.get(*field).is_some());
            mib.assume_not_cold();
            add(contexts.entry(context_id).or_default(), CLASS_FIELDS.map(|it| mib.or_zero(it)));
        })?;
    }
    let mut mibs = MibList::new(FieldSet::of(&CLASS_FIELDS));
    for sums in contexts.into_values() {
        let mut mib = Mib::default();
        CLASS_FIELDS.into_iter().zip(sums).for_each(|(field, sum)| mib.set(field, sum));
        mibs.push(&mib);
    }
    let rules = fit(&HintRules::default(), &mibs);
    let mut bytes = 0.0;
    let mut cold_bytes = 0.0;
    for mib in (0..mibs.len()).map(|context| mibs.get(context)) {
        let size = mib.or_zero(Field::TotalSize) as f64;
        bytes += size;
        cold_bytes += if rules.class(&mib) == Class::Cold { size } else { 0.0 };
    }
    Ok((could_be_cold && bytes > 0.0).then(|| 100.0 * cold_bytes / bytes))
}

fn subject(sides: &[Selected]) -> String {
    let describe = |side: &Selected| format!("{side} ({})", id_ranges(side.run_ids()));
    sides.iter().rev().map(describe).collect::<Vec<_>>().join(" against the older ")
}

fn precision(sides: &[Selected]) -> Option<&'static str> {
    if sides.iter().any(Selected::has_estimates) {
        Some("the figures are estimates, scaled up from sampled allocations")
    } else if sides.iter().any(Selected::has_coarse_runs) {
        Some("the samples are coarse: they come without branch records")
    } else {
        None
    }
}

/// That of the latest of the newest side's runs that recorded one.
fn timeline(question: &Question<'_>) -> Result<Option<PageTimeline>> {
    for run in question.newest().run_ids().into_iter().rev() {
        let rows = question.timeline(run)?.rows;
        if !rows.is_empty() {
            return Ok(Some(PageTimeline { run, rows }));
        }
    }
    Ok(None)
}

/// Stacks in order, as LEB128 numbers, deflated, in Base64. Each has how many callsites it shares with
/// the one before, how many follow, those from the root on, and its old and its new sum. Their tags
/// are a second list.
fn pack(stacks: &StackTable) -> io::Result<[String; 2]> {
    let sorted = ChainStacks::of_leaf_first(stacks.callsites.len(), stacks.stacks.iter());
    let mut bytes = Vec::new();
    let mut tags = Vec::new();
    sorted.walk(&sorted.sorted(), |stack, shared| {
        let rest = &stacks.stacks[stack as usize];
        let rest = rest[..rest.len() - shared].iter().rev().map(|chain| u64::from(*chain));
        let counts = [shared as u64, rest.len() as u64];
        for number in counts.into_iter().chain(rest).chain(stacks.sums()[stack as usize]) {
            // Writing to memory does not fail.
            let _ = leb128::write::unsigned(&mut bytes, number);
        }
        if let Some(&set) = stacks.tags.get(stack as usize) {
            let _ = leb128::write::unsigned(&mut tags, set.into());
        }
    });
    Ok([deflate(&bytes)?, deflate(&tags)?])
}

fn deflate(bytes: &[u8]) -> io::Result<String> {
    let mut deflated = ZlibEncoder::new(Vec::new(), Compression::new(2));
    deflated.write_all(bytes)?;
    Ok(BASE64_STANDARD.encode(deflated.finish()?))
}

/// Each trend is a question of its own, so only the programs that ran last get one.
const MAX_TRENDS: usize = 24;

/// The table of some runs, and a trend for each program and kind of run among them.
#[derive(Serialize)]
pub struct PageHistory {
    runs: Table,
    /// By run. In the table they are one text, which cannot be split if a value has a comma.
    labels: BTreeMap<i64, BTreeMap<String, String>>,
    /// The one that ran last comes first.
    programs: Vec<PageProgram>,
}

/// The runs of one program by one profiler, with one default measure.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PageProgram {
    program: Option<String>,
    kind: Kind,
    profiler: Option<String>,
    measure: Option<Measure>,
    unit: Option<&'static str>,
    /// The runs of each recording.
    recordings: Vec<Vec<i64>>,
    /// The runs of its latest recording, with the last dump of each process.
    latest: Vec<i64>,
    is_running: bool,
    points: Vec<Point>,
    warnings: Vec<Warning>,
    /// Why there are no points.
    no_trend: Option<Error>,
}

impl PageHistory {
    /// `latest` and its like count only the runs that have the trend's measure.
    pub fn load(session: &Session, runs: &Selection, trend: &Trend) -> Result<Self> {
        let candidates = session.runs_for(trend.measure, &[runs])?;
        let selected = runs.resolve_among(&candidates, trend.measure.map(Measure::kind))?;
        Self::of(session, &selected, trend)
    }

    pub fn of(session: &Session, selected: &Selected, trend: &Trend) -> Result<Self> {
        let mut arguments = Arguments::default();
        arguments.select("runs", Selection::from(selected));
        let mut table = Table::default();
        session.query(&Query::named("runs")?, &arguments, &mut table)?;
        let default_measures = BTreeMap::from_iter(
            table.named_rows().filter_map(|row| row.integer("run_id").zip(row.string("measure"))),
        );

        let runs = Vec::from_iter(selected.runs.iter().map(|it| (it.id, &it.run)));
        let mut groups = IndexMap::<_, Vec<RunWithId<'_>>>::new();
        for (id, run) in latest_first(&runs).into_iter().flatten() {
            let key = (&run.program, run.kind.name(), run.profiler(), default_measures.get(&id));
            groups.entry(key).or_default().push((id, run));
        }
        let mut programs = Vec::new();
        for group in groups.values() {
            let trend = Some(trend).filter(|_| programs.len() < MAX_TRENDS);
            programs.push(PageProgram::load(session, group, trend)?);
        }
        let labels = runs.iter().map(|(id, run)| (*id, run.labels.clone())).collect();
        Ok(Self { runs: table, labels, programs })
    }
}

impl PageProgram {
    /// Runs that lack the trend's measure are followed in their own.
    fn load(session: &Session, runs: &[RunWithId<'_>], trend: Option<&Trend>) -> Result<Self> {
        let (_, run) = runs[0];
        let recordings =
            Vec::from_iter(latest_first(runs).into_iter().map(Selected::of_recordings));
        let mut latest = recordings[0].clone();
        latest.keep_last_dumps(None);
        let mut program = Self {
            program: run.program.clone(),
            kind: run.kind,
            profiler: run.profiler().map(str::to_owned),
            measure: None,
            unit: None,
            recordings: recordings.iter().map(Selected::run_ids).collect(),
            latest: latest.run_ids(),
            is_running: latest.has_running_processes(),
            points: Vec::new(),
            warnings: Vec::new(),
            no_trend: None,
        };
        let Some(mut trend) = trend.cloned() else { return Ok(program) };
        let all = Selected::of_recordings(runs.iter().copied());
        let (measures, _) = session.measures_of(&all)?;
        trend.measure = trend.measure.filter(|it| measures.iter().any(|m| m.name() == it.name()));
        if run.kind != Kind::Sample {
            trend.tags.clear();
        }
        match trend.ask(session, &Selection::from(&all)) {
            Ok(series) => {
                let warnings = series.about.selections.iter().flat_map(Selected::warnings);
                program.warnings = warnings.cloned().collect();
                program.measure = series.about.measure;
                program.unit = program.measure.map(|measure| measure.unit().name());
                program.points = series.points;
            }
            Err(error) => program.no_trend = Some(error),
        }
        Ok(program)
    }
}
