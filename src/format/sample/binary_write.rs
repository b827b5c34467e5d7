//! Writes the raw and the extensible binary form.

use std::io::{self, Write};

use rayon::prelude::*;

use super::order::Ordered;
use super::sections::*;
use super::{EXTENSIBLE_MAGIC, RAW_MAGIC, VERSION};
use crate::format::bytes::put_uleb;
use crate::model::cutoffs::CUTOFFS;
use crate::model::ids::Guid;
use crate::model::sample::summary::ProfileSummary;
use crate::model::sample::{Location, Record, SampleProfile, leaf_of};

#[derive(Clone, Copy, Debug, Default)]
pub struct ExtensibleStyle {
    pub compresses: bool,
    pub hashes_names: bool,
    /// Keeps functions without inlinees in sections of their own. Not for contexts.
    pub splits: bool,
}

/// Holds no contexts, checksums, attributes or vtables.
pub fn write_raw(out: &mut impl Write, profile: &SampleProfile) -> io::Result<()> {
    let encoder = BinaryEncoder { ordered: Ordered::new(profile), has_vtables: false };
    out.write_all(&RAW_MAGIC)?;
    out.write_all(&[VERSION as u8])?;
    out.write_all(&summary(profile))?;
    out.write_all(&encoder.names(false))?;
    out.write_all(&encoder.functions(|_| true).records)
}

pub fn write_extensible(
    out: &mut impl Write,
    profile: &SampleProfile,
    style: ExtensibleStyle,
) -> io::Result<()> {
    let has_vtables = profile.count(|_, record| !record.vtables.is_empty()) > 0;
    let (ordered, summary) = rayon::join(|| Ordered::new(profile), || summary(profile));
    let encoder = BinaryEncoder { ordered, has_vtables };
    let name_flags = name_flags(&encoder.ordered, style);
    let metadata_flags = metadata_flags(profile);
    let symbols = profile.symbols.iter().flat_map(|symbol| symbol.bytes().chain([0])).collect();
    let symbols = EncodedSection::new(SYMBOLS, 0, symbols);

    let mut layout = SectionTable::default();
    layout.push(EncodedSection::new(SUMMARY, summary_flags(profile, has_vtables), summary));
    layout.push(EncodedSection::new(NAMES, name_flags, encoder.names(style.hashes_names)));
    if style.splits {
        for is_flat in [false, true] {
            let functions = encoder.functions(|record| record.inlinees.is_empty() == is_flat);
            let flags = flag(is_flat, WITHOUT_INLINEES);
            let offsets = EncodedSection::new(OFFSETS, flags, functions.offsets);
            layout.push_after(offsets, [EncodedSection::new(FUNCTIONS, flags, functions.records)]);
        }
        layout.push(symbols);
    } else {
        let (contexts, functions) =
            rayon::join(|| encoder.contexts(), || encoder.functions(|_| true));
        layout.push(EncodedSection::new(CONTEXTS, 0, contexts));
        let flags = flag(profile.flags.is_context_sensitive, OFFSETS_ORDERED);
        let offsets = EncodedSection::new(OFFSETS, flags, functions.offsets);
        layout.push_after(offsets, [EncodedSection::new(FUNCTIONS, 0, functions.records), symbols]);
    }
    layout.push(EncodedSection::new(METADATA, metadata_flags, encoder.metadata(metadata_flags)));

    if style.compresses {
        layout.sections.par_iter_mut().try_for_each(|section| {
            section.flags |= COMPRESSED;
            compress(&mut section.bytes)
        })?;
    }
    layout.write(out)
}

fn flag(is_set: bool, flag: u64) -> u64 {
    if is_set { flag } else { 0 }
}

fn summary_flags(profile: &SampleProfile, has_vtables: bool) -> u64 {
    flag(profile.flags.is_partial, SUMMARY_PARTIAL)
        | flag(profile.flags.is_context_sensitive, SUMMARY_CONTEXT_SENSITIVE)
        | flag(profile.flags.is_flow_sensitive, SUMMARY_FLOW_SENSITIVE)
        | flag(profile.flags.is_preinlined, SUMMARY_PREINLINED)
        | flag(has_vtables, SUMMARY_VTABLES)
}

fn name_flags(ordered: &Ordered<'_>, style: ExtensibleStyle) -> u64 {
    if style.hashes_names {
        return NAMES_MD5 | NAMES_FIXED_WIDTH;
    }
    let mut names = ordered.names.iter().filter_map(|name| ordered.profile.names.get(*name));
    flag(names.any(|name| name.contains(".__uniq.")), NAMES_UNIQUE_SUFFIX)
}

fn metadata_flags(profile: &SampleProfile) -> u64 {
    // LLVM's writer would leave out the attributes of a plain profile, but its reader takes them.
    let has_attributes = profile.flags.is_context_sensitive
        || profile.flags.is_preinlined
        || profile.count(|_, record| record.attributes != 0) > 0;
    flag(profile.flags.is_probe_based, METADATA_CHECKSUMS)
        | flag(has_attributes, METADATA_ATTRIBUTES)
}

struct EncodedSection {
    kind: u64,
    flags: u64,
    bytes: Vec<u8>,
}

impl EncodedSection {
    fn new(kind: u64, flags: u64, bytes: Vec<u8>) -> Self {
        Self { kind, flags, bytes }
    }
}

/// The sections of a file. As in LLVM, the table lists the offsets of functions before the
/// functions, though they are stored after them.
#[derive(Default)]
struct SectionTable {
    /// In the order of the file.
    sections: Vec<EncodedSection>,
    /// Indexes into `sections`, in the order of the table.
    table: Vec<usize>,
}

impl SectionTable {
    fn push(&mut self, section: EncodedSection) {
        self.table.push(self.sections.len());
        self.sections.push(section);
    }

    /// Stores `section` after the `others`, but lists it before them.
    fn push_after<const N: usize>(&mut self, section: EncodedSection, others: [EncodedSection; N]) {
        self.table.push(self.sections.len() + N);
        for other in others {
            self.push(other);
        }
        self.sections.push(section);
    }

    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let mut header = EXTENSIBLE_MAGIC.to_vec();
        put_uleb(&mut header, VERSION);
        header.extend((self.table.len() as u64).to_le_bytes());
        let table_end = header.len() + TABLE_ENTRY_SIZE * self.table.len();
        for &index in &self.table {
            let EncodedSection { kind, flags, bytes } = &self.sections[index];
            let before: usize = self.sections[..index].iter().map(|other| other.bytes.len()).sum();
            for word in [*kind, *flags, (table_end + before) as u64, bytes.len() as u64] {
                header.extend(word.to_le_bytes());
            }
        }
        out.write_all(&header)?;
        for section in &self.sections {
            out.write_all(&section.bytes)?;
        }
        Ok(())
    }
}

fn compress(bytes: &mut Vec<u8>) -> io::Result<()> {
    if !bytes.is_empty() {
        let mut encoder =
            flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::default());
        encoder.write_all(bytes)?;
        let stream = encoder.finish()?;
        let size = bytes.len();
        bytes.clear();
        put(bytes, [size as u64, stream.len() as u64]);
        bytes.extend(stream);
    }
    Ok(())
}

fn put(out: &mut Vec<u8>, numbers: impl IntoIterator<Item = u64>) {
    for number in numbers {
        put_uleb(out, number);
    }
}

fn put_location(out: &mut Vec<u8>, location: Location) {
    put(out, [location.offset.into(), location.discriminator.into()]);
}

fn summary(profile: &SampleProfile) -> Vec<u8> {
    let summary = ProfileSummary::of(profile);
    let mut out = Vec::new();
    put(
        &mut out,
        [
            summary.total,
            summary.max_count,
            summary.max_head,
            summary.lines,
            summary.functions,
            CUTOFFS.len() as u64,
        ],
    );
    for (cutoff, (lowest, lines)) in CUTOFFS.into_iter().zip(summary.reached) {
        put(&mut out, [cutoff, lowest, lines]);
    }
    out
}

/// The encoded records, and the table of their offsets.
struct EncodedFunctions {
    records: Vec<u8>,
    offsets: Vec<u8>,
}

struct BinaryEncoder<'a> {
    ordered: Ordered<'a>,
    has_vtables: bool,
}

impl BinaryEncoder<'_> {
    fn is_context_sensitive(&self) -> bool {
        self.ordered.profile.flags.is_context_sensitive
    }

    fn name(&self, name: Guid) -> u64 {
        self.ordered.rank(name).into()
    }

    /// How other sections refer to the record at this index of `by_key`.
    fn key(&self, index: usize) -> u64 {
        if self.is_context_sensitive() {
            index as u64
        } else {
            let (context, _) = self.ordered.by_key[index];
            self.name(leaf_of(context))
        }
    }

    fn names(&self, as_hashes: bool) -> Vec<u8> {
        let mut out = Vec::new();
        put(&mut out, [self.ordered.names.len() as u64]);
        for &name in &self.ordered.names {
            if as_hashes {
                out.extend(name.0.to_le_bytes());
            } else {
                out.extend(format!("{}\0", self.ordered.profile.names.display(name)).bytes());
            }
        }
        out
    }

    fn contexts(&self) -> Vec<u8> {
        let contexts = if self.is_context_sensitive() { &self.ordered.by_key[..] } else { &[] };
        let mut out = Vec::new();
        put(&mut out, [contexts.len() as u64]);
        for (context, _) in contexts {
            put(&mut out, [context.len() as u64]);
            for frame in *context {
                put(&mut out, [self.name(frame.function)]);
                put_location(&mut out, frame.location);
            }
        }
        out
    }

    fn functions(&self, is_wanted: impl Fn(&Record) -> bool) -> EncodedFunctions {
        let mut functions = Vec::new();
        let mut offsets = Vec::new();
        for &index in &self.ordered.by_total {
            let (_, record) = self.ordered.by_key[index];
            if is_wanted(record) {
                offsets.push([self.key(index), functions.len() as u64]);
                put(&mut functions, [record.head, self.key(index)]);
                self.record(&mut functions, record);
            }
        }
        if self.is_context_sensitive() {
            offsets.sort_unstable();
        }
        let mut table = Vec::new();
        put(&mut table, [offsets.len() as u64]);
        put(&mut table, offsets.into_iter().flatten());
        EncodedFunctions { records: functions, offsets: table }
    }

    fn record(&self, out: &mut Vec<u8>, record: &Record) {
        put(out, [record.total, record.lines.len() as u64]);
        for (&line, &count) in &record.lines {
            let targets = self.ordered.targets(record, line);
            put_location(out, line);
            put(out, [count, targets.len() as u64]);
            put(out, targets.into_iter().flat_map(|(name, count)| [self.name(name), count]));
        }
        self.inlinees(out, record, |out, inlinee| self.record(out, inlinee));
        if self.has_vtables {
            let vtables = self.ordered.sorted(&record.vtables);
            let lines = || vtables.chunk_by(|a, b| a.location == b.location);
            put(out, [lines().count() as u64]);
            for line in lines() {
                put_location(out, line[0].location);
                put(out, [line.len() as u64]);
                put(out, line.iter().flat_map(|vtable| [self.name(vtable.name), *vtable.value]));
            }
        }
    }

    fn inlinees(
        &self,
        out: &mut Vec<u8>,
        record: &Record,
        contents: impl Fn(&mut Vec<u8>, &Record),
    ) {
        put(out, [record.inlinees.len() as u64]);
        for inlinee in self.ordered.sorted(&record.inlinees) {
            put_location(out, inlinee.location);
            put(out, [self.name(inlinee.name)]);
            contents(out, inlinee.value);
        }
    }

    fn metadata(&self, flags: u64) -> Vec<u8> {
        let mut out = Vec::new();
        if flags == 0 {
            return out;
        }
        for (index, (_, record)) in self.ordered.by_key.iter().enumerate() {
            put(&mut out, [self.key(index)]);
            self.record_metadata(&mut out, record, flags);
        }
        out
    }

    fn record_metadata(&self, out: &mut Vec<u8>, record: &Record, flags: u64) {
        if flags & METADATA_CHECKSUMS != 0 {
            put(out, [record.checksum]);
        }
        if flags & METADATA_ATTRIBUTES != 0 {
            put(out, [record.attributes.into()]);
        }
        if !self.is_context_sensitive() {
            self.inlinees(out, record, |out, inlinee| self.record_metadata(out, inlinee, flags));
        }
    }
}
