//! `memprof-db hints`

use std::io::Write;
use std::path::Path;

use bytesize::ByteSize;

use super::undrift::UndriftFlags;
use crate::cli::answers::say_selected;
use crate::cli::columns;
use crate::cli::flags::recipe::{RecipeFlags, say_kept};
use crate::cli::flags::thresholds::{Thresholds, say_if_fitted};
use crate::cli::flags::{FormatArg, WeightedRunsArg, selection};
use crate::cli::messages::{Failure, counted, say, warn};
use crate::cli::source;
use crate::toolchain::clang::hint_options;
use crate::{HeldOut, HintRules, Hinted, Hints, Selection, Selector, Suggested, Table};

const ROWS_FOR_PEOPLE: usize = 40;

const LARGE_BLOCKS_NOTE: &str = "note: MemProf leaves out blocks of 128 KiB or more that are \
    still live at exit; free them before the program ends, or record --with dhat";

#[derive(Debug, clap::Args)]
#[command(group(clap::ArgGroup::new("builds").arg("targets")))]
pub struct Args {
    /// List each context with its class instead
    #[arg(long, group = "question")]
    contexts: bool,

    /// Show what is cold at several thresholds that suit these runs
    #[arg(long, group = "question")]
    suggest: bool,

    /// Say why each context through this function has its class
    #[arg(long, group = "question", value_name = "FUNCTION")]
    explain: Option<String>,

    /// Leave these runs out of the profile, and count the bytes that it hints wrongly in them
    #[arg(long, group = "question", value_name = "NEW_RUNS", value_parser = selection)]
    check_with: Option<Selection>,

    /// The most rows to show; 0 is all [default: 40, or all for CSV and JSON]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,

    /// Follow the rules of this release of LLVM, from 16 to 23
    #[arg(long, value_name = "N", default_value_t = HintRules::default().release)]
    for_llvm: u32,

    #[command(flatten)]
    runs: WeightedRunsArg,

    #[command(flatten)]
    format: FormatArg,

    #[command(flatten)]
    recipe: RecipeFlags,

    #[command(flatten)]
    thresholds: Thresholds,

    #[command(flatten)]
    undrift: UndriftFlags,
}

impl Args {
    pub fn selectors(&mut self) -> Vec<&mut Selector> {
        let checked = self.check_with.iter_mut().flat_map(Selection::selectors_mut);
        checked.chain(self.runs.selectors()).collect()
    }

    pub fn run(self, db: &Path) -> Result<(), Failure> {
        let hints = Hints {
            limit: self.row_limit(),
            rules: self.thresholds.rules(self.for_llvm),
            recipe: self.recipe.recipe()?,
            undrift: self.undrift.undrift(),
            lists_contexts: self.contexts,
        };
        let warehouse = source::open(db)?;
        let runs = self.runs.selection();
        if self.suggest {
            print_suggested(hints.suggest(&warehouse, &runs)?, &self.format)
        } else if let Some(function) = &self.explain {
            print_hinted(hints.explain(&warehouse, &runs, function)?, &hints.rules, &self.format)
        } else if let Some(others) = self.check_with {
            print_held_out(
                hints.check_with(&warehouse, &runs, &others)?,
                &hints.rules,
                &self.format,
            )
        } else {
            print_hinted(hints.run(&warehouse, &runs)?, &hints.rules, &self.format)
        }
    }

    fn row_limit(&self) -> Option<usize> {
        match self.limit {
            Some(0) => None,
            None if self.format.is_for_people() => Some(ROWS_FOR_PEOPLE),
            limit => limit,
        }
    }
}

/// `rows` is their number without the limit.
fn print_table(table: Table, rows: u64, format: &FormatArg) -> Result<(), Failure> {
    let hidden = rows - table.rows.len() as u64;
    table.send(&mut format.readable_writer().with_units())?;
    if hidden > 0 {
        say(format_args!("note: --limit 0 shows {}", counted(hidden, "more row")));
    }
    Ok(())
}

fn print_hinted(mut hinted: Hinted, given: &HintRules, format: &FormatArg) -> Result<(), Failure> {
    if format.is_for_people() {
        // The stack ids are for programs that compare the hints with LLVM IR.
        columns::remove(&mut hinted.table, &["stack_ids"]);
        columns::remove_blank(&mut hinted.table);
    }
    print_table(hinted.table, hinted.rows, format)?;
    say_selected(&[hinted.selected]);
    say_kept(hinted.kept.as_ref());
    say_if_fitted(given, &hinted.rules);
    if hinted.library_string_bytes > 0 {
        say(format_args!(
            "note: {} of cold std::string is allocated inside libstdc++, and gets no hint; \
             with -std=c++20 that code is compiled into the program",
            ByteSize(hinted.library_string_bytes)
        ));
    }
    if hinted.may_miss_large_blocks {
        say(LARGE_BLOCKS_NOTE);
    }
    if hinted.cloned_bytes > 0 {
        say(format_args!(
            "note: the hints for {} depend on callers, and need `flags use --lto` unless those inline the call",
            ByteSize(hinted.cloned_bytes)
        ));
    }
    say(format_args!(
        "Cold bytes: {} hinted, {} lost to ambiguity, {} that cannot be hinted, as from malloc",
        ByteSize(hinted.hinted_bytes),
        ByteSize(hinted.ambiguous_bytes),
        ByteSize(hinted.unhintable_bytes),
    ));
    Ok(())
}

fn print_suggested(suggested: Suggested, format: &FormatArg) -> Result<(), Failure> {
    suggested.table.send(&mut format.readable_writer().with_units())?;
    say_selected(&[suggested.selected]);
    let Some(rules) = suggested.rules else { return Ok(()) };
    let mut line = "memprof-db flags use --profile PROFILE".to_owned();
    for option in hint_options(&rules) {
        line += &format!(" --{option}");
    }
    if format.is_for_people() {
        writeln!(std::io::stdout(), "\nTo apply the suggestion:\n\n    {line}")?;
    } else {
        say(format_args!("To apply the suggestion: {line}"));
    }
    Ok(())
}

fn print_held_out(held_out: HeldOut, given: &HintRules, format: &FormatArg) -> Result<(), Failure> {
    let HeldOut { table, rows, selected, others, hinted_bytes, wrong_bytes, missed_bytes, .. } =
        held_out;
    print_table(table, rows, format)?;
    warn(selected.warnings());
    warn(others.warnings());
    say_if_fitted(given, &held_out.rules);
    say(format_args!("Hints from {selected}, checked with {others}"));
    let share = match hinted_bytes {
        0 => String::new(),
        _ => format!(" ({:.1}%)", 100.0 * wrong_bytes as f64 / hinted_bytes as f64),
    };
    say(format_args!(
        "Hinted cold: {}, of which {}{share} was not cold; {} more was cold without a hint",
        ByteSize(hinted_bytes),
        ByteSize(wrong_bytes),
        ByteSize(missed_bytes),
    ));
    if hinted_bytes == 0 {
        say(
            "note: with no cold hint, this tests nothing; `hints --suggest` tries other thresholds",
        );
    }
    Ok(())
}
