//! The table of the formats that can be ingested, and how a file's format is told.

use std::fmt;
use std::io::Read;
use std::str::FromStr;

use super::definition::{Evidence, FormatDefinition, Parsed, ReadMethod, Recognition};
use super::error::FormatError;
use super::text::StreamError;
use super::{sample, text};
use crate::error::Error;

/// In the order of `--help`. Of two that fit a file equally well, the earlier is taken.
const FORMATS: &[&FormatDefinition] = &[
    &super::memprof::raw::FORMAT,
    &super::indexed::FORMAT,
    &super::memprof::yaml::FORMAT,
    &super::recorder::FORMAT,
    &super::heaptrack::FORMAT,
    &super::dhat::FORMAT,
    &super::text_dumps::jemalloc::FORMAT,
    &super::text_dumps::go::FORMAT,
    &super::text_dumps::gperftools::FORMAT,
    &super::text_dumps::gperftools_cpu::FORMAT,
    &super::pprof::FORMAT,
    &sample::TEXT_FORMAT,
    &sample::RAW_FORMAT,
    &sample::EXTENSIBLE_FORMAT,
    &super::perf::DATA_FORMAT,
    &super::perf::SCRIPT_FORMAT,
    &super::folded::FORMAT,
    &super::counter::raw::FORMAT,
    &super::counter::text::FORMAT,
];

/// How many leading bytes [`detect`] wants.
pub const DETECTION_WINDOW: usize = 256 * 1024;

/// A format that profiles are read from. It parses from its name, such as `yaml`.
#[derive(Clone, Copy)]
pub struct Format(&'static FormatDefinition);

impl Format {
    /// Every format that can be read.
    pub fn all() -> impl Iterator<Item = Self> {
        FORMATS.iter().copied().map(Self)
    }

    /// Its name, as `--input-format` takes it.
    pub fn name(self) -> &'static str {
        self.0.name
    }

    /// What it is, in a few words.
    pub fn description(self) -> &'static str {
        self.0.description
    }

    /// Completes the message "this is ...".
    #[cfg(feature = "cli")]
    pub(crate) fn title(self) -> &'static str {
        self.0.title
    }

    /// Reads a whole file, or says what is wrong with it. `None` for a format that needs binaries.
    pub(crate) fn parse(self, bytes: Vec<u8>) -> Option<Result<Parsed, String>> {
        Some(match self.reader() {
            ReadMethod::Whole { read, .. } => read(bytes).map_err(|error| error.to_string()),
            ReadMethod::Stream { read, .. } => read(&mut &bytes[..]).map_err(|error| match error {
                StreamError::Io(error) => error.to_string(),
                StreamError::Format(error) => error.to_string(),
            }),
            ReadMethod::Unwinding(_) => return None,
        })
    }

    pub(crate) fn reader(self) -> ReadMethod {
        self.0.reader
    }

    fn needs_magic(self) -> bool {
        matches!(self.0.recognition, Recognition::Magic(_))
    }

    fn fits_binary(self, head: &[u8]) -> bool {
        match self.0.recognition {
            Recognition::Magic(magic) => begins(head, magic),
            Recognition::Structure(test) => test(head),
            Recognition::Text(_) => false,
        }
    }

    fn has_evidence(self, lines: &[&str], wanted: Evidence) -> bool {
        let Recognition::Text(tests) = self.0.recognition else { return false };
        tests.iter().any(|(evidence, test)| *evidence == wanted && test(lines))
    }
}

impl PartialEq for Format {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for Format {}

impl fmt::Debug for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::all().find(|format| format.name() == name).ok_or_else(|| {
            let names: Vec<&str> = Self::all().map(Self::name).collect();
            let hint = format!("name one of {}", names.join(", "));
            Error::argument(format!("there is no input format `{name}`"), hint)
        })
    }
}

/// Tells a profile's format from its first bytes, and names the usual mistakes.
pub fn detect(head: &[u8]) -> Result<Format, FormatError> {
    match detect_binary(head)? {
        Some(format) => Ok(format),
        None => detect_text(head),
    }
}

/// Accepts the format that the user has declared, unless the file's magic number contradicts it.
pub fn confirm(head: &[u8], declared: Format) -> Result<Format, FormatError> {
    let found = match detect_binary(head)? {
        Some(format) => format,
        None if !declared.needs_magic() => declared,
        None => detect_text(head)?,
    };
    if found != declared {
        let declared = declared.0.title;
        return Err(FormatError::NotAsDeclared { found: found.0.title, declared });
    }
    Ok(declared)
}

/// A file that ends within the magic number counts too, so that it is reported as cut short.
fn begins(head: &[u8], magic: &[u8]) -> bool {
    head.starts_with(magic) || magic.starts_with(head)
}

/// Gives `None` for a file in no binary format that we know.
fn detect_binary(head: &[u8]) -> Result<Option<Format>, FormatError> {
    if head.is_empty() {
        return Err(FormatError::Empty);
    }
    if let Some(format) = Format::all().find(|format| format.fits_binary(head)) {
        return Ok(Some(format));
    }
    match mistake_in_binary(head) {
        Some(mistake) => Err(mistake),
        None => Ok(None),
    }
}

fn detect_text(head: &[u8]) -> Result<Format, FormatError> {
    let mut decoded = Vec::new();
    text::decoder(head).read_to_end(&mut decoded).map_err(|_| FormatError::Unrecognized)?;
    let text = String::from_utf8_lossy(&decoded);
    let mut lines: Vec<&str> = text.split(['\n', '\r']).collect();
    if head.len() == DETECTION_WINDOW && lines.len() > 1 {
        // The window ends somewhere in this line.
        lines.pop();
    }
    for evidence in Evidence::STRONGEST_FIRST {
        if let Some(format) = Format::all().find(|format| format.has_evidence(&lines, evidence)) {
            return Ok(format);
        }
        if let Some(mistake) = mistake_in_text(&lines, evidence) {
            return Err(mistake);
        }
    }
    Err(FormatError::Unrecognized)
}

/// The error for a binary file that people take for a profile, which says what it really is.
fn mistake_in_binary(head: &[u8]) -> Option<FormatError> {
    if let Some(error) = sample::unknown_form(head) {
        return Some(error);
    }
    if head.starts_with(b"PAR1\x15") {
        return Some(FormatError::Parquet);
    }
    if head.starts_with(b"\x7fELF") {
        return Some(FormatError::Executable);
    }
    None
}

/// Likewise for a text. It is asked after no format has matched by this kind of evidence.
fn mistake_in_text(lines: &[&str], evidence: Evidence) -> Option<FormatError> {
    let has =
        |marks: &[&str]| lines.iter().any(|line| marks.iter().any(|mark| line.starts_with(mark)));
    match evidence {
        Evidence::Opening if text::content(lines).next()?.trim_end() == "MemprofProfile:" => {
            Some(FormatError::RawListing)
        }
        Evidence::Layout if has(&["Recorded MIBs", "Memory allocation stack id", "MIB:"]) => {
            Some(FormatError::TextDump)
        }
        Evidence::Resemblance if has(&["MemprofProfile:"]) => Some(FormatError::RawListing),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_name_and_magic_number_leads_to_its_own_format() {
        for format in Format::all() {
            let parsed: Format = format.name().parse().unwrap();
            assert_eq!(parsed.description(), format.description());
            if let Recognition::Magic(magic) = format.0.recognition {
                assert_eq!(detect(magic), Ok(format));
            }
        }
    }

    #[test]
    fn an_unknown_name_gets_the_known_ones() {
        let error = "yml".parse::<Format>().unwrap_err();
        assert_eq!(error.to_string(), "there is no input format `yml`");
        assert!(error.hint().contains(", yaml, "));
    }
}
