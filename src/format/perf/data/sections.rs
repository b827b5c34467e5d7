//! What a recording says of its files and events, mostly after its last sample.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::record::RecordHeader;
use crate::format::bytes::{Cursor, Result};
use crate::model::ids::BuildId;
use crate::model::sample::trace::{KERNEL_PATH, MappedFile, Trace};

const BUILD_IDS: u32 = 2;
const COMMAND_LINE: u32 = 11;
const EVENT_NAMES: u32 = 12;
const CLOCK: u32 = 29;

pub const LONGEST_BUILD_ID: usize = 20;

/// The features whose bits are set, each of which has a section.
pub fn listed(bitmap: &[u8]) -> Vec<u32> {
    let is_set = |bit: &u32| bitmap[*bit as usize / 8] >> (bit % 8) & 1 != 0;
    (0..8 * bitmap.len() as u32).filter(is_set).collect()
}

pub fn is_wanted(feature: u32) -> bool {
    [BUILD_IDS, COMMAND_LINE, EVENT_NAMES, CLOCK].contains(&feature)
}

/// A string that is padded with zero bytes.
pub fn text(bytes: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(bytes.split(|byte| *byte == 0).next().unwrap_or_default())
}

pub fn path(bytes: &[u8]) -> String {
    text(bytes).trim_end_matches(" (deleted)").to_owned()
}

#[derive(Default)]
pub struct FeatureSections {
    /// By path. `None` where a path had several builds while perf recorded.
    build_ids: FxHashMap<String, Option<BuildId>>,
    pub event_names: Vec<String>,
    command_line: Vec<String>,
    started_at: Option<u64>,
}

impl FeatureSections {
    pub fn add_section(&mut self, feature: u32, section: Cursor<'_>) -> Result<()> {
        match feature {
            BUILD_IDS => self.add_build_ids(section),
            COMMAND_LINE => self.add_command_line(section),
            EVENT_NAMES => self.add_event_names(section),
            CLOCK => {
                const WHAT: &str = "the time of the recording";
                // A version and the clock's id come first.
                self.started_at = Some(section.ahead(8, WHAT)?.u64(WHAT)?);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn add_command_line(&mut self, mut section: Cursor<'_>) -> Result<()> {
        const WHAT: &str = "the command line";
        self.command_line.clear();
        for _ in 0..section.u32(WHAT)? {
            let length = section.u32(WHAT)?;
            self.command_line.push(text(section.bytes(length.into(), WHAT)?).into_owned());
        }
        Ok(())
    }

    fn add_build_ids(&mut self, mut section: Cursor<'_>) -> Result<()> {
        while !section.is_empty() {
            let header = RecordHeader::parse(section.rest(), section.offset())?;
            let record = section.section(header.size as u64, "a build id")?;
            self.add_build_id(header, record.ahead(RecordHeader::BYTES as u64, "a build id")?)?;
        }
        Ok(())
    }

    fn add_event_names(&mut self, mut section: Cursor<'_>) -> Result<()> {
        const WHAT: &str = "the name of an event";
        let count = section.u32(WHAT)?;
        let layout_size = section.u32(WHAT)?;
        self.event_names.clear();
        for _ in 0..count {
            section.bytes(layout_size.into(), WHAT)?;
            let id_count = section.u32(WHAT)?;
            let length = section.u32(WHAT)?;
            let name = text(section.bytes(length.into(), WHAT)?);
            self.event_names.push(name.into_owned());
            section.array(id_count.into(), 8, WHAT)?;
        }
        Ok(())
    }

    pub fn add_build_id(&mut self, header: RecordHeader, mut body: Cursor<'_>) -> Result<()> {
        const WHAT: &str = "a build id";
        const HAS_LENGTH: u16 = 1 << 15;
        let _process = body.u32(WHAT)?;
        let mut id = body.bytes(LONGEST_BUILD_ID as u64, WHAT)?;
        let length = body.u32(WHAT)? as u8;
        if header.flags & HAS_LENGTH != 0 {
            id = &id[..id.len().min(length.into())];
        } else {
            // Older versions of perf pad a shorter id with zeros.
            while let Some(shorter) = id.strip_suffix(&[0; 4]) {
                id = shorter;
            }
        }
        let mut path = path(body.rest());
        // perf gives the kernel the path of its vmlinux, if it has found one.
        if header.is_of_kernel() && path.rsplit('/').next().is_some_and(|it| it.contains("vmlinux"))
        {
            path = KERNEL_PATH.to_owned();
        }
        let id = BuildId::new(id);
        let known = self.build_ids.entry(path).or_insert_with(|| id.clone());
        if *known != id {
            *known = None;
        }
        Ok(())
    }

    pub fn describe(self, trace: &mut Trace) {
        self.identify_files(trace);
        trace.command_line = self.command_line;
        trace.started_at = self.started_at;
    }

    /// Gives each file the build id that its mapping lacked.
    fn identify_files(&self, trace: &mut Trace) {
        for index in 0..trace.files.len() {
            let file = &trace.files[index];
            if file.build_id.is_none()
                && let Some(build_id) = self.build_ids.get(&file.path)
            {
                let identified = MappedFile { build_id: build_id.clone(), ..file.clone() };
                // If another mapping has named that build, this one stays known by its path.
                let _ = trace.files.replace_index(index, identified);
            }
        }
    }
}
