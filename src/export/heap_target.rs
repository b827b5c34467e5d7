//! Chooses the version of the heap profile format for a release of LLVM, and drops what that
//! version cannot hold.

use std::io::{self, Write};

use super::release::LlvmRelease;
use super::{ExportFormat, ExportOptions};
use crate::error::{Error, Result, Warning};
use crate::format::indexed;
use crate::format::memprof::yaml::{self, CallSiteStyle};
use crate::model::counter::profile::CounterProfile;
use crate::model::heap::mib::{Field, FieldSet};
use crate::model::heap::records::HeapRecords;
use crate::model::runs::selection::SelectedRun;
use crate::sum::heap::Wanted;

enum HeapEncoding {
    Indexed { section: u32 },
    Yaml(CallSiteStyle),
}

pub struct HeapTarget {
    encoding: HeapEncoding,
    release: Option<u32>,
    wants_everything: bool,
}

impl HeapTarget {
    /// The `runs` decide the version if the options do not.
    pub fn new(options: &ExportOptions, runs: &[SelectedRun]) -> Result<Self> {
        let release = options.for_llvm.map(LlvmRelease::of).transpose()?;
        let is_indexed = options.format == ExportFormat::Indexed;
        let encoding = if is_indexed {
            HeapEncoding::Indexed {
                section: section_version(options.memprof_version, release.as_ref(), runs)?,
            }
        } else {
            HeapEncoding::Yaml(yaml_style(options, release)?)
        };
        Ok(Self {
            encoding,
            release: options.for_llvm,
            wants_everything: options.full_schema || !is_indexed,
        })
    }

    /// Whether the user expects every statistic, and so should be warned of any that is left out.
    pub fn wants_everything(&self) -> bool {
        self.wants_everything
    }

    fn has_version_4_data(&self) -> bool {
        matches!(
            self.encoding,
            HeapEncoding::Indexed { section: 4 } | HeapEncoding::Yaml(CallSiteStyle::Keyed)
        )
    }

    pub fn wanted(&self) -> Wanted {
        let has_fixed_schema = matches!(self.encoding, HeapEncoding::Indexed { section: 0 | 1 });
        let fields = if self.wants_everything || has_fixed_schema {
            FieldSet::LLVM
        } else {
            FieldSet::ESSENTIAL
        };
        Wanted { fields, callees: self.has_version_4_data(), allocators: false }
    }

    /// Removes from `profile` what the file cannot hold, with a warning for each loss.
    pub fn fit(&self, profile: &mut HeapRecords, warnings: &mut Vec<Warning>) {
        if !self.has_version_4_data() {
            drop_version_4_data(profile, warnings);
        }
        if self.release == Some(16) {
            fit_to_llvm_16(profile, warnings);
        }
    }

    /// Whether LLVM 18 and older cannot read the file, and the user has not said that this is fine.
    pub fn assumes_llvm_19(&self) -> bool {
        self.release.is_none() && matches!(self.encoding, HeapEncoding::Indexed { section: 1.. })
    }

    /// `counters` come with the version of the container that they need.
    pub fn write(
        &self,
        out: &mut impl Write,
        profile: &HeapRecords,
        counters: Option<&(CounterProfile, u32)>,
    ) -> io::Result<()> {
        match self.encoding {
            HeapEncoding::Yaml(style) => yaml::write(out, profile, style),
            HeapEncoding::Indexed { section } => {
                let none = Default::default();
                let (counters, needed) = counters.unwrap_or(&none);
                // Use the container version that the most releases can read with this section.
                let container = if section == 0 { 9 } else { 12 };
                indexed::write(out, container.max(*needed), counters, Some((profile, section)))
            }
        }
    }
}

fn drop_version_4_data(profile: &mut HeapRecords, warnings: &mut Vec<Warning>) {
    let calls = profile.records.values().flat_map(|record| &record.call_sites);
    let callees: usize = calls.map(|call| call.callees.len()).sum();
    let data = std::mem::take(&mut profile.data_accesses).len();
    for (count, what) in [(callees, "callee GUIDs"), (data, "entries of data access profiles")] {
        if count > 0 {
            warnings.push(Warning::new(
                format!("this version of the format drops {count} {what}"),
                "`ExportOptions::memprof_version` 4, for LLVM 21 and later, keeps them",
            ));
        }
    }
}

/// LLVM 16 classifies a context by its largest access count, its smallest size and its shortest
/// lifetime. A context that lacks any of these is written without the size, which makes LLVM 16
/// treat it as not cold.
fn fit_to_llvm_16(profile: &mut HeapRecords, warnings: &mut Vec<Warning>) {
    let needed = FieldSet::of(&[Field::MaxAccessCount, Field::MinSize, Field::MinLifetime]);
    let lacking = profile.mibs.remove_unless(needed, FieldSet::of(&[Field::MinSize]));
    if lacking > 0 {
        warnings.push(Warning::new(
            format!("{lacking} contexts lack a statistic that LLVM 16 classifies by, and are exported as not cold, without MinSize"),
            "export from raw profiles, or from files made with llvm-profdata's `--memprof-full-schema`",
        ));
    }
}

fn yaml_style(options: &ExportOptions, release: Option<LlvmRelease>) -> Result<CallSiteStyle> {
    if options.with_instr.is_some() {
        return Err(Error::argument(
            "YAML cannot hold instrumentation counters",
            "use `ExportOptions::with_instr` with an indexed output",
        ));
    }
    let Some(release) = release else { return Ok(CallSiteStyle::Keyed) };
    release.yaml.ok_or_else(|| {
        Error::argument(
            "only LLVM 20 and later read YAML",
            "export with `ExportFormat::Indexed` \
            instead",
        )
    })
}

fn section_version(
    requested: Option<u32>,
    release: Option<&LlvmRelease>,
    runs: &[SelectedRun],
) -> Result<u32> {
    if let Some(version @ 5..) = requested {
        return Err(Error::argument(
            format!("there is no MemProf version {version} to write"),
            "choose 0 to 4, or let `ExportOptions::for_llvm` choose",
        ));
    }
    let Some(LlvmRelease { number, sections, .. }) = release else {
        return Ok(requested.unwrap_or_else(|| default_section(runs)));
    };
    match (requested, sections) {
        (_, None) => Err(Error::argument(
            format!("the compiler of LLVM {number} reads no heap profile"),
            "use LLVM 16 or later, or take only counters, with `Selection::add` kind=counter",
        )),
        (None, Some(sections)) => Ok(*sections.end()),
        (Some(version), Some(sections)) if sections.contains(&version) => Ok(version),
        (Some(version), _) => Err(Error::argument(
            format!("LLVM {number} does not read MemProf version {version}"),
            "leave out `ExportOptions::memprof_version`, and `ExportOptions::for_llvm` chooses",
        )),
    }
}

/// Version 4 names the callees, without which no hint passes a virtual call. It takes LLVM 21, so
/// the `format` of every run must show that its compiler is as new.
fn default_section(runs: &[SelectedRun]) -> u32 {
    let is_new = |format: &str| format == "raw v5" || format.starts_with("indexed v4 ");
    if runs.iter().all(|it| is_new(&it.run.format)) { 4 } else { 3 }
}
