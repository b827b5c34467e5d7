//! Keeps contexts short: recursion is folded, and the outermost callers are cut.

use super::TraceOptions;
use crate::model::sample::{MAX_DEPTH, SampleFrame};

impl TraceOptions {
    /// `callers` are outermost first.
    pub(super) fn shorten<T: Copy + PartialEq>(&self, callers: &mut Vec<T>) {
        fold(callers, self.longest_recursion.unwrap_or(usize::MAX));
        // Room is left for the leaf, and for a callee of the leaf.
        let most = self.most_callers.unwrap_or(usize::MAX).min(MAX_DEPTH - 2);
        callers.drain(..callers.len().saturating_sub(most));
    }

    /// The context of the last of these frames.
    pub(super) fn context(&self, mut frames: Vec<SampleFrame>) -> Vec<SampleFrame> {
        let leaf = frames.pop().map(|leaf| SampleFrame::leaf(leaf.function));
        self.shorten(&mut frames);
        frames.extend(leaf);
        frames
    }
}

/// Removes each sequence that repeats the one just before it, short sequences first.
fn fold<T: Copy + PartialEq>(entries: &mut Vec<T>, longest: usize) {
    let mut length = 1;
    while length <= longest.min(entries.len() / 2) {
        let mut kept = 0;
        for index in 0..entries.len() {
            entries[kept] = entries[index];
            kept += 1;
            let is_repeat = kept >= 2 * length
                && entries[kept - length..kept] == entries[kept - 2 * length..kept - length];
            if is_repeat {
                kept -= length;
            }
        }
        entries.truncate(kept);
        length += 1;
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn repeats_fold_up_to_a_length() {
        for (before, longest, after) in [
            ("aabcbcd", 9, "abcd"),
            ("aabcbcd", 1, "abcbcd"),
            ("aabcbcd", 0, "aabcbcd"),
            ("abcabcabcab", 9, "abcab"),
            ("", 9, ""),
        ] {
            let mut entries = before.as_bytes().to_vec();
            super::fold(&mut entries, longest);
            assert_eq!(entries, after.as_bytes());
        }
    }
}
