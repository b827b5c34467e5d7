//! Turns what a user typed into a query's bound values and temporary tables.

use std::collections::BTreeMap;

use super::named::{Kinds, Parameter, Query, Type};
use super::rows::{Table, Value};
use super::{Answered, Bindings, Session, functions};
use crate::error::{Error, ErrorKind, Result, Warning};
use crate::model::kind::Kind;
use crate::model::measure::Measure;
use crate::model::names;
use crate::model::time::Time;
use crate::warehouse::runs::Run;
use crate::warehouse::selection::{Selected, Selection, id_ranges, name_runs};

/// Values for the parameters of a [`Query`].
#[derive(Clone, Debug, Default)]
pub struct Arguments {
    texts: BTreeMap<String, String>,
    selections: BTreeMap<String, Selection>,
}

impl Arguments {
    /// Gives a parameter its value as a user would type it.
    pub fn set(&mut self, name: &str, value: impl ToString) -> &mut Self {
        self.texts.insert(name.replace('-', "_"), value.to_string());
        self
    }

    /// Gives a parameter that takes runs a whole selection. One without selectors changes nothing.
    pub fn select(&mut self, name: &str, selection: Selection) -> &mut Self {
        self.selections.extend((!selection.is_implicit()).then(|| (name.to_owned(), selection)));
        self
    }

    pub(super) fn prepare(&self, query: &Query, session: &Session) -> Result<(Bindings, Answered)> {
        let known = || query.parameters().map(|(name, _)| name);
        if let Some(name) = self
            .texts
            .keys()
            .chain(self.selections.keys())
            .find(|name| !known().any(|known| known == *name))
        {
            let all = format!("its parameters are: {}", known().collect::<Vec<_>>().join(", "));
            return Err(Error::argument(
                format!("the query {} has no parameter `{name}`", query.name()),
                names::suggest(name, known(), &all),
            ));
        }

        let (runs, mut bindings) = (all_runs(session)?, Bindings::new());
        let (mut all_selected, mut alike) = (Vec::new(), Vec::new());
        let measured = query.parameters.iter().find(|parameter| parameter.takes == Type::Measure);
        let typed = measured
            .and_then(|measured| self.texts.get(&measured.name).or(measured.default.as_ref()));
        let mut measure: Option<Measure> =
            typed.filter(|text| !text.is_empty()).map(|text| text.parse()).transpose()?;
        for parameter in &query.parameters {
            let Parameter { name, takes, default } = parameter;
            let text = self.texts.get(name).or(default.as_ref()).map(String::as_str);
            if text.is_none() && !self.selections.contains_key(name) {
                return Err(Error::argument(
                    format!("the query {} needs its parameter `{name}`", query.name()),
                    format!("add --param {name}=VALUE"),
                ));
            }
            let text = text.filter(|text| !text.is_empty());
            let value = if let Type::Runs(kinds) = takes {
                let selected = self.resolve(
                    name,
                    text,
                    measure
                        .filter(|_| *kinds == Kinds::Either)
                        .map_or(*kinds, |measure| Kinds::Only(measure.kind())),
                    &runs,
                )?;
                let table = if name == "runs" {
                    "selected_runs".to_owned()
                } else {
                    format!("{name}_runs")
                };
                fill(
                    session,
                    &table,
                    "run_id BIGINT",
                    selected.run_ids().into_iter().map(Value::Integer),
                )?;
                alike.extend((*kinds == Kinds::Either).then(|| selected.clone()));
                let count = Value::Integer(selected.runs.len() as i64);
                all_selected.push(selected);
                count
            } else {
                convert(parameter, text, session)?
            };
            bindings.insert(name.clone(), value);
        }
        if let [old, new] = &mut all_selected[..]
            && old.run_ids() == new.run_ids()
        {
            new.warnings.push(Warning::new(
                format!("both sides are the same runs, {}", id_ranges(old.run_ids())),
                "select the later side by a label of its own",
            ));
        }
        let kind = if alike.is_empty() { Kind::Heap } else { Selected::common_kind(&alike)? };
        if let Some(measured) = measured {
            let measure = *measure.get_or_insert(Measure::usual(kind));
            bindings.insert(measured.name.clone(), Value::Text(measure.to_string()));
            for selected in &mut all_selected {
                check_measured(session, measure, selected)?;
            }
        }
        Ok((bindings, Answered { selections: all_selected, measure }))
    }

    fn resolve(
        &self,
        name: &str,
        selector: Option<&str>,
        kinds: Kinds,
        runs: &BTreeMap<i64, Run>,
    ) -> Result<Selected> {
        let mut selection = self.selections.get(name).cloned().unwrap_or_default();
        if let Some(selector) =
            selector.filter(|_| selection.is_implicit() || self.texts.contains_key(name))
        {
            selection.add(selector.parse()?);
        }
        match kinds {
            Kinds::Only(kind) => selection.resolve_among(runs, Some(kind)),
            Kinds::Either if selection.is_implicit() => {
                selection.resolve_among(runs, runs.values().map(|run| run.kind).min())
            }
            Kinds::Both if selection.is_implicit() && runs.is_empty() => {
                Ok(Selected { runs: Vec::new(), warnings: Vec::new() })
            }
            Kinds::Either | Kinds::Both => selection.resolve_among(runs, None),
        }
    }
}

/// A run without the measure would pass for one that cost nothing.
fn check_measured(session: &Session, measure: Measure, selected: &mut Selected) -> Result<()> {
    let listed = session.table(&format!(
        "SELECT run_id FROM measured_runs WHERE measure = '{measure}' AND amount IS NULL"
    ))?;
    let mut lacking = selected.run_ids();
    lacking.retain(|id| listed.rows.contains(&vec![Value::Integer(*id)]));
    let (problem, hint) = (
        format!("{} did not record {measure}", name_runs(lacking.clone())),
        "choose other runs, or another measure",
    );
    if lacking.len() == selected.runs.len() {
        return Err(Error::refused(ErrorKind::Selection, problem, hint));
    }
    selected.warnings.extend((!lacking.is_empty()).then(|| Warning::new(problem, hint)));
    Ok(())
}

fn convert(
    Parameter { name, takes, .. }: &Parameter,
    text: Option<&str>,
    session: &Session,
) -> Result<Value> {
    if *takes == Type::Pattern {
        let found = text.map(|pattern| functions::matching(session, pattern)).transpose()?;
        fill(
            session,
            &format!("{name}_functions"),
            "function TEXT",
            found.into_iter().flatten().map(Value::Text),
        )?;
    }
    let Some(text) = text else { return Ok(Value::Null) };
    let invalid = |hint: &str| Error::argument(format!("`{text}` is no value for {name}"), hint);
    match takes {
        Type::Integer => text
            .trim()
            .parse()
            .ok()
            .filter(|number| *number >= 0)
            .map(Value::Integer)
            .ok_or_else(|| invalid("give a whole number from 0 up")),
        Type::Real => text
            .trim()
            .parse()
            .ok()
            .filter(|number: &f64| number.is_finite())
            .map(Value::Real)
            .ok_or_else(|| invalid("give a number, such as 0.5")),
        Type::Choice(choices) if !choices.iter().any(|choice| choice == text) => {
            Err(invalid(&format!("choose from {}", choices.join(", "))))
        }
        Type::Function => functions::one(session, text).map(Value::Text),
        _ => Ok(Value::Text(text.to_owned())),
    }
}

/// Makes a temporary table of one column.
fn fill(
    session: &Session,
    table: &str,
    column: &str,
    values: impl Iterator<Item = Value>,
) -> Result<()> {
    session.table(&format!("CREATE TEMP TABLE {table} ({column} PRIMARY KEY)"))?;
    for values in values.collect::<Vec<_>>().chunks(200) {
        let bindings: Bindings = values
            .iter()
            .enumerate()
            .map(|(index, value)| (format!("v{index}"), value.clone()))
            .collect();
        let rows: Vec<String> = bindings.keys().map(|name| format!("(${name})")).collect();
        session.engine.execute(
            &format!("INSERT INTO {table} VALUES {}", rows.join(",")),
            &bindings,
            &mut Table::default(),
        )?;
    }
    Ok(())
}

/// Read from the public views, which every engine has.
fn all_runs(session: &Session) -> Result<BTreeMap<i64, Run>> {
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let read = |row: &[Value]| {
        let run = Run {
            kind: Kind::named(row[1].as_str()?)?,
            time: row[2].as_str()?.parse::<Time>().ok()?,
            source: text(&row[3])?,
            format: text(&row[4])?,
            digest: text(&row[5])?,
            program: text(&row[6]),
            build_id: text(&row[7]),
            labels: BTreeMap::new(),
        };
        Some((row[0].as_i64()?, run))
    };
    let listed = session
        .table("SELECT run_id, kind, time, source, format, digest, program, build_id FROM runs")?;
    let mut runs: BTreeMap<i64, Run> = listed.rows.iter().filter_map(|row| read(row)).collect();
    for row in session.table("SELECT run_id, key, value FROM run_labels")?.rows {
        if let Some(run) = row[0].as_i64().and_then(|id| runs.get_mut(&id)) {
            run.labels.extend(text(&row[1]).zip(text(&row[2])));
        }
    }
    Ok(runs)
}
