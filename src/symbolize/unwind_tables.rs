//! A binary's unwind tables: the rule for each address, and what they tell of frame pointers.

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;

use gimli::{
    BaseAddresses, CfaRule, CieOrFde, DebugFrame, EhFrame, FrameDescriptionEntry, LittleEndian,
    RegisterRule, UnwindContext, UnwindSection, X86_64,
};
use iced_x86::{Decoder, DecoderOptions, Mnemonic};
use object::{Architecture, Object, ObjectSection, SectionKind};

use super::elf::{ElfFile, ParsedElf};
use crate::format::unwind_tables::UnwindTables;
use crate::format::unwind_tables::cfi::{self, Bytes, Rule};
use crate::model::ids::BuildId;

type Entry<'a> = FrameDescriptionEntry<Bytes<'a>>;

pub struct FileTables {
    file: Arc<ElfFile>,
    eh_frame: FrameSection,
    /// Go's programs have only this, and so have those built without asynchronous tables.
    debug_frame: OnceCell<FrameSection>,
    stubs: Vec<Range<u64>>,
}

/// `.eh_frame` or `.debug_frame`. It gets an index of ours, since static programs come without one.
#[derive(Default)]
struct FrameSection {
    bytes: Vec<u8>,
    bases: BaseAddresses,
    /// The address of each function and the offset of its entry, in order.
    index: Vec<(u64, usize)>,
}

impl FrameSection {
    /// A damaged section is left out, and its code is then unwound as if it had no tables.
    fn load(file: &ElfFile, name: &str) -> Option<Self> {
        let parsed = file.parse().ok()?;
        let bases = BaseAddresses::default().set_eh_frame(parsed.section_by_name(name)?.address());
        let bytes = file.section(&parsed, name).ok()?.into_owned();
        Some(Self { bytes, bases, index: Vec::new() })
    }

    fn as_eh_frame(&self) -> EhFrame<Bytes<'_>> {
        EhFrame::new(&self.bytes, LittleEndian)
    }

    fn as_debug_frame(&self) -> DebugFrame<Bytes<'_>> {
        DebugFrame::new(&self.bytes, LittleEndian)
    }

    fn list<'a, S: UnwindSection<Bytes<'a>>>(&self, section: &S) -> Vec<(u64, usize)> {
        let mut index = Vec::new();
        let mut entries = section.entries(&self.bases);
        while let Ok(Some(entry)) = entries.next() {
            if let CieOrFde::Fde(partial) = entry
                && let Ok(entry) = partial.parse(S::cie_from_offset)
                && entry.len() > 0
            {
                index.push((entry.initial_address(), entry.offset()));
            }
        }
        index.sort_unstable();
        index
    }

    fn entry<'a, S>(&self, section: &S, offset: usize) -> Option<Entry<'a>>
    where
        S: UnwindSection<Bytes<'a>>,
    {
        section.fde_from_offset(&self.bases, offset.into(), S::cie_from_offset).ok()
    }

    fn rule<'a>(&self, section: &impl UnwindSection<Bytes<'a>>, address: u64) -> Option<Rule> {
        let after = self.index.partition_point(|(start, _)| *start <= address);
        let (_, offset) = self.index[..after].last()?;
        let entry = self.entry(section, *offset).filter(|entry| entry.contains(address))?;
        cfi::rule_in(&entry, section, &self.bases, address)
    }
}

impl FileTables {
    /// `None` for another architecture than x86-64.
    pub fn new(file: Arc<ElfFile>) -> Option<Self> {
        let parsed = file.parse().ok().filter(|it| it.architecture() == Architecture::X86_64)?;
        let stubs = [".plt", ".plt.sec", ".plt.got", ".iplt"].into_iter().filter_map(|name| {
            let section = parsed.section_by_name(name)?;
            Some(section.address()..section.address().saturating_add(section.size()))
        });
        let stubs = stubs.collect();
        let mut eh_frame = FrameSection::load(&file, ".eh_frame").unwrap_or_default();
        eh_frame.index = eh_frame.list(&eh_frame.as_eh_frame());
        Some(Self { file, eh_frame, debug_frame: OnceCell::new(), stubs })
    }

    fn rule_in_tables(&self, address: u64) -> Option<Rule> {
        self.eh_frame.rule(&self.eh_frame.as_eh_frame(), address).or_else(|| {
            let section = self.debug_frame.get_or_init(|| {
                let mut section =
                    FrameSection::load(&self.file, ".debug_frame").unwrap_or_default();
                section.index = section.list(&section.as_debug_frame());
                section
            });
            section.rule(&section.as_debug_frame(), address)
        })
    }

    fn is_stub(&self, address: u64) -> bool {
        self.stubs.iter().any(|stubs| stubs.contains(&address))
    }

    /// For an instruction without a table. The frame pointer is the caller's until the prologue
    /// has set it, and again at the return.
    fn rule_by_instruction(&self, offset: u64) -> Rule {
        const END_BRANCH: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];
        const PUSH_BP: u8 = 0x55;
        const MOVE_SP_TO_BP: [u8; 3] = [0x48, 0x89, 0xe5];
        const RETURN: u8 = 0xc3;
        let code = self.file.bytes_from(offset);
        match code.strip_prefix(&END_BRANCH).unwrap_or(code) {
            [PUSH_BP | RETURN, ..] => Rule::after_pushes(0),
            code if code.starts_with(&MOVE_SP_TO_BP) => Rule::after_pushes(1),
            _ => Rule::GUESS,
        }
    }

    /// Whether nearly all of its functions keep a frame pointer. Even a leaf without one hides its
    /// caller, and GCC makes those whatever its flags say.
    #[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only `record` needs it"))]
    pub fn keeps_frame_pointers(&self) -> bool {
        /// Of a large binary, so many functions are looked at.
        const MOST_FUNCTIONS: usize = 4000;
        /// One in so many may lack it, as assembly does. No more, since a small Rust program is
        /// nearly all standard library, which has frame pointers whether the rest does or not.
        const FUNCTIONS_PER_EXCEPTION: usize = 200;
        /// The C library links such a function into each program that has a fixed address.
        const EMPTY_FUNCTION_BYTES: u64 = 5;

        let Ok(parsed) = self.file.parse() else { return false };
        let comment = self.file.section(&parsed, ".comment").unwrap_or_default();
        // The leaves of Rust's standard library have none, and no flag changes that.
        let excuses_leaves = memchr::memmem::find(&comment, b"rustc version").is_some();

        let (section, index) = (self.eh_frame.as_eh_frame(), &self.eh_frame.index);
        let (mut keeping, mut lacking) = (0, 0);
        for (start, offset) in index.iter().step_by(1 + index.len() / MOST_FUNCTIONS) {
            let Some(entry) = self.eh_frame.entry(&section, *offset) else { continue };
            match self.has_frame_pointer(&entry) {
                Some(true) => keeping += 1,
                Some(false) if self.is_stub(*start) => {}
                Some(false) if excuses_leaves && is_leaf(&parsed, &entry) => {}
                Some(false) if entry.len() > EMPTY_FUNCTION_BYTES => lacking += 1,
                Some(false) | None => {}
            }
        }
        keeping > lacking * FUNCTIONS_PER_EXCEPTION
    }

    /// `None` for a function without a caller, such as `_start`.
    fn has_frame_pointer(&self, entry: &Entry<'_>) -> Option<bool> {
        let (section, mut context) = (self.eh_frame.as_eh_frame(), UnwindContext::new());
        let mut rows = entry.rows(&section, &self.eh_frame.bases, &mut context).ok()?;
        let mut has_caller = false;
        while let Some(row) = rows.next_row().ok()? {
            has_caller = matches!(row.register(X86_64::RA), Some(RegisterRule::Offset(_)));
            // A function that aligns its stack says by an expression where it saved the register.
            if matches!(row.cfa(), CfaRule::RegisterAndOffset { register: X86_64::RBP, .. })
                || matches!(row.register(X86_64::RBP), Some(RegisterRule::Expression(_)))
            {
                return Some(true);
            }
        }
        has_caller.then_some(false)
    }
}

fn is_leaf(parsed: &ParsedElf<'_>, entry: &Entry<'_>) -> bool {
    let mut sections = parsed.sections().filter(|it| it.kind() == SectionKind::Text);
    let code = sections.find_map(|it| it.data_range(entry.initial_address(), entry.len()).ok()?);
    let mut instructions = Decoder::new(64, code.unwrap_or_default(), DecoderOptions::NONE);
    instructions.iter().all(|instruction| instruction.mnemonic() != Mnemonic::Call)
}

impl UnwindTables for FileTables {
    fn build_id(&self) -> &BuildId {
        self.file.identity()
    }

    fn rule(&self, offset: u64, is_exact: bool) -> Rule {
        let Some(address) = self.file.address_of(offset) else { return Rule::GUESS };
        match self.rule_in_tables(address) {
            Some(rule) => rule,
            // lld writes no tables for its stubs.
            None if self.is_stub(address) => Rule::after_pushes(0),
            None if is_exact => self.rule_by_instruction(offset),
            None => Rule::GUESS,
        }
    }
}
