//! Turns what a user typed into a query's bound values and temporary tables.

use std::collections::BTreeMap;

use super::named::{Kinds, Parameter, Query, Type};
use super::rows::{Table, Value};
use super::{Answered, Bindings, Session, functions};
use crate::base::suggest::suggest;
use crate::error::{Error, Result, Warning};
use crate::model::kind::Kind;
use crate::model::measure::Measure;
use crate::model::run_ids::id_ranges;
use crate::model::time::Time;
use crate::warehouse::runs::Run;
use crate::warehouse::runs::measured::Coverage;
use crate::warehouse::runs::selection::{Selected, Selection};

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
        self.check_names(query)?;
        let measured = query.parameters.iter().find(|parameter| parameter.takes == Type::Measure);
        let typed = measured.map(|parameter| self.text(query, parameter)).transpose()?.flatten();
        let typed: Option<Measure> = typed.map(str::parse).transpose()?;

        let runs = all_runs(session)?;
        let mut bindings = Bindings::new();
        let mut selections = Vec::new();
        let mut alike = Vec::new();
        for parameter in &query.parameters {
            let text = self.text(query, parameter)?;
            let Type::Runs(kinds) = parameter.takes else {
                bindings.insert(parameter.name.clone(), convert(parameter, text, session)?);
                continue;
            };
            let wanted = match (kinds, typed) {
                (Kinds::Either, Some(measure)) => Kinds::Only(measure.kind()),
                _ => kinds,
            };
            let selected = self.resolve(&parameter.name, text, wanted, &runs)?;
            if kinds == Kinds::Either {
                alike.push(selected.clone());
            }
            selections.push((&parameter.name, selected));
        }

        let kind = if alike.is_empty() { Kind::Heap } else { Selected::common_kind(&alike)? };
        let mut measure = None;
        if let Some(parameter) = measured {
            let chosen = *measure.insert(typed.unwrap_or(Measure::usual(kind)));
            bindings.insert(parameter.name.clone(), Value::Text(chosen.to_string()));
            for (_, selected) in &mut selections {
                coverage(session, chosen, selected)?.leave_out_lacking(selected)?;
            }
        }
        for (name, selected) in &selections {
            let table =
                if *name == "runs" { "selected_runs".to_owned() } else { format!("{name}_runs") };
            let ids = selected.run_ids().into_iter().map(Value::Integer);
            fill(session, &table, "run_id BIGINT", ids)?;
            bindings.insert((*name).clone(), Value::Integer(selected.runs.len() as i64));
        }
        let mut selections = Vec::from_iter(selections.into_iter().map(|(_, selected)| selected));
        warn_of_equal_sides(&mut selections);
        Ok((bindings, Answered { selections, measure }))
    }

    fn check_names(&self, query: &Query) -> Result<()> {
        let known = || query.parameters().map(|(name, _)| name);
        let mut given = self.texts.keys().chain(self.selections.keys());
        let Some(name) = given.find(|name| !known().any(|known| known == *name)) else {
            return Ok(());
        };
        let all = format!("its parameters are: {}", known().collect::<Vec<_>>().join(", "));
        Err(Error::argument(
            format!("the query {} has no parameter `{name}`", query.name()),
            suggest(name, known(), &all),
        ))
    }

    /// What was typed for a parameter, or else its default; `None` if that is empty.
    fn text<'a>(&'a self, query: &Query, parameter: &'a Parameter) -> Result<Option<&'a str>> {
        let name = &parameter.name;
        let text = self.texts.get(name).or(parameter.default.as_ref());
        if text.is_none() && !self.selections.contains_key(name) {
            return Err(Error::argument(
                format!("the query {} needs its parameter `{name}`", query.name()),
                format!("add --param {name}=VALUE"),
            ));
        }
        Ok(text.map(String::as_str).filter(|text| !text.is_empty()))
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

fn coverage(session: &Session, measure: Measure, selected: &Selected) -> Result<Coverage> {
    Coverage::find(measure, selected, |sql| {
        Ok(session.table(sql)?.rows.iter().filter_map(|row| row.first()?.as_i64()).collect())
    })
}

fn warn_of_equal_sides(selections: &mut [Selected]) {
    if let [old, new] = selections
        && old.run_ids() == new.run_ids()
    {
        new.warnings.push(Warning::new(
            format!("both sides are the same runs, {}", id_ranges(old.run_ids())),
            "select the later side by a label of its own",
        ));
    }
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
