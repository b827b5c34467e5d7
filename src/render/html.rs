//! The report as one page, which holds its data, style and script, and may load nothing else.

use std::collections::BTreeMap;
use std::io::{self, Write};

use indexmap::IndexSet;
use serde_json::json;

use super::flame::Flame;
use crate::model::measure::{MEASURES, Measure};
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
    if characters.next().is_some() {
        short.push('…');
    }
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

/// A frame is `[depth, name, old amount, new amount]`, where the name is an index into `functions`.
/// That gains those which it lacks, so that the page holds only the names that it shows.
fn flame_json(flame: &Flame, functions: &mut IndexSet<Option<u32>>) -> serde_json::Value {
    let mut frames = Vec::new();
    for frame in &flame.frames {
        let (name, _) = functions.insert_full(frame.function);
        let [old, new] = frame.amounts;
        frames.push([frame.depth as u64, name as u64, old.round() as u64, new.round() as u64]);
    }
    json!({ "frames": frames, "largestPruned": flame.largest_pruned })
}

impl Page {
    /// What the script knows as `data`.
    fn data(&self) -> serde_json::Value {
        let mut functions = IndexSet::new();
        let flames = self.flames.each_ref().map(|flame| flame_json(flame, &mut functions));
        let names = functions.iter().map(|function| match function {
            Some(function) => shortened(&self.names[*function as usize]),
            None => "all".to_owned(),
        });
        let units = MEASURES.iter().map(|row| (row.name, row.unit.name()));
        let tables = self.tables.iter().map(|(title, table)| json!([title, table_json(table)]));
        json!({
            "title": self.title,
            "subject": self.subject,
            "measure": self.measure.to_string(),
            "caveat": self.measure.caveat(),
            "units": BTreeMap::from_iter(units),
            "isDifferential": self.is_differential,
            "facts": self.facts,
            "names": Vec::from_iter(names),
            "flames": flames,
            "trend": table_json(&self.trend),
            "tables": Vec::from_iter(tables),
        })
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        write!(
            out,
            include_str!("page/page.html"),
            style = include_str!("page/page.css"),
            // With no `<` in it, no name can end the script element.
            data = self.data().to_string().replace('<', "\\u003c"),
            script = concat!(
                include_str!("page/page.js"),
                include_str!("page/flame.js"),
                include_str!("page/trend.js"),
                include_str!("page/tables.js")
            ),
        )
    }
}
