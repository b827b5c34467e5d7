#[inline(never)]
fn load() -> Vec<u8> {
    Vec::with_capacity(std::hint::black_box(12_345))
}

fn main() {
    std::hint::black_box(load());
}
