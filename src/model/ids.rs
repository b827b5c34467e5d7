//! Content ids. They are hashes, so they agree between warehouses, and those that LLVM
//! also computes agree with the compiler's remarks.

use std::fmt;

use md5::{Digest as _, Md5};

use crate::base::hash::leading_u64;
use crate::names::symbol;

macro_rules! hash_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u64);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{:016x}", self.0)
            }
        }
    };
}

hash_id! {
    /// Identifies a function by the MD5 of its name.
    Guid
}
hash_id! {
    /// Identifies a list of frames, inline flags included: LLVM's `CallStackId`.
    StackId
}
hash_id! {
    /// Identifies a list of source locations: the compiler's "full stack id".
    ContextId
}
hash_id! {
    /// Identifies a list of functions in any build. It is the only id that LLVM does not have.
    PathId
}

impl Guid {
    /// Hashes `name` without removing any suffix.
    pub fn of_name(name: &[u8]) -> Self {
        Self(leading_u64(&Md5::digest(name)))
    }

    /// The GUID that LLVM's tools give the function with this symbol.
    pub fn of_symbol(symbol: &str) -> Self {
        Self::of_name(symbol::canonical(symbol).as_bytes())
    }

    /// The `canonical_guid`, which `f`, `f.__uniq.N` and `f.llvm.N` share.
    pub fn canonical(symbol: &str) -> Self {
        Self::of_name(symbol::in_any_build(symbol).as_bytes())
    }

    /// The GUID of the source function that this symbol of a binary is a copy or part of.
    pub fn of_origin(symbol: &str) -> Self {
        Self::of_name(symbol::before_optimization(symbol).as_bytes())
    }
}

/// The GNU build id of an executable or shared library, or a hash of a file that has none.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BuildId(Vec<u8>);

impl BuildId {
    /// Profiles store at most this many bytes of an id, so longer ids are cut.
    pub const MAX_LEN: usize = 32;

    /// Returns `None` for an empty id, which is what a module that was linked without one has.
    pub fn new(bytes: &[u8]) -> Option<Self> {
        let kept = &bytes[..bytes.len().min(Self::MAX_LEN)];
        (!kept.is_empty()).then(|| Self(kept.to_vec()))
    }

    /// The id of a file that was linked without one.
    pub fn of_content(file: &[u8]) -> Self {
        const USUAL_LEN: usize = 20;
        Self(blake3::hash(file).as_bytes()[..USUAL_LEN].to_vec())
    }
}

impl fmt::Display for BuildId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(&self.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn guids_match_llvm() {
        for (symbol, guid) in [
            ("main", 0xdb95_6436_e78d_d5fa),
            ("main.llvm.1", 0xdb95_6436_e78d_d5fa),
            ("main.part.1.llvm.2", 0xdb95_6436_e78d_d5fa),
            ("main.__uniq.1.llvm.2", 0x8fca_7cd6_d25e_13aa),
            ("main.llvm.1.cold", 0x9f18_15ae_e131_e9df),
            ("_Z3foov", 0x7f8d_88fc_c70a_347b),
        ] {
            assert_eq!(Guid::of_symbol(symbol), Guid(guid), "{symbol}");
        }
    }
}
