//! What the compiler attaches to one allocation call, given the contexts that match it.
//!
//! The contexts form a trie from the leaf. Sorted by their stacks, each node of it is a range.

pub mod classes;
pub mod fit;

use std::ops::Range;

use classes::{Class, HintRules};

#[derive(Clone, Debug)]
pub struct AllocationContext {
    /// Its position in the caller's own list, since sorting moves it.
    pub index: usize,
    /// Numbers that order frames as their unsigned stack ids do, leaf first.
    pub stack: Vec<u32>,
    pub class: Class,
    /// 0 unless `has_bytes`.
    pub bytes: u64,
    /// Whether the profile recorded the bytes.
    pub has_bytes: bool,
}

/// A hint for the contexts that begin with the same `depth` frames.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HintEntry {
    pub contexts: Range<usize>,
    pub depth: usize,
    pub class: Class,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hint {
    /// The call itself is marked.
    Attribute(Class),
    /// The hint depends on the callers. The list is never empty.
    Metadata(Vec<HintEntry>),
}

/// Sorts `contexts`, which must not be empty, into the order that the entries refer to.
pub fn hint(contexts: &mut [AllocationContext], rules: &HintRules) -> Hint {
    contexts.sort_unstable_by(|a, b| a.stack.cmp(&b.stack));
    if is_mostly_cold(contexts, rules) {
        return Hint::Attribute(Class::Cold);
    }
    if let Some(class) = single_class(contexts) {
        return Hint::Attribute(class);
    }
    // From LLVM 20 on, only a whole call can be hot.
    if rules.release >= 20 {
        for context in contexts.iter_mut().filter(|context| context.class == Class::Hot) {
            context.class = Class::NotCold;
        }
    }
    let trie = Trie { contexts, prunes: rules.release >= 21 && !rules.keep_all_not_cold };
    let entries = trie.entries(0..contexts.len(), 1);
    match entries.first() {
        None => Hint::Attribute(Class::NotCold),
        Some(only) if only.depth == 1 => Hint::Attribute(only.class),
        Some(_) => Hint::Metadata(entries),
    }
}

/// Whether the share of cold bytes is enough to mark the call cold outright.
fn is_mostly_cold(contexts: &[AllocationContext], rules: &HintRules) -> bool {
    if rules.release < 20 || rules.matching_cold_percent >= 100 {
        return false;
    }
    let bytes = |context: &AllocationContext| context.bytes as f64;
    let total: f64 = contexts.iter().map(bytes).sum();
    let cold: f64 = contexts.iter().filter(|context| context.class == Class::Cold).map(bytes).sum();
    cold > 0.0 && cold * 100.0 / total >= f64::from(rules.matching_cold_percent)
}

fn single_class(contexts: &[AllocationContext]) -> Option<Class> {
    contexts.iter().all(|context| context.class == contexts[0].class).then_some(contexts[0].class)
}

struct Trie<'a> {
    contexts: &'a [AllocationContext],
    prunes: bool,
}

impl Trie<'_> {
    /// The entries of the node that is `depth` frames from the leaf. There are none if the node
    /// never forks, and its classes stay mixed to the end.
    fn entries(&self, mut node: Range<usize>, mut depth: usize) -> Vec<HintEntry> {
        loop {
            if let Some(class) = single_class(&self.contexts[node.clone()]) {
                return vec![HintEntry { contexts: node, depth, class }];
            }
            // A context that ends at a mixed node gets no entry.
            node.start +=
                self.contexts[node.clone()].partition_point(|context| context.stack.len() <= depth);
            match &self.contexts[node.clone()] {
                [] => return Vec::new(),
                [first, .., last] if first.stack[depth] != last.stack[depth] => {
                    return self.fork(node, depth);
                }
                _ => depth += 1,
            }
        }
    }

    /// The entries of a node whose contexts have different callers.
    fn fork(&self, node: Range<usize>, depth: usize) -> Vec<HintEntry> {
        let mut entries = Vec::new();
        let mut start = node.start;
        for child in self.contexts[node].chunk_by(|a, b| a.stack[depth] == b.stack[depth]) {
            let contexts = start..start + child.len();
            start = contexts.end;
            let below = self.entries(contexts.clone(), depth + 1);
            if below.is_empty() {
                entries.push(HintEntry { contexts, depth: depth + 1, class: Class::NotCold });
            } else {
                entries.extend(below);
            }
        }
        if self.prunes {
            prune(&mut entries, depth + 1);
        }
        entries
    }
}

/// One notcold entry, the deeper the better, is enough to show the compiler how far to clone. So
/// of those at the children of a fork, only the first stays, and only if there is no deeper one.
fn prune(entries: &mut Vec<HintEntry>, child_depth: usize) {
    let mut has_not_cold =
        entries.iter().any(|entry| entry.class == Class::NotCold && entry.depth > child_depth);
    entries.retain(|entry| {
        if entry.class != Class::NotCold || entry.depth > child_depth {
            return true;
        }
        let is_needed = !has_not_cold;
        has_not_cold = true;
        is_needed
    });
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    /// Callers of one allocation call, and whether the context is cold.
    const UNMERGED: [&[(&[u32], bool)]; 3] = [
        &[(&[1, 2], true), (&[1, 2], false)],
        &[(&[1, 2], true), (&[1, 2], false), (&[3], true)],
        &[(&[], true), (&[1], false)],
    ];

    fn describe(case: &[(&[u32], bool)]) -> Vec<String> {
        let context = |(callers, is_cold): &(&[u32], bool)| AllocationContext {
            index: 0,
            stack: [&[0], *callers].concat(),
            class: if *is_cold { Class::Cold } else { Class::NotCold },
            bytes: 1,
            has_bytes: true,
        };
        let mut contexts: Vec<AllocationContext> = case.iter().map(context).collect();
        let rules = HintRules { release: 19, ..HintRules::default() };
        let mut hints = match hint(&mut contexts, &rules) {
            Hint::Attribute(class) => vec![format!("{class} 1")],
            Hint::Metadata(entries) => {
                entries.iter().map(|entry| format!("{} {}", entry.class, entry.depth)).collect()
            }
        };
        hints.sort();
        hints
    }

    #[test]
    fn a_path_that_stays_mixed_is_notcold() {
        assert_eq!(
            UNMERGED.map(describe),
            [&["notcold 1"][..], &["cold 2", "notcold 2"], &["notcold 2"]]
        );
    }

    /// An export merges equal stacks, so only LLVM's own file can have both classes on one.
    #[test]
    #[ignore = "needs LLVM"]
    fn unmerged_contexts_are_hinted_as_by_llvm_19() {
        let folder = tempfile::tempdir().unwrap();
        for (arguments, case) in [("", UNMERGED[0]), ("more", UNMERGED[1])] {
            let script = format!(
                "flags='-O2 -gmlt -fdebug-info-for-profiling -fno-omit-frame-pointer -fno-optimize-sibling-calls'
                source={}/tests/llvm/programs/twins.cpp
                clang++-19 $flags -fmemory-profile -Wl,--build-id $source -o app
                MEMPROF_OPTIONS=log_path=stdout ./app {arguments} >raw
                llvm-profdata-19 merge raw --profiled-binary app -o profile
                clang++-19 $flags -Xclang -disable-llvm-passes -S -emit-llvm $source -o - |
                opt-19 -passes='memprof-use<profile-filename=profile>' -memprof-ave-lifetime-cold-threshold=0 \
                    -memprof-min-ave-lifetime-access-density-hot-threshold=1000000000 -S",
                env!("CARGO_MANIFEST_DIR")
            );
            let ran = Command::new("bash")
                .args(["-eo", "pipefail", "-c", &script])
                .current_dir(&folder)
                .output()
                .unwrap();
            assert!(ran.status.success(), "{ran:?}");
            let ir = String::from_utf8(ran.stdout).unwrap();
            let depth = |node: &str| {
                ir.lines()
                    .find(|line| line.starts_with(&format!("{node} = ")))
                    .unwrap()
                    .matches("i64")
                    .count()
            };
            let entries = ir.lines().filter_map(|line| {
                line.split_once(" = !{")?.1.strip_suffix("cold\"}")?.split_once(", !\"")
            });
            let mut expected: Vec<String> =
                entries.map(|(node, class)| format!("{class}cold {}", depth(node))).collect();
            if ir.contains("\"memprof\"=\"notcold\"") {
                expected.push("notcold 1".to_owned());
            }
            expected.sort();
            assert_eq!(describe(case), expected);
        }
    }
}
