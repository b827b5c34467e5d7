//! `memprof-db hints`

use std::path::Path;

use bytesize::ByteSize;
use memprof_db::{HintRules, Hinted, Hints, Warehouse};

use super::query::say_selected;
use super::undrift::UndriftFlags;
use crate::cli::columns;
use crate::cli::flags::recipe::{RecipeFlags, say_kept};
use crate::cli::flags::{FormatArg, WeightedRunsArg};
use crate::cli::messages::{Failure, counted, say};

const ROWS_FOR_PEOPLE: usize = 40;

const LARGE_BLOCKS_NOTE: &str = "note: the runtime leaves out blocks of 128 KiB or more that are \
    still live at exit, so they get no hint; free them before the program ends";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// List each context with its class instead
    #[arg(long)]
    contexts: bool,

    /// The most rows to show; 0 is all [default: 40, or all for CSV and JSON]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,

    #[command(flatten)]
    runs: WeightedRunsArg,

    #[command(flatten)]
    format: FormatArg,

    #[command(flatten)]
    recipe: RecipeFlags,

    #[command(flatten)]
    rules: RuleFlags,

    #[command(flatten)]
    undrift: UndriftFlags,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "The compiler's options")]
struct RuleFlags {
    /// Follow the rules of this release of LLVM, from 16 to 23
    #[arg(long, value_name = "N", default_value_t = HintRules::default().release)]
    for_llvm: u32,

    /// A cold context has fewer accesses per byte and second
    #[arg(long, value_name = "DENSITY", default_value_t = HintRules::default().cold_density)]
    memprof_lifetime_access_density_cold_threshold: f32,

    /// A cold context lives at least this long
    #[arg(long, value_name = "SECONDS", default_value_t = HintRules::default().cold_lifetime)]
    #[arg(alias = "memprof-min-lifetime-cold-threshold")]
    memprof_ave_lifetime_cold_threshold: u32,

    /// A hot context has more accesses per byte and second
    #[arg(long, value_name = "DENSITY", default_value_t = HintRules::default().hot_density)]
    memprof_min_ave_lifetime_access_density_hot_threshold: u32,

    /// Class contexts as hot too
    #[arg(long)]
    memprof_use_hot_hints: bool,

    /// A call with at least this share of cold bytes is cold outright; 100 is never
    #[arg(long, value_name = "PERCENT")]
    #[arg(default_value_t = HintRules::default().matching_cold_percent)]
    memprof_matching_cold_threshold: u32,

    /// Prune no notcold stacks
    #[arg(long)]
    memprof_keep_all_not_cold_contexts: bool,
}

impl RuleFlags {
    fn rules(self) -> HintRules {
        let mut rules = HintRules::default();
        rules.release = self.for_llvm;
        rules.cold_density = self.memprof_lifetime_access_density_cold_threshold;
        rules.cold_lifetime = self.memprof_ave_lifetime_cold_threshold;
        rules.hot_density = self.memprof_min_ave_lifetime_access_density_hot_threshold;
        rules.use_hot_hints = self.memprof_use_hot_hints;
        rules.matching_cold_percent = self.memprof_matching_cold_threshold;
        rules.keep_all_not_cold = self.memprof_keep_all_not_cold_contexts;
        rules
    }
}

impl Args {
    pub fn run(self, db: &Path) -> Result<(), Failure> {
        let mut hints = Hints::default();
        hints.limit = self.row_limit();
        hints.rules = self.rules.rules();
        hints.recipe = self.recipe.recipe()?;
        hints.undrift = self.undrift.undrift();
        hints.lists_contexts = self.contexts;
        let hinted = hints.run(&Warehouse::open(db)?, &self.runs.selection())?;
        print(hinted, &self.format)
    }

    fn row_limit(&self) -> Option<usize> {
        match self.limit {
            Some(0) => None,
            None if self.format.is_for_people() => Some(ROWS_FOR_PEOPLE),
            limit => limit,
        }
    }
}

fn print(mut hinted: Hinted, format: &FormatArg) -> Result<(), Failure> {
    if format.is_for_people() {
        // The stack ids are for programs that compare the hints with LLVM IR.
        columns::remove(&mut hinted.table, &["stack_ids"]);
    }
    let hidden = hinted.rows - hinted.table.rows.len() as u64;
    hinted.table.send(&mut format.writer().with_units())?;
    if hidden > 0 {
        say(format_args!("note: --limit 0 shows {}", counted(hidden, "more row")));
    }
    say_selected(&[hinted.selected]);
    say_kept(hinted.kept.as_ref());
    say(LARGE_BLOCKS_NOTE);
    say(format_args!(
        "Cold bytes: {} hinted, {} lost to ambiguity, {} that cannot be hinted, as from malloc",
        ByteSize(hinted.hinted_bytes),
        ByteSize(hinted.ambiguous_bytes),
        ByteSize(hinted.unhintable_bytes),
    ));
    Ok(())
}
