//! The id of a call path, which survives a rebuild.
//!
//! It hashes the functions of a stack, and ignores lines and whether a function was inlined.
//! Functions are hashed by their printed name without a tag. Unlike a symbol, that is the same
//! under every compiler and profiler.

use super::ids::{Guid, PathId};
use super::printed_name::{UNKNOWN, without_minor_version};
use crate::names::tag::without_tag;

/// What is hashed for one frame of a path.
#[derive(Clone, Copy, Debug)]
pub enum PathStep<'a> {
    /// The name in the views, whether debug info or only a symbol gave it.
    Function(&'a str),
    /// An address without a symbol. Only its module counts, since the address changes with the next
    /// build. The module may be unknown.
    Module(Option<&'a str>),
}

impl PathStep<'_> {
    pub fn name(self) -> String {
        match self {
            Self::Function(name) => name.to_owned(),
            Self::Module(Some(module)) => format!("[{}]", without_minor_version(module)),
            Self::Module(None) => UNKNOWN.to_owned(),
        }
    }

    /// This is the slow part of a path's id, so compute it once for each function.
    pub fn hash(self) -> PathHash {
        const ODD_FACTOR: u64 = 0x9e37_79b9_7f4a_7c15;
        PathHash { sum: Guid::of_name(without_tag(&self.name()).as_bytes()).0, factor: ODD_FACTOR }
    }
}

/// A polynomial hash of some frames in a row. Those of two rows join in one step, so the frames of a
/// callsite are hashed once for all its stacks.
#[derive(Clone, Copy, Debug)]
pub struct PathHash {
    sum: u64,
    /// What the hash of the frames further out is multiplied by.
    factor: u64,
}

impl Default for PathHash {
    fn default() -> Self {
        Self { sum: 0, factor: 1 }
    }
}

impl PathHash {
    pub fn called_by(self, callers: Self) -> Self {
        Self {
            sum: self.sum.wrapping_add(self.factor.wrapping_mul(callers.sum)),
            factor: self.factor.wrapping_mul(callers.factor),
        }
    }

    pub fn id(self) -> PathId {
        PathId(self.sum)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn id(steps: &[PathStep<'_>]) -> PathId {
        steps.iter().fold(PathHash::default(), |path, step| path.called_by(step.hash())).id()
    }

    #[test]
    fn tags_and_minor_versions_do_not_matter() {
        let old = [PathStep::Function("f() #0123abcd"), PathStep::Module(Some("libz.so.1.3"))];
        assert_eq!(id(&old), id(&[PathStep::Function("f()"), PathStep::Module(Some("libz.so.1"))]));
        assert_ne!(id(&old), id(&[PathStep::Function("f()"), PathStep::Module(Some("libm.so.1"))]));
    }

    #[test]
    fn every_path_over_a_few_functions_has_its_own_id() {
        let functions = ["f", "g", "h", "main"].map(|name| PathStep::Function(name).hash());
        let mut ids = BTreeSet::new();
        let mut paths = 0;
        for depth in 0..=8 {
            for number in 0..4_usize.pow(depth) {
                let steps = (0..depth).map(|place| functions[(number >> (2 * place)) & 3]);
                ids.insert(steps.fold(PathHash::default(), PathHash::called_by).id());
                paths += 1;
            }
        }
        assert_eq!(ids.len(), paths);
    }
}
