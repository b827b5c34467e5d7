//! Writes the raw and the extensible binary form.

use std::io::{self, Write};

use rayon::prelude::*;

use super::order::Ordered;
use super::sections::*;
use super::{EXTENSIBLE_MAGIC, RAW_MAGIC, VERSION};
use crate::format::bytes::put_uleb;
use crate::model::ids::Guid;
use crate::model::sample::summary::{CUTOFFS, Summary};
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
    let encoder = Encoder { ordered: Ordered::new(profile), has_vtables: false };
    out.write_all(&RAW_MAGIC)?;
    out.write_all(&[VERSION as u8])?;
    out.write_all(&summary(profile))?;
    out.write_all(&encoder.names(false))?;
    out.write_all(&encoder.functions(|_| true).0)
}

pub fn write_extensible(
    out: &mut impl Write,
    profile: &SampleProfile,
    style: ExtensibleStyle,
) -> io::Result<()> {
    let flag = |is_set: bool, flag: u64| if is_set { flag } else { 0 };
    let has_vtables = profile.count(|_, record| !record.vtables.is_empty()) > 0;
    let (ordered, summary) = rayon::join(|| Ordered::new(profile), || summary(profile));
    let (encoder, flags) = (Encoder { ordered, has_vtables }, profile.flags);

    let summary_flags = flag(flags.is_partial, SUMMARY_PARTIAL)
        | flag(flags.is_context_sensitive, SUMMARY_CONTEXT_SENSITIVE)
        | flag(flags.is_flow_sensitive, SUMMARY_FLOW_SENSITIVE)
        | flag(flags.is_preinlined, SUMMARY_PREINLINED)
        | flag(has_vtables, SUMMARY_VTABLES);
    let is_unique =
        |name: &Guid| profile.names.get(*name).is_some_and(|name| name.contains(".__uniq."));
    let name_flags = match style.hashes_names {
        true => NAMES_MD5 | NAMES_FIXED_WIDTH,
        false => flag(encoder.ordered.names.iter().any(is_unique), NAMES_UNIQUE_SUFFIX),
    };
    // LLVM's writer would leave out those of a plain profile, though its reader takes them.
    let has_attributes = flags.is_context_sensitive
        || flags.is_preinlined
        || profile.count(|_, record| record.attributes != 0) > 0;
    let metadata_flags =
        flag(flags.is_probe_based, METADATA_CHECKSUMS) | flag(has_attributes, METADATA_ATTRIBUTES);
    let symbols = profile.symbols.iter().flat_map(|symbol| symbol.bytes().chain([0])).collect();

    // In the order of the table, each with its place in the file.
    let mut sections = vec![
        (0, SUMMARY, summary_flags, summary),
        (1, NAMES, name_flags, encoder.names(style.hashes_names)),
    ];
    let symbols_place = if style.splits {
        for (place, is_flat) in [(2, false), (4, true)] {
            let (functions, offsets) =
                encoder.functions(|record| record.inlinees.is_empty() == is_flat);
            let flags = flag(is_flat, WITHOUT_INLINEES);
            sections.extend([
                (place + 1, OFFSETS, flags, offsets),
                (place, FUNCTIONS, flags, functions),
            ]);
        }
        6
    } else {
        let (contexts, (functions, offsets)) =
            rayon::join(|| encoder.contexts(), || encoder.functions(|_| true));
        let offset_flags = flag(flags.is_context_sensitive, OFFSETS_ORDERED);
        sections.extend([
            (2, CONTEXTS, 0, contexts),
            (5, OFFSETS, offset_flags, offsets),
            (3, FUNCTIONS, 0, functions),
        ]);
        4
    };
    sections.extend([
        (symbols_place, SYMBOLS, 0, symbols),
        (7, METADATA, metadata_flags, encoder.metadata(metadata_flags)),
    ]);
    if style.compresses {
        sections.par_iter_mut().try_for_each(|(_, _, flags, bytes)| {
            *flags |= COMPRESSED;
            compress(bytes)
        })?;
    }

    out.write_all(&EXTENSIBLE_MAGIC)?;
    out.write_all(&[VERSION as u8])?;
    out.write_all(&(sections.len() as u64).to_le_bytes())?;
    for (place, kind, flags, bytes) in &sections {
        let before: usize =
            sections.iter().filter(|other| other.0 < *place).map(|other| other.3.len()).sum();
        let offset = EXTENSIBLE_MAGIC.len() + 1 + 8 + 32 * sections.len() + before;
        out.write_all(
            [*kind, *flags, offset as u64, bytes.len() as u64].map(u64::to_le_bytes).as_flattened(),
        )?;
    }
    sections.sort_by_key(|(place, ..)| *place);
    sections.iter().try_for_each(|(.., bytes)| out.write_all(bytes))
}

fn compress(bytes: &mut Vec<u8>) -> io::Result<()> {
    if !bytes.is_empty() {
        let mut encoder =
            flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::default());
        encoder.write_all(bytes)?;
        let (stream, size) = (encoder.finish()?, bytes.len());
        bytes.clear();
        put(bytes, [size as u64, stream.len() as u64]);
        bytes.extend(stream);
    }
    Ok(())
}

fn put(out: &mut Vec<u8>, numbers: impl IntoIterator<Item = u64>) {
    numbers.into_iter().for_each(|number| put_uleb(out, number));
}

fn put_location(out: &mut Vec<u8>, location: Location) {
    put(out, [location.offset.into(), location.discriminator.into()]);
}

fn summary(profile: &SampleProfile) -> Vec<u8> {
    let (summary, mut out) = (Summary::of(profile), Vec::new());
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

struct Encoder<'a> {
    ordered: Ordered<'a>,
    has_vtables: bool,
}

impl Encoder<'_> {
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
            self.name(leaf_of(self.ordered.by_key[index].0))
        }
    }

    fn names(&self, as_hashes: bool) -> Vec<u8> {
        let mut out = Vec::new();
        put(&mut out, [self.ordered.names.len() as u64]);
        for &name in &self.ordered.names {
            match as_hashes {
                true => out.extend(name.0.to_le_bytes()),
                false => {
                    out.extend(format!("{}\0", self.ordered.profile.names.display(name)).bytes())
                }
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

    /// The section of the wanted records, and the table of their offsets.
    fn functions(&self, is_wanted: impl Fn(&Record) -> bool) -> (Vec<u8>, Vec<u8>) {
        let (mut functions, mut offsets) = (Vec::new(), Vec::new());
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
        put(&mut table, [offsets.len() as u64].into_iter().chain(offsets.into_iter().flatten()));
        (functions, table)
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
            let lines = || vtables.chunk_by(|a, b| a.0 == b.0);
            put(out, [lines().count() as u64]);
            for line in lines() {
                put_location(out, line[0].0);
                put(out, [line.len() as u64]);
                put(out, line.iter().flat_map(|(_, name, count)| [self.name(*name), **count]));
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
        for (call, name, inlinee) in self.ordered.sorted(&record.inlinees) {
            put_location(out, call);
            put(out, [self.name(name)]);
            contents(out, inlinee);
        }
    }

    fn metadata(&self, flags: u64) -> Vec<u8> {
        let mut out = Vec::new();
        for (index, (_, record)) in self.ordered.by_key.iter().enumerate().filter(|_| flags != 0) {
            put(&mut out, [self.key(index)]);
            self.record_metadata(&mut out, record, flags);
        }
        out
    }

    fn record_metadata(&self, out: &mut Vec<u8>, record: &Record, flags: u64) {
        put(out, (flags & METADATA_CHECKSUMS != 0).then_some(record.checksum));
        put(out, (flags & METADATA_ATTRIBUTES != 0).then_some(record.attributes.into()));
        if !self.is_context_sensitive() {
            self.inlinees(out, record, |out, inlinee| self.record_metadata(out, inlinee, flags));
        }
    }
}
