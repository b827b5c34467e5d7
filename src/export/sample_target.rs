//! Which sample file to write, and what that file cannot hold.

use std::io::{self, Write};

use super::{ExportFormat, ExportOptions};
use crate::error::{Error, Result, Warning};
use crate::format::sample::{self, ExtensibleStyle, MAX_LINE_OFFSET};
use crate::model::sample::{Record, SampleFrame, SampleProfile};

const USE_EXTENSIBLE: &str = "--extbinary can hold that";

#[derive(Debug)]
pub struct SampleTarget {
    format: ExportFormat,
    style: ExtensibleStyle,
    keeps_vtables: bool,
}

impl SampleTarget {
    /// Refuses a profile that would come out unreadable, and warns of what will be missing.
    pub fn new(
        options: &ExportOptions,
        profile: &SampleProfile,
        warnings: &mut Vec<Warning>,
    ) -> Result<Self> {
        let (format, flags) = (options.format, profile.flags);
        let functions = profile.functions();
        let names: Vec<&str> =
            functions.iter().filter_map(|function| profile.names.get(*function)).collect();
        let hashed = functions.len() - names.len();
        let style = ExtensibleStyle {
            compresses: options.sample.compress,
            hashes_names: options.sample.use_md5 || hashed > 0,
            splits: options.sample.split_layout,
        };
        // LLVM 21 and older cannot read a file that has any.
        let keeps_vtables = format != ExportFormat::RawBinary
            && options.for_llvm.is_none_or(|release| release >= 22);
        if format == ExportFormat::RawBinary
            && (flags.is_context_sensitive || flags.is_probe_based || hashed > 0)
        {
            return Err(Error::argument(
                "the raw binary form cannot hold contexts, probes or MD5 names",
                USE_EXTENSIBLE,
            ));
        }
        if format == ExportFormat::ExtBinary && style.splits && flags.is_context_sensitive {
            return Err(Error::argument(
                "a split layout cannot hold contexts",
                "add --convert-sample-profile-layout nest",
            ));
        }
        if let (ExportFormat::Text, Some(name)) =
            (format, names.iter().find(|name| name.contains(['\n', '\r'])))
        {
            return Err(Error::argument(
                format!("text cannot hold the name `{name}`"),
                USE_EXTENSIBLE,
            ));
        }

        let mut warn = |count: u64, what: &str, hint: &str| {
            warnings.extend(
                (count > 0)
                    .then(|| Warning::new(format!("{what} in {count} of the records"), hint)),
            )
        };
        let is_too_far = |path: &[SampleFrame], record: &Record| {
            let calls =
                path.iter().filter(|_| flags.is_context_sensitive).map(|frame| &frame.location);
            calls.chain(record.lines.keys().next_back()).any(|line| line.offset > MAX_LINE_OFFSET)
        };
        warn(
            profile.count(is_too_far),
            "LLVM may refuse the file for a line offset above 65535",
            "offsets are taken modulo 65536",
        );
        if !keeps_vtables {
            warn(
                profile.count(|_, record| !record.vtables.is_empty()),
                "vtable counts are lost",
                "--text and --extbinary keep them, for LLVM 22 and later",
            );
        }
        if format == ExportFormat::ExtBinary {
            if keeps_vtables && options.for_llvm.is_none() {
                warn(
                    profile.count(|_, record| !record.vtables.is_empty()),
                    "only LLVM 22 and later read the file, for the vtable counts",
                    "--for-llvm N leaves them out for an older release, or keeps them without this note",
                );
            }
            let lost = if hashed > 0 && !options.sample.use_md5 { names.len() } else { 0 };
            warn(
                lost as u64,
                "names are written as their MD5, since some runs have nothing else",
                "a file has one sort of name",
            );
            return Ok(Self { format, style, keeps_vtables });
        }

        warn(profile.symbols.len() as u64, "names of the symbol list are dropped", USE_EXTENSIBLE);
        if !flags.is_probe_based {
            warn(
                profile.count(|_, record| record.checksum != 0),
                "inlinees lose their checksum",
                "no top-level record has one",
            );
        }
        if format == ExportFormat::RawBinary {
            warn(
                profile.count(|_, record| record.attributes != 0),
                "attributes are lost",
                USE_EXTENSIBLE,
            );
        } else {
            warn(
                hashed as u64,
                "names are known only as MD5, and the numbers in their place do not read back",
                USE_EXTENSIBLE,
            );
            let is_misread = |name: &&&str| {
                name.starts_with(|first: char| first.is_ascii_digit() || "[#! ".contains(first))
                    || flags.is_context_sensitive && name.contains(':')
            };
            warn(
                names.iter().filter(is_misread).count() as u64,
                "names begin with or hold a character that LLVM misreads in text",
                USE_EXTENSIBLE,
            );
        }
        for (is_set, what) in [
            (flags.is_flow_sensitive, "that the discriminators are flow-sensitive"),
            (flags.is_partial, "that the profile is partial"),
            (options.sample.compress, "compressed sections"),
            (options.sample.use_md5, "MD5 names"),
        ] {
            warnings.extend(is_set.then(|| {
                Warning::new(format!("this format cannot record {what}"), USE_EXTENSIBLE)
            }));
        }
        Ok(Self { format, style, keeps_vtables })
    }

    /// Takes out what was warned of and the writer would not leave out by itself.
    pub fn fit(&self, profile: &mut SampleProfile) {
        if !self.keeps_vtables {
            profile.records.values_mut().for_each(drop_vtables);
        }
    }

    pub fn write(&self, out: &mut impl Write, profile: &SampleProfile) -> io::Result<()> {
        match self.format {
            ExportFormat::ExtBinary => sample::write_extensible(out, profile, self.style),
            ExportFormat::RawBinary => sample::write_raw(out, profile),
            _ => sample::write_text(out, profile, self.style.splits),
        }
    }
}

fn drop_vtables(record: &mut Record) {
    record.vtables.clear();
    record.inlinees.values_mut().for_each(|inlinee| drop_vtables(inlinee));
}
