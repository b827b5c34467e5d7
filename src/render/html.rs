//! The one page behind the report and the explorer. It holds its style and script, and loads nothing.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::model::measure::Measure;

/// Each part uses those before it.
const SCRIPT: &str = concat!(
    include_str!("page/elements.js"),
    include_str!("page/update.js"),
    include_str!("page/problems.js"),
    include_str!("page/units.js"),
    include_str!("page/state.js"),
    include_str!("page/server.js"),
    include_str!("page/selection.js"),
    include_str!("page/search.js"),
    include_str!("page/stacks.js"),
    include_str!("page/table.js"),
    include_str!("page/boxes.js"),
    include_str!("page/flame.js"),
    include_str!("page/flame_view.js"),
    include_str!("page/top.js"),
    include_str!("page/calls.js"),
    include_str!("page/source.js"),
    include_str!("page/charts.js"),
    include_str!("page/history.js"),
    include_str!("page/heap.js"),
    include_str!("page/hints.js"),
    include_str!("page/sql.js"),
    include_str!("page/header.js"),
    include_str!("page/app.js"),
);

/// `answers` holds what a report knows. Without it, the page asks the server that it came from.
pub fn page(answers: Option<Value>) -> String {
    let connects_to = if answers.is_some() { "'none'" } else { "'self'" };
    let units = BTreeMap::from_iter(Measure::all().map(|it| (it.to_string(), it.unit().name())));
    let data = json!({ "units": units, "answers": answers });
    format!(
        include_str!("page/page.html"),
        connects_to = connects_to,
        style = include_str!("page/page.css"),
        // With no `<` in it, no name can end the script element.
        data = data.to_string().replace('<', "\\u003c"),
        script = SCRIPT,
    )
}
