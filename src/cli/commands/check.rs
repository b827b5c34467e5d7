//! `memprof-db check`

use std::io::Write;
use std::path::Path;
use std::time::Duration;

use crate::cli::answers::{self, ESTIMATES};
use crate::cli::flags::analysis::{FocusArg, MeasureArg, PairArg};
use crate::cli::flags::{FormatArg, SidesArg, percentage};
use crate::cli::messages::{Failure, counted, say};
use crate::cli::source;
use crate::record::git;
use crate::render::text::printable;
use crate::{Check, Checked, Measure, Selected, Selection, Session, Warehouse};

#[derive(Debug, clap::Args)]
#[command(mut_arg("old", |old| old.required(false).requires("new")))]
#[command(mut_arg("new", |new| new.required(false)))]
#[command(
    after_help = "Without OLD and NEW, the commit that git has checked out is compared with the latest of main or master."
)]
pub struct Args {
    #[command(flatten)]
    pub sides: Option<SidesArg>,

    /// The growth that still passes, for the total and for each owner, such as 10%
    #[arg(long, value_name = "PERCENT", value_parser = percentage, required_unless_present = "beyond_spread")]
    max_growth: Option<f64>,

    /// Also pass an increase that the spread of the OLD runs explains; best with five or more of them
    #[arg(long)]
    beyond_spread: bool,

    /// A smaller increase always passes, such as 4096, 1MiB or 50ms
    #[arg(long, visible_alias = "min-bytes", value_name = "AMOUNT", value_parser = amount, default_value = "0")]
    min_change: Amount,

    #[command(flatten)]
    pairs: PairArg,

    /// Only warn if NEW lacks a program, or a --pair-by value, that OLD has
    #[arg(long)]
    allow_missing: bool,

    /// Only warn if the command of a NEW run failed, where those of OLD succeeded
    #[arg(long)]
    allow_failed: bool,

    /// Compare the sides as wholes and not program by program, as for a program that was renamed
    #[arg(long)]
    as_one_program: bool,

    #[command(flatten)]
    measure: MeasureArg,

    #[command(flatten)]
    stacks: FocusArg,

    #[command(flatten)]
    format: FormatArg,
}

#[derive(Clone, Copy, Debug)]
enum Amount {
    Number(u64),
    Time(Duration),
}

fn amount(text: &str) -> Result<Amount, &'static str> {
    if let Ok(size) = text.parse::<bytesize::ByteSize>() {
        return Ok(Amount::Number(size.0));
    }
    let time = text.parse::<jiff::SignedDuration>().ok().and_then(|time| time.try_into().ok());
    time.map(Amount::Time).ok_or("write a number, a size such as 1MiB, or a time such as 50ms")
}

impl Args {
    pub fn run(self, db: &Path) -> Result<(), Failure> {
        let (min_amount, min_time) = match self.min_change {
            Amount::Number(number) => (number, None),
            Amount::Time(time) => (0, Some(time)),
        };
        let check = Check {
            measure: self.measure.measure,
            focus: self.stacks.focus,
            ignore: self.stacks.ignore,
            tags: self.stacks.tagged.tags,
            max_growth: self.max_growth.unwrap_or(0.0),
            beyond_spread: self.beyond_spread,
            pair_by: self.pairs.pair_by,
            allow_missing: self.allow_missing,
            allow_failed: self.allow_failed,
            as_one_program: self.as_one_program,
            names_paths: self.format.is_markdown(),
            min_amount,
            min_time,
        };
        let warehouse = source::open(db)?;
        let sides = self.sides.map_or_else(|| usual_sides(&warehouse), Ok)?;
        let checked = check.run(&warehouse, &sides.old, &sides.new)?;

        let finding = finding(&check, &checked);
        let printed = print(&checked, &finding, &self.format);
        say(format_args!("Check {}: {finding}", verdict(&checked)));
        if checked.passed() { printed } else { Err(Failure::of_failed_check(printed)) }
    }
}

/// `latest` would not do for the new side, since other jobs may have exported after this one.
fn usual_sides(warehouse: &Warehouse) -> Result<SidesArg, Failure> {
    let Some(commit) = git::commit() else {
        return Err(Failure::new(
            "this is no git checkout, so the runs to compare must be named",
            "add OLD and NEW, such as: previous latest",
        ));
    };
    let runs = Session::new(warehouse)?.runs()?;
    let has_runs = |branch| runs.values().any(|run| run.attribute("branch") == Some(branch));
    let branch = if has_runs("master") && !has_runs("main") { "master" } else { "main" };
    let mut sides = SidesArg { old: Selection::default(), new: Selection::default() };
    sides.old.add(format!("branch={branch},latest").parse()?);
    sides.new.add(format!("commit={commit}").parse()?);
    Ok(sides)
}

fn verdict(checked: &Checked) -> &'static str {
    if checked.passed() { "passed" } else { "failed" }
}

/// Such as `the total and 2 owners grew by more than 10% in bytes`.
fn finding(check: &Check, checked: &Checked) -> String {
    let mut culprits = Vec::new();
    if checked.failed_total.is_some() {
        culprits.push("the total".to_owned());
    }
    if !checked.failed_owners.is_empty() {
        culprits.push(counted(checked.failed_owners.len() as u64, "owner"));
    }
    let culprits = if culprits.is_empty() { "nothing".to_owned() } else { culprits.join(" and ") };
    let mut limits = Vec::new();
    if check.max_growth > 0.0 || !check.beyond_spread {
        limits.push(format!("by more than {}%", check.max_growth));
    }
    if check.min_amount > 0 {
        limits.push(format!("by at least {}", indicatif::HumanCount(check.min_amount)));
    }
    if let Some(time) = check.min_time {
        limits.push(format!("by at least {time:?}"));
    }
    if check.beyond_spread {
        limits.push("beyond the spread".to_owned());
    }
    let mut finding = format!("{culprits} grew {}", limits.join(" and "));
    if let Some(measure) = checked.about.measure {
        finding += &format!(" in {measure}");
    }
    if check.focus.is_some() || check.ignore.is_some() || !check.tags.is_empty() {
        finding += ", among the stacks in focus";
    }
    finding
}

fn print(checked: &Checked, finding: &str, format: &FormatArg) -> Result<(), Failure> {
    // Markdown is posted where nobody sees standard error, so it holds the verdict too.
    if format.is_markdown() {
        let mut headline = format!("**Profile check {}:** {finding}.", verdict(checked));
        let has_estimates = checked.about.selections.iter().any(Selected::has_estimates);
        let of_measure = checked.about.measure.and_then(Measure::caveat);
        for caveat in of_measure.into_iter().chain(has_estimates.then_some(ESTIMATES)) {
            let (first, rest) = caveat.split_at(caveat.ceil_char_boundary(1));
            headline += &format!(" {}{rest}.", first.to_uppercase());
        }
        writeln!(std::io::stdout(), "{headline}\n")?;
        for warning in checked.about.selections.iter().flat_map(Selected::warnings) {
            writeln!(
                std::io::stdout(),
                "{}\n",
                format.verbatim(&printable(&format!("warning: {warning}")))
            )?;
        }
    }
    answers::print(checked.table.clone(), &checked.about, format)
}
