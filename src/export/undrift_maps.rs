//! The map by which each selected run moves, and the account of how well it did.

use std::collections::{BTreeMap, BTreeSet};

use rusqlite::Connection;

use super::heap::{self, Wanted};
use super::undrift_target::{Target, refusal};
use crate::analysis::llvm_undrift::{self, MOST_DIFFERENCES};
use crate::analysis::undrift::{Fate, Moves, calls_in};
use crate::error::{Result, Warning};
use crate::model::calls::CallLists;
use crate::model::frame::Frame;
use crate::model::ids::Guid;
use crate::warehouse::selection::{SelectedRun, name_runs};
use crate::warehouse::{call_lists, heap_load, naming};

#[derive(Debug, Default)]
pub struct Maps {
    /// `None` for runs of the target itself.
    pub moves: Vec<Option<Moves>>,
    /// An index into `moves`, by run id.
    pub of_run: BTreeMap<i64, usize>,
}

fn own_calls(db: &Connection, runs: &[SelectedRun]) -> Result<CallLists> {
    Ok(calls_in(&heap::load(db, runs, Wanted::LEAST, None, &mut Vec::new())?.records))
}

impl Maps {
    /// A map for each build, from its stored call lists.
    pub fn by_build(
        db: &Connection,
        runs: &[SelectedRun],
        target: &mut Target,
        warnings: &mut Vec<Warning>,
    ) -> Result<Self> {
        let mut builds = BTreeMap::<(Vec<String>, Option<i64>), Vec<SelectedRun>>::new();
        for run in runs {
            // Nothing says that two imports are of one build.
            let own = call_lists::own_builds(db, run.id)?;
            let alone = own.is_empty().then_some(run.id);
            builds.entry((own, alone)).or_default().push(run.clone());
        }
        let (mut maps, mut unlisted, mut functions) =
            (Self::default(), BTreeSet::new(), BTreeSet::new());
        for ((own, _), runs) in builds {
            maps.of_run.extend(runs.iter().map(|run| (run.id, maps.moves.len())));
            if !own.is_empty() && own.iter().all(|id| target.build_ids.contains(id)) {
                maps.moves.push(None);
                continue;
            }
            let mut old = CallLists::default();
            for build_id in &own {
                old.merge(call_lists::load(db, build_id)?);
            }
            if old.0.is_empty() {
                old = own_calls(db, &runs)?;
                unlisted.extend(runs.iter().map(|run| run.id));
            }
            functions.extend(old.0.keys());
            let mut moves = Moves::between(&old, &target.calls);
            inform_guesses(db, &runs, &mut moves, target)?;
            maps.moves.push(Some(moves));
        }
        check_related(db, &functions, target)?;
        let lines = functions
            .iter()
            .filter_map(|function| target.calls.0.get(function))
            .filter(|list| list.line.is_some());
        let (known, unknown): (Vec<_>, Vec<_>) = lines.partition(|list| list.line > Some(0));
        if !functions.is_empty() && unknown.len() >= known.len() {
            warnings.push(Warning::new("the target's debug info does not say where its functions begin, so frames cannot be placed", "build it with -gmlt -fdebug-info-for-profiling, or with -g"));
        }
        warnings.extend((!unlisted.is_empty()).then(|| {
            Warning::new(
                format!("no call lists are stored for {}, so the profile's own calls are used, which is weaker", name_runs(unlisted)),
                "ingest raw profiles with their x86-64 binary, not just its debug file",
            )
        }));
        Ok(maps)
    }

    /// One map for all, from the calls in their sum.
    pub fn like_llvm(db: &Connection, runs: &[SelectedRun], target: &Target) -> Result<Self> {
        if !target.build_ids.is_empty() {
            return Err(refusal(
                "LLVM's way of undrifting needs IR as the target",
                "compile with -S -emit-llvm, or use the default mode",
            ));
        }
        let old = own_calls(db, runs)?;
        check_related(db, &old.0.keys().copied().collect(), target)?;
        let direct = target
            .ir_calls
            .iter()
            .filter(|call| !call.is_to_alias)
            .filter_map(|call| Some((call.symbol.as_deref()?, &call.chain[..])));
        match llvm_undrift::moves(&old, direct) {
            Ok(moves) => Ok(Self {
                moves: vec![Some(moves)],
                of_run: runs.iter().map(|run| (run.id, 0)).collect(),
            }),
            Err(function) => Err(refusal(
                format!(
                    "the calls of {} differ in more than the limit of {MOST_DIFFERENCES} places",
                    naming::describe(db, function)?.0
                ),
                "the default mode has no such limit",
            )),
        }
    }
}

/// Looks up which lines have code. That is slow, so it is only for functions that need a guess.
fn inform_guesses(
    db: &Connection,
    runs: &[SelectedRun],
    moves: &mut Moves,
    target: &mut Target,
) -> Result<()> {
    let (mut callsites, mut guessed) = (BTreeSet::new(), BTreeSet::new());
    for run in runs {
        callsites.extend(heap_load::callsites(db, run.id)?.into_iter().map(|(key, _)| key));
    }
    for key in callsites {
        let frames = heap_load::chain(db, key)?.into_iter();
        guessed.extend(
            frames
                .filter(|frame| moves.apply(*frame).1 == Fate::Guessed)
                .map(|frame| frame.function),
        );
    }
    for (function, lines) in target.binaries.code_lines(guessed) {
        moves.functions.entry(function).or_default().code_lines = lines;
    }
    Ok(())
}

/// Any two programs share `main` and the standard library, so those do not count.
fn check_related(db: &Connection, functions: &BTreeSet<Guid>, target: &Target) -> Result<()> {
    let (mut own, mut shared) = (0, 0);
    for &function in functions.iter().filter(|function| **function != Guid::of_symbol("main")) {
        if !naming::describe(db, function)?.1 {
            own += 1;
            shared += usize::from(target.calls.0.contains_key(&function));
        }
    }
    // IR may be just one file of many.
    match own > 0 && (shared == 0 || !target.build_ids.is_empty() && shared * 10 < own) {
        true => Err(refusal(
            format!("the target has only {shared} of the profile's {own} own functions"),
            "name a build of the program that was profiled",
        )),
        false => Ok(()),
    }
}

/// An inline chain as it is to be written.
#[derive(Debug)]
pub struct MovedChain {
    pub frames: Vec<Frame>,
    pub fate: Fate,
    /// Those that were not paired, where they were.
    pub unsure: Vec<(Frame, Fate)>,
}

impl MovedChain {
    pub fn new(frames: Vec<Frame>, moves: Option<&Moves>) -> Self {
        let mut chain = Self { frames: Vec::new(), fate: Fate::Unmoved, unsure: Vec::new() };
        for frame in frames {
            let (moved, fate) =
                moves.map_or((frame.as_compiled(), Fate::Unmoved), |moves| moves.apply(frame));
            chain.frames.push(moved);
            chain.fate = chain.fate.max(fate);
            chain.unsure.extend(
                (fate > Fate::Paired)
                    .then_some((Frame { is_inline: false, ..frame.as_compiled() }, fate)),
            );
        }
        chain
    }
}

/// Allocated bytes by the fate of their stack, and by each frame that was not paired.
#[derive(Debug, Default)]
pub struct Tally {
    pub bytes: [u64; Fate::ALL.len()],
    pub unsure: BTreeMap<(Frame, Fate), u64>,
    has_stacks: bool,
    has_bytes: bool,
}

impl Tally {
    pub fn add<'a>(
        &mut self,
        fate: Fate,
        unsure: impl Iterator<Item = &'a (Frame, Fate)>,
        bytes: Option<u64>,
    ) {
        self.has_stacks = true;
        self.has_bytes |= bytes.is_some();
        let bytes = bytes.unwrap_or(0);
        self.bytes[fate as usize] = self.bytes[fate as usize].saturating_add(bytes);
        for frame in BTreeSet::from_iter(unsure) {
            let sum = self.unsure.entry(*frame).or_default();
            *sum = sum.saturating_add(bytes);
        }
    }

    pub fn lacks_bytes(&self) -> bool {
        self.has_stacks && !self.has_bytes
    }

    /// In percent of all bytes.
    pub fn share(&self, bytes: u64) -> Option<f64> {
        let all: f64 = self.bytes.iter().map(|bytes| *bytes as f64).sum();
        (!self.lacks_bytes()).then(|| 100.0 * bytes as f64 / all.max(1.0))
    }

    pub fn matched_share(&self) -> Option<f64> {
        let [guessed, vanished] =
            [Fate::Guessed, Fate::Vanished].map(|fate| self.bytes[fate as usize]);
        Some(100.0 - self.share(guessed.saturating_add(vanished))?)
    }
}
