//! Why a script is refused.

use crate::model::sample::trace::RECORD_ALL_BRANCHES;

/// What is wrong with a line, and what to do about it.
pub struct ScriptError {
    pub text: &'static str,
    pub hint: &'static str,
}

const PRINT_AGAIN: &str = "ingest perf.data itself, or print it again with `perf script --show-mmap-events -F pid,ip,brstack`";
const PRINT_PLAIN_AGAIN: &str = "ingest perf.data itself, or print it again with `perf script --show-mmap-events -F pid,ip,dso`";

pub const DAMAGED_MAP: ScriptError =
    ScriptError { text: "the mmap event is damaged", hint: PRINT_AGAIN };

pub const TOO_LONG: ScriptError = ScriptError {
    text: "the sample is past the limit of 4,096 stack addresses or branch records",
    hint: PRINT_AGAIN,
};

pub const SYMBOLIC: ScriptError = ScriptError {
    text: "the branch records are symbols, as `brstacksym` prints them, and not addresses",
    hint: PRINT_AGAIN,
};

pub const FILTERED: ScriptError = ScriptError {
    text: "the header says that a filter (-j) chose among the branches, so their records do not \
           show what ran between them",
    hint: RECORD_ALL_BRANCHES,
};

pub const HEADING_OR_FRAME: ScriptError = ScriptError {
    text: "the stack above has lost its tabs, so its first line could be an address, or a column \
           such as the period or the command",
    hint: PRINT_AGAIN,
};

pub const HEADING_OR_COUNT: ScriptError = ScriptError {
    text: "the number could be a repeat count, or a column such as the command or an id",
    hint: PRINT_AGAIN,
};

pub const FRAME_OR_COUNT: ScriptError = ScriptError {
    text: "the number follows another, so it could be a repeat count or an address",
    hint: "indent the addresses of a stack with a tab, as perf does",
};

pub const UNREADABLE_FRAME: ScriptError = ScriptError {
    text: "the line of a stack does not start with an address",
    hint: PRINT_PLAIN_AGAIN,
};

pub const UNREADABLE_SAMPLE: ScriptError = ScriptError {
    text: "the sample has no address in 16 columns, as the one before it has",
    hint: PRINT_PLAIN_AGAIN,
};
