//! `memprof-db diff`

use std::path::Path;

use crate::base::shell::quote;
use crate::cli::answers;
use crate::cli::flags::analysis::{
    FocusArg, Grouping, GroupingParser, LimitArg, MeasureArg, PairArg,
};
use crate::cli::flags::{FormatArg, SidesArg};
use crate::cli::messages::{Failure, say};
use crate::cli::source;
use crate::{Charge, Diff};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub sides: SidesArg,

    /// Show the call paths through this function instead
    #[arg(long, value_name = "FUNCTION")]
    function: Option<String>,

    /// How many frames above and below that function tell paths apart
    #[arg(long, value_name = "N", default_value_t = Diff::default().depth, requires = "function")]
    depth: u32,

    /// What the cost of a stack is charged to [default: owner, or inclusive with --function]
    #[arg(long, value_parser = GroupingParser { has_contexts: false })]
    by: Option<Grouping>,

    #[command(flatten)]
    pairs: PairArg,

    #[command(flatten)]
    measure: MeasureArg,

    #[command(flatten)]
    stacks: FocusArg,

    #[command(flatten)]
    limit: LimitArg,

    #[command(flatten)]
    format: FormatArg,
}

impl Args {
    pub fn run(self, db: &Path) -> Result<(), Failure> {
        let lists_paths = self.function.is_some();
        let usual_charge = if lists_paths { Charge::Inclusive } else { Charge::Owner };
        let diff = Diff {
            measure: self.measure.measure,
            focus: self.stacks.focus,
            ignore: self.stacks.ignore,
            tags: self.stacks.tagged.tags,
            by: self.by.as_ref().and_then(Grouping::charge).unwrap_or(usual_charge),
            by_tag: self.by.as_ref().and_then(Grouping::tag),
            function: self.function,
            pair_by: self.pairs.pair_by,
            depth: self.depth,
            limit: Some(self.limit.rows()),
        };
        let lists_functions = diff.by.is_to_functions() && diff.by_tag.is_none();
        let compared = diff.run(&source::open(db)?, &self.sides.old, &self.sides.new)?;
        answers::print(compared.table, &compared.about, &self.format)?;
        if lists_paths {
            return Ok(());
        }
        match compared.changes.first() {
            None => say("Nothing changed."),
            Some(_) if !lists_functions => {}
            Some(largest) => say(format_args!(
                "note: for its call paths, add --by {} --function {}",
                diff.by,
                quote(&largest.name)
            )),
        }
        Ok(())
    }
}
