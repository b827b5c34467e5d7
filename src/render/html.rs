//! The report as one page, which holds its data, style and script, and may load nothing else.

use std::io::{self, Write};

use indexmap::IndexSet;
use serde_json::json;

use super::flame::Flame;
use crate::model::measure::Measure;
use crate::query::rows::{Table, Value};

/// Template instantiations can have names of many kilobytes.
const LONGEST_NAME: usize = 400;

#[derive(Debug)]
pub struct Page {
    pub title: String,
    /// Which runs it shows.
    pub subject: String,
    pub measure: Measure,
    pub is_differential: bool,
    /// Headline figures, each with its caption.
    pub facts: Vec<(String, String)>,
    pub names: Vec<String>,
    /// From the roots, and from the leaves.
    pub flames: [Flame; 2],
    pub trend: Table,
    pub tables: Vec<(&'static str, Table)>,
}

fn shortened(text: &str) -> String {
    let mut characters = text.chars();
    let mut short: String = characters.by_ref().take(LONGEST_NAME).collect();
    short.extend(characters.next().map(|_| '…'));
    short
}

fn table_json(table: &Table) -> serde_json::Value {
    let cell = |value: &Value| match value {
        Value::Text(text) => shortened(text).into(),
        other => other.to_json(),
    };
    let rows: Vec<Vec<serde_json::Value>> =
        table.rows.iter().map(|row| row.iter().map(cell).collect()).collect();
    json!({ "columns": table.columns, "rows": rows })
}

impl Page {
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let mut used = IndexSet::new();
        let flames = self.flames.each_ref().map(|flame| {
            let frames = flame.frames.iter().map(|frame| {
                let [old, new] = frame.amounts.map(|amount| amount.round() as u64);
                [frame.depth as u64, used.insert_full(frame.function).0 as u64, old, new]
            });
            json!({ "frames": frames.collect::<Vec<_>>(), "largestPruned": flame.largest_pruned })
        });
        let names = used.iter().map(|function| {
            function.map_or("all".to_owned(), |function| shortened(&self.names[function as usize]))
        });
        let data = json!({
            "title": self.title,
            "subject": self.subject,
            "measure": self.measure.to_string(),
            "isDifferential": self.is_differential,
            "facts": self.facts,
            "names": names.collect::<Vec<_>>(),
            "flames": flames,
            "trend": table_json(&self.trend),
            "tables": self.tables.iter().map(|(title, table)| json!([title, table_json(table)])).collect::<Vec<_>>(),
        });
        write!(
            out,
            include_str!("page/page.html"),
            style = include_str!("page/page.css"),
            // With no `<` in it, no name can end the script element.
            data = data.to_string().replace('<', "\\u003c"),
            script = concat!(
                include_str!("page/page.js"),
                include_str!("page/flame.js"),
                include_str!("page/trend.js"),
                include_str!("page/tables.js")
            ),
        )
    }
}
