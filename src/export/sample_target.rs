//! Chooses the form of an exported sample profile, and warns of what that form cannot hold.

use std::io::{self, Write};

use super::{ExportFormat, ExportOptions};
use crate::error::{Error, Result, Warning};
use crate::format::sample::{self, ExtensibleStyle, MAX_LINE_OFFSET};
use crate::model::sample::{Flags, Location, Record, SampleProfile};

const USE_EXTENSIBLE: &str = "`ExportFormat::ExtBinary` can hold that";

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
        let names = UsedNames::of(profile);
        let target = Self {
            format: options.format,
            style: ExtensibleStyle {
                compresses: options.sample.compress,
                hashes_names: options.sample.use_md5 || names.hashed > 0,
                splits: options.sample.split_layout,
            },
            // LLVM 21 and older cannot read a file that has any.
            keeps_vtables: options.format != ExportFormat::RawBinary
                && options.for_llvm.is_none_or(|release| release >= 22),
        };
        target.check(profile.flags, &names)?;

        let mut losses = LossWarnings { profile, warnings };
        losses.warn_of_large_offsets();
        if !target.keeps_vtables {
            let hint = "`ExportFormat::Text` and `ExportFormat::ExtBinary` keep them, for LLVM 22 \
                and later";
            losses.warn_of_records(has_vtables, "vtable counts are lost", hint);
        }
        if target.format == ExportFormat::ExtBinary {
            losses.warn_for_extensible(options, &names);
        } else {
            losses.warn_for_older_formats(options, &names);
        }
        Ok(target)
    }

    fn check(&self, flags: Flags, names: &UsedNames<'_>) -> Result<()> {
        let is_plain = !flags.is_context_sensitive && !flags.is_probe_based && names.hashed == 0;
        if self.format == ExportFormat::RawBinary && !is_plain {
            let problem = "the raw binary form cannot hold contexts, probes or MD5 names";
            return Err(Error::argument(problem, USE_EXTENSIBLE));
        }
        if self.format == ExportFormat::ExtBinary && self.style.splits && flags.is_context_sensitive
        {
            let hint = "add `SampleLayout::Nested`";
            return Err(Error::argument("a split layout cannot hold contexts", hint));
        }
        if self.format == ExportFormat::Text
            && let Some(name) = names.known.iter().find(|name| name.contains(['\n', '\r']))
        {
            let problem = format!("text cannot hold the name `{name}`");
            return Err(Error::argument(problem, USE_EXTENSIBLE));
        }
        Ok(())
    }

    /// Removes the vtable counts if the file must not have them. The writers leave out all other
    /// losses by themselves.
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
    for inlinee in record.inlinees.values_mut() {
        drop_vtables(inlinee);
    }
}

fn has_vtables(record: &Record) -> bool {
    !record.vtables.is_empty()
}

/// The names that a profile uses.
struct UsedNames<'a> {
    known: Vec<&'a str>,
    /// How many more are known only by their MD5.
    hashed: usize,
}

impl<'a> UsedNames<'a> {
    fn of(profile: &'a SampleProfile) -> Self {
        let functions = profile.functions();
        let known = Vec::from_iter(functions.iter().filter_map(|guid| profile.names.get(*guid)));
        Self { hashed: functions.len() - known.len(), known }
    }
}

/// Collects warnings about the parts of a profile that the file will lack.
struct LossWarnings<'a> {
    profile: &'a SampleProfile,
    warnings: &'a mut Vec<Warning>,
}

impl LossWarnings<'_> {
    fn warn(&mut self, count: u64, what: &str, hint: &str) {
        if count > 0 {
            self.warnings.push(Warning::new(format!("{what} in {count} of the records"), hint));
        }
    }

    fn warn_of_records(&mut self, is_affected: fn(&Record) -> bool, what: &str, hint: &str) {
        self.warn(self.profile.count(|_, record| is_affected(record)), what, hint);
    }

    fn warn_of_large_offsets(&mut self) {
        let has_contexts = self.profile.flags.is_context_sensitive;
        let is_far = |location: &Location| location.offset > MAX_LINE_OFFSET;
        let count = self.profile.count(|path, record| {
            has_contexts && path.iter().any(|frame| is_far(&frame.location))
                || record.lines.keys().next_back().is_some_and(is_far)
        });
        let what = "LLVM may refuse the file for a line offset above 65535";
        self.warn(count, what, "offsets are taken modulo 65536");
    }

    fn warn_for_extensible(&mut self, options: &ExportOptions, names: &UsedNames<'_>) {
        if options.for_llvm.is_none() {
            self.warn_of_records(
                has_vtables,
                "only LLVM 22 and later read the file, for the vtable counts",
                "`ExportOptions::for_llvm` leaves them out for an older release, or keeps them \
                 without this note",
            );
        }
        if names.hashed > 0 && !options.sample.use_md5 {
            let what = "names are written as their MD5, since some runs have nothing else";
            self.warn(names.known.len() as u64, what, "a file has one sort of name");
        }
    }

    /// The older formats are text and the raw binary form.
    fn warn_for_older_formats(&mut self, options: &ExportOptions, names: &UsedNames<'_>) {
        let flags = self.profile.flags;
        let symbols = self.profile.symbols.len() as u64;
        self.warn(symbols, "names of the symbol list are dropped", USE_EXTENSIBLE);
        if !flags.is_probe_based {
            let hint = "no top-level record has one";
            self.warn_of_records(
                |record| record.checksum != 0,
                "inlinees lose their checksum",
                hint,
            );
        }
        if options.format == ExportFormat::RawBinary {
            self.warn_of_records(
                |record| record.attributes != 0,
                "attributes are lost",
                USE_EXTENSIBLE,
            );
        } else {
            self.warn_of_names_in_text(names);
        }
        for (is_set, what) in [
            (flags.is_flow_sensitive, "that the discriminators are flow-sensitive"),
            (flags.is_partial, "that the profile is partial"),
            (options.sample.compress, "compressed sections"),
            (options.sample.use_md5, "MD5 names"),
        ] {
            if is_set {
                let problem = format!("this format cannot record {what}");
                self.warnings.push(Warning::new(problem, USE_EXTENSIBLE));
            }
        }
    }

    fn warn_of_names_in_text(&mut self, names: &UsedNames<'_>) {
        let what = "names are known only as MD5, and the numbers in their place do not read back";
        self.warn(names.hashed as u64, what, USE_EXTENSIBLE);
        let has_contexts = self.profile.flags.is_context_sensitive;
        let misread = names.known.iter().filter(|name| {
            name.starts_with(|first: char| first.is_ascii_digit() || "[#! ".contains(first))
                || has_contexts && name.contains(':')
        });
        let what = "names begin with or hold a character that LLVM misreads in text";
        self.warn(misread.count() as u64, what, USE_EXTENSIBLE);
    }
}
