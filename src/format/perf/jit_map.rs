//! The file in which a JIT compiler names its code. Each line is `START SIZE NAME`.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// The name at each of these addresses that has one. A compiler reuses its memory, so later lines
/// win. Lines of another form are passed over.
pub fn names_at(map: &[u8], mut addresses: BTreeSet<u64>) -> BTreeMap<u64, String> {
    let mut names = BTreeMap::new();
    for (code, name) in String::from_utf8_lossy(map).lines().rev().filter_map(parse_line) {
        for address in Vec::from_iter(addresses.range(code).copied()) {
            addresses.remove(&address);
            names.insert(address, name.to_owned());
        }
    }
    names
}

fn parse_line(line: &str) -> Option<(Range<u64>, &str)> {
    let number = |word: &str| u64::from_str_radix(word.trim_start_matches("0x"), 16).ok();
    let (start, rest) = line.trim().split_once([' ', '\t'])?;
    let (size, name) = rest.trim_start().split_once([' ', '\t'])?;
    let start = number(start)?;
    Some((start..start.checked_add(number(size)?)?, name.trim_start()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_address_has_the_name_of_the_last_line_that_covers_it() {
        let map = "1000 100 JS:*old /a b.js:1:2\n\
                   0x0000000000001040 0x0000000000000010 int A.new(int, long)\r\n\
                   1050 0 empty\nnot a line\n1000 100\nffffffffffffffff 2 wraps\n";
        let addresses = [0xfff, 0x1000, 0x1040, 0x104f, 0x1050, 0x1100, u64::MAX];
        let names = super::names_at(map.as_bytes(), addresses.into());
        let (old, new) = ("JS:*old /a b.js:1:2", "int A.new(int, long)");
        assert_eq!(
            Vec::from_iter(names.iter().map(|(address, name)| (*address, name.as_str()))),
            [(0x1000, old), (0x1040, new), (0x104f, new), (0x1050, old)]
        );
    }
}
