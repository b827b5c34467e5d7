//! `memprof-db top`

use std::path::Path;

use crate::base::shell::quote;
use crate::cli::answers;
use crate::cli::flags::analysis::{FocusArg, Grouping, GroupingParser, LimitArg, MeasureArg};
use crate::cli::flags::{FormatArg, RunsArg, selector_or_file};
use crate::cli::messages::{Failure, say};
use crate::cli::source;
use crate::{Selected, Selector, Session, Top};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Files of profiles, or selectors as for --runs
    #[arg(value_name = "FILE", value_parser = selector_or_file)]
    files: Vec<Selector>,

    /// What the cost of a stack is charged to
    #[arg(long, value_parser = GroupingParser { has_contexts: true }, default_value = "owner")]
    by: Grouping,

    #[command(flatten)]
    measure: MeasureArg,

    #[command(flatten)]
    stacks: FocusArg,

    #[command(flatten)]
    limit: LimitArg,

    #[command(flatten)]
    runs: RunsArg,

    #[command(flatten)]
    format: FormatArg,
}

impl Args {
    pub fn selectors(&mut self) -> Vec<&mut Selector> {
        self.files.iter_mut().chain(self.runs.selectors()).collect()
    }

    /// `is_kept` is false if `db` is a temporary warehouse of files.
    pub fn run(mut self, db: &Path, is_kept: bool) -> Result<(), Failure> {
        self.runs.runs.append(&mut self.files);
        let top = Top {
            by: self.by.charge().unwrap_or_default(),
            by_tag: self.by.tag(),
            lists_stacks: self.by == Grouping::Context,
            measure: self.measure.measure,
            focus: self.stacks.focus,
            ignore: self.stacks.ignore,
            tags: self.stacks.tagged.tags,
            limit: Some(self.limit.rows()),
            hides_start_up: self.format.is_for_people(),
            tells_stacks_apart: self.format.is_for_people(),
        };
        let session = Session::new(&source::open(db)?)?;
        let ranking = top.ask(&session, &self.runs.selection())?;
        let unexplained =
            session.unexplained_memory(&Selected::all_run_ids(&ranking.about.selections))?;
        answers::print(ranking.table, &ranking.about, &self.format)?;
        ranking.about.selections.iter().for_each(answers::note_programs);
        answers::note_unexplained_memory(unexplained);
        if is_kept {
            note_pass_throughs(&ranking.pass_throughs, db);
        }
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
