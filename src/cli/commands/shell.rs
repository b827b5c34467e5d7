//! The interactive form of `memprof-db sql`.

use std::collections::BTreeSet;
use std::ffi::CString;
use std::path::PathBuf;

use memprof_db::{Guard, Session, Value};
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{CompletionType, Config, Context, Editor};

use crate::cli::flags::FormatArg;
use crate::cli::messages::{Failure, say};

const HELP: &str = "End a statement with `;`. Tab completes, Ctrl-C stops a query, Ctrl-D leaves. `.schema [VIEW]` explains the views.";

/// The names of views and columns.
struct Names(BTreeSet<String>);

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
    let mut reference =
        match input.trim().trim_end_matches(';').split_whitespace().collect::<Vec<_>>()[..] {
            [".schema" | ".tables"] => {
                let mut views = Session::reference();
                views.rows.retain(|row| row[1] == Value::Null);
                views.columns.drain(1..3);
                views.rows.iter_mut().for_each(|row| drop(row.drain(1..3)));
                return Ok(views.send(&mut format.writer())?);
            }
            [".schema", view] => {
                let mut columns = Session::reference();
                columns.rows.retain(|row| row[0].as_str() == Some(view));
                if columns.rows.is_empty() {
                    // This fails with the nearest names.
                    return Ok(session.sql(
                        &format!("SELECT * FROM \"{}\" LIMIT 0", view.replace('"', "\"\"")),
                        &mut format.writer(),
                    )?);
                }
                columns
            }
            [".help"] => {
                say(HELP);
                return Ok(());
            }
            [command, ..] if command.starts_with('.') => {
                return Err(Failure::new(format!("there is no command `{}`", input.trim()), HELP));
            }
            _ => return Ok(session.sql(input, &mut format.writer())?),
        };
    reference.columns.remove(0);
    reference.rows.iter_mut().for_each(|row| drop(row.remove(0)));
    Ok(reference.send(&mut format.writer())?)
}

fn is_complete(input: &str) -> bool {
    // SAFETY: the pointer is to a NUL-terminated string that outlives the call.
    let ends_statement =
        |text: CString| unsafe { rusqlite::ffi::sqlite3_complete(text.as_ptr()) } != 0;
    input.trim_start().starts_with('.') || CString::new(input).map_or(true, ends_statement)
}

pub fn run(session: &Session, format: &FormatArg) -> Result<(), Failure> {
    let broken = |error: &dyn std::fmt::Display| {
        Failure::new(format!("cannot use the terminal: {error}"), "give the SQL as an argument")
    };
    let mut editor = Editor::<Names, FileHistory>::with_config(
        Config::builder().completion_type(CompletionType::List).build(),
    )
    .map_err(|error| broken(&error))?;
    let names = Session::reference().rows.into_iter().flat_map(|row| row.into_iter().take(2));
    editor.set_helper(Some(Names(
        names.filter_map(|name| name.as_str().map(str::to_owned)).collect(),
    )));
    crate::cli::signals::divert(session.interrupter());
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
            Err(error) => return Err(broken(&error)),
        }
        if is_complete(&input) {
            if editor.add_history_entry(input.trim_end()).is_ok() && keeps_history {
                let _ = editor.append_history(&history);
            }
            execute(session, &std::mem::take(&mut input), format)
                .unwrap_or_else(|failure| failure.print());
        }
    }
}
