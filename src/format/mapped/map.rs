//! The copy of `/proc/self/maps` that ends a dump.

use super::Fault;
use crate::format::collect;
use crate::format::snapshot::{Mapping, Module, Snapshot};

#[derive(Default)]
pub struct MemoryMap {
    /// The executable ranges of files.
    modules: Vec<Module>,
    pub vdso: Option<u64>,
    end: u64,
    /// The main thread's stack lies above all programs and libraries.
    has_stack: bool,
}

struct Range<'a> {
    mapping: Mapping,
    is_executable: bool,
    /// A path, a name in brackets, or nothing.
    name: &'a [u8],
}

impl<'a> Range<'a> {
    /// Parses `START-END PERMISSIONS OFFSET DEVICE INODE NAME`, where the name may have spaces.
    fn parse(line: &'a [u8]) -> Option<Self> {
        let mut rest = line;
        let mut word = || {
            let length = rest.iter().take_while(|byte| !byte.is_ascii_whitespace()).count();
            let (word, after) = rest.split_at(length);
            rest = after.trim_ascii_start();
            str::from_utf8(word).ok()
        };
        let hex = |digits| u64::from_str_radix(digits, 16).ok();
        let (start, end) = word()?.split_once('-')?;
        let permissions = word()?;
        let mapping = Mapping { start: hex(start)?, end: hex(end)?, file_offset: hex(word()?)? };
        let has_device = word()?.contains(':');
        let has_inode = word()?.parse::<i128>().is_ok();
        let is_valid =
            has_device && has_inode && permissions.len() == 4 && mapping.start <= mapping.end;
        is_valid.then_some(Self { mapping, is_executable: permissions.contains('x'), name: rest })
    }
}

impl MemoryMap {
    pub fn read_line(&mut self, line: &[u8]) -> Result<(), Fault> {
        let Some(Range { mapping, is_executable, name }) = Range::parse(line) else {
            return Err(Fault::expected(
                "a line of the memory map, `START-END PERMISSIONS OFFSET DEVICE INODE PATH`",
            ));
        };
        self.end = self.end.max(mapping.end);
        match name {
            b"[vdso]" => self.vdso = Some(mapping.start),
            b"[stack]" => self.has_stack = true,
            [] | [b'[', ..] => {}
            path if is_executable => {
                collect::MODULES.check(self.modules.len() + 1)?;
                self.modules.push(Module {
                    path: collect::path(path)?,
                    build_id: None,
                    mapping: Some(mapping),
                });
            }
            _ => {}
        }
        Ok(())
    }

    /// Whether nothing is lost without this last line, whose line end an editor may have dropped.
    pub fn may_end_in(&self, line: &[u8]) -> bool {
        self.has_stack || line.trim_ascii().ends_with(b"[stack]")
    }

    /// Shows a file that was cut between two lines.
    pub fn ends_before(&self, address: u64) -> bool {
        !self.has_stack && self.end < address
    }

    /// Gives the snapshot its modules and its program, and each location its module.
    pub fn place(mut self, snapshot: &mut Snapshot) {
        let start = |module: &Module| module.mapping.map(|mapping| mapping.start);
        self.modules.sort_by_key(start);
        for location in &mut snapshot.locations {
            let Some(address) = location.address else { continue };
            let after = self.modules.partition_point(|module| start(module) <= Some(address));
            let holds = |index: &usize| {
                self.modules[*index].mapping.is_some_and(|mapping| address < mapping.end)
            };
            location.module = after.checked_sub(1).filter(holds).map(|index| index as u32);
        }
        snapshot.program = collect::program(&self.modules);
        snapshot.modules = self.modules;
    }
}
