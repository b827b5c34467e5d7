//! How a heap run was recorded.

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Recording {
    /// `None` for LLVM's own formats, whose profiler follows from the format.
    pub profiler: Option<String>,
    /// The mean number of bytes between samples, if the amounts are estimates.
    pub sample_period: Option<u64>,
    pub dump: Option<ProcessDump>,
}

/// One of the dumps that a process may have written. Each holds all that the earlier ones do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProcessDump {
    /// The same in every dump of the process: 16 hex digits.
    pub process: String,
    /// Larger in a later dump. Of two that are equal, the run with the higher id counts as later.
    pub order: u64,
}
