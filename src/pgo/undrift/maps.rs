//! Works out, for each selected heap run, where its frames are in the target.

use std::collections::{BTreeMap, BTreeSet};

use super::StoredRuns;
use super::like_llvm::{self, MOST_DIFFERENCES};
use super::moves::{Fate, Moves, calls_in};
use super::namesakes;
use super::renames::Renames;
use super::target::{Target, refusal};
use crate::error::{Result, Warning};
use crate::model::code::calls::CallLists;
use crate::model::heap::frame::Frame;
use crate::model::ids::Guid;
use crate::model::runs::run_ids::name_runs;
use crate::model::sample::Names;

#[derive(Debug, Default)]
pub struct Maps {
    /// `None` for runs of the target itself.
    pub moves: Vec<Option<Moves>>,
    /// An index into `moves`, by run id.
    pub of_run: BTreeMap<i64, usize>,
    /// The symbols of the functions that others were renamed to, as far as the target has them.
    pub new_names: Names,
}

/// Runs of the same own code, which move alike.
struct RunsOfBuild {
    /// Of the program and its own libraries.
    build_ids: Vec<String>,
    run_ids: Vec<i64>,
}

fn builds(runs: &dyn StoredRuns) -> Result<Vec<RunsOfBuild>> {
    let mut builds = BTreeMap::<(Vec<String>, Option<i64>), Vec<i64>>::new();
    for run_id in runs.run_ids() {
        let build_ids = runs.own_builds(run_id)?;
        // Nothing says that two imports are of one build.
        let import = build_ids.is_empty().then_some(run_id);
        builds.entry((build_ids, import)).or_default().push(run_id);
    }
    Ok(builds
        .into_iter()
        .map(|((build_ids, _), run_ids)| RunsOfBuild { build_ids, run_ids })
        .collect())
}

impl Maps {
    /// A map for each build, from its stored call lists.
    pub fn by_build(
        runs: &dyn StoredRuns,
        target: &mut Target,
        warnings: &mut Vec<Warning>,
    ) -> Result<Self> {
        let mut maps = Self::default();
        let mut without_lists = BTreeSet::new();
        let mut functions = BTreeSet::new();
        let mut matched_by_name = 0;
        for RunsOfBuild { build_ids, run_ids } in builds(runs)? {
            maps.of_run.extend(run_ids.iter().map(|run_id| (*run_id, maps.moves.len())));
            if !build_ids.is_empty() && build_ids.iter().all(|id| target.build_ids.contains(id)) {
                maps.moves.push(None);
                continue;
            }
            let mut old = CallLists::default();
            for build_id in &build_ids {
                old.merge(runs.call_lists(build_id)?);
            }
            if old.0.is_empty() {
                old = calls_in(&runs.sum(&run_ids)?);
                without_lists.extend(&run_ids);
            }
            let by_name = match_names(runs, &old, target)?;
            let is_kept = |function: &&Guid| !by_name.contains_key(function);
            functions.extend(old.0.keys().filter(is_kept));
            matched_by_name += by_name.len();
            let mut moves = Moves::between(&old, &target.calls, by_name);
            inform_guesses(runs.frames(&run_ids)?, &mut moves, target);
            maps.new_names.0.extend(target.binaries.names(moves.renames.values().copied())?);
            maps.moves.push(Some(moves));
        }
        check_related(runs, &functions, matched_by_name, target)?;
        if lacks_first_lines(&functions, target) {
            warnings.push(Warning::new(
                "the target's debug info does not say where its functions begin, so frames cannot be placed",
                "build it with -gmlt -fdebug-info-for-profiling, or with -g",
            ));
        }
        if !without_lists.is_empty() {
            let runs = name_runs(without_lists);
            warnings.push(Warning::new(
                format!("no call lists are stored for {runs}, so the profile's own calls are used, which is weaker"),
                "only MemProf's raw profiles have them; ingest those with their x86-64 binary, not just its debug file",
            ));
        }
        Ok(maps)
    }

    /// One map for all runs, from the calls in their sum.
    pub fn like_llvm(runs: &dyn StoredRuns, target: &Target) -> Result<Self> {
        if !target.build_ids.is_empty() {
            return Err(refusal(
                "LLVM's way of undrifting needs IR as the target",
                "compile with -S -emit-llvm, or use the default mode",
            ));
        }
        let run_ids = runs.run_ids();
        let old = calls_in(&runs.sum(&run_ids)?);
        check_related(runs, &old.0.keys().copied().collect(), 0, target)?;
        let direct_calls = target
            .ir_calls
            .iter()
            .filter(|call| !call.is_to_alias)
            .filter_map(|call| Some((call.symbol.as_deref()?, &call.chain[..])));
        match like_llvm::moves(&old, direct_calls) {
            Ok(moves) => Ok(Self {
                moves: vec![Some(moves)],
                of_run: run_ids.into_iter().map(|run_id| (run_id, 0)).collect(),
                new_names: Names::default(),
            }),
            Err(function) => Err(refusal(
                format!(
                    "the calls of {} differ in more than the limit of {MOST_DIFFERENCES} places",
                    runs.name(function)?
                ),
                "the default mode has no such limit",
            )),
        }
    }
}

/// The old functions that the target has under another spelling of their name.
fn match_names(runs: &dyn StoredRuns, old: &CallLists, target: &mut Target) -> Result<Renames> {
    let mut gone = Names::default();
    for &function in old.0.keys().filter(|function| !target.calls.0.contains_key(function)) {
        gone.0.extend(runs.symbol(function)?.map(|symbol| (function, symbol)));
    }
    if gone.0.is_empty() {
        return Ok(Renames::new());
    }
    let is_fresh = |function: &Guid| !old.0.contains_key(function);
    let mut fresh = Names::default();
    fresh.0.extend(target.binaries.names(target.calls.0.keys().copied().filter(is_fresh))?);
    for symbol in target.ir_calls.iter().filter_map(|call| call.symbol.as_deref()) {
        fresh.add(symbol);
    }
    fresh.0.retain(|function, _| is_fresh(function) && target.calls.0.contains_key(function));
    Ok(namesakes::find(&gone, &fresh))
}

/// Looks up which lines have code. That is slow, so it is only for functions that need a guess.
fn inform_guesses(frames: Vec<Frame>, moves: &mut Moves, target: &mut Target) {
    let guessed = frames.into_iter().filter(|frame| moves.apply(*frame).1 == Fate::Guessed);
    let old_names: BTreeMap<Guid, Guid> =
        guessed.map(|frame| (moves.new_name(frame.function), frame.function)).collect();
    for (function, lines) in target.binaries.code_lines(old_names.keys().copied().collect()) {
        moves.functions.entry(old_names[&function]).or_default().code_lines = lines;
    }
}

/// Whether the target gives line 0 as the beginning of at least half of these functions.
fn lacks_first_lines(functions: &BTreeSet<Guid>, target: &Target) -> bool {
    let lines = functions.iter().filter_map(|function| target.calls.0.get(function)?.line);
    let (known, unknown): (Vec<u32>, Vec<u32>) = lines.partition(|line| *line > 0);
    !functions.is_empty() && unknown.len() >= known.len()
}

/// Refuses a target that is another program. It is known to have `renamed` more functions.
fn check_related(
    runs: &dyn StoredRuns,
    functions: &BTreeSet<Guid>,
    renamed: usize,
    target: &Target,
) -> Result<()> {
    let mut own = renamed;
    let mut shared = renamed;
    for &function in functions {
        // Any two programs share `main` and the standard library.
        if function != Guid::of_symbol("main") && !runs.is_wrapper(function)? {
            own += 1;
            shared += usize::from(target.calls.0.contains_key(&function));
        }
    }
    // IR may be just one file of many, so there a single shared function will do.
    let is_binary = !target.build_ids.is_empty();
    if own > 0 && (shared == 0 || is_binary && shared * 10 < own) {
        return Err(refusal(
            format!("the target has only {shared} of the profile's {own} own functions"),
            "name a build of the program that was profiled",
        ));
    }
    Ok(())
}

/// An inline chain as it is to be written.
#[derive(Debug)]
pub struct MovedChain {
    pub frames: Vec<Frame>,
    /// The worst fate among its frames.
    pub fate: Fate,
    /// The frames that were not paired, at their old places.
    pub unsure: Vec<(Frame, Fate)>,
}

impl MovedChain {
    pub fn new(frames: Vec<Frame>, moves: Option<&Moves>) -> Self {
        let mut chain = Self { frames: Vec::new(), fate: Fate::Unmoved, unsure: Vec::new() };
        for frame in frames {
            let (moved, fate) = match moves {
                Some(moves) => moves.apply(frame),
                None => (frame.as_compiled(), Fate::Unmoved),
            };
            chain.frames.push(moved);
            chain.fate = chain.fate.max(fate);
            if fate > Fate::Paired {
                chain.unsure.push((Frame { is_inline: false, ..frame.as_compiled() }, fate));
            }
        }
        chain
    }
}
