//! The memory map that ends a dump: a copy of `/proc/self/maps`, or pprof's brief form of it.

use std::path::PathBuf;

use rustc_hash::FxHashMap;

use super::DumpError;
use crate::format::error::FormatError;
use crate::format::limits;
use crate::format::snapshot::{self, Mapping, Module, Snapshot};
use crate::model::code::segment::SegmentBase;
use crate::model::ids::BuildId;

#[derive(Default)]
pub struct MemoryMap {
    ranges: Vec<MappedRange>,
    /// From lines such as `build=PATH`, for the paths that begin with `$build`.
    variables: FxHashMap<Vec<u8>, Vec<u8>>,
    name_bytes: usize,
    pub vdso: Option<Mapping>,
    end: u64,
    /// The main thread's stack lies above all programs and libraries.
    has_stack: bool,
}

#[derive(Default)]
struct MappedRange {
    start: u64,
    end: u64,
    file_offset: u64,
    is_executable: bool,
    is_private_data: bool,
    /// A path, a name in brackets, or nothing.
    name: PathBuf,
    build_id: Option<BuildId>,
}

fn hex(digits: &str) -> Option<u64> {
    u64::from_str_radix(digits.strip_prefix("0x").unwrap_or(digits), 16).ok()
}

/// Takes the first word off `rest`.
fn take_word<'a>(rest: &mut &'a [u8]) -> Option<&'a str> {
    let length = rest.iter().take_while(|byte| !byte.is_ascii_whitespace()).count();
    let (word, after) = rest.split_at(length);
    *rest = after.trim_ascii_start();
    str::from_utf8(word).ok()
}

impl MappedRange {
    /// Gives the range without its name, and the name as it is written.
    fn parse(mut line: &[u8]) -> Option<(Self, &[u8])> {
        let addresses = take_word(&mut line)?;
        let brief = addresses.strip_suffix(':');
        let (start, end) = brief.unwrap_or(addresses).split_once('-')?;
        let range = Self { start: hex(start)?, end: hex(end)?, ..Self::default() };
        if range.start > range.end {
            return None;
        }
        if brief.is_some() { range.with_brief_columns(line) } else { range.with_columns(line) }
    }

    /// Parses `PERMISSIONS OFFSET DEVICE INODE NAME`, where the name may have spaces.
    fn with_columns(mut self, mut rest: &[u8]) -> Option<(Self, &[u8])> {
        let permissions = take_word(&mut rest)?;
        self.is_executable = permissions.contains('x');
        self.is_private_data = permissions == "rw-p";
        self.file_offset = hex(take_word(&mut rest)?)?;
        let has_device = take_word(&mut rest)?.contains(':');
        let has_inode = take_word(&mut rest)?.parse::<i128>().is_ok();
        (has_device && has_inode && permissions.len() == 4).then_some((self, rest))
    }

    /// Parses `NAME [(@OFFSET)] [BUILD_ID]`. The brief form lists only code.
    fn with_brief_columns(mut self, mut rest: &[u8]) -> Option<(Self, &[u8])> {
        self.is_executable = true;
        let name = take_word(&mut rest)?;
        while !rest.is_empty() {
            let word = take_word(&mut rest)?;
            match word.strip_prefix("(@") {
                Some(offset) => self.file_offset = hex(offset.strip_suffix(')')?)?,
                None => self.build_id = snapshot::parse_build_id(word),
            }
        }
        Some((self, name.as_bytes()))
    }

    fn module(&self, file: &Self, origin: SegmentBase) -> Module {
        Module {
            path: file.name.clone(),
            build_id: file.build_id.clone(),
            mapping: Some(Mapping { start: self.start, end: self.end, origin }),
        }
    }
}

impl MemoryMap {
    pub fn read_line(&mut self, line: &[u8]) -> Result<(), DumpError> {
        let Some((mut range, name)) = MappedRange::parse(line) else {
            return self.read_variable(line);
        };
        self.end = self.end.max(range.end);
        match name {
            b"[vdso]" => self.vdso = range.module(&range, SegmentBase::FileOffset(0)).mapping,
            b"[stack]" => self.has_stack = true,
            _ => {
                range.name = snapshot::parse_path(&self.expand(name))?;
                self.name_bytes += range.name.as_os_str().len();
                self.ranges.push(range);
                limits::NAME_BYTES.check(self.name_bytes)?;
                limits::RANGES.check(self.ranges.len())?;
            }
        }
        Ok(())
    }

    fn read_variable(&mut self, line: &[u8]) -> Result<(), DumpError> {
        let length = line.iter().take_while(|byte| byte.is_ascii_alphabetic()).count();
        let (name @ [_, ..], [b'=', value @ ..]) = line.split_at(length) else {
            return Err(DumpError::expected(
                "a line of the memory map, `START-END PERMISSIONS OFFSET DEVICE INODE PATH`",
            ));
        };
        limits::PATH_BYTES.check(line.len())?;
        self.variables.insert(name.to_vec(), value.to_vec());
        Ok(limits::MODULES.check(self.variables.len())?)
    }

    fn expand(&self, name: &[u8]) -> Vec<u8> {
        let (first, rest) = name.split_at(memchr::memchr(b'/', name).unwrap_or(name.len()));
        let value = first.strip_prefix(b"$").and_then(|variable| self.variables.get(variable));
        [value.map_or(first, Vec::as_slice), rest].concat()
    }

    /// Whether the map is complete even if this last line, which has no line feed, is ignored.
    pub fn may_end_in(&self, line: &[u8]) -> bool {
        let line = line.trim_ascii();
        self.has_stack || line.ends_with(b"[stack]") || line.ends_with(b"[vsyscall]")
    }

    /// Whether the map stops short of an address in the stacks, which means that lines are missing.
    pub fn ends_before(&self, address: u64) -> bool {
        !self.has_stack && self.end < address
    }

    /// The ranges of code, each under the name of the file that it came from.
    fn modules(&self) -> Result<Vec<Module>, FormatError> {
        let mut modules = Vec::new();
        // The lowest range of the file that came last, and where the anonymous ones after it begin.
        let mut first_of_file: Option<&MappedRange> = None;
        let mut anonymous_from = 0;
        for (index, range) in self.ranges.iter().enumerate() {
            // Code that is moved may also be in a file of its own, such as one in hugetlbfs.
            let fills_hole =
                first_of_file.zip(self.ranges.get(index + 1)).is_some_and(|(first, next)| {
                    range.is_executable && range.name != first.name && next.name == first.name
                });
            if fills_hole || snapshot::is_anonymous_memory(&range.name) {
                continue;
            }
            first_of_file = first_of_file.filter(|first| first.name == range.name);
            let anonymous = &self.ranges[anonymous_from..index];
            modules.extend(moved_code(anonymous, first_of_file, &self.ranges[index..]));
            if range.is_executable {
                modules.push(range.module(range, SegmentBase::FileOffset(range.file_offset)));
            }
            limits::MODULES.check(modules.len())?;
            first_of_file.get_or_insert(range);
            anonymous_from = index + 1;
        }
        Ok(modules)
    }

    /// Gives the snapshot its modules and its program, and each location its module.
    pub fn place(mut self, snapshot: &mut Snapshot) -> Result<(), FormatError> {
        self.ranges.sort_by_key(|range| range.start);
        let mut modules = self.modules()?;
        let start = |module: &Module| module.mapping.map(|mapping| mapping.start);
        // The vDSO takes time, but allocates nothing.
        if self.vdso.is_some() && snapshot.measured.is_some() {
            modules.push(Module { path: "[vdso]".into(), build_id: None, mapping: self.vdso });
            modules.sort_by_key(start);
        }
        for location in &mut snapshot.locations {
            let Some(address) = location.address else { continue };
            let after = modules.partition_point(|module| start(module) <= Some(address));
            let holds = |index: &usize| {
                modules[*index].mapping.is_some_and(|mapping| address < mapping.end)
            };
            location.module = after.checked_sub(1).filter(holds).map(|index| index as u32);
        }
        snapshot.program = snapshot::program_among(&modules);
        snapshot.modules = modules;
        Ok(())
    }
}

/// Finds the code that a program has copied to anonymous memory at the same address, as is done to
/// get huge pages. It fills a hole among the ranges of its binary, or takes the place of the first.
///
/// The `anonymous` ranges come just before `rest`, which begins with a range of a file.
/// `first_of_file` is that file's lowest range, if it is below them.
fn moved_code(
    anonymous: &[MappedRange],
    first_of_file: Option<&MappedRange>,
    rest: &[MappedRange],
) -> Vec<Module> {
    /// A binary has fewer segments.
    const MOST_RANGES: usize = 16;
    let file = &rest[0];
    let of_file = Vec::from_iter(rest.iter().take(MOST_RANGES).filter(|it| it.name == file.name));
    let has_code = of_file.iter().any(|range| range.is_executable);
    // A virtual machine's compiled code may lie among the ranges of a file of data.
    if !has_code && !of_file.iter().any(|range| range.is_private_data) {
        return Vec::new();
    }
    // The data of a tiny binary begins in the same page of its file as the code.
    let lacks_its_start = file.file_offset > 0 || (!has_code && of_file.len() > 1);
    let (inside, image_start) = match first_of_file {
        Some(first) => (anonymous, first.start.wrapping_sub(first.file_offset)),
        None if lacks_its_start => {
            let last_block = anonymous.chunk_by(|low, high| low.end == high.start).next_back();
            let Some(block @ [first, ..]) = last_block else { return Vec::new() };
            (block, first.start)
        }
        None => return Vec::new(),
    };
    let code = inside.iter().filter(|range| range.is_executable);
    code.map(|range| range.module(file, SegmentBase::LoadBias(image_start))).collect()
}
