//! How alike two selections of runs are.

mod counters;

use std::collections::{BTreeMap, BTreeSet};

use rusqlite::Connection;

use super::pairs::with_baseline;
use crate::base::progress::Progress;
use crate::error::{Error, ErrorKind, Result};
use crate::model::costs::add;
use crate::model::heap::mib::FieldSet;
use crate::model::ids::{Guid, PathId};
use crate::model::kind::Kind;
use crate::model::measure::Measure;
use crate::model::runs::comparable;
use crate::model::runs::selection::{Selected, Selection};
use crate::model::runs::sides::keep_counters_apart;
use crate::model::sample::{Context, SampleFrame, SampleProfile};
use crate::model::stacks::{NEW, OLD, StackTable};
use crate::names::start_up::is_start_up;
use crate::names::tag::without_tag;
use crate::pgo::overlap::{self, AmountsByPlace, FunctionOverlap, percent};
use crate::query::rows::Table;
use crate::query::{Answered, Session};
use crate::render::answers;
use crate::sum::input::Request;
use crate::sum::sample::{self, SampleOptions};
use crate::sum::stacks;
use crate::sum::store::Store;
use crate::warehouse::Warehouse;
use crate::warehouse::dictionary::naming;
use crate::warehouse::runs::load_all;

/// How to measure the likeness of two selections. Start from `default()` and set what differs.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Overlap {
    /// By default bytes, or live bytes if the runs lack those, or the default of sample runs.
    pub measure: Option<Measure>,
    /// The most functions to list.
    pub limit: Option<usize>,
    /// Take only the runs of this kind.
    pub kind: Option<Kind>,
    /// Of counter runs, compare the context-sensitive counters and not the ordinary ones.
    pub context_sensitive: bool,
    /// List the functions whose name has this text. With this or one of the next two, a function
    /// is listed only if one of them asks for it.
    pub function: Option<String>,
    /// List those that have a count of at least this in the new runs.
    pub value_cutoff: Option<u64>,
    /// List those whose similarity is below this percentage.
    pub similarity_cutoff: Option<f64>,
}

/// The answer to [`Overlap`].
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Overlapped {
    /// The old runs and the new ones, any warnings, and the measure.
    pub about: Answered,
    /// In percent, how alike the two are spread over functions, and within each function. It does
    /// not depend on how long they ran.
    pub similarity: f64,
    /// In percent, the part of the amounts themselves that both have.
    pub overlap: f64,
    /// The whole, and then the functions that take the most from its similarity, with the columns
    /// of `memprof-db overlap`. It is not serialized.
    #[serde(skip)]
    pub table: Table,
    /// Of counter runs, the percentage of the old counts whose function has another hash in the new runs.
    pub changed_share: Option<f64>,
    /// Likewise, of those whose function the new runs lack.
    pub vanished_share: Option<f64>,
    #[serde(skip)]
    #[cfg_attr(not(feature = "cli"), allow(dead_code))]
    pub(crate) counters: Option<counters::CounterDetails>,
}

/// The name of each function or context, and what the two sides have of it.
type NamedSides = (Vec<String>, Vec<FunctionOverlap>);

impl Overlap {
    /// Compares the sums of two selections, which must be of one kind.
    ///
    /// Counter runs are compared counter by counter, and sample runs that a compiler can use line by
    /// line. For other runs and measures, owners take the place of functions, and their call paths that of lines.
    pub fn run(
        &self,
        warehouse: &Warehouse,
        old: &Selection,
        new: &Selection,
    ) -> Result<Overlapped> {
        let kind = self.kind.or(self.measure.map(Measure::kind));
        let mut among = warehouse.with_snapshot(load_all)?;
        if kind.is_none() {
            let newest = new.resolve_among(&among, None)?;
            keep_counters_apart(&mut among, &newest, &[old, new]);
        }
        let sides = [old.resolve_among(&among, kind)?, new.resolve_among(&among, kind)?];
        if Selected::common_kind(&sides)? == Kind::Counter {
            return self.counters(warehouse, old, new);
        }
        let (about, compared) = match self.is_by_lines(warehouse, &sides)? {
            true => sample_lines(warehouse, old, new)?,
            false => self.stacks(warehouse, old, new)?,
        };
        self.answer(about, compared, None)
    }

    /// `similarity` takes the place of the one that follows from the functions.
    fn answer(
        &self,
        about: Answered,
        (names, sides): NamedSides,
        similarity: Option<f64>,
    ) -> Result<Overlapped> {
        let (mut whole, each) = overlap::compare(&sides);
        whole.similarity = similarity.unwrap_or(whole.similarity);
        if whole.shares.contains(&0.0) {
            return Err(Error::refused(
                ErrorKind::Selection,
                "one side has nothing but zeros, so there are no shares to compare",
                "choose other runs, or another `Measure`",
            ));
        }
        let mut functions = Vec::new();
        for ((name, figures), side) in names.into_iter().zip(each).zip(&sides) {
            if figures.shares != [0.0; 2] && self.lists(&name, side.max_new, figures.similarity) {
                functions.push((name, figures));
            }
        }
        functions.sort_by(|(_, a), (_, b)| b.loss().total_cmp(&a.loss()));
        functions.truncate(self.limit.unwrap_or(usize::MAX));
        functions.insert(0, ("[total]".to_owned(), whole));
        Ok(Overlapped {
            about,
            similarity: percent(whole.similarity),
            overlap: percent(whole.overlap),
            table: answers::overlap(&functions),
            changed_share: None,
            vanished_share: None,
            counters: None,
        })
    }

    fn is_filtered(&self) -> bool {
        self.function.is_some() || self.value_cutoff.is_some() || self.similarity_cutoff.is_some()
    }

    /// `similarity` is from 0 to 1.
    fn lists(&self, name: &str, max_count: u64, similarity: f64) -> bool {
        !self.is_filtered()
            || self.function.as_ref().is_some_and(|text| name.contains(text))
            || self.value_cutoff.is_some_and(|least| max_count >= least)
            || self.similarity_cutoff.is_some_and(|cutoff| 100.0 * similarity < cutoff)
    }

    fn is_by_lines(&self, warehouse: &Warehouse, sides: &[Selected; 2]) -> Result<bool> {
        if self.measure.is_some_and(|measure| measure != Measure::Samples) {
            return Ok(false);
        }
        if Selected::common_kind(sides)? != Kind::Sample {
            return Ok(false);
        }
        warehouse.fetch(|| Ok(Selected::all_run_ids(sides)))?;
        warehouse.with_snapshot(|db| {
            let mut is_by_lines = true;
            for run in sides.iter().flat_map(|side| &side.runs) {
                is_by_lines &= !run.run.recording.is_coarse || db.has_estimate(run.id)?;
            }
            Ok(is_by_lines)
        })
    }

    fn stacks(
        &self,
        warehouse: &Warehouse,
        old: &Selection,
        new: &Selection,
    ) -> Result<(Answered, NamedSides)> {
        with_baseline(&Session::new(warehouse)?, self.measure, Some(old), new, &[], |question| {
            let owners = paths_by_owner(&stacks::of_question(&question, &Progress::default())?);
            let compared = owners.into_iter().map(|(owner, paths)| {
                let is_in = |side: usize| paths.values().any(|amounts| amounts[side] > 0);
                (owner, FunctionOverlap::of(&paths, is_in(OLD) && is_in(NEW)))
            });
            Ok((question.about, compared.unzip()))
        })
    }
}

fn paths_by_owner(stacks: &StackTable) -> BTreeMap<String, AmountsByPlace<PathId>> {
    // Profilers differ in how much of the start-up code they see, and in what they call it.
    let path_id = stacks.path_ids(|function| !is_start_up(&function.name));
    let mut owners = BTreeMap::<String, AmountsByPlace<PathId>>::new();
    for (stack, sums) in stacks.iter() {
        let owner = stacks.owner(stack).map(|frame| stacks.function(frame).step().name());
        let paths = owners.entry(owner.unwrap_or_else(|| "[no frames]".to_owned())).or_default();
        add(paths.entry(path_id(stack)).or_default(), sums);
    }
    owners
}

/// Gives each function of two profiles the GUID under which it is compared, and a name.
///
/// As in LLVM, a symbol that both have is matched with itself. The others are matched by name.
fn match_functions(
    db: &Connection,
    profiles: [&SampleProfile; 2],
) -> Result<BTreeMap<Guid, (Guid, String)>> {
    let guids = profiles.map(|profile| BTreeSet::from_iter(profile.functions()));
    let mut matched = BTreeMap::new();
    let mut unmatched = BTreeMap::<String, [Vec<Guid>; 2]>::new();
    for (side, other_side) in [(OLD, NEW), (NEW, OLD)] {
        for &guid in &guids[side] {
            let name = naming::readable(db, guid, &profiles[side].names)?;
            if !guids[other_side].contains(&guid) {
                unmatched.entry(without_tag(&name).to_owned()).or_default()[side].push(guid);
            }
            matched.insert(guid, (guid, name));
        }
    }
    for (name, [old, new]) in unmatched {
        if let Some(&first) = old.first().filter(|_| !new.is_empty()) {
            matched.extend(old.iter().chain(&new).map(|guid| (*guid, (first, name.clone()))));
        }
    }
    Ok(matched)
}

fn sample_lines(
    warehouse: &Warehouse,
    old: &Selection,
    new: &Selection,
) -> Result<(Answered, NamedSides)> {
    let sum = |selection| {
        let kind = Some(Kind::Sample);
        let request = Request {
            selection,
            recipe: None,
            kind,
            measure: None,
            fields: FieldSet::LLVM,
            is_for_compiler: true,
        };
        request.with_input(warehouse, |mut input| {
            let (profile, _) = sample::load(&mut input, &SampleOptions::default(), None)?;
            Ok((profile, input.selected))
        })
    };
    let ((old, old_runs), (new, mut new_runs)) = (sum(old)?, sum(new)?);
    check_same_sort(&old, &new)?;
    new_runs.warnings.extend(comparable::difference(&old_runs, &new_runs, None));
    let selections = vec![old_runs, new_runs];

    let matched = warehouse.with_snapshot(|db| match_functions(db, [&old, &new]))?;
    let in_common_terms = |path: &[SampleFrame]| -> Context {
        path.iter().map(|it| SampleFrame { function: matched[&it.function].0, ..*it }).collect()
    };
    // A line is known by the path to it, in which it is the location of the last frame.
    let mut functions = BTreeMap::<Context, AmountsByPlace<Context>>::new();
    for (side, profile) in [&old, &new].into_iter().enumerate() {
        profile.walk(|path, record| {
            let path = in_common_terms(path);
            let top = [SampleFrame::leaf(path[0].function)];
            let context = if profile.flags.is_context_sensitive { &path[..] } else { &top };
            let places = functions.entry(context.into()).or_default();
            for (&location, &count) in &record.lines {
                let mut line = Context::from(&path[context.len() - 1..]);
                line[line.len() - 1].location = location;
                let sum = &mut places.entry(line).or_default()[side];
                *sum = sum.saturating_add(count);
            }
        });
    }
    let listed = [&old, &new]
        .map(|profile| BTreeSet::from_iter(profile.records.keys().map(|it| in_common_terms(it))));
    let is_in_both = |context| listed.iter().all(|contexts| contexts.contains(context));
    let sides =
        functions.iter().map(|(context, lines)| FunctionOverlap::of(lines, is_in_both(context)));
    let sides = Vec::from_iter(sides);
    let name = |context: &Context| {
        Vec::from_iter(context.iter().rev().map(|it| matched[&it.function].1.as_str())).join(" < ")
    };
    let names = functions.keys().map(name).collect();
    let about = Answered { selections, measure: Some(Measure::Samples) };
    Ok((about, (names, sides)))
}

fn check_same_sort(old: &SampleProfile, new: &SampleProfile) -> Result<()> {
    let difference = if old.flags.is_context_sensitive != new.flags.is_context_sensitive {
        "has calling contexts"
    } else if old.flags.is_probe_based != new.flags.is_probe_based {
        "goes by pseudo-probes"
    } else {
        return Ok(());
    };
    Err(Error::refused(
        ErrorKind::Selection,
        format!("only one side {difference}, so their lines cannot be compared"),
        "choose runs that were recorded in the same way",
    ))
}
