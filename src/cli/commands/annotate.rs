//! `memprof-db annotate`

use std::path::{Path, PathBuf};

use super::analysis::{self, MeasureArg, RunsOrSidesArg};
use crate::cli::columns;
use crate::cli::flags::FormatArg;
use crate::cli::messages::{Failure, say};
use crate::{Annotate, Table, Value, Warehouse};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A function, or a source file by the end of its path
    #[arg(value_name = "FUNCTION|FILE")]
    subject: String,

    #[command(flatten)]
    sides: RunsOrSidesArg,

    /// Look for sources, or for their git checkout, in this folder; may be repeated
    #[arg(long, value_name = "DIR")]
    source_dir: Vec<PathBuf>,

    /// How many lines to show around those with a cost
    #[arg(short = 'C', long, value_name = "N", default_value_t = Annotate::default().context)]
    context: u32,

    #[command(flatten)]
    measure: MeasureArg,

    #[command(flatten)]
    format: FormatArg,
}

impl Args {
    pub fn run(self, db: &Path) -> Result<(), Failure> {
        let (baseline, runs) = self.sides.baseline_and_runs();
        let annotate = Annotate {
            runs,
            baseline,
            measure: self.measure.measure,
            source_folders: self.source_dir,
            context: self.context,
        };
        let mut annotated = annotate.run(&Warehouse::open(db)?, &self.subject)?;
        if annotated.table.rows.is_empty() {
            say("No line of it has a cost in these runs.");
        }
        if self.format.is_for_people() {
            as_listing(&mut annotated.table);
        }
        analysis::print(annotated.table, &annotated.about, &self.format)
    }
}

/// Marks where lines are left out, and lets the name of a single file head its text. A row starts
/// with the file and the line, and ends with the text.
fn as_listing(table: &mut Table) {
    let mut rows: Vec<Vec<Value>> = Vec::new();
    for mut row in std::mem::take(&mut table.rows) {
        let previous_line = rows.last().and_then(|previous| previous[1].as_i64());
        let text = row.pop();
        let text = text.as_ref().and_then(Value::as_str);
        if text.is_some() && previous_line.is_some_and(|line| row[1].as_i64() != Some(line + 1)) {
            let mut gap = vec![Value::Null; row.len()];
            gap.push(Value::Text("…".to_owned()));
            rows.push(gap);
        }
        let text = text.or((row[1] == Value::Null).then_some("[on no line]"));
        row.push(text.map_or(Value::Null, |text| Value::Text(text.replace('\t', "    "))));
        rows.push(row);
    }
    table.rows = rows;
    let mut files = Vec::from_iter(columns::cells(table, "file").filter_map(Value::as_str));
    files.dedup();
    if let [file] = files[..] {
        let heading = format!("source of {file}");
        columns::remove(table, &["file"]);
        table.columns.pop();
        table.columns.push(heading);
    }
}
