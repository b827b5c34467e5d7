//! One fuzzer for all targets; `$FUZZ_TARGET` picks one.

#![no_main]

use std::sync::LazyLock;

use memprof_db::fuzz_targets::{self, Target};

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    // libFuzzer's own hook would abort at a panic that the library catches.
    std::panic::set_hook(Box::new(|panic| eprintln!("{panic}")));
    fuzz_targets::named(&std::env::var("FUZZ_TARGET").unwrap())
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));
