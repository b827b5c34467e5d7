//! Whose a sample is and what it weighs, from `COMM PID/TID [CPU] MISC TIME: PERIOD EVENT:`.
//!
//! Any of these columns may be left out, and a command may have spaces and digits.

use super::columns::{self, ADDRESS_WIDTH};
use crate::format::perf::event::Task;
use crate::format::perf::line::{self, ID_WIDTHS, PERIOD_WIDTH};

/// The kernel cuts the name of a thread to this many bytes.
const MAX_NAME_BYTES: usize = 15;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Heading<'a> {
    /// The name of the thread.
    pub command: Option<&'a str>,
    /// A lone id is not in here, since it may be either.
    pub task: Option<Task>,
    pub period: Option<u64>,
}

#[derive(Clone, Copy)]
struct Column<'a> {
    text: &'a str,
    /// Where it starts and how wide it is, both with its padding.
    start: usize,
    width: usize,
}

impl Column<'_> {
    fn task(&self) -> Option<Task> {
        let (process, thread) = self.text.split_once('/')?;
        Some(Task { process: process.parse().ok()?, thread: thread.parse().ok()? })
    }

    fn number(&self) -> Option<u64> {
        line::decimal(self.text.as_bytes())
    }

    fn is_id(&self) -> bool {
        self.task().is_some() || self.text.parse::<i32>().is_ok()
    }

    fn is_cpu(&self) -> bool {
        let digits = self.text.strip_prefix('[').and_then(|text| text.strip_suffix(']'));
        digits.is_some_and(|digits| digits.len() >= 3 && digits.parse::<i32>().is_ok())
    }
}

fn split(heading: &str) -> Vec<Column<'_>> {
    let (mut columns, mut start, mut end) = (Vec::new(), 0, 0);
    for text in heading.split(' ') {
        end += text.len();
        if !text.is_empty() {
            columns.push(Column { text, start, width: end - start });
            start = end + 1;
        }
        end += 1;
    }
    columns
}

impl<'a> Heading<'a> {
    pub fn parse(heading: &'a str) -> Self {
        let mut columns = split(heading);
        let event = columns::event_in(heading.as_bytes());
        let is_event = |column: &Column| event.is_some() && column.text.strip_suffix(':') == event;
        let event_at = columns.iter().rposition(is_event);
        columns.truncate(event_at.unwrap_or(columns.len()));

        // What follows a period is as wide as an address.
        let time_at = columns.iter().position(|column| line::is_time(column.text));
        let period_at = match time_at {
            Some(time_at) => (time_at + 1..columns.len())
                .find(|at| event_at.is_some() || columns[*at].width < ADDRESS_WIDTH),
            None => columns.iter().rposition(|column| {
                column.number().is_some() && column.width == column.text.len().max(PERIOD_WIDTH)
            }),
        };
        let period = period_at.and_then(|at| columns[at].number());

        let before = &columns[..time_at.or(period_at).unwrap_or(columns.len())];
        // A line with a time has ids, unless the user has left them out. So one that is not padded
        // as perf pads it is still taken for an id there.
        let is_padded = |it: &Column| it.task().is_some() || ID_WIDTHS.contains(&it.width);
        let id_at = (before.iter().rposition(|column| column.is_id() && is_padded(column)))
            .or_else(|| time_at.and(before.iter().rposition(Column::is_id)));
        let name =
            &before[..id_at.or(before.iter().position(Column::is_cpu)).unwrap_or(before.len())];
        let command = name.last().map(|last| heading[..last.start + last.width].trim_start());
        Self {
            command: command.filter(|name| name.chars().count() <= MAX_NAME_BYTES),
            task: id_at.and_then(|at| before[at].task()),
            period,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Heading;

    /// As perf 6.1 prints them, for several choices of `-F`.
    #[test]
    fn the_command_and_the_period_are_told_from_other_columns() {
        for (text, command, period) in [
            (
                "      pool 12345 22926 15227.494260:    5000000 cpu-clock:ppp:",
                "pool 12345",
                5000000,
            ),
            ("io 22984 U     15228.689910:    5000000   cpu-clock: ", "io", 5000000),
            ("kworker/3:0    71/71    [003] 2.000000:          7 cycles: ", "kworker/3:0", 7),
            ("app 71 [000] 2.000000: 12345678901 cycles: ", "app", 12345678901),
            ("app    71 [000]     2.000000: sched:sched_switch: prev_prio         12", "app", 0),
            ("worker 1    5000000   cpu-clock: ", "worker 1", 5000000),
            ("22979    5000000 ", "", 5000000),
            ("   5000000 ", "", 5000000),
            ("22979 ", "", 0),
            ("io 22984 ", "io", 0),
            ("io ", "io", 0),
            ("app    71     2.000000:           401000", "app", 0),
        ] {
            let heading = Heading::parse(text);
            assert_eq!(heading.command.unwrap_or(""), command, "{text}");
            assert_eq!(heading.period.unwrap_or(0), period, "{text}");
        }
    }
}
