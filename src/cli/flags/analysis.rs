//! The flags that `top`, `diff` and the other commands of analysis share.

use std::ffi::OsStr;

use clap::ValueEnum;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use super::{RunsArg, parsed, selection};
use crate::model::sample::amounts::{PROCESS_TAG, THREAD_TAG};
use crate::model::sample::tags::Tag;
use crate::{Charge, Measure, Selection, Selector};

#[derive(Debug, clap::Args)]
pub struct MeasureArg {
    #[arg(long, value_parser = parsed::<Measure>, help = measure_help())]
    pub measure: Option<Measure>,
}

fn measure_help() -> String {
    let names = Vec::from_iter(Measure::all().map(|measure| measure.to_string()));
    format!(
        "{}, or another event or sample type of the runs, such as cycles [default: bytes, or live for runs without it and between dumps of one process; counts for counter runs; for CPU and other profiles, their own default]",
        names.join(", ")
    )
}

#[derive(Debug, clap::Args)]
pub struct FocusArg {
    /// Only stacks with a function whose name has this text or regular expression; in 'A > B', A
    /// calls B at any distance
    #[arg(long, value_name = "PATTERN")]
    pub focus: Option<String>,

    /// No stacks that match such a pattern
    #[arg(long, value_name = "PATTERN")]
    pub ignore: Option<String>,

    #[command(flatten)]
    pub tagged: TagsArg,
}

#[derive(Debug, clap::Args)]
pub struct TagsArg {
    /// Only samples with this tag, such as thread=worker; may be repeated, and of several values for
    /// one key any will do
    #[arg(long = "tag", value_name = "KEY=VALUE", value_parser = tag)]
    pub tags: Vec<Tag>,
}

fn tag(text: &str) -> Result<Tag, &'static str> {
    let (key, value) = text.split_once('=').ok_or("write KEY=VALUE, such as thread=worker")?;
    Ok((key.to_owned(), value.to_owned()))
}

/// A value of `--by`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Grouping {
    Charge(Charge),
    /// The values of the tag with this key.
    Tag(String),
    Context,
}

impl Grouping {
    pub fn charge(&self) -> Option<Charge> {
        if let Self::Charge(charge) = self { Some(*charge) } else { None }
    }

    pub fn tag(&self) -> Option<String> {
        if let Self::Tag(key) = self { Some(key.clone()) } else { None }
    }
}

#[derive(Clone)]
pub struct GroupingParser {
    pub has_contexts: bool,
}

impl GroupingParser {
    fn values(&self) -> impl Iterator<Item = PossibleValue> + use<> {
        let charges = Charge::value_variants().iter().filter_map(Charge::to_possible_value);
        let context = self.has_contexts.then_some(("context", "Each stack by itself"));
        let tags = [
            (THREAD_TAG, "The thread of a sample"),
            (PROCESS_TAG, "Its process"),
            ("tag:KEY", "The value of any of its tags, such as a label of pprof"),
        ];
        let others = context.into_iter().chain(tags);
        charges.chain(others.map(|(name, help)| PossibleValue::new(name).help(help)))
    }
}

impl TypedValueParser for GroupingParser {
    type Value = Grouping;

    fn parse_ref(
        &self,
        command: &clap::Command,
        arg: Option<&clap::Arg>,
        value: &OsStr,
    ) -> Result<Grouping, clap::Error> {
        if let Some(key) = value.to_str().and_then(|text| text.strip_prefix("tag:")) {
            return Ok(Grouping::Tag(key.to_owned()));
        }
        let name = PossibleValuesParser::new(self.values()).parse_ref(command, arg, value)?;
        Ok(match name.as_str() {
            THREAD_TAG | PROCESS_TAG => Grouping::Tag(name),
            _ => Charge::from_str(&name, false).map_or(Grouping::Context, Grouping::Charge),
        })
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(self.values()))
    }
}

#[derive(Debug, clap::Args)]
pub struct PairArg {
    /// Compare the runs of each value of this label by themselves; `program` counts as a label
    #[arg(long, value_name = "KEY")]
    pub pair_by: Option<String>,
}

/// Some runs, or two selections to compare.
#[derive(Debug, clap::Args)]
pub struct RunsOrSidesArg {
    /// The runs or the file to show; or, to show a change, the earlier ones
    #[arg(value_name = "OLD", value_parser = selection, conflicts_with = "runs")]
    old: Option<Selection>,

    /// And the later ones
    #[arg(value_name = "NEW", value_parser = selection)]
    new: Option<Selection>,

    #[command(flatten)]
    runs: RunsArg,
}

impl RunsOrSidesArg {
    pub fn selectors(&mut self) -> Vec<&mut Selector> {
        let sides = self.old.iter_mut().chain(&mut self.new).flat_map(Selection::selectors_mut);
        sides.chain(self.runs.selectors()).collect()
    }

    pub fn baseline_and_runs(self) -> (Option<Selection>, Selection) {
        match self.new {
            Some(new) => (self.old, new),
            None => (None, self.old.unwrap_or(self.runs.selection())),
        }
    }
}

#[derive(Debug, clap::Args)]
pub struct LimitArg {
    /// The most rows to show; 0 is all
    #[arg(short = 'n', long, value_name = "N", default_value_t = 20)]
    limit: u32,
}

impl LimitArg {
    pub fn rows(&self) -> usize {
        (if self.limit == 0 { u32::MAX } else { self.limit }) as usize
    }
}
