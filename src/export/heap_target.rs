//! Chooses the version of the heap profile format for a release of LLVM, and drops what that
//! version cannot hold.

use std::io::{self, Write};
use std::ops::RangeInclusive;
use std::path::Path;

use super::{ExportFormat, ExportOptions};
use crate::base::guard::Guard;
use crate::error::{Error, ErrorKind, Result, Warning};
use crate::format::error::FormatError;
use crate::format::memprof::indexed::{self, Container, Versions};
use crate::format::memprof::yaml::{self, CallSiteStyle};
use crate::model::heap::mib::{Field, FieldSet};
use crate::model::heap::records::HeapRecords;
use crate::sum::heap::Wanted;

/// What one release of LLVM reads.
struct LlvmRelease {
    number: u32,
    newest_container: u32,
    /// The versions of the MemProf section.
    sections: RangeInclusive<u32>,
    /// `None` if it reads no YAML.
    yaml: Option<CallSiteStyle>,
}

impl LlvmRelease {
    fn of(number: u32) -> Result<Self> {
        let release = |newest_container, sections, yaml| {
            Ok(Self { number, newest_container, sections, yaml })
        };
        match number {
            16..=18 => release(number - 7, 0..=0, None),
            19 => release(12, 0..=3, None),
            20 => release(12, 2..=3, Some(CallSiteStyle::Bare)),
            21..=23 => release(number - 9, 2..=4, Some(CallSiteStyle::Keyed)),
            _ => {
                let problem = format!("this program cannot write for LLVM {number}");
                Err(Error::argument(problem, "`ExportOptions::for_llvm` takes 16 to 23"))
            }
        }
    }
}

/// An instrumentation profile, to which the heap profile is added.
struct InstrProfile {
    container: Container,
    bytes: Vec<u8>,
}

enum HeapEncoding {
    Indexed { section: u32, instr: Option<InstrProfile> },
    Yaml(CallSiteStyle),
}

pub struct HeapTarget {
    encoding: HeapEncoding,
    release: Option<u32>,
    wants_everything: bool,
}

impl HeapTarget {
    pub fn new(options: &ExportOptions) -> Result<Self> {
        let release = options.for_llvm.map(LlvmRelease::of).transpose()?;
        let is_indexed = options.format == ExportFormat::Indexed;
        let encoding = if is_indexed {
            let instr = options.with_instr.as_deref();
            HeapEncoding::Indexed {
                section: section_version(options.memprof_version, release.as_ref())?,
                instr: instr.map(|path| read_instr_profile(path, release.as_ref())).transpose()?,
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
            HeapEncoding::Indexed { section: 4, .. } | HeapEncoding::Yaml(CallSiteStyle::Keyed)
        )
    }

    pub fn wanted(&self) -> Wanted {
        let has_fixed_schema =
            matches!(self.encoding, HeapEncoding::Indexed { section: 0 | 1, .. });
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
        let HeapEncoding::Indexed { section, instr: Some(instr) } = &self.encoding else { return };
        if instr.container.section.is_some() {
            warnings.push(Warning::new(
                "the heap profile in the instrumentation profile is replaced",
                "to add to it instead, make that file an input too",
            ));
        }
        if instr.container.version < 12 && *section > 0 && self.release.is_none() {
            warnings.push(Warning::new(
                "the instrumentation profile is from LLVM 18 or older, which cannot read this heap profile",
                "if you compile with that release, add `ExportOptions::for_llvm`",
            ));
        }
    }

    pub fn write(&self, out: &mut impl Write, profile: &HeapRecords) -> io::Result<()> {
        match &self.encoding {
            HeapEncoding::Yaml(style) => yaml::write(out, profile, *style),
            HeapEncoding::Indexed { section, instr: Some(InstrProfile { container, bytes }) } => {
                indexed::write_into(out, (container, bytes), profile, *section)
            }
            &HeapEncoding::Indexed { section, instr: None } => {
                // Use the container version that the most releases can read with this section.
                let container = if section == 0 { 9 } else { 12 };
                indexed::write(out, profile, Versions { container, section })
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

fn section_version(requested: Option<u32>, release: Option<&LlvmRelease>) -> Result<u32> {
    match (requested, release) {
        (None, None) => Ok(3),
        (None, Some(release)) => Ok(*release.sections.end()),
        (Some(version @ 5..), _) => Err(Error::argument(
            format!("there is no MemProf version {version} to write"),
            "choose 0 to 4, or let `ExportOptions::for_llvm` choose",
        )),
        (Some(version), Some(release)) if !release.sections.contains(&version) => {
            Err(Error::argument(
                format!("LLVM {} does not read MemProf version {version}", release.number),
                "leave out `ExportOptions::memprof_version`, and `ExportOptions::for_llvm` chooses",
            ))
        }
        (Some(version), _) => Ok(version),
    }
}

fn read_instr_profile(path: &Path, release: Option<&LlvmRelease>) -> Result<InstrProfile> {
    let refuse = |problem: &dyn std::fmt::Display, hint| {
        Error::refused(
            ErrorKind::Profile,
            format!("cannot add to {}: {problem}", path.display()),
            hint,
        )
    };
    const HINT: &str = "`ExportOptions::with_instr` takes what llvm-profdata merge, of LLVM 15 to 23, makes of \
         .profraw files";
    let bytes = Guard::read(path).map_err(|error| Error::read(path, error))?;
    if !bytes.starts_with(&indexed::MAGIC) {
        return Err(refuse(&"it is not an indexed instrumentation profile", HINT));
    }
    let container = Container::read(&bytes).map_err(|error| match error {
        FormatError::Newer { .. } => refuse(&error, error.hint()),
        _ => refuse(&error, HINT),
    })?;
    match release {
        _ if container.counted_functions == 0 => {
            Err(refuse(&"it has no instrumentation counters", HINT))
        }
        Some(release) if container.version > release.newest_container => Err(refuse(
            &format!(
                "LLVM {} cannot read its container version {}",
                release.number, container.version
            ),
            "make it with that release's llvm-profdata",
        )),
        _ => Ok(InstrProfile { container, bytes }),
    }
}
