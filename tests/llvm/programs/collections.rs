//! Allocates only through the standard library.

use std::hint::black_box;

#[inline(never)]
fn numbers() -> Vec<u64> {
    (0..black_box(1000)).collect()
}

#[inline(always)]
fn text() -> String {
    "x".repeat(black_box(3000))
}

fn main() {
    black_box(numbers());
    black_box(text());
}
