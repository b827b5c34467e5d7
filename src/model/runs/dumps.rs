//! The dumps of one process are cumulative, so whatever combines runs takes only one of them.

use std::collections::{BTreeMap, BTreeSet};

use super::run_ids::name_runs;
use super::selection::Selected;
use crate::error::Warning;

impl Selected {
    /// Keeps only the last selected dump of each process. It warns of the others, unless the user
    /// selected whole recordings.
    ///
    /// If the key of a `label` is given, the last dump is kept for each value of that label.
    pub(crate) fn keep_last_dumps(&mut self, label: Option<&str>) {
        let mut dumps = BTreeMap::<_, Vec<_>>::new();
        for selected in &self.runs {
            let run = &selected.run;
            let Some(process) = run.process() else { continue };
            let value = label.map(|key| run.attribute(key));
            let of_process = dumps.entry((selected.recording_key(), process, value)).or_default();
            of_process.push((run.dump_order(), selected.id));
        }
        let mut earlier = BTreeSet::new();
        for mut of_process in dumps.into_values() {
            of_process.sort_unstable();
            of_process.pop();
            earlier.extend(of_process.into_iter().map(|(_, id)| id));
        }
        self.runs.retain(|run| !earlier.contains(&run.id));
        if earlier.is_empty() || self.counts_recordings {
            return;
        }
        self.warnings.push(Warning::new(
            format!(
                "dumps of one process are cumulative, so only the last is taken, and not {}",
                name_runs(earlier)
            ),
            "select an earlier dump by its number; `trend` and `query leaks` follow them all",
        ));
    }

    /// Warns if there are too few runs to show steady growth. That takes three dumps of a process,
    /// or three recordings of a program by one profiler.
    pub(crate) fn warn_of_short_series(&mut self) {
        let mut dumps = BTreeMap::<_, usize>::new();
        let mut recordings = BTreeMap::<_, BTreeSet<_>>::new();
        for selected in &self.runs {
            let run = &selected.run;
            if let Some(process) = run.process() {
                *dumps.entry(process).or_default() += 1;
            }
            let of_program = recordings.entry((&run.program, run.profiler())).or_default();
            of_program.insert(selected.recording_key());
        }
        let recordings = recordings.values().map(BTreeSet::len);
        let problem = match dumps.into_values().chain(recordings).max() {
            Some(3..) => return,
            Some(2) => "two runs or dumps show a change, but not that it goes on",
            _ => "no program has two runs or dumps by one profiler, so no growth can show",
        };
        let hint = "record at least three; a ranking by `Measure::Live` shows what one run still \
            held";
        self.warnings.push(Warning::new(problem, hint));
    }
}
