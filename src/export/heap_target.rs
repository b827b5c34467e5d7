//! Which heap file to write for which LLVM, and what that file cannot hold.

use std::io::{self, Write};
use std::ops::RangeInclusive;
use std::path::Path;

use super::{ExportFormat, ExportOptions};
use crate::base::guard::Guard;
use crate::error::{Error, ErrorKind, Result, Warning};
use crate::format::error::FormatError;
use crate::format::memprof::indexed::{self, Container, Versions};
use crate::format::memprof::yaml::{self, CallSiteStyle};
use crate::format::{self, Format};
use crate::model::heap::mib::{Field, FieldSet};
use crate::model::heap::records::HeapRecords;
use crate::sum::heap::Wanted;

/// What one release of LLVM reads.
struct Release {
    number: u32,
    newest_container: u32,
    sections: RangeInclusive<u32>,
    yaml: Option<CallSiteStyle>,
}

impl Release {
    fn of(number: u32) -> Result<Self> {
        let (newest_container, sections, yaml) = match number {
            16..=18 => (number - 7, 0..=0, None),
            19 => (12, 0..=3, None),
            20 => (12, 2..=3, Some(CallSiteStyle::Bare)),
            21..=23 => (number - 9, 2..=4, Some(CallSiteStyle::Keyed)),
            _ => {
                let problem = format!("this program cannot write for LLVM {number}");
                return Err(Error::argument(problem, "--for-llvm takes 16 to 23"));
            }
        };
        Ok(Self { number, newest_container, sections, yaml })
    }
}

enum Encoding {
    Indexed { section: u32, host: Option<(Container, Vec<u8>)> },
    Yaml(CallSiteStyle),
}

pub struct HeapTarget {
    encoding: Encoding,
    release: Option<u32>,
    wants_everything: bool,
}

impl HeapTarget {
    pub fn new(options: &ExportOptions) -> Result<Self> {
        let release = options.for_llvm.map(Release::of).transpose()?;
        let is_indexed = options.format == ExportFormat::Indexed;
        let encoding = match is_indexed {
            true => Encoding::Indexed {
                section: section_version(options.memprof_version, release.as_ref())?,
                host: (options.with_instr.as_deref())
                    .map(|path| read_host(path, release.as_ref()))
                    .transpose()?,
            },
            false if options.with_instr.is_some() => {
                return Err(Error::argument(
                    "YAML cannot hold instrumentation counters",
                    "use --with-instr with an indexed output",
                ));
            }
            false => Encoding::Yaml(
                release.map_or(Some(CallSiteStyle::Keyed), |release| release.yaml).ok_or_else(
                    || {
                        Error::argument(
                            "only LLVM 20 and later read YAML",
                            "export with --indexed instead",
                        )
                    },
                )?,
            ),
        };
        Ok(Self {
            encoding,
            release: options.for_llvm,
            wants_everything: options.full_schema || !is_indexed,
        })
    }

    /// Whether the user expects every statistic, and so should hear of any that is left out.
    pub fn wants_everything(&self) -> bool {
        self.wants_everything
    }

    fn has_version_4_data(&self) -> bool {
        matches!(
            self.encoding,
            Encoding::Indexed { section: 4, .. } | Encoding::Yaml(CallSiteStyle::Keyed)
        )
    }

    pub fn wanted(&self) -> Wanted {
        let has_fixed_schema = matches!(self.encoding, Encoding::Indexed { section: 0 | 1, .. });
        let fields = if self.wants_everything || has_fixed_schema {
            FieldSet::ALL
        } else {
            FieldSet::ESSENTIAL
        };
        Wanted { fields, callees: self.has_version_4_data(), allocators: false }
    }

    /// Takes out of `profile` what the file cannot hold, and says so.
    pub fn fit(&self, profile: &mut HeapRecords, warnings: &mut Vec<Warning>) {
        if !self.has_version_4_data() {
            let calls = profile.records.values().flat_map(|record| &record.call_sites);
            let callees: usize = calls.map(|call| call.callees.len()).sum();
            let data = std::mem::take(&mut profile.data_accesses).len();
            for (count, what) in
                [(callees, "callee GUIDs"), (data, "entries of data access profiles")]
            {
                warnings.extend((count > 0).then(|| {
                    Warning::new(
                        format!("this version of the format drops {count} {what}"),
                        "--memprof-version 4, for LLVM 21 and later, keeps them",
                    )
                }));
            }
        }
        if self.release == Some(16) {
            // That compiler divides accesses by the size. Without a size, nothing is cold.
            let needed = FieldSet::of(&[Field::MaxAccessCount, Field::MinSize, Field::MinLifetime]);
            let lacking = profile.mibs.remove_unless(needed, FieldSet::of(&[Field::MinSize]));
            warnings.extend((lacking > 0).then(|| {
                Warning::new(
                    format!("{lacking} contexts lack a statistic that LLVM 16 classifies by, and are exported as not cold, without MinSize"),
                    "export from raw profiles, or from files made with --memprof-full-schema",
                )
            }));
        }
        if let Encoding::Indexed { section, host: Some((container, _)) } = &self.encoding {
            warnings.extend(container.section.map(|_| {
                Warning::new(
                    "the heap profile in the --with-instr file is replaced",
                    "to add to it instead, make that file an input too",
                )
            }));
            warnings.extend((container.version < 12 && *section > 0 && self.release.is_none()).then(|| {
                Warning::new(
                    "the --with-instr file is from LLVM 18 or older, which cannot read this heap profile",
                    "if you compile with that release, add --for-llvm",
                )
            }));
        }
    }

    pub fn write(&self, out: &mut impl Write, profile: &HeapRecords) -> io::Result<()> {
        match &self.encoding {
            Encoding::Yaml(style) => yaml::write(out, profile, *style),
            Encoding::Indexed { section, host: Some((container, bytes)) } => {
                indexed::write_into(out, (container, bytes), profile, *section)
            }
            &Encoding::Indexed { section, host: None } => {
                // The container that the most releases read along with this section.
                let container = if section == 0 { 9 } else { 12 };
                indexed::write(out, profile, Versions { container, section })
            }
        }
    }
}

fn section_version(asked: Option<u32>, release: Option<&Release>) -> Result<u32> {
    match (asked, release) {
        (None, None) => Ok(3),
        (None, Some(release)) => Ok(*release.sections.end()),
        (Some(version @ 5..), _) => Err(Error::argument(
            format!("there is no MemProf version {version} to write"),
            "choose 0 to 4, or let --for-llvm choose",
        )),
        (Some(version), Some(release)) if !release.sections.contains(&version) => {
            Err(Error::argument(
                format!("LLVM {} does not read MemProf version {version}", release.number),
                "leave out --memprof-version, and --for-llvm chooses",
            ))
        }
        (Some(version), _) => Ok(version),
    }
}

fn read_host(path: &Path, release: Option<&Release>) -> Result<(Container, Vec<u8>)> {
    let refuse = |problem: &dyn std::fmt::Display, hint| {
        Error::refused(
            ErrorKind::Profile,
            format!("cannot add to {}: {problem}", path.display()),
            hint,
        )
    };
    const HINT: &str =
        "--with-instr takes what llvm-profdata merge, of LLVM 15 to 23, makes of .profraw files";
    let bytes = Guard::read(path).map_err(|error| Error::read(path, error))?;
    if format::detect(&bytes[..bytes.len().min(8)]) != Ok(Format::IndexedHeap) {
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
        _ => Ok((container, bytes)),
    }
}
