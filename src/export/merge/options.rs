//! What a merge does to functions on their way into the sum: weights, new names and filters.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::sync::Arc;

use regex_lite::Regex;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::error::{Error, Result, Warning};
use crate::model::counter::layout::{CountedFunction, Layout};
use crate::model::counter::profile::CounterProfile;
use crate::model::counter::sum::CounterSum;
use crate::model::ids::Guid;
use crate::model::sample::merge::Merger;
use crate::model::sample::{Record, SampleFrame, SampleProfile, add_to, leaf_of};
use crate::model::weight::Weight;

/// How to merge. Start from `default()` and set what differs.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MergeOptions {
    /// How often the counters of each path count, in the order of the paths; by default once. Other
    /// kinds are weighted by the selection that is written.
    pub weights: Vec<NonZeroU64>,
    /// Leave out the counters of functions that never ran.
    pub sparse: bool,
    /// Keep the counters or samples of only the functions that this regular expression finds.
    pub function: Option<String>,
    /// Leave out those of the functions that this one finds.
    pub no_function: Option<String>,
    /// New names for functions with counters or samples. The filters see the new name.
    pub renames: BTreeMap<String, String>,
}

/// The options for functions, checked and ready to be applied.
pub struct FunctionEdits {
    sparse: bool,
    wanted: Option<Regex>,
    unwanted: Option<Regex>,
    new_names: FxHashMap<Guid, String>,
}

fn compile(pattern: &str) -> Result<Regex> {
    Regex::new(pattern).map_err(|error| {
        let problem = format!("`{pattern}` is no regular expression: {error}");
        Error::argument(problem, "put a backslash before a character that stands for itself")
    })
}

impl FunctionEdits {
    pub fn new(options: &MergeOptions) -> Result<Self> {
        let renames = options.renames.iter();
        Ok(Self {
            sparse: options.sparse,
            wanted: options.function.as_deref().map(compile).transpose()?,
            unwanted: options.no_function.as_deref().map(compile).transpose()?,
            new_names: renames
                .map(|(old, new)| (Guid::of_name(old.as_bytes()), new.clone()))
                .collect(),
        })
    }

    fn filters(&self) -> bool {
        self.wanted.is_some() || self.unwanted.is_some()
    }

    /// Whether it changes which functions there are, or their names.
    pub fn is_selective(&self) -> bool {
        self.filters() || !self.new_names.is_empty()
    }

    fn keeps(&self, matches: impl Fn(&Regex) -> bool) -> bool {
        self.wanted.as_ref().is_none_or(&matches) && !self.unwanted.as_ref().is_some_and(&matches)
    }

    /// Functions that get the same name are summed if they have the same hash.
    pub fn edit_counters(
        &self,
        mut profile: CounterProfile,
        warnings: &mut Vec<Warning>,
    ) -> Result<CounterProfile> {
        if !self.sparse && !self.is_selective() {
            return Ok(profile);
        }
        if !self.new_names.is_empty() {
            profile.layout = Arc::new(self.renamed_layout(&profile.layout));
        }
        let functions = profile.layout.functions();
        // A name that ran keeps all of its hashes, so that the compiler still finds each.
        let with_counts = (0..functions.len()).filter(|&index| profile.has_run(index));
        let with_counts = FxHashSet::from_iter(with_counts.map(|index| functions[index].guid));
        let is_kept = |index: usize| {
            let name = String::from_utf8_lossy(profile.layout.name(index));
            (!self.sparse || with_counts.contains(&functions[index].guid))
                && self.keeps(|pattern| pattern.is_match(&name))
        };
        let is_kept = Vec::from_iter((0..functions.len()).map(is_kept));
        let mut sum = CounterSum::default();
        sum.add_functions(&profile, |index| is_kept[index].then_some(Weight::ONE))?;
        Ok(sum.finish(warnings))
    }

    fn renamed_layout(&self, old: &Layout) -> Layout {
        let mut new = Layout::new(old.style());
        for (index, &function) in old.functions().iter().enumerate() {
            let name = self.new_names.get(&function.guid).map_or(old.name(index), String::as_bytes);
            new.add_function(
                name,
                CountedFunction { guid: self.renamed(function.guid), ..function },
            );
        }
        old.vtable_names().iter().for_each(|name| new.add_vtable_name(name));
        old.binary_ids().iter().for_each(|id| new.add_binary_id(id));
        new
    }

    fn renamed(&self, function: Guid) -> Guid {
        self.new_names.get(&function).map_or(function, |name| Guid::of_name(name.as_bytes()))
    }

    /// Names change everywhere, but the filters look only at top-level records.
    pub fn edit_samples(&self, profile: &mut SampleProfile, warnings: &mut Vec<Warning>) {
        for function in profile.functions() {
            if let Some(name) = self.new_names.get(&function) {
                profile.names.add(name);
            }
        }
        let mut merger = Merger::default();
        for (context, record) in std::mem::take(&mut profile.records) {
            let rename =
                |it: &SampleFrame| SampleFrame { function: self.renamed(it.function), ..*it };
            let context = Box::from_iter(context.iter().map(rename));
            let text = profile.names.display_context(&context).to_string();
            let leaf = leaf_of(&context);
            // Of a bare MD5, only the whole name can be told.
            let matches = |pattern: &Regex| match profile.names.get(leaf) {
                Some(_) => pattern.is_match(&text),
                None => Guid::of_name(pattern.as_str().as_bytes()) == leaf,
            };
            if self.keeps(matches) {
                let record = self.renamed_record(record, &mut merger);
                merger.add(&mut profile.records, context, record, 1);
            }
        }
        if !merger.mismatches.is_empty() {
            warnings.push(Warning::new(
                "functions with different checksums got the same name, and only the first is kept",
                "give one name only to functions with the same code",
            ));
        }
    }

    fn renamed_record(&self, mut record: Record, merger: &mut Merger) -> Record {
        for ((location, target), count) in std::mem::take(&mut record.targets) {
            add_to(&mut record.targets, (location, self.renamed(target)), count);
        }
        for ((location, function), inlinee) in std::mem::take(&mut record.inlinees) {
            let function = self.renamed(function);
            let inlinee = self.renamed_record(*inlinee, merger);
            if let Some(known) = record.inlinees.get_mut(&(location, function)) {
                merger.add_into(known, function, inlinee);
            } else {
                record.inlinees.insert((location, function), Box::new(inlinee));
            }
        }
        record
    }
}
