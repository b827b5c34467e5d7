//! What the page knows about one or two selections: every stack, so that no detail is out of reach.

use std::collections::BTreeMap;
use std::io::{self, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::ZlibEncoder;
use serde_json::{Value, json};

use crate::analyze::cold_share::cold_share;
use crate::base::chain_stacks::ChainStacks;
use crate::base::progress::Progress;
use crate::error::{Error, Result};
use crate::model::kind::Kind;
use crate::model::paths::SourceFile;
use crate::model::runs::run_ids::id_ranges;
use crate::model::runs::selection::Selected;
use crate::names::short_name;
use crate::names::start_up::is_start_up;
use crate::query::question::Question;
use crate::sum::call_stacks::CallStacks;
use crate::sum::call_stacks::places::Places;
use crate::symbolize::find::sources::ProfiledFile;

pub struct Profile {
    pub json: Value,
    /// The source files that the page may ask for, by the names that [`source_names`] gives.
    pub files: BTreeMap<String, ProfiledFile>,
}

impl Profile {
    pub fn load(question: &Question<'_>, progress: &Progress) -> Result<Self> {
        let sides = &question.about.selections;
        let measure = question.measure();
        let stacks = question.read(|db| CallStacks::load(db, sides, measure, progress))?;
        let mut packed = Ok(String::new());
        let mut short_names = BTreeMap::new();
        let (places, facts) = rayon::in_place_scope(|scope| {
            scope.spawn(|_| packed = pack(&stacks));
            scope.spawn(|_| {
                short_names =
                    short_name::distinct(stacks.functions.iter().map(|it| it.name.as_str()))
            });
            question.read(|db| Ok((Places::of_all(db, &stacks)?, facts(db, question)?)))
        })?;

        let functions = (0..).zip(&stacks.functions).map(|(index, function)| {
            let first = places.of_function(index);
            json!({
                "name": function.name,
                "short": short_names[function.name.as_str()],
                "bare": short_name::forms(&function.name).next(),
                "hasGuessedLines": function.has_guessed_lines,
                "isWrapper": function.is_wrapper,
                "isStartUp": is_start_up(&function.name),
                "module": places.module(index),
                "firstLine": first.and_then(|place| place.line),
            })
        });
        let paths = Vec::from_iter(places.files.iter().map(SourceFile::path));
        let files = places.profiled_files(&stacks, sides, 0..stacks.functions.len() as u32);
        let source_names = source_names(&files);
        // Three numbers for each frame: its function, its file from 1, and its line. 0 is unknown.
        let mut frames = Vec::new();
        for frame in stacks.chains.iter().flat_map(|chain| chain.iter().rev()) {
            let place = places.of_frame(*frame);
            let line = place.and_then(|place| place.line).unwrap_or(0);
            frames.extend([frame.function, place.map_or(0, |place| place.file as u32 + 1), line]);
        }
        let json = json!({
            "programs": sides.last().map(|side| side.distinct(|run| &run.program)),
            "subject": subject(sides),
            "measure": measure,
            "caveat": measure.caveat(),
            "warnings": Vec::from_iter(sides.iter().flat_map(Selected::warnings)),
            "isDifferential": sides.len() > 1,
            "divisors": stacks.divisors,
            "facts": facts,
            "functions": Vec::from_iter(functions),
            "files": paths,
            "sources": source_names,
            "frames": frames,
            "chainLengths": Vec::from_iter(stacks.chains.iter().map(<[_]>::len)),
            "stacks": packed.map_err(Error::output)?,
            "timeline": timeline(question)?,
        });
        Ok(Self { json, files: source_names.into_iter().zip(files).collect() })
    }
}

/// A file's normalized path, and after that its run if a later build has the file too.
fn source_names(files: &[ProfiledFile]) -> Vec<String> {
    let name = |profiled: &ProfiledFile| {
        let path = profiled.file.path();
        if profiled.is_superseded { format!("{path} of run {}", profiled.run_id) } else { path }
    };
    files.iter().map(name).collect()
}

/// Headline figures, each after its caption.
fn facts(db: &rusqlite::Connection, question: &Question<'_>) -> Result<Vec<[String; 2]>> {
    let newest =
        question.about.selections.last().filter(|_| question.measure().kind() == Kind::Heap);
    let Some(newest) = newest else { return Ok(Vec::new()) };
    let share =
        cold_share(db, newest)?.map_or("not measured".to_owned(), |share| format!("{share:.1}%"));
    Ok(vec![["Cold by default".to_owned(), share]])
}

fn subject(sides: &[Selected]) -> String {
    let describe = |side: &Selected| format!("{side} ({})", id_ranges(side.run_ids()));
    let runs = sides.iter().rev().map(describe).collect::<Vec<_>>().join(" against the older ");
    if sides.iter().any(Selected::has_estimates) {
        return format!("{runs}. The figures are estimates, scaled up from sampled allocations");
    }
    if sides.iter().any(Selected::has_coarse_runs) {
        return format!("{runs}. The samples are coarse: they come without branch records");
    }
    runs
}

/// The heap over time, in the latest of the newest side's runs that recorded it.
fn timeline(question: &Question<'_>) -> Result<Value> {
    let ids = question.about.selections.last().map(Selected::run_ids).unwrap_or_default();
    for run_id in ids.into_iter().rev() {
        let sql = format!(
            "SELECT moment, time_ms, owner, bytes FROM heap_timeline WHERE run_id = {run_id} ORDER BY moment"
        );
        let rows = question.table(&sql)?.rows;
        if !rows.is_empty() {
            return Ok(json!({ "run": run_id, "rows": rows }));
        }
    }
    Ok(Value::Null)
}

/// Stacks in order, as LEB128 numbers, deflated, in Base64. Each has how many chains it shares with
/// the one before, how many follow, those from the root on, and its old and its new sum.
fn pack(stacks: &CallStacks) -> io::Result<String> {
    let sorted = ChainStacks::of_leaf_first(stacks.chains.len(), stacks.stacks.iter());
    let mut bytes = Vec::new();
    sorted.walk(&sorted.sorted(), |stack, shared| {
        let rest = &stacks.stacks[stack as usize];
        let rest = rest[..rest.len() - shared].iter().rev().map(|chain| u64::from(*chain));
        let counts = [shared as u64, rest.len() as u64];
        for number in counts.into_iter().chain(rest).chain(stacks.sums[stack as usize]) {
            // Writing to memory does not fail.
            let _ = leb128::write::unsigned(&mut bytes, number);
        }
    });
    let mut deflated = ZlibEncoder::new(Vec::new(), Compression::new(2));
    deflated.write_all(&bytes)?;
    Ok(BASE64_STANDARD.encode(deflated.finish()?))
}
