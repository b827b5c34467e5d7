//! How a run was recorded.

/// The profiler of every heap format of LLVM.
pub const MEMPROF: &str = "memprof";
pub const DHAT: &str = "dhat";

/// Marks a run whose file ended early. As a label, it goes wherever the run does.
pub const CUT_SHORT_LABEL: &str = "cut_short";
/// What a coarse run's samples count, unless that is time.
pub const EVENT_LABEL: &str = "perf_event";
/// How often a coarse run was sampled, if its recording says.
pub const RATE_LABEL: &str = "perf_rate";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Recording {
    /// `None` for LLVM's own formats, whose profiler follows from the format.
    pub profiler: Option<String>,
    /// The mean number of bytes between samples, if the amounts are estimates.
    pub sample_period: Option<u64>,
    pub dump: Option<ProcessDump>,
    /// Whether it is made of CPU samples without branch records.
    pub is_coarse: bool,
}

impl Recording {
    /// From the columns that a stored run has for it.
    pub fn from_columns(
        profiler: Option<String>,
        sample_period: Option<i64>,
        process: Option<String>,
        dump_order: Option<i64>,
        is_coarse: bool,
    ) -> Self {
        let order = dump_order.unwrap_or(0).cast_unsigned();
        Self {
            profiler: profiler.filter(|name| name != MEMPROF),
            sample_period: sample_period.map(i64::cast_unsigned),
            dump: process.map(|process| ProcessDump { process, order }),
            is_coarse,
        }
    }

    /// Whether its profiler can record what clang needs: lifetimes and accesses.
    pub fn may_suit_compiler(&self) -> bool {
        [MEMPROF, DHAT].contains(&self.heap_profiler())
    }

    /// The profiler's name, given that the run is a heap run.
    pub fn heap_profiler(&self) -> &str {
        self.profiler.as_deref().unwrap_or(MEMPROF)
    }
}

/// One of the dumps that a process may have written. Each holds all that the earlier ones do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProcessDump {
    /// The same in every dump of the process: 16 hex digits.
    pub process: String,
    /// Larger in a later dump. Of two that are equal, the run with the higher id counts as later.
    pub order: u64,
}
