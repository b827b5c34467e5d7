//! The stack table: the call stacks of some heap or CPU runs, with their amounts.
//!
//! A stack is a list of callsites, and a callsite a list of frames, since inlined calls share an
//! address. Both lists have the leaf first. `sum::stacks` loads the table.

use std::collections::BTreeMap;
use std::fmt;

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use super::costs::{self, InclusiveSums, add};
use super::ids::{Guid, PathId};
use super::kind::Kind;
use super::measure::Measure;
use super::path_id::{PathHash, PathStep};
use super::path_pattern::PathPattern;
use super::printed_name::UNKNOWN;
use super::runs::selection::Selected;
use super::sample::amounts::Tags;
use super::sample::tags::tag_value;
use crate::base::ragged::Ragged;
use crate::error::{Error, Result};

/// A sum over the old runs, and one over the new. A single selection counts as new.
pub type SideSums = [u64; 2];
pub const OLD: usize = 0;
pub const NEW: usize = 1;

/// Each of one or two selections with its side, the new one first.
pub fn with_sides(selections: &[Selected]) -> impl Iterator<Item = (&Selected, usize)> {
    selections.iter().rev().zip([NEW, OLD])
}

/// What each side's sums are divided by to give the amounts to show.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Divisors(pub [u64; 2]);

impl Divisors {
    /// Two sides are compared by their means per recording. One alone is summed, unless its measure
    /// is an averaged one.
    pub fn new(selections: &[Selected], measure: Measure) -> Self {
        let mut divisors = [1, 1];
        if selections.len() > 1 || measure.is_averaged() {
            for (selected, side) in with_sides(selections) {
                divisors[side] = selected.recordings().max(1) as u64;
            }
        }
        Self(divisors)
    }

    /// Rounded down.
    pub fn amounts(self, sums: SideSums) -> [i64; 2] {
        [OLD, NEW].map(|side| clamped(sums[side]) / clamped(self.0[side]))
    }
}

/// A sum as SQL shows it, which is at most 2^63-1.
pub fn clamped(sum: u64) -> i64 {
    i64::try_from(sum).unwrap_or(i64::MAX)
}

/// What the cost of a stack is charged to. It displays as its name in lower case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Charge {
    /// The first function from the leaf that is no wrapper or standard-library code.
    #[default]
    Owner,
    /// The leaf function.
    Function,
    /// Every function in the stack, once.
    Inclusive,
    /// The source file of the owner.
    File,
    /// The program or library that holds the owner, or for CPU samples the leaf.
    Module,
}

impl Charge {
    /// Whether functions bear the cost, and not files or modules.
    pub fn is_to_functions(self) -> bool {
        !matches!(self, Self::File | Self::Module)
    }

    /// Fails unless it suits a question about one function.
    pub(crate) fn check_is_to_functions(self) -> Result<()> {
        if self.is_to_functions() {
            return Ok(());
        }
        let problem = format!("the cost of a function cannot be charged to a {self}");
        Err(Error::argument(problem, "choose owner, function or inclusive"))
    }
}

impl fmt::Display for Charge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Owner => "owner",
            Self::Function => "function",
            Self::Inclusive => "inclusive",
            Self::File => "file",
            Self::Module => "module",
        })
    }
}

#[derive(Debug, Default)]
pub struct StackFunction {
    pub name: String,
    /// The linkage name, in a table for an export.
    pub symbol: String,
    pub is_wrapper: bool,
    /// Whether it stands in for an address that has no symbol.
    pub is_bare_address: bool,
    /// Whether lines of an older build were placed in it by a guess.
    pub has_guessed_lines: bool,
    /// The library that holds it, or else the program of its run.
    pub module: Option<String>,
    /// The latest run that has it. Its line offsets are those of that run.
    pub run_id: i64,
    /// The build of that run.
    pub build_id: Option<String>,
    /// The warehouse's key for each copy of its symbol, such as `f` and `f.llvm.1`.
    pub keys: Vec<i64>,
}

impl StackFunction {
    /// What it counts as in a path that is matched with those of other builds.
    pub fn step(&self) -> PathStep<'_> {
        if self.is_bare_address {
            PathStep::Module(self.module.as_deref())
        } else {
            PathStep::Function(&self.name)
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StackFrame {
    /// An index into [`StackTable::functions`].
    pub function: u32,
    /// `None` where the profile does not say which line it is.
    pub line_offset: Option<u32>,
}

/// Where a build has a frame. The file is empty and the line is 0 if that is not known.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct FramePosition {
    pub file: String,
    pub line: u32,
    pub column: u32,
    /// Where its function starts, in a sample run that tells.
    pub function_line: u32,
}

/// The stored stack or sample context that a row of the table came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum StackOrigin {
    /// The warehouse's key for a heap stack. A stack that was stored later has a higher one.
    Key(i64),
    /// A `stack_id` or a `context_id`. A sample context has a row for each of its lines.
    Id(u64),
}

#[derive(Debug)]
pub struct MeasureColumn {
    pub measure: Measure,
    /// For each stack.
    pub sums: Vec<SideSums>,
}

impl MeasureColumn {
    /// Adds to the sum of a stack, which may be the one after the last.
    pub fn add(&mut self, stack: usize, side: usize, amount: u64) {
        if stack == self.sums.len() {
            self.sums.push(SideSums::default());
        }
        self.sums[stack][side] = self.sums[stack][side].saturating_add(amount);
    }
}

/// Its methods add up the first column, which is the only one in a table for a question.
#[derive(Debug, Default)]
pub struct StackTable {
    pub functions: Vec<StackFunction>,
    pub callsites: Ragged<StackFrame>,
    /// For each frame of each callsite, in a table for an export.
    pub positions: Ragged<FramePosition>,
    /// Indexes into `callsites`.
    pub stacks: Ragged<u32>,
    /// For each stack.
    pub origins: Vec<StackOrigin>,
    /// For each stack of sample runs, an index into `tag_sets`.
    pub tags: Vec<u32>,
    pub tag_sets: IndexSet<Tags>,
    pub columns: Vec<MeasureColumn>,
}

impl StackTable {
    /// For runs that have no call stacks: each function is a stack by itself.
    pub fn flat(measure: Measure, sums: impl IntoIterator<Item = (String, SideSums)>) -> Self {
        let mut table = Self::default();
        let mut column = MeasureColumn { measure, sums: Vec::new() };
        for (function, (name, sums)) in (0..).zip(sums) {
            table.origins.push(StackOrigin::Id(Guid::of_symbol(&name).0));
            table.functions.push(StackFunction {
                symbol: name.clone(),
                name,
                ..Default::default()
            });
            table.callsites.push([StackFrame { function, line_offset: None }]);
            table.positions.push([FramePosition::default()]);
            table.stacks.push([function]);
            column.sums.push(sums);
        }
        table.columns.push(column);
        table
    }

    /// For each stack.
    pub fn sums(&self) -> &[SideSums] {
        self.columns.first().map_or(&[], |column| &column.sums)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u32], SideSums)> {
        self.stacks.iter().zip(self.sums().iter().copied())
    }

    /// Moves a measure's column to the front, if there is one.
    pub fn put_first(&mut self, measure: Measure) {
        if let Some(index) = self.columns.iter().position(|column| column.measure == measure) {
            self.columns[..=index].rotate_right(1);
        }
    }

    pub fn function(&self, frame: StackFrame) -> &StackFunction {
        &self.functions[frame.function as usize]
    }

    pub fn name(&self, function: u32) -> &str {
        &self.functions[function as usize].name
    }

    pub fn function_named(&self, name: &str) -> Option<u32> {
        self.functions.iter().position(|function| function.name == name).map(|index| index as u32)
    }

    /// Leaf first.
    pub fn frames<'a>(
        &'a self,
        stack: &'a [u32],
    ) -> impl DoubleEndedIterator<Item = StackFrame> + Clone + 'a {
        stack.iter().flat_map(|&callsite| self.callsites[callsite as usize].iter().copied())
    }

    pub fn leaf(&self, stack: &[u32]) -> Option<StackFrame> {
        self.frames(stack).next()
    }

    pub fn owner(&self, stack: &[u32]) -> Option<StackFrame> {
        costs::owner(self.frames(stack), |frame| self.function(*frame).is_wrapper)
    }

    /// The frame that bears a stack's cost, unless they all do.
    fn charged_frame(&self, stack: &[u32], by: Charge) -> Option<StackFrame> {
        // Time in a library is its own, but what it allocates is its caller's.
        let is_time = self.columns.first().is_some_and(|it| it.measure.kind() == Kind::Sample);
        match by {
            Charge::Function => self.leaf(stack),
            Charge::Module if is_time => self.leaf(stack),
            _ => self.owner(stack),
        }
    }

    /// A test for the stacks that have a function for which `is_wanted` is true.
    fn holding<F: Fn(&StackFunction) -> bool>(
        &self,
        is_wanted: F,
    ) -> impl Fn(&[u32]) -> bool + use<F> {
        let wanted = Vec::from_iter(self.functions.iter().map(is_wanted));
        let holds = |frames: &[StackFrame]| frames.iter().any(|it| wanted[it.function as usize]);
        let callsites = Vec::from_iter(self.callsites.iter().map(holds));
        move |stack| stack.iter().any(|&callsite| callsites[callsite as usize])
    }

    /// Keeps the stacks that meet a pattern, or else those that do not.
    pub fn retain_matching(&mut self, pattern: &PathPattern, is_wanted: bool) {
        let parts = Vec::from_iter(self.functions.iter().map(|it| pattern.parts_of(&it.name)));
        let of_frame = |frame: &StackFrame| parts[frame.function as usize];
        let matcher = pattern.matcher(self.callsites.iter().map(|it| it.iter().map(of_frame)));
        self.retain(|stack, _| matcher.matches(stack.iter().copied()) == is_wanted);
    }

    /// Keeps the stacks of sample runs whose tags pass a test.
    pub fn retain_tagged(&mut self, is_kept: impl Fn(&Tags) -> bool) {
        let kept_sets = Vec::from_iter(self.tag_sets.iter().map(is_kept));
        self.retain_rows(Vec::from_iter(self.tags.iter().map(|&set| kept_sets[set as usize])));
    }

    /// Keeps the stacks that pass a test.
    pub fn retain(&mut self, is_kept: impl Fn(&[u32], SideSums) -> bool) {
        self.retain_rows(Vec::from_iter(self.iter().map(|(stack, sums)| is_kept(stack, sums))));
    }

    fn retain_rows(&mut self, kept: Vec<bool>) {
        fn retain_flagged<T>(items: &mut Vec<T>, flags: &[bool]) {
            let mut flags = flags.iter();
            items.retain(|_| flags.next() == Some(&true));
        }
        if !kept.contains(&false) {
            return;
        }
        self.stacks.retain(&kept);
        retain_flagged(&mut self.origins, &kept);
        retain_flagged(&mut self.tags, &kept);
        for column in &mut self.columns {
            retain_flagged(&mut column.sums, &kept);
        }
    }

    /// For each of `count` groups of frames, the sums of the stacks that have a frame in it.
    pub fn inclusive_sums(
        &self,
        count: usize,
        mut group: impl FnMut(StackFrame) -> Option<usize>,
    ) -> Vec<SideSums> {
        let mut groups = Ragged::default();
        for frames in self.callsites.iter() {
            groups.push(frames.iter().filter_map(|frame| group(*frame)));
        }
        let mut totals = InclusiveSums::new(count);
        for (stack, sums) in self.iter() {
            let of_stack = stack.iter().flat_map(|&callsite| &groups[callsite as usize]);
            totals.add_stack(of_stack.copied(), sums);
        }
        totals.finish().map(Option::unwrap_or_default).collect()
    }

    /// What each frame bears, for any charge but the inclusive one. Stacks without frames are
    /// under `None`.
    pub fn sums_by_frame(&self, by: Charge) -> FxHashMap<Option<StackFrame>, SideSums> {
        let mut by_frame = FxHashMap::default();
        for (stack, sums) in self.iter() {
            add(by_frame.entry(self.charged_frame(stack, by)).or_default(), sums);
        }
        by_frame
    }

    /// What each function bears, by its name.
    pub fn sums_by_function(&self, by: Charge) -> BTreeMap<String, SideSums> {
        let mut by_function = vec![SideSums::default(); self.functions.len()];
        if by == Charge::Inclusive {
            by_function = self.inclusive_sums(by_function.len(), |it| Some(it.function as usize));
        } else {
            for (stack, sums) in self.iter() {
                if let Some(frame) = self.charged_frame(stack, by) {
                    add(&mut by_function[frame.function as usize], sums);
                }
            }
        }
        let named = self.functions.iter().map(|function| function.name.clone()).zip(by_function);
        named.filter(|(_, sums)| *sums != SideSums::default()).collect()
    }

    /// The sums for each value of a tag.
    pub fn sums_by_tag(&self, key: &str) -> BTreeMap<String, SideSums> {
        let mut by_set = FxHashMap::<u32, SideSums>::default();
        for (set, sums) in self.tags.iter().zip(self.sums()) {
            add(by_set.entry(*set).or_default(), *sums);
        }
        let mut by_value = BTreeMap::new();
        for (set, sums) in by_set {
            let value = tag_value(&self.tag_sets[set as usize], key);
            add(by_value.entry(value.to_owned()).or_default(), sums);
        }
        by_value
    }

    /// A function from a stack to its `path_id`, over those of its functions that `is_counted` takes.
    pub fn path_ids(&self, is_counted: fn(&StackFunction) -> bool) -> impl Fn(&[u32]) -> PathId {
        let steps = self.functions.iter().map(|it| is_counted(it).then(|| it.step().hash()));
        let steps = Vec::from_iter(steps);
        move |stack| {
            let counted = self.frames(stack).filter_map(|frame| steps[frame.function as usize]);
            counted.fold(PathHash::default(), PathHash::called_by).id()
        }
    }

    /// The owner after at most `callers` of its callers, as in `main > parse`. Wrappers are left
    /// out, unless there is nothing else.
    pub fn path_to_owner(&self, stack: &[u32], callers: usize) -> String {
        let Some(owner) = self.owner(stack) else { return UNKNOWN.to_owned() };
        let shows_wrappers = self.function(owner).is_wrapper;
        let shown = self.frames(stack).filter(|it| self.function(*it).is_wrapper == shows_wrappers);
        self.path(&Vec::from_iter(shown.take(1 + callers).map(|frame| frame.function)))
    }

    /// The sums of the stacks that are charged to a function, by the calls within `depth` frames
    /// of it. Wrappers are left out, and an owner that is further away follows after `…`.
    pub fn paths_through(
        &self,
        name: &str,
        by: Charge,
        depth: usize,
    ) -> BTreeMap<String, SideSums> {
        let Some(function) = self.function_named(name) else { return BTreeMap::new() };
        let holds_it = self.holding(|other| other.name == name);
        let is_it = |frame: StackFrame| frame.function == function;
        // Each key is an owner, and then the functions of a path, leaf first.
        let mut by_functions = FxHashMap::<Vec<u32>, SideSums>::default();
        let mut key = Vec::new();
        for (stack, sums) in self.iter().filter(|(stack, _)| holds_it(stack)) {
            if by != Charge::Inclusive && !self.charged_frame(stack, by).is_some_and(is_it) {
                continue;
            }
            let position = self.frames(stack).take_while(|frame| !is_it(*frame)).count();
            let near =
                self.frames(stack).take(position + depth + 1).skip(position.saturating_sub(depth));
            let shown = near.filter(|frame| is_it(*frame) || !self.function(*frame).is_wrapper);
            key.clear();
            key.extend(self.owner(stack).into_iter().chain(shown).map(|frame| frame.function));
            match by_functions.get_mut(&key) {
                Some(known) => add(known, sums),
                None => drop(by_functions.insert(key.clone(), sums)),
            }
        }
        let mut by_path = BTreeMap::new();
        for (key, sums) in by_functions {
            let (owner, functions) = (key[0], &key[1..]);
            let mut path = self.path(functions);
            if !functions.contains(&owner) {
                path = format!("{path} … {}", self.name(owner));
            }
            add(by_path.entry(path).or_default(), sums);
        }
        by_path
    }

    fn path(&self, leaf_first: &[u32]) -> String {
        Vec::from_iter(leaf_first.iter().rev().map(|&function| self.name(function))).join(" > ")
    }
}
