//! Which fields the samples of an event have. `man perf_event_open` describes them.

use super::stack_copy::StackCopy;
use crate::format::bytes::{Cursor, Result, little_endian};
use crate::model::sample::event::{self, Event, EventIdentity, Rate};

const IP: u64 = 1 << 0;
const TID: u64 = 1 << 1;
const TIME: u64 = 1 << 2;
const ADDR: u64 = 1 << 3;
const READ: u64 = 1 << 4;
const CALLCHAIN: u64 = 1 << 5;
const ID: u64 = 1 << 6;
const CPU: u64 = 1 << 7;
const PERIOD: u64 = 1 << 8;
const STREAM_ID: u64 = 1 << 9;
const RAW: u64 = 1 << 10;
const BRANCH_STACK: u64 = 1 << 11;
const REGS_USER: u64 = 1 << 12;
const STACK_USER: u64 = 1 << 13;
const IDENTIFIER: u64 = 1 << 16;

/// The parts of a counter's value: those that a group has once, and those of each member.
const READ_TIMES: u64 = 0b11;
const READ_ID: u64 = 0b100;
const READ_LOST: u64 = 0b1_0000;
const READ_GROUP: u64 = 0b1000;

/// Set if new threads get counters of their own.
const INHERITED: u64 = 1 << 1;
const EXCLUDES_USER: u64 = 1 << 4;
const EXCLUDES_KERNEL: u64 = 1 << 5;
/// Set if the event is sampled so many times a second, and not after so many counts.
const BY_FREQUENCY: u64 = 1 << 10;
/// Set if records other than samples end in a time and an id.
const SAMPLE_ID_ALL: u64 = 1 << 18;
/// Set if the branch records are the calls on the stack, as with `--call-graph lbr`.
const BRANCHES_ARE_CALLS: u64 = 1 << 11;
const BRANCHES_HAVE_INDEX: u64 = 1 << 17;
const ANY_BRANCH: u64 = 1 << 3;
const ONLY_IN_TRANSACTIONS: u64 = 1 << 8;
/// The sorts of branch that `perf record -j` can ask for, each with its bit.
const BRANCH_SORTS: [(u64, &str); 8] = [
    (1 << 4, "any_call"),
    (1 << 5, "any_ret"),
    (1 << 6, "ind_call"),
    (1 << 7, "abort_tx"),
    (ONLY_IN_TRANSACTIONS, "in_tx"),
    (1 << 10, "cond"),
    (1 << 12, "ind_jmp"),
    (1 << 13, "call"),
];

const WORD: usize = 8;
/// A source, a target and flags.
pub const BRANCH_BYTES: usize = 3 * WORD;

#[derive(Clone, Copy, Debug)]
pub struct EventAttr {
    kind: u32,
    config: u64,
    period_or_frequency: u64,
    flags: u64,
    fields: u64,
    read_format: u64,
    branch_filter: u64,
    /// A bit for each of the program's registers that samples have.
    user_registers: u64,
    /// The period of a sample that does not state its own.
    fixed_period: Option<u64>,
}

#[derive(Debug, Default)]
pub struct SampleFields<'a> {
    pub address: Option<u64>,
    pub process: i64,
    pub thread: Option<i64>,
    pub period: Option<u64>,
    /// The counters that were read with it, as `-e '{A,B}:S'` asks: each one's id and value.
    pub counters: Vec<(u64, u64)>,
    /// Innermost first, with marks where it enters the kernel's part and the user's.
    pub chain: &'a [[u8; WORD]],
    /// The program's part of the stack, once it has been found in `stack_copy`.
    pub unwound: &'a [u64],
    /// Newest first.
    pub branches: &'a [[u8; BRANCH_BYTES]],
    pub stack_copy: Option<StackCopy<'a>>,
}

fn word_at(bytes: &[u8], index: usize) -> Option<u64> {
    bytes.as_chunks::<WORD>().0.get(index).map(|word| little_endian(word))
}

impl EventAttr {
    /// Reads a `perf_event_attr`, which has grown over time.
    pub fn parse(cursor: &mut Cursor<'_>) -> Result<Self> {
        const WHAT: &str = "the description of an event";
        const OLDEST_SIZE: u32 = 64;
        let mut start = *cursor;
        let kind = start.u32(WHAT)?;
        let bytes = cursor.bytes(start.u32(WHAT)?.max(OLDEST_SIZE).into(), WHAT)?;
        let word = |index| word_at(bytes, index).unwrap_or(0);
        let mut layout = Self {
            kind,
            config: word(1),
            period_or_frequency: word(2),
            fields: word(3),
            read_format: word(4),
            flags: word(5),
            branch_filter: word(9),
            user_registers: word(10),
            fixed_period: None,
        };
        layout.fixed_period = layout.period_by_rate();
        Ok(layout)
    }

    /// To keep to a frequency, the kernel varies the period of any event but a timer.
    fn period_by_rate(&self) -> Option<u64> {
        if self.flags & BY_FREQUENCY == 0 {
            return Some(self.period_or_frequency).filter(|period| *period > 0);
        }
        let identity = EventIdentity::of(&event::name_of_config(self.kind, self.config));
        let nanoseconds = 1_000_000_000u64.checked_div(self.period_or_frequency);
        nanoseconds.filter(|_| identity.counts_nanoseconds())
    }

    pub fn counts_by_thread(&self) -> bool {
        self.flags & INHERITED != 0
    }

    /// `name` is the one that the recording has for it, if any.
    pub fn event(&self, name: Option<&String>) -> Event {
        let scope = match self.flags & (EXCLUDES_USER | EXCLUDES_KERNEL) {
            EXCLUDES_KERNEL => ":u",
            EXCLUDES_USER => ":k",
            _ => "",
        };
        let by_config = || event::name_of_config(self.kind, self.config) + scope;
        let rate = if self.flags & BY_FREQUENCY != 0 { Rate::Hertz } else { Rate::Period };
        let unwinder = if self.are_branches_calls() {
            "lbr"
        } else if self.has_stack_copies() {
            "dwarf"
        } else if self.has_stacks() {
            "fp"
        } else {
            "none"
        };
        Event {
            name: name.cloned().unwrap_or_else(by_config),
            rate: Some(rate(self.period_or_frequency)),
            unwinder: Some(unwinder),
        }
    }

    fn has(&self, field: u64) -> bool {
        self.fields & field != 0
    }

    /// How many of these fields it has. Each is one word.
    fn count(&self, fields: u64) -> usize {
        (self.fields & fields).count_ones() as usize
    }

    /// Whether its samples record every branch, so that the code between two records ran straight.
    pub fn has_branches(&self) -> bool {
        self.has(BRANCH_STACK) && !self.are_branches_calls() && self.narrow_filter().is_none()
    }

    /// The filter as `perf record -j` takes it, if it leaves out some of the branches that ran.
    pub fn narrow_filter(&self) -> Option<String> {
        let is_set = |bit: u64| self.branch_filter & bit != 0;
        let has_all = is_set(ANY_BRANCH) && !is_set(ONLY_IN_TRANSACTIONS);
        if !self.has(BRANCH_STACK) || self.are_branches_calls() || has_all {
            return None;
        }
        let sorts = BRANCH_SORTS.iter().filter(|(bit, _)| is_set(*bit)).map(|(_, name)| *name);
        Some(Vec::from_iter(sorts).join(",")).filter(|sorts| !sorts.is_empty())
    }

    pub fn are_branches_calls(&self) -> bool {
        self.has(BRANCH_STACK) && self.branch_filter & BRANCHES_ARE_CALLS != 0
    }

    /// Branch records go with the stacks of frame pointers only.
    pub fn has_stacks(&self) -> bool {
        if self.has_stack_copies() { !self.has_branches() } else { self.has(CALLCHAIN) }
    }

    /// Whether samples hold the stack's bytes, which take a DWARF unwinder to read.
    fn has_stack_copies(&self) -> bool {
        self.has(REGS_USER) && self.has(STACK_USER)
    }

    /// The word of a record's trailer that these fields follow.
    fn in_trailer(&self, body: &[u8], later_fields: u64) -> Option<u64> {
        let index = (body.len() / WORD).checked_sub(1 + self.count(later_fields))?;
        word_at(body, index).filter(|_| self.flags & SAMPLE_ID_ALL != 0)
    }

    /// The id of a record's event. It is in the same place for all events of a recording.
    pub fn id(&self, body: &[u8], is_sample: bool) -> Option<u64> {
        match (self.has(IDENTIFIER), is_sample) {
            (true, true) => word_at(body, 0),
            (true, false) => self.in_trailer(body, 0),
            _ if !self.has(ID) => None,
            (false, true) => word_at(body, self.count(IP | TID | TIME | ADDR)),
            (false, false) => self.in_trailer(body, STREAM_ID | CPU),
        }
    }

    pub fn time(&self, body: &[u8], is_sample: bool) -> Option<u64> {
        match is_sample {
            _ if !self.has(TIME) => None,
            true => word_at(body, self.count(IDENTIFIER | IP | TID)),
            false => self.in_trailer(body, ID | STREAM_ID | CPU | IDENTIFIER),
        }
    }

    /// Gives none if they come without ids.
    fn read_counters(&self, body: &mut Cursor<'_>) -> Result<Vec<(u64, u64)>> {
        const WHAT: &str = "a sample's counters";
        let count = |parts: u64| (self.read_format & parts).count_ones() as usize;
        let mut words = 1 + count(READ_ID | READ_LOST);
        let mut members = 1;
        if count(READ_GROUP) > 0 {
            members = body.u64(WHAT)?;
            body.array(count(READ_TIMES) as u64, WORD, WHAT)?;
        } else {
            // A lone counter has the times between its value and its id.
            words += count(READ_TIMES);
        }
        let counters = body.array(members, WORD * words, WHAT)?.chunks(WORD * words);
        let counters = counters.filter(|_| count(READ_ID) > 0);
        let id_and_value = |it| word_at(it, words - 1 - count(READ_LOST)).zip(word_at(it, 0));
        Ok(counters.filter_map(id_and_value).collect())
    }

    pub fn read<'a>(&self, mut body: Cursor<'a>) -> Result<SampleFields<'a>> {
        const WHAT: &str = "a sample";
        let mut fields = SampleFields::default();
        body.array(self.count(IDENTIFIER) as u64, WORD, WHAT)?;
        if self.has(IP) {
            fields.address = Some(body.u64(WHAT)?);
        }
        if self.has(TID) {
            fields.process = body.u32(WHAT)?.cast_signed().into();
            fields.thread = Some(body.u32(WHAT)?.cast_signed().into());
        }
        body.array(self.count(TIME | ADDR | ID | STREAM_ID | CPU) as u64, WORD, WHAT)?;
        fields.period = if self.has(PERIOD) { Some(body.u64(WHAT)?) } else { self.fixed_period };
        if self.has(READ) {
            fields.counters = self.read_counters(&mut body)?;
        }
        if self.has(CALLCHAIN) {
            fields.chain = body.words("a sample's stack")?;
        }
        if self.has(RAW) {
            let size = body.u32(WHAT)?;
            body.bytes(size.into(), WHAT)?;
        }
        if self.has(BRANCH_STACK) {
            let count = body.u64(WHAT)?;
            if self.branch_filter & BRANCHES_HAVE_INDEX != 0 {
                body.u64(WHAT)?;
            }
            fields.branches = body.array(count, BRANCH_BYTES, "a sample's branches")?.as_chunks().0;
        }
        if self.has_stack_copies() && self.has_stacks() {
            fields.stack_copy = StackCopy::read(&mut body, self.user_registers)?;
        }
        Ok(fields)
    }
}
