//! Turns the Jinja templates in `schema/` and `queries/` into plain SQL.
//!
//! A template may import macros from `queries/parts/`, and sees these values:
//!
//! - `measures`: each with its `name`, `meaning`, `unit` and `is_averaged`.
//! - `states`: the names of the sample types that are averaged too.
//! - `heap_measures`: those of heap runs, which also have a `column` in `alloc_sites`.
//! - `statistics`: the names of the columns of `alloc_sites` that a profiler fills.
//! - `stored_as`: for each of those names, its `column`, whether that `is_detail`, and if it holds
//!   a gap, the `base` and the `factor`. See [`super::site_layout`].
//!
//! Migrations are not templates, and neither is any SQL that a user supplies.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, UndefinedBehavior, Value, context};

use super::site_layout::{self, DETAIL_FIELDS};
use crate::model::heap::mib::Field;
use crate::model::measure::{MEASURES, MeasureDefinition, STATES};

/// Pairs each name with the text of the file `FOLDER/NAME.sql` of this project.
macro_rules! sql_files {
    ($folder:literal: $($name:literal),* $(,)?) => {
        &[$((
            $name,
            include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/", $folder, "/", $name, ".sql")),
        )),*]
    };
}
pub(crate) use sql_files;

const PARTS: &[(&str, &str)] = sql_files!["queries/parts": "calls", "changes", "counters", "heap", "measures", "numbers", "recipes", "runs", "samples", "sites", "stacks", "top"];

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| environment(MEASURES));

/// Renders a template that is compiled into the program. An error in it is our bug, and panics.
pub fn render(template: &'static str) -> String {
    render_with(template, context! {})
}

/// As [`render`], with more values for the template to see.
pub fn render_with(template: &'static str, values: Value) -> String {
    ENVIRONMENT.render_str(template, values).expect("a built-in SQL template is wrong")
}

fn environment(measures: &[MeasureDefinition]) -> Environment<'static> {
    let mut environment = Environment::new();
    // A line that holds only a `{% tag %}` leaves nothing behind in the SQL.
    let mut syntax = SyntaxConfig::builder();
    syntax.trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true);
    environment.set_syntax(syntax.build().expect("the default delimiters are valid"));
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    // A part is compiled only when a template first imports it.
    environment.set_loader(|path| Ok(part(path)));

    let of_heap = measures.iter().filter(|row| row.field.is_some());
    environment.add_global("measures", Vec::from_iter(measures.iter().map(measure_value)));
    environment.add_global("heap_measures", Vec::from_iter(of_heap.map(measure_value)));
    environment.add_global("states", Vec::from(STATES));
    environment.add_global("statistics", Vec::from(Field::ALL.map(Field::column)));
    let stored_as = Field::ALL.map(|field| (field.column(), layout_value(field)));
    environment.add_global("stored_as", BTreeMap::from(stored_as));
    environment
}

fn part(path: &str) -> Option<String> {
    let wanted = path.strip_prefix("parts/")?.strip_suffix(".sql")?;
    let (_, text) = PARTS.iter().find(|(name, _)| *name == wanted)?;
    Some((*text).to_owned())
}

fn layout_value(field: Field) -> Value {
    let estimate = site_layout::estimate_of(field);
    context! {
        column => site_layout::column(field),
        is_detail => DETAIL_FIELDS.contains(&field),
        base => estimate.map(|(base, _)| base.column()),
        factor => estimate.map(|(_, factor)| factor),
    }
}

fn measure_value(row: &MeasureDefinition) -> Value {
    context! {
        name => row.name,
        meaning => row.meaning,
        unit => row.unit.name(),
        is_averaged => row.is_averaged,
        column => row.field.map_or(Value::UNDEFINED, |field| field.column().into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Renders as if the table had one more row: the averaged measure `largest`, of `max_size`.
    fn with_new_measure(template: &str) -> String {
        let largest = MeasureDefinition {
            name: "largest",
            field: Some(Field::MaxSize),
            is_averaged: true,
            ..MEASURES[0]
        };
        environment(&[MEASURES, &[largest]].concat()).render_str(template, context! {}).unwrap()
    }

    #[test]
    fn a_new_row_reaches_the_views() {
        let stacks = with_new_measure(include_str!("../../schema/views/measured_stacks.sql"));
        assert!(stacks.contains("'largest' AS measure, max_size AS amount,"), "{stacks}");
        let costs = with_new_measure(include_str!("../../schema/views/function_costs.sql"));
        assert!(costs.contains("-- @column owned_largest "), "{costs}");
        assert!(costs.contains("END AS owned_largest,\n"), "{costs}");
    }

    #[test]
    fn only_an_averaged_measure_is_divided_by_the_runs() {
        let amount = with_new_measure(
            r#"{% from "parts/measures.sql" import over_runs %}{{ over_runs("total") }}"#,
        );
        let start =
            "quotient(total, CASE WHEN $measure IN ('peak', 'live', 'largest', 'goroutine', ";
        assert!(
            amount.starts_with(start) && amount.ends_with("THEN $runs ELSE 1 END)"),
            "{amount}"
        );
    }
}
