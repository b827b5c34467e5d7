//! Where profiles come from: files, folders and standard input, compressed or not.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use walkdir::WalkDir;

use crate::base::guard::Guard;
use crate::error::{Cause, Error, ErrorKind, Result};
use crate::format::error::FormatError;
use crate::format::text::StreamError;
use crate::format::{self, DETECTION_WINDOW, Format, MAX_BYTES};
use crate::parquet;

#[derive(Debug)]
pub struct Input {
    /// `-` is standard input.
    pub path: PathBuf,
    /// Which of the caller's paths it is, or lies below.
    pub argument: usize,
    /// A file that was not named itself may be something other than a profile.
    pub is_in_folder: bool,
    /// Found while listing a folder, and reported in the input's turn.
    pub problem: Option<Error>,
    /// Whether it is the folder of one run in a Parquet folder.
    pub is_parquet: bool,
    /// What the user says that it is.
    pub format: Option<Format>,
}

/// Replaces each folder by the files below it, sorted by name, without hidden ones.
pub fn expand(paths: &[PathBuf], format: Option<Format>) -> Vec<Input> {
    let mut inputs = Vec::new();
    for (argument, path) in paths.iter().enumerate() {
        let plain = |path: &Path, is_in_folder| Input {
            argument,
            path: path.to_owned(),
            is_in_folder,
            problem: None,
            is_parquet: false,
            format,
        };
        let failed = |path: &Path, problem| Input { problem: Some(problem), ..plain(path, true) };
        if path == Path::new("-") || !path.is_dir() {
            inputs.push(plain(path, false));
            continue;
        }
        let first = inputs.len();
        let walk =
            WalkDir::new(path).follow_links(true).sort_by(|a, b| a.file_name().cmp(b.file_name()));
        let mut walk = walk.into_iter().filter_entry(|entry| {
            entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
        });
        while let Some(entry) = walk.next() {
            match entry {
                Ok(entry) if entry.file_type().is_dir() && parquet::is_folder(entry.path()) => {
                    walk.skip_current_dir();
                    match parquet::list(entry.path()) {
                        Ok(runs) => inputs.extend(
                            runs.iter()
                                .map(|run| Input { is_parquet: true, ..plain(&run.0, true) }),
                        ),
                        Err(problem) => inputs.push(failed(entry.path(), problem)),
                    }
                }
                Ok(entry) if entry.file_type().is_file() => inputs.push(plain(entry.path(), true)),
                Ok(_) => {}
                Err(error) => {
                    let path = error.path().unwrap_or(path).to_owned();
                    inputs.push(failed(&path, Error::read(&path, error.into())));
                }
            }
        }
        if inputs.len() == first {
            inputs.push(failed(
                path,
                Error::argument("the folder has no files", "name a folder that holds profiles"),
            ));
        }
    }
    inputs
}

/// An open input, positioned at the start of its decompressed content.
pub struct Content {
    path: PathBuf,
    head: Vec<u8>,
    rest: Box<dyn Read>,
    is_compressed: bool,
    file: Option<Arc<File>>,
    size_on_disk: u64,
    /// Decompressed, if the header says so.
    declared_size: u64,
}

fn size_of(file: Option<&File>) -> u64 {
    file.and_then(|file| file.metadata().ok()).map_or(0, |metadata| metadata.len())
}

impl Content {
    pub fn open(path: &Path) -> Result<Self> {
        let (rest, file): (Box<dyn Read>, _) = if path == Path::new("-") {
            (Box::new(io::stdin()), None)
        } else {
            let file = Arc::new(Guard::open(path).map_err(|error| Error::read(path, error))?);
            (Box::new(Arc::clone(&file)), Some(file))
        };
        let size_on_disk = size_of(file.as_deref());
        let mut content = Self {
            path: path.to_owned(),
            head: Vec::new(),
            rest,
            is_compressed: false,
            file,
            size_on_disk,
            declared_size: 0,
        };
        content.fill_head()?;
        // The second form is a skippable frame, with which parallel compressors begin.
        if matches!(
            content.head[..],
            [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..]
        ) {
            content.declared_size =
                zstd::zstd_safe::get_frame_content_size(&content.head).ok().flatten().unwrap_or(0);
            let compressed = io::Cursor::new(std::mem::take(&mut content.head)).chain(content.rest);
            content.rest = Box::new(zstd::Decoder::new(compressed).map_err(Cause::Decompress)?);
            content.is_compressed = true;
            content.fill_head()?;
        }
        Ok(content)
    }

    fn fill_head(&mut self) -> Result<()> {
        let read = self.rest.by_ref().take(DETECTION_WINDOW as u64).read_to_end(&mut self.head);
        read.map(drop).map_err(|error| self.failure(error))
    }

    fn failure(&self, error: io::Error) -> Error {
        match self.is_compressed
            && error.raw_os_error().is_none()
            && error.kind() != io::ErrorKind::OutOfMemory
        {
            true => Cause::Decompress(error).into(),
            false => Error::read(&self.path, error),
        }
    }

    /// The rest of a text can be valid too, so its size is what tells.
    fn check_size(&self) -> Result<()> {
        match size_of(self.file.as_deref()) < self.size_on_disk {
            true => Err(Error::refused(
                ErrorKind::Io,
                format!("{} shrank while it was read", self.path.display()),
                "wait until whatever writes it has finished, and ingest it again",
            )),
            false => Ok(()),
        }
    }

    pub fn format(&self, declared: Option<Format>) -> std::result::Result<Format, FormatError> {
        match declared {
            Some(declared) => format::confirm(&self.head, declared),
            None => format::detect(&self.head),
        }
    }

    /// Reads rather than maps, so that a file which shrinks meanwhile is an error and no crash.
    pub fn into_bytes(mut self) -> Result<Vec<u8>> {
        const WHAT: &str = "the size of the profile in bytes";
        FormatError::check_limit(WHAT, self.size_on_disk.max(self.declared_size), MAX_BYTES)?;
        let mut bytes = std::mem::take(&mut self.head);
        bytes
            .try_reserve(self.size_on_disk as usize)
            .map_err(|error| self.failure(error.into()))?;
        let read = self.rest.by_ref().take(MAX_BYTES).read_to_end(&mut bytes);
        self.check_size()?;
        read.map_err(|error| self.failure(error))?;
        FormatError::check_limit(WHAT, bytes.len() as u64, MAX_BYTES)?;
        Ok(bytes)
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

    pub fn digest(self) -> Result<String> {
        let drain = |source: &mut dyn Read| {
            io::copy(&mut io::BufReader::with_capacity(1 << 16, source), &mut io::sink())
        };
        Ok(self.stream(|source| drain(source).map_err(StreamError::Io))?.0)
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
        let [whole, streamed] = [(); 2].map(|()| Content::open(file.path()).unwrap());
        file.as_file().set_len(2 * DETECTION_WINDOW as u64).unwrap();
        for error in [whole.into_bytes().unwrap_err(), streamed.digest().unwrap_err()] {
            assert!(error.to_string().ends_with("shrank while it was read"), "{error}");
        }
    }
}
