//! `memprof-db compact`

use std::path::Path;
use std::time::Duration;

use bytesize::ByteSize;
use jiff::{Span, SpanRelativeTo};

use crate::ParquetFolder;
use crate::cli::messages::{Failure, say, warn};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// How long to keep files that are no longer needed, for those who still read them [default: 24h]
    #[arg(long, value_name = "DURATION", value_parser = grace)]
    grace: Option<Duration>,
}

fn grace(text: &str) -> Result<Duration, &'static str> {
    let span = if text == "0" { Ok(Span::new()) } else { text.parse::<Span>() };
    let duration = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    let duration = duration.ok().and_then(|duration| duration.try_into().ok());
    duration.ok_or("write a number and its unit, such as 0s, 2h or 7d")
}

impl Args {
    pub fn run(self, db: &Path) -> Result<(), Failure> {
        let folder = ParquetFolder::open(db)?.ok_or_else(|| {
            Failure::new(
                format!("{} is no Parquet folder", db.display()),
                "name one with --db; a warehouse needs no compacting",
            )
        })?;
        let compacted = folder.compact_with_grace(self.grace.unwrap_or(ParquetFolder::GRACE))?;
        warn(&compacted.warnings);
        let [before, after] = [compacted.batches_before, compacted.batches_after];
        say(format_args!("Batches in {}: {before} before, {after} now", db.display()));
        if compacted.freed_bytes > 0 {
            say(format_args!("Freed {}", ByteSize(compacted.freed_bytes)));
        }
        if compacted.waiting_bytes > 0 {
            say(format_args!(
                "note: {} of replaced batches stay until a `compact` finds them older than --grace",
                ByteSize(compacted.waiting_bytes)
            ));
        }
        Ok(())
    }
}
