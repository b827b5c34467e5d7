//! `memprof-db overlap`

use std::io::Write;
use std::path::{Path, PathBuf};

use super::undrift::say_lost;
use crate::cli::answers;
use crate::cli::flags::analysis::{LimitArg, MeasureArg};
use crate::cli::flags::{FormatArg, SidesArg, percentage};
use crate::cli::messages::{Failure, say};
use crate::cli::overlap_report;
use crate::cli::source;
use crate::pgo::undrift::counters::CountsFate;
use crate::{Kind, Output, Overlap, Overlapped};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub sides: SidesArg,

    /// Fail if the similarity is lower, such as 80%
    #[arg(long, value_name = "PERCENT", value_parser = share)]
    min: Option<f64>,

    #[command(flatten)]
    measure: MeasureArg,

    #[command(flatten)]
    limit: LimitArg,

    #[command(flatten)]
    format: FormatArg,

    #[command(flatten)]
    llvm: LlvmFlags,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "As in llvm-profdata")]
struct LlvmFlags {
    /// Take counter runs, and print LLVM's lines, as for two files of counters
    #[arg(long, conflicts_with_all = ["sample", "measure"])]
    instr: bool,

    /// Take sample runs, and begin with LLVM's lines for the whole program
    #[arg(long, conflicts_with = "measure")]
    sample: bool,

    /// Compare the context-sensitive counters
    #[arg(long)]
    cs: bool,

    /// List the functions whose name has this text
    #[arg(long, value_name = "TEXT")]
    function: Option<String>,

    /// List the functions that have a count of at least this in NEW
    #[arg(long, value_name = "COUNT")]
    value_cutoff: Option<u64>,

    /// List the functions whose similarity is lower, in millionths: 800000 is 80%
    #[arg(long, value_name = "N")]
    similarity_cutoff: Option<u64>,

    /// The file to write; - is standard output
    #[arg(short, long, value_name = "OUT", default_value = "-")]
    output: PathBuf,
}

fn share(text: &str) -> Result<f64, &'static str> {
    let percent = percentage(text)?;
    if percent <= 100.0 { Ok(percent) } else { Err("no similarity is above 100%") }
}

impl Args {
    /// `has_files` says whether files stand in for selectors.
    pub fn run(mut self, db: &Path, has_files: bool) -> Result<(), Failure> {
        let llvm = &self.llvm;
        let overlap = Overlap {
            measure: self.measure.measure,
            limit: Some(self.limit.rows()),
            kind: llvm
                .sample
                .then_some(Kind::Sample)
                .or((llvm.instr || llvm.cs).then_some(Kind::Counter)),
            context_sensitive: llvm.cs,
            function: llvm.function.clone(),
            value_cutoff: llvm.value_cutoff,
            similarity_cutoff: llvm.similarity_cutoff.map(|cutoff| cutoff as f64 / 10_000.0),
        };
        let found = overlap.run(&source::open(db)?, &self.sides.old, &self.sides.new)?;
        let printed = self.print(&found, has_files);
        answers::say_about(&found.about);
        if let Some(details) = &found.counters {
            say_lost(&details.tally);
            if let Some(share) = details.tally.share_of(CountsFate::Paired).filter(|it| *it > 0.0) {
                say(format_args!(
                    "note: {share:.2}% are of functions that it names by another path; --undrift-to gives an export those names"
                ));
            }
        }

        let similarity = found.similarity;
        let Some(least) = self.min.filter(|least| similarity < *least) else {
            say(format_args!("The similarity is {similarity:.3}%"));
            return printed;
        };
        say(format_args!("Check failed: the similarity is {similarity:.3}%, below {least}%"));
        Err(Failure::of_failed_check(printed))
    }

    fn print(&mut self, found: &Overlapped, has_files: bool) -> Result<(), Failure> {
        let sides = [&mut self.sides.old, &mut self.sides.new].map(|side| {
            String::from_iter(side.selectors_mut().map(|selector| selector.to_string()))
        });
        let is_plain = self.format.is_for_people() && !self.format.is_markdown();
        let mut text = Vec::new();
        match &found.counters {
            Some(details) if is_plain && (has_files || self.llvm.instr) => {
                overlap_report::write_counters(&mut text, &sides, &details.comparison)?;
            }
            _ => {
                if is_plain && self.llvm.sample {
                    overlap_report::write_samples(
                        &mut text,
                        &sides,
                        found.similarity,
                        found.overlap,
                    )?;
                }
                let writer = self.format.readable_writer_to(&mut text);
                found
                    .table
                    .clone()
                    .send(&mut writer.with_units().with_measure(found.about.measure))?;
            }
        }
        if self.llvm.output == Path::new("-") {
            return Ok(std::io::stdout().write_all(&text)?);
        }
        Ok(Output::File(&self.llvm.output).write_bytes(&text)?)
    }
}
