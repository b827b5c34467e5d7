//! Builds small indexed profiles from the description of the format, without the product's code.

use super::raw::words;

/// GUIDs 1, 2 and 3, of which the first is inlined into the second.
const FRAMES: [(u64, u32, u32, bool); 3] = [(1, 10, 5, true), (2, 20, 6, false), (3, 30, 7, false)];
/// The stack [1, 2, 3] at index 0, [1, 2] at 4, and [3] at 7, which jumps ahead.
pub const RADIX: [i32; 11] = [3, 0, 1, -7, 2, 0, 1, 1, -2, 0, 2];

/// One context of 2 allocations and 400 bytes, in the records of functions 1 and 2.
pub struct Indexed {
    pub container: u64,
    pub section: u64,
    pub schema: [u64; 2],
    pub radix: Vec<i32>,
    /// In version 3, the starts of the call sites of one more function.
    pub more_calls: Vec<u32>,
}

fn frame(index: usize) -> Vec<u8> {
    let (guid, line, column, is_inline) = FRAMES[index];
    [&guid.to_le_bytes()[..], &line.to_le_bytes(), &column.to_le_bytes(), &[is_inline.into()]]
        .concat()
}

/// Appends a table of one bucket, and returns the offsets of its payload and index.
fn table(file: &mut Vec<u8>, entries: Vec<(u64, Vec<u8>)>, has_key_length: bool) -> [u64; 2] {
    let (payload, count) = (file.len() as u64, entries.len());
    file.extend((count as u16).to_le_bytes());
    for (key, data) in entries {
        file.extend(words(
            [key].into_iter().chain(has_key_length.then_some(8)).chain([data.len() as u64, key]),
        ));
        file.extend(data);
    }
    file.resize(file.len().next_multiple_of(8), 0);
    let index = file.len() as u64;
    file.extend(words([1, count as u64, payload]));
    [payload, index]
}

impl Indexed {
    pub fn new(container: u64, section: u64) -> Self {
        Self { container, section, schema: [5, 1], radix: RADIX.to_vec(), more_calls: Vec::new() }
    }

    pub fn section_offset(&self) -> usize {
        [48, 56, 64, 64, 72, 72][self.container as usize - 8] + 64 + 24
    }

    fn records(&self) -> Vec<(u64, Vec<u8>)> {
        let reference = |stack: usize| match self.section {
            0 | 1 => {
                words([&[3, 100, 101, 102][..], &[2, 100, 101], &[1, 102]][stack].iter().copied())
            }
            2 => words([200 + stack as u64]),
            _ => [0u32, 4, 7][stack].to_le_bytes().to_vec(),
        };
        let allocs = [words([1]), reference(0), words([400]), 2u32.to_le_bytes().to_vec()].concat();
        let callees = if self.section == 4 { words([1, 0x77]) } else { Vec::new() };
        let calls = |stack| [words([1]), reference(stack), callees.clone()].concat();
        let starts = self.more_calls.iter().flat_map(|start| start.to_le_bytes());
        let more = words([0, self.more_calls.len() as u64]).into_iter().chain(starts).collect();
        let mut records = vec![
            (1, [allocs.clone(), words([0])].concat()),
            (2, [allocs, calls(1)].concat()),
            (3, [words([0]), calls(2)].concat()),
        ];
        records.extend((!self.more_calls.is_empty()).then_some((4, more)));
        records
    }

    pub fn encode(&self) -> Vec<u8> {
        let start = self.section_offset();
        let mut file = words([
            0x8169_666F_7270_6CFF,
            self.container | 1 << 62,
            0,
            0,
            start as u64 - 24,
            start as u64,
        ]);
        file.resize(start - 64 - 24, 0);
        file.extend(words([6, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0]));
        file.resize(start + 8 * [3, 4, 6, 4, 5][self.section as usize], 0);
        if self.section == 4 {
            file.extend(6u32.to_le_bytes());
            file.extend(words([1, 0, 0, 0, 400, 0]));
        }
        file.extend(words([2].into_iter().chain(self.schema)));

        let mut header = Vec::from_iter((self.section > 0).then_some(self.section));
        if self.section >= 3 {
            file.extend((0..3).flat_map(frame));
            header.push(file.len() as u64);
            file.extend(self.radix.iter().flat_map(|item| item.to_le_bytes()));
            header.extend(table(&mut file, self.records(), true));
        } else {
            header.push(table(&mut file, self.records(), true)[1]);
            header.extend(table(&mut file, (100..).zip((0..3).map(frame)).collect(), true));
        }
        if self.section == 2 {
            let stacks = vec![(200, words(100..103)), (201, words(100..102)), (202, words([102]))];
            header.extend(table(&mut file, stacks, false));
        }
        file[start..][..8 * header.len()].copy_from_slice(&words(header));
        file
    }
}
