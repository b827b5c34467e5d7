use super::*;

const MAP: &str = "1000-2000 r-xp 00000000 08:01 1 /gone/app
2000-3000 r-xp 00000000 08:01 2 /gone/libc.so.6
3000-4000 r-xp 00000000 00:00 0 [vdso]
";

/// 4 ms between samples. Each record is a count and its addresses.
fn profile(records: &[(u64, &[u64])], word: fn(u64) -> Vec<u8>) -> Vec<u8> {
    let mut words = vec![0, 3, 0, 4000, 0];
    for (count, addresses) in records {
        words.extend([*count, addresses.len() as u64]);
        words.extend(*addresses);
    }
    words.into_iter().chain([0, 1, 0]).flat_map(word).chain(MAP.bytes()).collect()
}

fn little_endian(word: u64) -> Vec<u8> {
    word.to_le_bytes().into()
}

#[test]
fn the_words_of_any_machine_are_read() {
    let sandbox = Sandbox::new();
    for word in [little_endian, |word| (word as u32).to_be_bytes().into()] {
        // A return address may lie just past the end of its module, and a sampled one at its start.
        ingest(
            &sandbox,
            profile(&[(3, &[0x2000, 0x2000, 0x2000]), (2, &[0x3010, 0x2010, 0x1010])], word),
        )
        .ok();
        let stacks = ["[app];[libc.so.6] 12000000", "[app];[libc.so.6];[vdso] 8000000"];
        assert_eq!(folded(&sandbox, "cpu"), stacks);
        assert_eq!(origin(&sandbox), json!(["gperftools", "app", null]));
    }
}

#[test]
fn a_caller_of_every_sample_goes_only_if_it_can_be_the_signal_handler() {
    let sandbox = Sandbox::new();
    for (caller, expected) in [(0x2010, "[app];[app] 2"), (0x1030, "[app];[app];[app] 2")] {
        let records = [(1, &[0x1010, caller, 0x1050][..]), (1, &[0x1020, caller, 0x1050])];
        ingest(&sandbox, profile(&records, little_endian)).ok();
        assert_eq!(folded(&sandbox, "samples"), [expected]);
    }
}

#[test]
fn a_file_that_ends_early_keeps_its_whole_stacks() {
    let sandbox = Sandbox::new();
    let whole = profile(&[(3, &[0x1010]), (2, &[0x1020])], little_endian);
    ingest(&sandbox, &whole[..70]).ok().says(&["cut short at byte 64"]);
    assert_eq!(folded(&sandbox, "samples"), ["[unknown] 3"]);
    ingest(&sandbox, &whole[..50]).fails(&["first whole stack"]);
}
