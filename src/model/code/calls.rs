//! The calls that each function of one build makes, which is what undrift aligns.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use crate::model::debug_info::LINE_OFFSET_MASK;
use crate::model::ids::{BuildId, Guid};

/// The callee that is recorded for every indirect call.
pub const INDIRECT: Guid = Guid(1);
/// The callee that is assumed for a profile's leaf frame, if no binary tells the real one.
pub const ALLOCATOR: Guid = Guid(0);

/// Where a call is in its function: a line offset modulo 2^16, and a column.
pub type CallPosition = (u32, u32);

/// A call's position in one function of its inline chain, and its callee. Undrift matches two
/// builds by these.
pub type Anchor = (CallPosition, Guid);

/// One level of a call's inline chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InlineLevel {
    pub function: Guid,
    pub function_line: u32,
    pub line: u32,
    pub column: u32,
}

impl InlineLevel {
    pub fn place(self) -> CallPosition {
        (self.line.wrapping_sub(self.function_line) & LINE_OFFSET_MASK, self.column)
    }
}

/// The calls that one function makes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CallList {
    /// The line of the function's declaration, if known.
    pub line: Option<u32>,
    pub anchors: BTreeSet<Anchor>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CallLists(pub FxHashMap<Guid, CallList>);

/// The call lists of each build, in a fixed order.
pub type BuildCalls = Vec<(BuildId, BTreeMap<Guid, CallList>)>;

impl CallLists {
    /// Adds a call to each function of its inline `chain`, which is innermost first. Each outer
    /// function counts as calling the function that was inlined into it. Without a `callee`, the
    /// innermost function gets no anchor.
    pub fn add_call(&mut self, mut callee: Option<Guid>, chain: impl Iterator<Item = InlineLevel>) {
        for position in chain {
            let list = self.0.entry(position.function).or_default();
            list.line.get_or_insert(position.function_line);
            // The optimizer gives line 0 to code that it merged from several lines.
            if let Some(callee) = callee
                && position.line != 0
            {
                list.anchors.insert((position.place(), callee));
            }
            callee = Some(position.function);
        }
    }

    pub fn merge(&mut self, other: Self) {
        for (function, CallList { line, anchors }) in other.0 {
            let list = self.0.entry(function).or_default();
            list.line = list.line.or(line);
            list.anchors.extend(anchors);
        }
    }
}

/// The GUID of a callee, normalized to be the same in IR and in instrumented, plain and hinted
/// binaries. Returns `None` for calls that the compiler adds or removes on its own.
pub fn callee(symbol: &str) -> Option<Guid> {
    let is_implicit = ["__memprof", "llvm."].iter().any(|prefix| symbol.starts_with(prefix))
        || matches!(symbol, "memcpy" | "memmove" | "memset");
    if is_implicit {
        return None;
    }
    // Debug info names the base-object form of a constructor or destructor. The complete-object
    // form is an alias of it.
    let mut name = without_hint(symbol).to_owned();
    for (complete, base) in [("C1E", "C2E"), ("C1I", "C2I"), ("D1E", "D2E")] {
        name = name.replacen(complete, base, 1);
    }
    Some(Guid::of_symbol(&name))
}

/// Maps a hot/cold variant of `operator new` back to the plain one that the source calls.
fn without_hint(symbol: &str) -> &str {
    if !is_operator_new(symbol) {
        return symbol;
    }
    symbol.trim_end_matches("12__hot_cold_t").trim_end_matches("_hot_cold")
}

/// Whether the compiler has a hinted form of this function.
pub fn is_operator_new(symbol: &str) -> bool {
    // After the size may come an alignment, `nothrow`, and a hint.
    let options = symbol.strip_prefix("_Znwm").or(symbol.strip_prefix("_Znam"));
    let options = options.map(|rest| {
        rest.trim_start_matches("St11align_val_t").trim_start_matches("RKSt9nothrow_t")
    });
    matches!(options, Some("" | "12__hot_cold_t")) || symbol.starts_with("__size_returning_new")
}

pub fn is_allocator(function: Guid) -> bool {
    static USUAL: LazyLock<[Guid; 6]> = LazyLock::new(|| {
        ["_Znwm", "_Znam", "_ZnwmRKSt9nothrow_t", "malloc", "calloc", "realloc"]
            .map(Guid::of_symbol)
    });
    USUAL.contains(&function)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hinted_allocator_is_the_same_callee_as_the_plain_one() {
        let options = ["", "St11align_val_t", "RKSt9nothrow_t", "St11align_val_tRKSt9nothrow_t"];
        for plain in options.iter().flat_map(|it| [format!("_Znwm{it}"), format!("_Znam{it}")]) {
            assert_eq!(callee(&format!("{plain}12__hot_cold_t")), Some(Guid::of_symbol(&plain)));
        }
        for plain in ["__size_returning_new", "__size_returning_new_aligned"] {
            assert_eq!(callee(&format!("{plain}_hot_cold")), Some(Guid::of_symbol(plain)));
        }
        assert_ne!(callee("sort_hot_cold"), callee("sort"));
    }
}
