//! The flags of `ingest` and `merge` for perf's recordings.

use crate::TraceOptions;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Recordings of perf")]
pub struct TraceFlags {
    /// Take only the samples of this event [default: each event is a measure]
    #[arg(long, value_name = "NAME")]
    event: Option<String>,

    /// Make a profile of the kernel, whose vmlinux is the --binary
    #[arg(long)]
    kernel: bool,

    /// Put back the frames that tail calls left out; needs call stacks and pseudo-probes
    #[arg(long)]
    infer_missing_frames: bool,

    /// Make a profile without contexts, even from samples with call stacks
    #[arg(long)]
    ignore_stack_samples: bool,

    /// Make a line-based profile, even of a binary with pseudo-probes
    #[arg(long)]
    use_dwarf_correlation: bool,

    /// Fold only repeats of at most N frames; 0 folds none, and -1 any
    #[arg(long, value_name = "N", default_value_t = -1, allow_negative_numbers = true, value_parser = clap::value_parser!(i32).range(-1..))]
    compress_recursion: i32,

    /// Keep only the innermost N callers of each context; -1 keeps all
    #[arg(long, value_name = "N", default_value_t = -1, allow_negative_numbers = true, value_parser = clap::value_parser!(i32).range(-1..))]
    csprof_max_context_depth: i32,
}

impl TraceFlags {
    pub fn options(&self) -> TraceOptions {
        TraceOptions {
            event: self.event.clone(),
            kernel: self.kernel,
            infer_missing_frames: self.infer_missing_frames,
            ignore_stacks: self.ignore_stack_samples,
            ignore_probes: self.use_dwarf_correlation,
            // The value -1 does not convert, and so becomes no limit.
            longest_recursion: self.compress_recursion.try_into().ok(),
            most_callers: self.csprof_max_context_depth.try_into().ok(),
        }
    }
}
