//! What the page can ask. Each question opens the warehouse anew, and so sees the latest runs.

use std::collections::BTreeMap;
use std::sync::Mutex;

use serde_json::{Value, json};

use super::jobs::{Job, lock};
use super::sql;
use crate::analyze::hints::Hints;
use crate::analyze::page::{PageHistory, PageProfile};
use crate::analyze::trend::Trend;
use crate::error::{Error, Result};
use crate::model::kind::Kind;
use crate::model::measure::Measure;
use crate::model::runs::selection::Selection;
use crate::query::Session;
use crate::query::named::Query;
use crate::symbolize::find::sources::{ProfiledFile, Sources};
use crate::warehouse::{Warehouse, WarehouseFile};

const MOST_HINTS: usize = 5000;
/// How many loaded profiles can still ask for their sources.
const MOST_REMEMBERED: usize = 64;

/// The body of a request. An empty text stands for a value that is not given.
#[derive(Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Asked {
    /// The name by which the page asks for the progress.
    pub job: String,
    /// Selectors, of which a run must match one.
    runs: Vec<String>,
    baseline: Vec<String>,
    /// Those of the runs that the history lists.
    filter: Vec<String>,
    measure: String,
    function: String,
    file: String,
    cold_lifetime: Option<u32>,
    cold_density: Option<f32>,
    pub sql: String,
    pub parameters: BTreeMap<String, String>,
    pub wants_csv: bool,
}

impl Asked {
    fn measure(&self) -> Result<Option<Measure>> {
        given(&self.measure).map(str::parse).transpose()
    }

    pub fn runs(&self) -> Result<Selection> {
        selection(&self.runs)
    }

    pub fn baseline(&self) -> Result<Selection> {
        selection(&self.baseline)
    }

    /// Tells the profiles that the page has loaded apart.
    fn profile_name(&self) -> String {
        format!("{:?}", (&self.runs, &self.baseline, &self.measure))
    }
}

fn given(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

fn selection(selectors: &[String]) -> Result<Selection> {
    let mut selection = Selection::default();
    for selector in selectors {
        selection.add(selector.parse()?);
    }
    Ok(selection)
}

type Files = BTreeMap<String, ProfiledFile>;

pub struct Answers {
    warehouse: WarehouseFile,
    sources: Sources,
    /// The files that the latest profiles name. No other is served.
    named_files: Mutex<Vec<(String, Files)>>,
}

impl Answers {
    pub fn new(warehouse: WarehouseFile, sources: Sources) -> Self {
        Self { warehouse, sources, named_files: Mutex::default() }
    }

    pub fn answer(&self, topic: &str, asked: &Asked, job: &Job) -> Result<Value> {
        let warehouse = Warehouse::open(self.warehouse.clone())?;
        let session = Session::new(&warehouse)?;
        job.on_cancel(warehouse.interrupter());
        job.on_cancel(session.interrupter());
        match topic {
            "history" => filtered_history(&session, asked),
            "profile" => self.profile(&session, asked, job),
            "source" => self.source(asked),
            "hints" => hints(&warehouse, asked),
            "reference" => Ok(reference()),
            "sql" => sql::run(&session, asked),
            _ => Err(Error::argument(format!("there is no question `{topic}`"), "reload the page")),
        }
    }

    fn profile(&self, session: &Session, asked: &Asked, job: &Job) -> Result<Value> {
        let baseline = Some(asked.baseline()?).filter(|baseline| !baseline.is_implicit());
        let (measure, runs) = (asked.measure()?, asked.runs()?);
        let profile = PageProfile::load(session, measure, baseline.as_ref(), &runs, &job.progress)?;
        let json = json!(profile);
        let mut named = lock(&self.named_files);
        named.insert(0, (asked.profile_name(), profile.source_files));
        named.truncate(MOST_REMEMBERED);
        Ok(json)
    }

    fn source(&self, asked: &Asked) -> Result<Value> {
        let name = asked.profile_name();
        let named = lock(&self.named_files)
            .iter()
            .find(|(known, _)| *known == name)
            .and_then(|(_, files)| files.get(&asked.file).cloned());
        let Some(file) = named else {
            return Err(Error::argument(
                format!("the profile names no file {}", asked.file),
                "reload the page",
            ));
        };
        Ok(json!(self.sources.find(&file)?))
    }
}

fn filtered_history(session: &Session, asked: &Asked) -> Result<Value> {
    let all = session.runs()?;
    // A selector that is wrong is reported by the views that need it.
    let picked = |selection: Result<Selection>| {
        let selected = selection
            .ok()
            .filter(|it| !it.is_implicit())
            .and_then(|it| it.resolve_among(&all, None).ok());
        selected.map(|selected| selected.run_ids()).unwrap_or_default()
    };
    let shown = picked(asked.runs());
    let filter = selection(&asked.filter)?;
    let is_sampled = |id: &i64| all[id].kind == Kind::Sample;
    let measure = asked.measure()?.or(shown.iter().any(is_sampled).then_some(Measure::Samples));
    let function = given(&asked.function).map(str::to_owned);
    let trend = Trend { measure, function, ..Trend::default() };
    let mut answer = json!(PageHistory::load(session, &filter, &trend)?);
    answer["picked"] = json!({ "runs": shown, "baseline": picked(asked.baseline()) });
    Ok(answer)
}

fn hints(warehouse: &Warehouse, asked: &Asked) -> Result<Value> {
    let mut hints = Hints { limit: Some(MOST_HINTS), ..Hints::default() };
    hints.rules.cold_lifetime = asked.cold_lifetime.unwrap_or(hints.rules.cold_lifetime);
    hints.rules.cold_density = asked.cold_density.unwrap_or(hints.rules.cold_density);
    Ok(json!(hints.run(warehouse, &asked.runs()?)?))
}

/// The documentation of the views, and the named queries.
fn reference() -> Value {
    let describe = |query: &Query| json!({ "name": query.name(), "summary": query.summary(), "sql": query.sql() });
    json!({ "views": Session::reference(), "queries": Vec::from_iter(Query::library().iter().map(describe)) })
}
