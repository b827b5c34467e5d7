//! `memprof-db sql`, and its interactive shell.

use std::collections::BTreeSet;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{CompletionType, Config, Context, Editor};

use crate::base::guard::Guard;
use crate::cli::answers::say_selected;
use crate::cli::flags::{EngineArg, FormatArg, RunsArg};
use crate::cli::messages::{Failure, say};
use crate::cli::spinner::Spinner;
use crate::cli::{columns, signals, text_file};
use crate::query::lookups;
use crate::query::selected_runs::TableUse;
use crate::{Session, Value};

const HELP: &str = "End a statement with `;`. Tab completes, Ctrl-C stops a query, Ctrl-D leaves. \
    `.schema [VIEW]` explains the views.";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The statements to run; without them or --file, a shell starts, or standard input is read
    #[arg(value_name = "QUERY")]
    query: Option<String>,

    /// Read the statements from this file
    #[arg(long, value_name = "FILE", conflicts_with = "query")]
    file: Option<PathBuf>,

    #[command(flatten)]
    pub runs: RunsArg,

    #[command(flatten)]
    format: FormatArg,

    #[command(flatten)]
    engine: EngineArg,
}

impl Args {
    pub fn run(self, db: &Path) -> Result<(), Failure> {
        let session = self.engine.session(db)?;
        let script = self.script()?;
        let selection = self.runs.selection();
        if !selection.is_implicit() {
            if script.as_deref().is_some_and(|script| TableUse::of(script) != TableUse::Reads) {
                return Err(Failure::new(
                    "--runs fills the table selected_runs, and this SQL does not read that table",
                    format!(
                        "add `{}`, and define no such table of your own",
                        lookups::SELECTED_RUNS_FILTER
                    ),
                ));
            }
            say_selected(&[session.select_runs(&selection)?]);
        }
        let Some(script) = script else { return run_shell(&session, &self) };
        self.execute(&session, &script).map_err(|failure| match &self.file {
            Some(file) => failure.during(format_args!("cannot run {}", file.display())),
            None => failure,
        })
    }

    /// `None` if the user is to type statements into the shell.
    fn script(&self) -> Result<Option<String>, Failure> {
        Ok(match (self.query.as_ref().filter(|query| *query != "-"), &self.file) {
            (Some(query), _) => Some(query.clone()),
            (None, Some(file)) => Some(text_file::read(file)?),
            (None, None) if std::io::stdin().is_terminal() => None,
            (None, None) => Some(text_file::read(Path::new("-"))?),
        })
    }

    /// Runs SQL, or one of the shell's own commands, which begin with a dot.
    fn execute(&self, session: &Session, input: &str) -> Result<(), Failure> {
        let words: Vec<&str> = input.trim().trim_end_matches(';').split_whitespace().collect();
        match words[..] {
            [".schema" | ".tables"] => list_views(&self.format),
            [".schema", view] => describe_view(session, view, &self.format),
            [".help"] => {
                say(HELP);
                Ok(())
            }
            [command, ..] if command.starts_with('.') => {
                Err(Failure::new(format!("there is no command `{}`", input.trim()), HELP))
            }
            _ => {
                let mut spinner = Spinner::start();
                session.sql(input, &mut self.format.writer_to(&mut spinner))?;
                spinner.advise(input, &self.engine);
                Ok(())
            }
        }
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
        return Ok(session.list_columns(view, &mut format.writer())?);
    }
    columns::remove(&mut reference, &["view"]);
    Ok(reference.send(&mut format.writer())?)
}

/// Whether the input can be run, or more lines must follow.
fn is_complete(input: &str) -> bool {
    input.trim_start().starts_with('.') || lookups::is_complete(input)
}

fn unusable_terminal(error: ReadlineError) -> Failure {
    Failure::new(format!("cannot use the terminal: {error}"), "give the SQL as an argument")
}

/// Reads statements from the terminal and runs them, until the user leaves.
fn run_shell(session: &Session, args: &Args) -> Result<(), Failure> {
    let config = Config::builder().completion_type(CompletionType::List).build();
    let mut editor =
        Editor::<NameCompleter, FileHistory>::with_config(config).map_err(unusable_terminal)?;
    editor.set_helper(Some(NameCompleter::of_public_views()));
    signals::call_on_ctrl_c(session.interrupter());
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
        if let Err(failure) = args.execute(session, &input) {
            failure.print();
        }
        input.clear();
    }
}

/// The names of views and columns, which Tab completes.
struct NameCompleter(BTreeSet<String>);

impl NameCompleter {
    fn of_public_views() -> Self {
        let reference = Session::reference();
        let cells = columns::cells(&reference, "view").chain(columns::cells(&reference, "column"));
        Self(cells.filter_map(Value::as_str).map(str::to_owned).collect())
    }
}

impl Completer for NameCompleter {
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

impl rustyline::hint::Hinter for NameCompleter {
    type Hint = String;
}
impl rustyline::highlight::Highlighter for NameCompleter {}
impl rustyline::validate::Validator for NameCompleter {}
impl rustyline::Helper for NameCompleter {}
