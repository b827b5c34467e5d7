//! Turns what a user typed into a query's bound values and temporary tables.

use std::collections::BTreeMap;

use super::joined::{self, NameUse, Shown};
use super::named::{Dumps, Kinds, Parameter, ParameterType, Query};
use super::rows::Value;
use super::{Answered, Bindings, Engine, functions, runs, thresholds};
use crate::base::suggest::suggest;
use crate::error::{Error, Result};
use crate::model::kind::Kind;
use crate::model::measure::Measure;
use crate::model::runs::selection::{Selected, Selection};
use crate::model::runs::{Run, comparable};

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
        if !selection.is_implicit() {
            self.selections.insert(name.to_owned(), selection);
        }
        self
    }

    /// `selection`, with the runs that these arguments give a parameter.
    pub(super) fn added_to(&self, name: &str, selection: &Selection) -> Result<Selection> {
        let mut both = selection.clone();
        if let Some(own) = self.selections.get(name) {
            both.extend(own);
        }
        if let Some(selector) = self.texts.get(name).filter(|text| !text.is_empty()) {
            both.add(selector.parse()?);
        }
        Ok(both)
    }

    /// What was typed for each parameter, or else its default. Empty and fitted ones are left out.
    pub(super) fn values(&self, query: &Query) -> BTreeMap<String, String> {
        let value =
            |it: &Parameter| Some((it.name.clone(), self.text(query, it).ok()??.to_owned()));
        let is_known = |it: &&Parameter| {
            self.texts.contains_key(&it.name) || !thresholds::is_fitted(query, &it.name)
        };
        query.parameters.iter().filter(is_known).filter_map(value).collect()
    }

    /// Makes `selection` all that a parameter takes.
    pub(super) fn replace(&mut self, name: &str, selection: Selection) {
        self.texts.remove(name);
        self.select(name, selection);
    }

    pub(super) fn prepare(
        &self,
        query: &Query,
        engine: &dyn Engine,
    ) -> Result<(Bindings, Answered)> {
        self.check_names(query)?;
        let typed = self.typed_measure(query)?;
        let mut bindings = Bindings::new();
        let (of_runs, mut selections): (Vec<_>, Vec<_>) =
            self.select_runs(query, typed, engine)?.into_iter().unzip();
        self.join_namesakes(query, &selections, engine)?;
        for parameter in &query.parameters {
            if !matches!(parameter.takes, ParameterType::Runs(_)) {
                let value = convert(parameter, self.text(query, parameter)?, engine)?;
                bindings.insert(parameter.name.clone(), value);
            }
        }

        let kind = common_kind(&of_runs, &selections)?;
        let mut measure = None;
        if let Some(parameter) =
            query.parameters.iter().find(|it| it.takes == ParameterType::Measure)
        {
            let chosen = runs::settle_measure(engine, typed, kind, &mut selections)?;
            bindings.insert(parameter.name.clone(), Value::Text(chosen.to_string()));
            measure = Some(chosen);
        }
        for (parameter, selected) in of_runs.into_iter().zip(&mut selections) {
            match (parameter.dumps, measure) {
                (Dumps::Last, Some(measure)) => runs::warn_of_programs(measure, selected),
                (Dumps::Series, _) => selected.warn_of_short_series(),
                _ => {}
            }
            fill_runs(engine, &parameter.name, selected)?;
            bindings.insert(parameter.name.clone(), Value::Integer(selected.recordings() as i64));
        }
        thresholds::bind_fitted(
            query,
            |name| self.texts.contains_key(name),
            engine,
            &mut bindings,
        )?;
        runs::warn_of_sides(&mut selections, measure);
        Ok((bindings, Answered { selections, measure }))
    }

    /// The runs that all its parameters take.
    pub(super) fn run_ids(&self, query: &Query, engine: &dyn Engine) -> Result<Vec<i64>> {
        self.check_names(query)?;
        let selections = self.select_runs(query, self.typed_measure(query)?, engine)?;
        Ok(Selected::all_run_ids(selections.iter().map(|(_, selected)| selected)))
    }

    fn typed_measure(&self, query: &Query) -> Result<Option<Measure>> {
        self.text_of_type(query, &ParameterType::Measure)?.map(str::parse).transpose()
    }

    /// Resolves each parameter that takes runs. `measure` is the one that was typed.
    fn select_runs<'q>(
        &self,
        query: &'q Query,
        measure: Option<Measure>,
        engine: &dyn Engine,
    ) -> Result<Vec<(&'q Parameter, Selected)>> {
        let all_runs = self.candidates(query, measure, engine)?;
        let label = self.text_of_type(query, &ParameterType::Label)?;
        let mut selections = Vec::new();
        for parameter in &query.parameters {
            let text = self.text(query, parameter)?;
            let wanted = match (&parameter.takes, measure) {
                (ParameterType::Runs(Kinds::Either), Some(measure)) => {
                    Kinds::Only(runs::kind_of(engine, measure)?)
                }
                (ParameterType::Runs(kinds), _) => *kinds,
                _ => continue,
            };
            let selection = self.selection(&parameter.name, text)?;
            let mut selected = runs::resolve(&selection, wanted, &all_runs)?;
            if wanted != Kinds::Both {
                comparable::check_coarse_apart(&mut selected, !selection.is_implicit())?;
            }
            if parameter.dumps == Dumps::Last {
                selected.keep_last_dumps(None);
            } else if label.is_some() {
                selected.keep_last_dumps(label);
            }
            selections.push((parameter, selected));
        }
        Ok(selections)
    }

    /// The runs that the parameters pick from. A query that takes a measure is about runs that have one.
    fn candidates(
        &self,
        query: &Query,
        typed: Option<Measure>,
        engine: &dyn Engine,
    ) -> Result<BTreeMap<i64, Run>> {
        if !query.parameters.iter().any(|it| it.takes == ParameterType::Measure) {
            return runs::all(engine);
        }
        let mut kinds = runs::kinds_for(engine, typed)?;
        let mut selections = Vec::new();
        for parameter in &query.parameters {
            match parameter.takes {
                ParameterType::Runs(Kinds::Either) => {}
                ParameterType::Runs(only @ Kinds::Only(Kind::Sample)) => kinds = only,
                _ => continue,
            }
            selections.push(self.selection(&parameter.name, self.text(query, parameter)?)?);
        }
        // A query may join runs of both kinds, and then its measure is for the heap runs.
        let typed = typed.filter(|measure| measure.kind() == Kind::Sample);
        runs::candidates(engine, typed, kinds, &Vec::from_iter(&selections))
    }

    /// Only the library's queries are known to allow for two rows of one run and function.
    fn join_namesakes(
        &self,
        query: &Query,
        selections: &[Selected],
        engine: &dyn Engine,
    ) -> Result<()> {
        // Nobody follows a process from one build to the next.
        let follows_processes = query.parameters.iter().any(|it| it.dumps == Dumps::Series);
        let names_functions = ["function", "owner"].iter().any(|word| query.sql().contains(word));
        if !query.is_in_library() || follows_processes || !names_functions {
            return Ok(());
        }
        let parameter = |name: &str| query.parameters.iter().find(|it| it.name == name);
        // Where the function is optional, as in `trend`, no other is shown.
        let shown = match parameter("function").filter(|it| it.default.is_some()) {
            Some(function) => self.text(query, function)?.map_or(Shown::Nothing, Shown::Only),
            None => Shown::All,
        };
        let sums_inclusive = match parameter("by") {
            Some(by) => self.text(query, by)? == Some("inclusive"),
            None => query.sql().contains("inclusive_"),
        };
        let typed = self.texts.values().map(String::as_str).collect();
        joined::join(
            engine,
            selections,
            &NameUse { typed, shown, sums_inclusive, ..NameUse::default() },
        )
    }

    /// The text of the query's first parameter of a type, if it has one.
    fn text_of_type<'a>(
        &'a self,
        query: &'a Query,
        takes: &ParameterType,
    ) -> Result<Option<&'a str>> {
        let found = query.parameters.iter().find(|parameter| parameter.takes == *takes);
        found.map_or(Ok(None), |parameter| self.text(query, parameter))
    }

    fn check_names(&self, query: &Query) -> Result<()> {
        let known = || query.parameters().map(|(name, _)| name);
        let mut given = self.texts.keys().chain(self.selections.keys());
        let Some(name) = given.find(|name| !known().any(|known| known == *name)) else {
            return Ok(());
        };
        let all = match &Vec::from_iter(known())[..] {
            [] => format!("it has none; a line `-- @param {name} text` in the SQL declares one"),
            names => format!("its parameters are: {}", names.join(", ")),
        };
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
                format!("add `Arguments::set` {name}=VALUE"),
            ));
        }
        Ok(text.map(String::as_str).filter(|text| !text.is_empty()))
    }

    fn selection(&self, name: &str, selector: Option<&str>) -> Result<Selection> {
        let mut selection = self.selections.get(name).cloned().unwrap_or_default();
        // The query's default gives way to a selection, but a typed selector adds to it.
        if let Some(selector) = selector
            && (selection.is_implicit() || self.texts.contains_key(name))
        {
            selection.add(selector.parse()?);
        }
        Ok(selection)
    }
}

/// The kind of the selections that may be of either, and so must agree.
fn common_kind(parameters: &[&Parameter], selections: &[Selected]) -> Result<Kind> {
    let alike = parameters.iter().zip(selections);
    let alike =
        alike.filter(|(parameter, _)| parameter.takes == ParameterType::Runs(Kinds::Either));
    let alike = Vec::from_iter(alike.map(|(_, selected)| selected));
    if alike.is_empty() {
        return Ok(Selected::common_kind(selections).unwrap_or(Kind::Heap));
    }
    Selected::common_kind(alike)
}

/// The value to bind. For a pattern, this also fills its table.
fn convert(parameter: &Parameter, text: Option<&str>, engine: &dyn Engine) -> Result<Value> {
    let Parameter { name, takes, .. } = parameter;
    if *takes == ParameterType::Pattern {
        let found = text.map(|pattern| functions::matching(engine, pattern)).transpose()?;
        let names = found.into_iter().flatten().map(Value::Text);
        engine.fill(&format!("{name}_functions"), "function", "TEXT", names.collect())?;
    }
    let Some(text) = text else { return Ok(Value::Null) };
    let invalid = |hint: &str| Error::argument(format!("`{text}` is no value for {name}"), hint);
    match takes {
        ParameterType::Integer => match text.trim().parse() {
            Ok(number) if number >= 0 => Ok(Value::Integer(number)),
            _ => Err(invalid("give a whole number from 0 up")),
        },
        ParameterType::Real => match text.trim().parse::<f64>() {
            Ok(number) if number.is_finite() => Ok(Value::Real(number)),
            _ => Err(invalid("give a number, such as 0.5")),
        },
        ParameterType::Share => parse_share(text)
            .map(Value::Real)
            .ok_or_else(|| invalid("give a share from 0% to 100%, such as 90% or 0.9")),
        ParameterType::Days => parse_days(text)
            .map(Value::Real)
            .ok_or_else(|| invalid("give days above 0, such as 30, or a time such as 12h or 2w")),
        ParameterType::Choice(choices) if !choices.iter().any(|choice| choice == text) => {
            Err(invalid(&format!("choose from {}", choices.join(", "))))
        }
        ParameterType::Function => functions::one(engine, text).map(Value::Text),
        ParameterType::Path => {
            functions::path_pattern(engine, text).map(|_| Value::Text(text.to_owned()))
        }
        _ => Ok(Value::Text(text.to_owned())),
    }
}

/// A bare number above 1 can only be a percentage.
fn parse_share(text: &str) -> Option<f64> {
    let text = text.trim();
    let number: f64 = text.trim_end_matches('%').trim_end().parse().ok()?;
    let share = if text.ends_with('%') || number > 1.0 { number / 100.0 } else { number };
    (0.0..=1.0).contains(&share).then_some(share)
}

fn parse_days(text: &str) -> Option<f64> {
    let number = text.trim().trim_end_matches(char::is_alphabetic);
    let count: f64 = number.trim_end().parse().ok()?;
    let days = match &text.trim()[number.len()..] {
        "h" | "hour" | "hours" => count / 24.0,
        "" | "d" | "day" | "days" => count,
        "w" | "week" | "weeks" => count * 7.0,
        _ => return None,
    };
    (days > 0.0 && days.is_finite()).then_some(days)
}

/// Makes the temporary table with the runs of a parameter.
pub(super) fn fill_runs(engine: &dyn Engine, parameter: &str, selected: &Selected) -> Result<()> {
    let table = match parameter {
        "runs" => "selected_runs".to_owned(),
        _ => format!("{parameter}_runs"),
    };
    // One that the session has already comes back when a query's transaction is rolled back.
    engine.table(&format!("DROP TABLE IF EXISTS temp.{table}"))?;
    let ids = selected.run_ids().into_iter().map(Value::Integer);
    engine.fill(&table, "run_id", "BIGINT", ids.collect())
}
