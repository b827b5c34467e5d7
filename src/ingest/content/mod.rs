//! The bytes of one input, from a file, standard input or memory, and decompressed if need be.

mod compression;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::compression::{Compression, Decompressor};
use crate::base::guard::Guard;
use crate::error::{Cause, Error, ErrorKind, Result};
use crate::format::definition::{PrefixState, StartCheck};
use crate::format::error::FormatError;
use crate::format::text::{BUFFER_SIZE, StreamError, is_early_end};
use crate::format::{self, DETECTION_WINDOW, Format, MAX_BYTES};

/// An open input, positioned at the start of its decompressed content.
pub struct Content {
    path: PathBuf,
    /// The first bytes, from which the format is detected.
    head: Vec<u8>,
    rest: Box<dyn Read>,
    is_compressed: bool,
    /// Whether a compressed stream ended early within the head.
    is_truncated: bool,
    file: Option<Arc<File>>,
    size_on_disk: u64,
    /// The size after decompression, or 0 if no header gives it.
    declared_size: u64,
}

fn size_of(file: Option<&File>) -> u64 {
    file.and_then(|file| file.metadata().ok()).map_or(0, |metadata| metadata.len())
}

/// pprof's files are gzipped to begin with, and an archive may compress them once more.
const MAX_LAYERS: usize = 2;
/// A stream is first validated after this many bytes, and then each time that its size has
/// quadrupled.
const FIRST_STEP: u64 = 1 << 20;

impl Content {
    pub fn open(path: &Path) -> Result<Self> {
        let file = if path == Path::new("-") {
            None
        } else {
            Some(Arc::new(Guard::open(path).map_err(|error| Error::read(path, error))?))
        };
        let rest: Box<dyn Read> = match &file {
            Some(file) => Box::new(Arc::clone(file)),
            None => Box::new(io::stdin()),
        };
        Self::new(path, rest, file)
    }

    /// `name` is what messages call it.
    pub fn of_bytes(name: &Path, bytes: Vec<u8>) -> Result<Self> {
        Self::new(name, Box::new(io::Cursor::new(bytes)), None)
    }

    fn new(path: &Path, rest: Box<dyn Read>, file: Option<Arc<File>>) -> Result<Self> {
        let mut content = Self {
            path: path.to_owned(),
            head: Vec::new(),
            rest,
            is_compressed: false,
            is_truncated: false,
            size_on_disk: size_of(file.as_deref()),
            file,
            declared_size: 0,
        };
        content.fill_head()?;
        for _ in 0..MAX_LAYERS {
            if let Some(compression) = Compression::of(&content.head) {
                content = content.decompressed(compression)?;
            }
        }
        Ok(content)
    }

    fn decompressed(mut self, compression: Compression) -> Result<Self> {
        if let Ok(Some(size)) = zstd::zstd_safe::get_frame_content_size(&self.head) {
            self.declared_size = size;
        }
        let compressed = io::Cursor::new(std::mem::take(&mut self.head)).chain(self.rest);
        self.rest =
            Box::new(Decompressor::new(compression, compressed).map_err(Cause::Decompress)?);
        self.is_compressed = true;
        self.fill_head()?;
        Ok(self)
    }

    fn fill_head(&mut self) -> Result<()> {
        match self.rest.by_ref().take(DETECTION_WINDOW as u64).read_to_end(&mut self.head) {
            Ok(_) => {}
            // The reader of the format meets this error again, and decides what to keep.
            Err(error) if is_early_end(&error) && !self.head.is_empty() => self.is_truncated = true,
            Err(error) => return Err(self.failure(error)),
        }
        Ok(())
    }

    fn failure(&self, error: io::Error) -> Error {
        let is_from_system =
            error.raw_os_error().is_some() || error.kind() == io::ErrorKind::OutOfMemory;
        if self.is_compressed && !is_from_system {
            Cause::Decompress(error).into()
        } else {
            Error::read(&self.path, error)
        }
    }

    /// A text that was cut short can still be valid, so only its size shows the loss.
    fn check_size(&self) -> Result<()> {
        if size_of(self.file.as_deref()) < self.size_on_disk {
            return Err(Error::refused(
                ErrorKind::Io,
                format!("{} shrank while it was read", self.path.display()),
                "wait until whatever writes it has finished, and ingest it again",
            ));
        }
        Ok(())
    }

    pub fn format(&self, declared: Option<Format>) -> std::result::Result<Format, FormatError> {
        match declared {
            Some(declared) => format::confirm(&self.head, declared),
            None => format::detect(&self.head),
        }
    }

    /// Whether it is a compressed file with no content, such as a rotated log.
    pub fn is_empty_archive(&self) -> bool {
        self.is_compressed && self.head.is_empty()
    }

    /// The error for content whose format is unknown. If the stream was truncated, that is reported
    /// instead.
    pub fn refusal(mut self, error: FormatError) -> Error {
        if self.is_truncated
            && let Err(early_end) = self.rest.read(&mut [0])
        {
            return self.failure(early_end);
        }
        error.into()
    }

    /// Reads all of the content. It is not memory-mapped, since a mapped file that shrinks would
    /// crash the process.
    pub fn into_bytes(mut self, check_start: StartCheck) -> Result<Vec<u8>> {
        const WHAT: &str = "the size of the profile in bytes";
        FormatError::check_limit(WHAT, self.size_on_disk.max(self.declared_size), MAX_BYTES)?;
        let mut bytes = std::mem::take(&mut self.head);
        bytes
            .try_reserve(self.size_on_disk as usize)
            .map_err(|error| self.failure(error.into()))?;
        // Only an uncompressed file has a known size. Other streams are validated as they grow, so
        // that garbage does not fill the memory.
        let is_plain_file = self.is_repeatable() && !self.is_compressed;
        let mut step = if is_plain_file { MAX_BYTES + 1 } else { FIRST_STEP };
        let mut complete_at = None;
        loop {
            let read = self.rest.by_ref().take(step).read_to_end(&mut bytes);
            self.check_size()?;
            let has_ended = (read.map_err(|error| self.failure(error))? as u64) < step;
            FormatError::check_limit(WHAT, bytes.len() as u64, MAX_BYTES)?;
            if has_ended {
                return Ok(bytes);
            }
            // Some padding may follow a complete profile, but not a whole further step.
            if let Some(length) = complete_at {
                let problem = "the profile has ended, but the stream goes on and on";
                return Err(FormatError::damaged(length, problem).into());
            }
            match check_start(&bytes) {
                Ok(PrefixState::Complete) => complete_at = Some(bytes.len()),
                Err(error) if !error.wants_more_than(bytes.len()) => return Err(error.into()),
                _ => {}
            }
            step = (3 * bytes.len() as u64).min(MAX_BYTES + 1 - bytes.len() as u64);
        }
    }

    /// Whether opening the path again gives the same content, as a pipe would not.
    pub fn is_repeatable(&self) -> bool {
        self.size_on_disk > 0
    }

    /// Lets `parse` read all of it, and returns the content's digest as well.
    pub fn stream<T>(
        mut self,
        parse: impl FnOnce(&mut dyn Read) -> std::result::Result<T, StreamError>,
    ) -> Result<(String, T)> {
        let source = self.head.as_slice().chain(&mut self.rest);
        let mut hashing = Hashing { source, hasher: blake3::Hasher::new() };
        let parsed = parse(&mut hashing);
        let digest = hashing.hasher.finalize().to_string();
        self.check_size()?;
        match parsed {
            Ok(parsed) => Ok((digest, parsed)),
            Err(StreamError::Io(error)) => Err(self.failure(error)),
            Err(StreamError::Format(error)) => Err(error.into()),
        }
    }

    /// The digest of the content. Returns `None` for a truncated compressed stream, since only the
    /// format's reader can decide whether to accept that.
    pub fn digest(self) -> Result<Option<String>> {
        let (digest, is_whole) = self.stream(|source| {
            match io::copy(&mut io::BufReader::with_capacity(BUFFER_SIZE, source), &mut io::sink())
            {
                Ok(_) => Ok(true),
                Err(error) if is_early_end(&error) => Ok(false),
                Err(error) => Err(StreamError::Io(error)),
            }
        })?;
        Ok(is_whole.then_some(digest))
    }
}

struct Hashing<R> {
    source: R,
    hasher: blake3::Hasher,
}

impl<R: Read> Read for Hashing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let size = self.source.read(buffer)?;
        self.hasher.update(&buffer[..size]);
        Ok(size)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_shrinks_is_an_error() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, vec![b'x'; 3 * DETECTION_WINDOW]).unwrap();
        let whole = Content::open(file.path()).unwrap();
        let streamed = Content::open(file.path()).unwrap();
        file.as_file().set_len(2 * DETECTION_WINDOW as u64).unwrap();
        for error in [
            whole.into_bytes(|_| Ok(PrefixState::Open)).unwrap_err(),
            streamed.digest().unwrap_err(),
        ] {
            assert!(error.to_string().ends_with("shrank while it was read"), "{error}");
        }
    }
}
