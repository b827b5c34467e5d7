//! The interactive form of `memprof-db sql`.

use std::collections::BTreeSet;
use std::ffi::CString;
use std::path::PathBuf;

use crate::{Guard, Session, Value};
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{CompletionType, Config, Context, Editor};

use crate::cli::columns;
use crate::cli::flags::FormatArg;
use crate::cli::messages::{Failure, say};
use crate::cli::signals;

const HELP: &str = "End a statement with `;`. Tab completes, Ctrl-C stops a query, Ctrl-D leaves. \
    `.schema [VIEW]` explains the views.";

/// The names of views and columns, which Tab completes.
struct Names(BTreeSet<String>);

impl Names {
    fn of_public_views() -> Self {
        let reference = Session::reference();
        let cells = columns::cells(&reference, "view").chain(columns::cells(&reference, "column"));
        Self(cells.filter_map(Value::as_str).map(str::to_owned).collect())
    }
}

impl Completer for Names {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let start =
            line[..cursor].trim_end_matches(|c: char| c.is_alphanumeric() || c == '_').len();
        let typed = line[start..cursor].to_lowercase();
        Ok((start, self.0.iter().filter(|name| name.starts_with(&typed)).cloned().collect()))
    }
}

impl rustyline::hint::Hinter for Names {
    type Hint = String;
}
impl rustyline::highlight::Highlighter for Names {}
impl rustyline::validate::Validator for Names {}
impl rustyline::Helper for Names {}

/// Runs SQL, or one of the shell's own commands, which begin with a dot.
pub fn execute(session: &Session, input: &str, format: &FormatArg) -> Result<(), Failure> {
    let words: Vec<&str> = input.trim().trim_end_matches(';').split_whitespace().collect();
    match words[..] {
        [".schema" | ".tables"] => list_views(format),
        [".schema", view] => describe_view(session, view, format),
        [".help"] => {
            say(HELP);
            Ok(())
        }
        [command, ..] if command.starts_with('.') => {
            Err(Failure::new(format!("there is no command `{}`", input.trim()), HELP))
        }
        _ => Ok(session.sql(input, &mut format.writer())?),
    }
}

fn list_views(format: &FormatArg) -> Result<(), Failure> {
    let mut reference = Session::reference();
    // A row without a column describes the view itself.
    columns::keep_rows_with(&mut reference, "column", &Value::Null);
    columns::remove(&mut reference, &["column", "type"]);
    Ok(reference.send(&mut format.writer())?)
}

fn describe_view(session: &Session, view: &str, format: &FormatArg) -> Result<(), Failure> {
    let mut reference = Session::reference();
    columns::keep_rows_with(&mut reference, "view", &Value::Text(view.to_owned()));
    if reference.rows.is_empty() {
        // This shows the columns of a temporary table, or fails and suggests the nearest names.
        let sql = format!("SELECT * FROM \"{}\" LIMIT 0", view.replace('"', "\"\""));
        return Ok(session.sql(&sql, &mut format.writer())?);
    }
    columns::remove(&mut reference, &["view"]);
    Ok(reference.send(&mut format.writer())?)
}

/// Whether the input can be run, or more lines must follow.
fn is_complete(input: &str) -> bool {
    if input.trim_start().starts_with('.') {
        return true;
    }
    // No further line would mend input that holds a NUL.
    let Ok(text) = CString::new(input) else { return true };
    // SAFETY: the pointer is to a NUL-terminated string that outlives the call.
    unsafe { rusqlite::ffi::sqlite3_complete(text.as_ptr()) != 0 }
}

fn unusable_terminal(error: ReadlineError) -> Failure {
    Failure::new(format!("cannot use the terminal: {error}"), "give the SQL as an argument")
}

/// Reads statements from the terminal and runs them, until the user leaves.
pub fn run(session: &Session, format: &FormatArg) -> Result<(), Failure> {
    let config = Config::builder().completion_type(CompletionType::List).build();
    let mut editor =
        Editor::<Names, FileHistory>::with_config(config).map_err(unusable_terminal)?;
    editor.set_helper(Some(Names::of_public_views()));
    signals::divert(session.interrupter());
    // History is a convenience, so a home that cannot hold it is no error.
    let history: PathBuf = std::env::home_dir().unwrap_or_default().join(".memprof_db_history");
    let keeps_history = Guard::check(&history).is_ok();
    if keeps_history {
        let _ = editor.load_history(&history);
    }

    say(HELP);
    let mut input = String::new();
    loop {
        match editor.readline(if input.is_empty() { "memprof> " } else { "     ..> " }) {
            Ok(line) if input.is_empty() && matches!(line.trim(), ".quit" | ".exit") => {
                return Ok(());
            }
            Ok(line) if input.is_empty() && line.trim().is_empty() => {}
            Ok(line) => input += &format!("{line}\n"),
            Err(ReadlineError::Interrupted) => input.clear(),
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(unusable_terminal(error)),
        }
        if !is_complete(&input) {
            continue;
        }
        if editor.add_history_entry(input.trim_end()).is_ok() && keeps_history {
            let _ = editor.append_history(&history);
        }
        if let Err(failure) = execute(session, &input, format) {
            failure.print();
        }
        input.clear();
    }
}
