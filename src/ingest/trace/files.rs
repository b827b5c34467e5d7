//! How the files that a recording names relate to the binaries at hand.

use std::collections::BTreeSet;

use crate::error::{Error, ErrorKind};
use crate::model::sample::trace::{MappedFile, Trace, TraceAddress};
use crate::symbolize::{Absence, Binary};

/// An index into the trace's files, or `None` for addresses that no mmap event covers.
pub type FileId = Option<u32>;

pub const NAME_THE_BUILD: &str = "name the very build that was recorded with \
    `IngestOptions::binaries`";

/// Whether the file is the binary, or `None` if neither build ids nor names tell.
pub fn is_same(file: &MappedFile, binary: &Binary<'_>) -> Option<bool> {
    if file.is_kernel() != binary.is_kernel {
        return Some(false);
    }
    match (&file.build_id, &binary.file.build_id) {
        (Some(recorded), Some(own)) => Some(recorded == own),
        _ => has_same_name(file, binary).then_some(true),
    }
}

fn has_same_name(file: &MappedFile, binary: &Binary<'_>) -> bool {
    if binary.is_kernel { file.is_kernel() } else { binary.is_called(file.name()) }
}

/// The link-time address of a place that is taken to be in the binary.
pub fn link_address(binary: &Binary<'_>, place: TraceAddress) -> Option<u64> {
    match place {
        TraceAddress::Mapped(_, offset) | TraceAddress::Offset(offset) => binary.address_of(offset),
        TraceAddress::Unmapped(address)
        | TraceAddress::Linked(_, address)
        | TraceAddress::Printed(_, address) => binary.as_linked(address),
    }
}

/// Whether the file was started as a program, or is named like one.
pub fn may_be_program(trace: &Trace, index: u32) -> bool {
    let file = &trace.files[index as usize];
    let was_started = trace.users.get(&index).is_some_and(|users| !users.started_as.is_empty());
    // The dynamic loader can be started too, to run a program.
    file.is_named_like_program()
        || (was_started && file.is_binary() && !file.name().starts_with("ld"))
}

/// The most sampled executable. In a tie the last one wins, since a wrapper `exec`s the real
/// program.
pub fn likely_program(trace: &Trace, samples_in: impl Fn(u32) -> u64) -> Option<u32> {
    let programs = (0..trace.files.len() as u32).filter(|index| may_be_program(trace, *index));
    programs.max_by_key(|index| samples_in(*index))
}

/// Says why a recorded file is not at hand.
pub fn describe_absence(file: &MappedFile, absence: &Absence) -> String {
    match (absence, &file.build_id) {
        (Absence::OtherBuild(found), Some(id)) => {
            format!("the recording is of build id {id}, but {found}")
        }
        (Absence::OtherBuild(_), None) => {
            format!("{} does not look like the build that was recorded", file.path)
        }
        (Absence::Missing, Some(id)) => {
            format!("{} (build id {id}) is neither there nor in perf's cache", file.path)
        }
        (Absence::Missing, None) => format!("{} was not found", file.path),
    }
}

/// The error for a program that is not at hand.
pub fn absent(file: &MappedFile, absence: &Absence) -> Error {
    Error::refused(ErrorKind::Binary, describe_absence(file, absence), NAME_THE_BUILD)
}

/// A message, if the recording has a file with the binary's name but another build id.
pub fn other_build(trace: &Trace, binary: &Binary<'_>) -> Option<String> {
    let same_name = trace.files.iter().filter(|file| has_same_name(file, binary));
    let mut others = same_name.filter(|file| is_same(file, binary) == Some(false));
    let id = others.find_map(|file| file.build_id.as_ref())?;
    Some(format!("the trace was taken from build id {id}, but {}", binary.file.describe()))
}

/// The message that the samples are in the `sampled` files, and not in the binary.
pub fn elsewhere(trace: &Trace, binary: &Binary<'_>, sampled: &BTreeSet<u32>) -> String {
    const SHOWN: usize = 4;
    let paths =
        Vec::from_iter(sampled.iter().take(SHOWN).map(|file| &*trace.files[*file as usize].path));
    let places = match sampled.len() {
        0 => "no mmap event says where they are".to_owned(),
        1..=SHOWN => format!("they are in {}", paths.join(", ")),
        count => format!("they are in {} and {} more", paths.join(", "), count - SHOWN),
    };
    format!("none of the trace's samples falls into {}; {places}", binary.file.path.display())
}
