//! What bears the cost of a stack.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use rustc_hash::FxHashMap;

use crate::error::{Error, Result};
use crate::model::measure::Measure;
use crate::model::paths::UNKNOWN;
use crate::query::question::Question;
use crate::sum::call_stacks::places::Places;
use crate::sum::call_stacks::{CallStacks, Frame, Sums, add};

/// What the cost of a stack is charged to. It displays as its name in lower case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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

    /// Fails for a question that is about one function.
    pub(crate) fn check_is_to_functions(self) -> Result<()> {
        if self.is_to_functions() {
            return Ok(());
        }
        let problem = format!("the cost of a function cannot be charged to a {self}");
        Err(Error::argument(problem, "choose owner, function or inclusive"))
    }

    /// The value for a query's parameter `by`.
    pub(crate) fn in_query(self) -> Self {
        if self.is_to_functions() { self } else { Self::Owner }
    }

    /// The name of the column that says what bears a cost.
    pub(crate) fn column(self) -> String {
        if self.is_to_functions() { "function".to_owned() } else { self.to_string() }
    }

    /// What each function, file or module bears, by its name.
    pub(crate) fn sums(
        self,
        question: &Question<'_>,
        stacks: &CallStacks,
    ) -> Result<BTreeMap<String, Sums>> {
        if self == Self::Inclusive {
            let sums = stacks
                .inclusive_sums(stacks.functions.len(), |frame| Some(frame.function as usize));
            return Ok(stacks
                .functions
                .iter()
                .map(|function| function.name.clone())
                .zip(sums)
                .collect());
        }
        // Time in a library is its own, but what it allocates is its caller's.
        let is_leaf = self == Self::Function
            || self == Self::Module && question.measure() == Measure::Samples;
        let by_frame = sums_by_frame(stacks, is_leaf);
        let mut placed = BTreeSet::new();
        if !self.is_to_functions() {
            placed.extend(by_frame.keys().flatten().map(|frame| frame.function));
        }
        let places = question.read(|db| Places::of(db, stacks, placed))?;
        let mut by_name = BTreeMap::new();
        for (frame, sums) in by_frame {
            let name = match (self, frame) {
                (Self::File, Some(frame)) => {
                    places.of_frame(frame).map(|place| places.files[place.file].path())
                }
                (Self::Module, Some(frame)) => Some(places.module(frame.function).to_owned()),
                (Self::File | Self::Module, None) => None,
                (_, Some(frame)) => Some(stacks.function(frame).name.clone()),
                (_, None) => continue,
            };
            add(by_name.entry(name.unwrap_or_else(|| UNKNOWN.to_owned())).or_default(), sums);
        }
        Ok(by_name)
    }
}

/// The sums of each leaf, or else of each owner's frame. `None` stands for stacks without frames.
pub fn sums_by_frame(stacks: &CallStacks, is_leaf: bool) -> FxHashMap<Option<Frame>, Sums> {
    let mut by_frame = FxHashMap::default();
    for (stack, sums) in stacks.iter() {
        let frame = if is_leaf { stacks.leaf(stack) } else { stacks.owner(stack) };
        add(by_frame.entry(frame).or_default(), sums);
    }
    by_frame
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
