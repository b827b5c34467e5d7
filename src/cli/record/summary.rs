//! What `record` shows of the runs that it has stored. It goes to standard error, since standard
//! output is the command's.

use crate::cli::columns;
use crate::cli::commands::analysis::say_notes;
use crate::cli::messages::{Failure, say, shell_quoted};
use crate::{
    Measure, Selection, Session, Table, TableFormat, TableWriter, Top, Warehouse, printable,
};

const SHOWN_OWNERS: usize = 10;
const SHOWN_PROCESSES: usize = 5;

/// `run_ids` are those of one recording.
pub fn print(warehouse: &Warehouse, run_ids: &[i64]) -> Result<(), Failure> {
    let session = Session::new(warehouse)?;
    let mut selection = Selection::default();
    for run_id in run_ids {
        selection.add(run_id.to_string().parse()?);
    }
    let top = Top { limit: Some(SHOWN_OWNERS), ..Top::default() };
    let ranking = top.ask(&session, &selection)?;
    let (Some(measure), [selected]) = (ranking.about.measure, &ranking.about.selections[..]) else {
        return Ok(());
    };
    let mut hint = "`memprof-db top` shows more, and takes a --measure".to_owned();
    if selected.has_several_processes() {
        let processes = largest_processes(&session, &selected.run_ids(), measure)?;
        if let Some(largest) = columns::cells(&processes, "program").find_map(|it| it.as_str()) {
            let selector = format!("program={},latest", printable(largest).replace(',', "\\,"));
            hint += &format!("; for one program, add --runs {}", shell_quoted(&selector));
        }
        show(processes);
        say("");
    }
    if ranking.costs.is_empty() {
        return Ok(());
    }
    show(ranking.table);
    say_notes(&ranking.about);
    say(format_args!("note: {hint}"));
    Ok(())
}

fn largest_processes(
    session: &Session,
    run_ids: &[i64],
    measure: Measure,
) -> Result<Table, Failure> {
    let sql = format!(
        "SELECT run_id, CAST(pid AS TEXT) AS pid, program, amount AS {measure}
         FROM runs JOIN measured_runs USING (run_id)
         WHERE measure = '{measure}' AND run_id IN ({})
         ORDER BY amount DESC, run_id LIMIT {SHOWN_PROCESSES}",
        Vec::from_iter(run_ids.iter().map(i64::to_string)).join(", ")
    );
    let mut table = Table::default();
    session.sql(&sql, &mut table)?;
    Ok(table)
}

fn show(mut table: Table) {
    columns::remove_blank(&mut table);
    let mut writer =
        TableWriter::new(std::io::stderr(), TableFormat::Table).with_units().with_short_names();
    if let Some((width, _)) = terminal_size::terminal_size_of(std::io::stderr()) {
        writer = writer.wrap_at(width.0);
    }
    // The runs are stored, so a closed standard error is no failure.
    let _ = table.send(&mut writer);
}
