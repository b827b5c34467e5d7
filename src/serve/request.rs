//! The parameters of a request from the page.

use std::collections::BTreeMap;

use crate::error::Result;
use crate::model::kind::Kind;
use crate::model::measure::Measure;
use crate::model::runs::selection::Selection;
use crate::model::sample::tags::Tag;

/// The JSON body of a request. An empty string means that the value is not given.
#[derive(Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ApiRequest {
    /// A name that the page chooses, so that it can ask for this request's progress.
    pub job: String,
    /// Selectors, of which a run must match one.
    runs: Vec<String>,
    baseline: Vec<String>,
    /// Selectors for the runs that the page is narrowed to.
    filter: Vec<String>,
    /// Labels and attributes that those runs must also have, or lack if the value is `None`.
    pub only: Vec<(String, Option<String>)>,
    /// The numbers of runs that passed `filter` when they were selected.
    passed: Vec<String>,
    /// The filters have just changed, so selected runs that fail them are dropped.
    pub has_new_filters: bool,
    /// The SQL is about all the filtered runs of these kinds, and not about the selected ones.
    pub history_kinds: Vec<Kind>,
    measure: String,
    function: String,
    /// What the samples of the history's trend must have.
    pub tags: Vec<Tag>,
    pub file: String,
    pub cold_lifetime: Option<u32>,
    pub cold_density: Option<f32>,
    pub sql: String,
    pub parameters: BTreeMap<String, String>,
    pub wants_csv: bool,
}

impl ApiRequest {
    pub fn measure(&self) -> Result<Option<Measure>> {
        non_empty(&self.measure).map(str::parse).transpose()
    }

    pub fn runs(&self) -> Result<Selection> {
        selection(&self.runs)
    }

    pub fn baseline(&self) -> Result<Selection> {
        selection(&self.baseline)
    }

    pub fn filter(&self) -> Result<Selection> {
        selection(&self.filter)
    }

    pub fn passed(&self) -> Result<Selection> {
        selection(&self.passed)
    }

    pub fn function(&self) -> Option<&str> {
        non_empty(&self.function)
    }

    /// Identifies a profile that the page has loaded.
    pub fn profile_key(&self) -> String {
        format!("{:?}", (&self.runs, &self.baseline, &self.measure))
    }
}

fn non_empty(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

fn selection(selectors: &[String]) -> Result<Selection> {
    let mut selection = Selection::default();
    for selector in selectors {
        selection.add(selector.parse()?);
    }
    Ok(selection)
}
