//! `memprof-db top`

use std::path::Path;

use crate::base::shell::quote;
use crate::cli::answers;
use crate::cli::flags::analysis::{LimitArg, MeasureArg};
use crate::cli::flags::{FormatArg, RunsArg};
use crate::cli::messages::{Failure, say};
use crate::cli::source::{self, FolderNeeds};
use crate::{Charge, Top};

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Grouping {
    /// The first function from the leaf that is no wrapper or standard-library code
    Owner,
    /// The leaf function
    Function,
    /// Every function in the stack, once
    Inclusive,
    /// The source file of the owner
    File,
    /// The program or library that holds the owner, or for CPU samples the leaf
    Module,
    /// Each stack by itself
    Context,
}

#[derive(Debug, clap::Args)]
pub struct Args {
    /// What the cost of a stack is charged to
    #[arg(long, value_enum, default_value_t = Grouping::Owner)]
    by: Grouping,

    #[command(flatten)]
    measure: MeasureArg,

    /// Only stacks with a function whose name has this text or regular expression
    #[arg(long, value_name = "PATTERN")]
    focus: Option<String>,

    /// No stacks with such a function
    #[arg(long, value_name = "PATTERN")]
    ignore: Option<String>,

    #[command(flatten)]
    limit: LimitArg,

    #[command(flatten)]
    runs: RunsArg,

    #[command(flatten)]
    format: FormatArg,
}

impl Args {
    pub fn run(self, db: &Path) -> Result<(), Failure> {
        let mut top = Top {
            measure: self.measure.measure,
            focus: self.focus,
            ignore: self.ignore,
            limit: Some(self.limit.rows() as usize),
            hides_start_up: self.format.is_for_people(),
            ..Top::default()
        };
        match self.by {
            Grouping::Owner => top.by = Charge::Owner,
            Grouping::Function => top.by = Charge::Function,
            Grouping::Inclusive => top.by = Charge::Inclusive,
            Grouping::File => top.by = Charge::File,
            Grouping::Module => top.by = Charge::Module,
            Grouping::Context => top.lists_stacks = true,
        }
        let runs = [self.runs.selection()];
        let reads_tables = !top.by.is_to_functions();
        let needs = FolderNeeds { runs: &runs, reads_tables, ..FolderNeeds::default() };
        let ranking = source::with_session(db, &needs, |session| top.ask(session, &runs[0]))?;
        answers::print(ranking.table, &ranking.about, &self.format)?;
        note_pass_throughs(&ranking.pass_throughs, db);
        Ok(())
    }
}

fn note_pass_throughs(functions: &[String], db: &Path) {
    let Some(owner) = functions.first() else { return };
    let mut words = Vec::from_iter(functions.iter().map(|function| quote(function)));
    if db != Path::new("memprof.db") {
        words.push(format!("--db {}", quote(&db.to_string_lossy())));
    }
    say(format_args!(
        "note: if {owner} only passes allocations on, charge its callers with: memprof-db wrappers add {}",
        words.join(" ")
    ));
}
