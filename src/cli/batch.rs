//! What `ingest`, `merge` and `record` print while they read a batch of files.
//!
//! Warnings and notes are held until the batch ends, so that one which many runs have is printed once.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use indexmap::IndexMap;
use indicatif::{HumanCount, ProgressBar, ProgressStyle};

use super::messages::{counted, say, say_notice};
use crate::base::notice::Notice;
use crate::{Outcome, StoredRun, TraceReport};

/// How often the spinner moves.
const TICK: Duration = Duration::from_millis(120);

/// Lets `read` go through `inputs` files under a progress bar, and gives each outcome to `report`.
pub fn with_progress<T>(
    inputs: usize,
    mut report: impl FnMut(&str, Outcome),
    read: impl FnOnce(&mut dyn FnMut(&str, Outcome)) -> T,
) -> T {
    let bar = progress_bar(inputs);
    let result = read(&mut |source, outcome| {
        bar.suspend(|| report(source, outcome));
        bar.inc(1);
    });
    bar.finish_and_clear();
    result
}

/// Draws nothing unless standard error is a terminal.
fn progress_bar(inputs: usize) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{spinner} ingesting {wide_bar} {pos}/{len} files, {elapsed}");
    let bar = ProgressBar::new(inputs as u64)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    if !bar.is_hidden() {
        // indicatif's own ticker panics if it gets no thread. Ours then leaves the spinner at rest.
        let bar = bar.clone();
        let _ = std::thread::Builder::new().spawn(move || tick_until_finished(&bar));
    }
    bar
}

fn tick_until_finished(bar: &ProgressBar) {
    while !bar.is_finished() {
        bar.tick();
        std::thread::sleep(TICK);
    }
}

/// The notices of several runs that differ only in figures and in the name of their input.
struct SimilarNotices {
    first_source: String,
    first: Notice,
    runs: u64,
}

/// The key is a notice's pattern, and how often its run had that pattern before. So two similar
/// notices of one run are both printed.
type HeldNotices = IndexMap<(Notice, usize), SimilarNotices>;

/// It is global so that Ctrl-C can print it.
static HELD: LazyLock<Mutex<HeldNotices>> = LazyLock::new(Mutex::default);

fn held() -> MutexGuard<'static, HeldNotices> {
    HELD.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn hold_notices(source: &str, run: &StoredRun) {
    let warnings = run.warnings.iter().map(Notice::from);
    let notes = run.trace.iter().flat_map(trace_notes).map(Notice::note);
    let mut patterns = Vec::new();
    for notice in warnings.chain(notes) {
        let hint = notice.hint.as_ref().map(|hint| pattern_of(hint, source));
        let pattern = Notice { text: pattern_of(&notice.text, source), hint, ..notice };
        let earlier = patterns.iter().filter(|other| **other == pattern).count();
        patterns.push(pattern.clone());
        let similar = SimilarNotices { first_source: source.to_owned(), first: notice, runs: 0 };
        held().entry((pattern, earlier)).or_insert(similar).runs += 1;
    }
}

/// Prints what is held, and forgets it.
pub fn print_held_notices() {
    for (_, SimilarNotices { first_source, first, runs }) in held().drain(..) {
        let subject = match runs {
            1 => first_source,
            _ => format!("{}, such as {first_source}", counted(runs, "run")),
        };
        say_notice(&Notice { text: format!("{subject}: {}", first.text), ..first });
    }
}

/// The text without its figures and `source`. Digits within a name stay, as in `libfoo.so.2`.
fn pattern_of(text: &str, source: &str) -> String {
    let mut words = Vec::new();
    let mut follows_figure = false;
    for word in text.split(' ').map(|word| word.trim_matches(['(', ')', ',', ';', ':'])) {
        let is_figure = word.starts_with(|c: char| c.is_ascii_digit())
            && word.chars().all(|c| c.is_ascii_digit() || ".,%".contains(c));
        words.push(match word {
            _ if is_figure || word == source => "#",
            // Drop the plural, so that "1 stack" matches "2 stacks".
            _ if follows_figure => word.trim_end_matches('s'),
            _ => word,
        });
        follows_figure = is_figure;
    }
    words.join(" ")
}

fn trace_notes(report: &TraceReport) -> Vec<String> {
    let coarse = "without branch records, the run is coarse: it shows where time goes, and a \
                  compiler gets estimated counts";
    let oddities = report.oddities.iter();
    let oddities = oddities.map(|(oddity, count)| format!("{oddity}: {}", HumanCount(*count)));
    report.is_coarse.then(|| coarse.to_owned()).into_iter().chain(oddities).collect()
}

/// Says how many of perf's samples were used, and why the others were not.
pub fn print_sample_counts(reports: &[TraceReport]) {
    let Some(used) = reports.iter().map(|report| report.used).reduce(u64::saturating_add) else {
        return;
    };
    let mut reasons: IndexMap<&str, u64> = IndexMap::new();
    for (reason, count) in reports.iter().flat_map(|report| &report.dropped) {
        let sum = reasons.entry(reason).or_default();
        *sum = sum.saturating_add(*count);
    }
    let dropped = reasons.values().copied().fold(0, u64::saturating_add);
    say(format_args!("Used {}, and dropped {}", counted(used, "sample"), HumanCount(dropped)));
    for (reason, count) in reasons {
        say(format_args!("  {} {reason}", HumanCount(count)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_do_not_tell_messages_apart_but_names_do() {
        let pattern = |text| pattern_of(text, "input");
        assert_eq!(pattern("1 stack (0.5%) at line 7:"), pattern("1,200 stacks (31%) at line 12:"));
        assert_eq!(pattern("cannot use input"), pattern_of("cannot use other", "other"));
        assert_ne!(pattern("libfoo.so.1 is missing"), pattern("libfoo.so.2 is missing"));
        assert_ne!(pattern("8 live bytes"), pattern("8 total bytes"));
    }
}
