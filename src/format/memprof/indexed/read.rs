//! Reads a MemProf section, of any version, into a run.

use rustc_hash::FxHashMap;

use super::section::{MemprofSection, RecordSite, StackReference};
use crate::base::ragged::Ragged;
use crate::format::bytes::{Cursor, Result, little_endian};
use crate::format::container::hash_table::{self, KeyLength};
use crate::format::error::FormatError;
use crate::model::heap::import::{FrameRef, Importer, MAX_DEPTH, StackRef};
use crate::model::heap::run::HeapRun;
use crate::model::ids::Guid;

/// Stacks share frames in a file but not in memory, so a small file could claim a great many.
const MAX_FRAMES: u64 = 1 << 30;
/// How many stacks are decoded at a time.
const BATCH_SIZE: usize = 2048;

/// The run in the section at `offset`, and the section's version.
pub fn read(file: &[u8], offset: u64) -> Result<(HeapRun, u32)> {
    let mut importer = Importer::default();
    let section = MemprofSection::read(file, offset, &mut importer)?;
    let records =
        hash_table::entries::<u64>(file, section.records, KeyLength::Written, "the record table")?;

    // A first pass finds the distinct stacks, so that each is checked and decoded once.
    let references = References::collect(&section, &records)?;
    check_depths(&section, &references.distinct)?;
    let stacks = import_stacks(&section, &references.distinct, &mut importer)?;

    let mut stacks = references.of_sites.into_iter().map(|index| stacks[index as usize]);
    for &(guid, record) in &records {
        let function = Guid(guid);
        section.walk(record, |_, site| {
            let Some(stack) = stacks.next() else { return };
            match site {
                RecordSite::Alloc(mib) => {
                    importer.add_alloc_site(function, stack, || section.schema.decode(mib));
                }
                RecordSite::Call(callees) => {
                    let callees = callees.iter().map(|callee| Guid(u64::from_le_bytes(*callee)));
                    importer.add_call_site(function, stack, callees);
                }
            }
        })?;
    }
    Ok((importer.finish(), section.version))
}

struct References<'a> {
    distinct: Vec<StackReference<'a>>,
    /// For each site of each record, an index into `distinct`.
    of_sites: Vec<u32>,
}

impl<'a> References<'a> {
    fn collect(section: &MemprofSection<'a>, records: &[(u64, Cursor<'a>)]) -> Result<Self> {
        let mut distinct = Vec::new();
        let mut of_sites = Vec::new();
        // Most references fit in a number, which is quicker to look up than bytes are.
        let mut by_number = FxHashMap::default();
        let mut by_bytes = FxHashMap::default();
        for &(_, record) in records {
            section.walk(record, |reference, _| {
                let add = || {
                    distinct.push(reference);
                    distinct.len() as u32 - 1
                };
                let index = match reference.bytes.len() {
                    4 | 8 => by_number.entry(little_endian(reference.bytes)).or_insert_with(add),
                    _ => by_bytes.entry(reference.bytes).or_insert_with(add),
                };
                of_sites.push(*index);
            })?;
        }
        Ok(Self { distinct, of_sites })
    }
}

fn bad_stack(reference: &StackReference<'_>, problem: &str) -> FormatError {
    FormatError::damaged(reference.offset, format!("a stack {problem}"))
}

fn check_depths<'a>(section: &MemprofSection<'a>, references: &[StackReference<'a>]) -> Result<()> {
    let mut frame_count = 0;
    for reference in references {
        let depth = section.stacks.depth(reference.bytes);
        let depth = depth.map_err(|problem| bad_stack(reference, problem))?;
        if depth == 0 {
            return Err(bad_stack(reference, "is empty"));
        }
        FormatError::check_limit("the depth of a stack", depth as u64, MAX_DEPTH as u64)?;
        frame_count += depth as u64;
    }
    FormatError::check_limit("the number of frames in all stacks", frame_count, MAX_FRAMES)
}

fn import_stacks<'a>(
    section: &MemprofSection<'a>,
    references: &[StackReference<'a>],
    importer: &mut Importer,
) -> Result<Vec<StackRef>> {
    let mut stacks = Vec::with_capacity(references.len());
    let mut import = |decoded: &Ragged<FrameRef>| {
        stacks.extend((0..decoded.len()).map(|index| importer.stack(&decoded[index])));
    };
    // Each batch is decoded while the one before it is imported.
    let mut previous = Ragged::default();
    for batch in references.chunks(BATCH_SIZE) {
        let ((), decoded) = rayon::join(|| import(&previous), || decode_stacks(section, batch));
        previous = decoded?;
    }
    import(&previous);
    Ok(stacks)
}

fn decode_stacks<'a>(
    section: &MemprofSection<'a>,
    references: &[StackReference<'a>],
) -> Result<Ragged<FrameRef>> {
    let mut stacks = Ragged::default();
    let mut frames = Vec::new();
    for reference in references {
        let decoded = section.stacks.decode(reference.bytes, &mut frames);
        decoded.map_err(|problem| bad_stack(reference, problem))?;
        stacks.push(frames.iter().copied());
    }
    Ok(stacks)
}
