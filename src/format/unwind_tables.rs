//! What the reader of `perf.data` needs of binaries, to unwind the stacks that samples have copied.

#[allow(dead_code, reason = "a part of it is for the recorder")]
#[path = "../../recorder/src/cfi.rs"]
pub mod cfi;

use crate::model::ids::BuildId;
use crate::model::sample::trace::MappedFile;
use cfi::Rule;

/// The unwind tables of one binary.
pub trait UnwindTables {
    fn build_id(&self) -> &BuildId;

    /// The rule for the code at an offset in the file. If that `is_exact`, an instruction starts
    /// there. Otherwise it is the last byte of a call.
    fn rule(&self, offset: u64, is_exact: bool) -> Rule;
}

/// Gives the tables of a recorded file, if that is at hand. Most recordings state their build ids
/// only at their end, so the file may lack its own.
pub type FindTables<'a> = &'a mut dyn FnMut(&MappedFile) -> Option<Box<dyn UnwindTables>>;
