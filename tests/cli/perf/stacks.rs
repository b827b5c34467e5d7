//! Samples of perf.data whose stack is not simply the one in their record.

use super::file::{DEFERRED_MARK, KERNEL_MARK, USER_MARK};
use super::*;

const IN_LEAF: u64 = BASE + 0x220;
const IN_DESCEND: u64 = BASE + 0x233;
const IN_CLEAR: u64 = KERNEL + 0x140;
/// The call of `leaf`, and the address that it returns to.
const CALL: u64 = BASE + 0x245;
const AFTER_CALL: u64 = BASE + 0x24a;
const IN_START: u64 = BASE + 0x277;

#[test]
fn a_precise_sample_is_at_its_own_address() {
    let sandbox = workplace();
    let in_fault = KERNEL + 0x190;
    let cases: [(u64, &[u64], &str); 6] = [
        (IN_LEAF, &[USER_MARK, IN_DESCEND, IN_START], "_start;leaf"),
        (CALL, &[USER_MARK, BASE + 0x200, AFTER_CALL, IN_START], "_start;descend;folded(int)"),
        (
            IN_LEAF,
            &[KERNEL_MARK, IN_CLEAR, in_fault, USER_MARK, IN_DESCEND, IN_START],
            "_start;leaf",
        ),
        (IN_CLEAR, &[USER_MARK, IN_DESCEND, IN_START], "_start;descend;clear"),
        (IN_CLEAR, &[KERNEL_MARK, in_fault, USER_MARK, IN_DESCEND], "descend;clear"),
        (IN_LEAF, &[], "leaf"),
    ];
    for (exact, chain, stack) in cases {
        let mut recording = started(&["cycles:ppp"]);
        recording.sample_at(exact, 0, PROCESS, chain, &[]);
        ingest(&sandbox, recording.finished(), "--binary app").ok();
        assert_eq!(folded(&sandbox), format!("{stack} 1\n"));
    }
}

#[test]
fn a_deferred_stack_completes_every_sample_with_its_cookie() {
    let mut recording = started(&["cpu-clock"]);
    let in_kernel = |recording: &mut Recording, cookie| {
        let chain = [KERNEL_MARK, IN_KERNEL[0], IN_KERNEL[1], DEFERRED_MARK, cookie];
        recording.sample_at(IN_KERNEL[0], 0, PROCESS, &chain, &[]);
    };
    in_kernel(&mut recording, 1);
    in_kernel(&mut recording, 1);
    recording.sample_at(IN_LEAF, 0, PROCESS, &[DEFERRED_MARK, 2], &[]);
    recording.deferred_stack(PROCESS, 2, IN_LOOP);
    recording.deferred_stack(PROCESS, 1, &IN_KERNEL[2..]);
    in_kernel(&mut recording, 1);
    // These never get their second half.
    in_kernel(&mut recording, 3);
    recording.sample_at(IN_LEAF, 0, PROCESS, &[DEFERRED_MARK, 4], &[]);

    let sandbox = workplace();
    ingest(&sandbox, recording.finished(), "--binary app").ok();
    assert_eq!(
        folded(&sandbox),
        "_start;descend;fault;clear 3\n_start;descend;folded(int);leaf 1\nfault;clear 1\nleaf 1\n"
    );
}
