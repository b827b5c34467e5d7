//! Query plans, checked on the bundled SQLite and on the system's.

/// Filters that must be answered from an index, by any SQLite.
pub const FILTERED: &[&str] = &[
    "callsite_callees WHERE run_id = 1",
    "data_accesses WHERE run_id = 1",
    "alloc_sites WHERE run_id = 1",
    "alloc_sites WHERE stack_id = 'x'",
    "stack_frames WHERE stack_id = 'x'",
    "alloc_sites JOIN stack_frames USING (stack_id) WHERE run_id = 1",
    "stack_frames JOIN alloc_sites USING (stack_id) WHERE run_id = 1",
    "alloc_sites JOIN stack_frames USING (stack_id) WHERE stack_id = 'x'",
    "access_histograms WHERE run_id = 1",
    "access_histograms JOIN alloc_sites USING (run_id, stack_id) WHERE run_id = 1",
    "access_histograms WHERE stack_id = 'x'",
    "sample_contexts WHERE run_id = 1",
    "sample_contexts WHERE context_id = 'x'",
    "sample_contexts JOIN sample_frames USING (context_id) WHERE run_id = 1",
    "sample_lines WHERE run_id = 1",
    "sample_targets WHERE run_id = 1",
    "sample_costs WHERE run_id = 1",
    "callsites WHERE run_id = 1",
    "function_costs WHERE run_id = 1",
    "heap_timeline WHERE run_id = 1",
    "measured_runs WHERE run_id = 1 AND measure = 'cpu'",
    "measured_functions WHERE run_id = 1 AND measure = 'cpu'",
    "measured_stacks WHERE run_id = 1 AND measure = 'cpu'",
    "measured_tags WHERE run_id = 1 AND measure = 'cpu'",
    "measured_tags WHERE run_id IN (SELECT run_id FROM run_labels WHERE run_id = 1) AND key = 'thread'",
    "run_labels WHERE run_id = 1",
    "runs WHERE run_id = 1",
];

pub fn assert_no_scan(query: &str, plan: &str) {
    let is_slow = |step: &str| {
        // These views hand their results to a scan, after the filter.
        let reads_result = step.contains("VIRTUAL TABLE") || step.contains("SCAN measured_");
        step.contains("SCAN") && !reads_result || step.contains("AUTOMATIC")
    };
    assert!(plan.contains("SEARCH") && !plan.lines().any(is_slow), "{query}\n{plan}");
}
