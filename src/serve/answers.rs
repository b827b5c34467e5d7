//! The endpoints of the page's API. Each request opens the warehouse again, and so sees the latest
//! runs.

use std::collections::BTreeMap;
use std::sync::Mutex;

use serde_json::{Value, json};

use super::jobs::{Job, lock};
use super::request::ApiRequest;
use super::{selection, sql};
use crate::analyze::hints::Hints;
use crate::analyze::page::{PageHistory, PageProfile};
use crate::analyze::trend::Trend;
use crate::error::{Error, Result};
use crate::model::runs::selection::Selected;
use crate::query::Session;
use crate::query::named::Query;
use crate::symbolize::find::sources::{ProfiledFile, Sources};
use crate::warehouse::{Warehouse, WarehouseFile};

const MAX_HINTS: usize = 5000;
/// The page can get source files for this many of the profiles that it loaded last.
const MAX_REMEMBERED_PROFILES: usize = 64;

type Files = BTreeMap<String, ProfiledFile>;

pub struct Answers {
    warehouse: WarehouseFile,
    sources: Sources,
    /// The source files of the profiles that were loaded last. No other file is served.
    named_files: Mutex<Vec<(String, Files)>>,
}

impl Answers {
    pub fn new(warehouse: WarehouseFile, sources: Sources) -> Self {
        Self { warehouse, sources, named_files: Mutex::default() }
    }

    pub fn answer(&self, endpoint: &str, request: &ApiRequest, job: &Job) -> Result<Value> {
        let warehouse = Warehouse::open(self.warehouse.clone())?;
        let session = Session::new(&warehouse)?;
        job.on_cancel(warehouse.interrupter());
        job.on_cancel(session.interrupter());
        match endpoint {
            "history" => filtered_history(&session, request),
            "selection" => selection::resolve(&session, request),
            "profile" => self.profile(&session, request, job),
            "source" => self.source(request),
            "hints" => hints(&warehouse, request),
            "reference" => Ok(reference()),
            "sql" => sql::run(&session, request),
            _ => Err(Error::argument(
                format!("there is no question `{endpoint}`"),
                "reload the page",
            )),
        }
    }

    fn profile(&self, session: &Session, request: &ApiRequest, job: &Job) -> Result<Value> {
        let baseline = Some(request.baseline()?).filter(|baseline| !baseline.is_implicit());
        let (measure, runs) = (request.measure()?, request.runs()?);
        let profile =
            PageProfile::load(session, measure, baseline.as_ref(), &runs, &[], &job.progress)?;
        let json = json!(profile);
        let mut named = lock(&self.named_files);
        named.insert(0, (request.profile_key(), profile.source_files));
        named.truncate(MAX_REMEMBERED_PROFILES);
        Ok(json)
    }

    fn source(&self, request: &ApiRequest) -> Result<Value> {
        let name = request.profile_key();
        let named = lock(&self.named_files)
            .iter()
            .find(|(known, _)| *known == name)
            .and_then(|(_, files)| files.get(&request.file).cloned());
        let Some(file) = named else {
            return Err(Error::argument(
                format!("the profile names no file {}", request.file),
                "reload the page",
            ));
        };
        Ok(json!(self.sources.find(&file)?))
    }
}

fn filtered_history(session: &Session, request: &ApiRequest) -> Result<Value> {
    let runs = selection::filtered_runs(session, request)?;
    let runs = Selected::of_recordings(runs.iter().map(|(id, run)| (*id, run)));
    let trend = Trend {
        measure: request.measure()?,
        function: request.function().map(str::to_owned),
        tags: request.tags.clone(),
        ..Trend::default()
    };
    Ok(json!(PageHistory::of(session, &runs, &trend)?))
}

fn hints(warehouse: &Warehouse, request: &ApiRequest) -> Result<Value> {
    let mut hints = Hints { limit: Some(MAX_HINTS), ..Hints::default() };
    hints.rules.cold_lifetime = request.cold_lifetime.unwrap_or(hints.rules.cold_lifetime);
    hints.rules.cold_density = request.cold_density.unwrap_or(hints.rules.cold_density);
    hints.rules.keeps_cold_lifetime = request.cold_lifetime.is_some();
    hints.rules.keeps_cold_density = request.cold_density.is_some();
    Ok(json!(hints.run(warehouse, &request.runs()?)?))
}

/// The documentation of the views, and the named queries.
fn reference() -> Value {
    let queries = Vec::from_iter(Query::library().iter().map(describe_query));
    json!({ "views": Session::reference(), "queries": queries })
}

fn describe_query(query: &Query) -> Value {
    json!({ "name": query.name(), "summary": query.summary(), "sql": query.sql() })
}
