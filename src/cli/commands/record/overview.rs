//! What `record` shows of the runs that it has stored.

use crate::base::shell::quote;
use crate::cli::answers::{note_unexplained_memory, say_notes};
use crate::cli::columns;
use crate::cli::messages::{Failure, say};
use crate::render::text::printable;
use crate::{Measure, Selection, Session, Table, TableFormat, TableWriter, Top, Warehouse};

const SHOWN_OWNERS: usize = 10;
const SHOWN_PROGRAMS: usize = 10;

/// Shows the largest programs and owners of the recording that these runs make up.
/// `command` is the name of the program that was started.
pub fn print(warehouse: &Warehouse, run_ids: &[i64], command: &str) -> Result<(), Failure> {
    let session = Session::new(warehouse)?;
    let top = Top { limit: Some(SHOWN_OWNERS), ..Top::default() };
    let ranking = top.ask(&session, &Selection::of_ids(run_ids.iter().copied()))?;
    let (Some(measure), [selected]) = (ranking.about.measure, &ranking.about.selections[..]) else {
        return Ok(());
    };
    let run_ids = selected.run_ids();
    let mut hint = "`memprof-db top` shows more, and takes a --measure".to_owned();
    if selected.has_several_processes() {
        let programs = session.largest_programs(&run_ids, measure, SHOWN_PROGRAMS)?;
        let names =
            Vec::from_iter(columns::cells(&programs, "program").filter_map(|it| it.as_str()));
        // The command's process has the last run. A launcher, such as `cargo run`, has by then
        // become the program that the user means.
        let last = selected.runs.last().and_then(|it| it.run.program.as_deref());
        if let [largest, _, ..] = names[..] {
            let meant = last.filter(|name| *name != command).unwrap_or(largest);
            let selector = format!("program={},latest", printable(meant).replace(',', "\\,"));
            hint += &format!("; for one program, add --runs {}", quote(&selector));
        }
        print_table(programs, measure);
        say("");
    }
    let has_owners = !ranking.costs.is_empty();
    if has_owners {
        print_table(ranking.table, measure);
        say_notes(&ranking.about);
    }
    note_unexplained_memory(session.unexplained_memory(&run_ids)?);
    if has_owners {
        say(format_args!("note: {hint}"));
    }
    Ok(())
}

/// Prints on standard error, since standard output is the command's.
fn print_table(mut table: Table, measure: Measure) {
    columns::remove_blank(&mut table);
    let mut writer = TableWriter::new(std::io::stderr(), TableFormat::Table)
        .with_units()
        .with_measure(Some(measure))
        .with_short_names();
    if let Some((width, _)) = terminal_size::terminal_size_of(std::io::stderr()) {
        writer = writer.wrap_at(width.0);
    }
    // The runs are stored, so a closed standard error is no failure.
    let _ = table.send(&mut writer);
}
