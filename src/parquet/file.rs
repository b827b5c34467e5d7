//! One Parquet file of a folder, in memory.

use std::fmt::Display;
use std::io;
use std::path::PathBuf;

use bytes::Bytes;

use super::checksum::{self, ChecksumStatus};
use crate::error::{Error, Result};
use crate::format::parquet::{ParquetColumn, ParquetReader, ParquetTable, ParquetWriter};

#[derive(Debug)]
pub struct ParquetFile {
    path: PathBuf,
    bytes: Bytes,
    pub has_checksum: bool,
}

impl ParquetFile {
    /// Fails if the file has a checksum that its bytes do not give.
    pub fn new(path: PathBuf, bytes: Vec<u8>) -> Result<Self> {
        let status = checksum::check(&bytes);
        if status == ChecksumStatus::Invalid {
            return Err(super::damaged(&path, "it is damaged: its bytes do not give its checksum"));
        }
        Ok(Self { path, bytes: bytes.into(), has_checksum: status == ChecksumStatus::Valid })
    }

    pub fn damaged(&self, problem: impl Display) -> Error {
        super::damaged(&self.path, problem)
    }

    pub fn check_has_checksum(&self) -> Result<()> {
        if self.has_checksum { Ok(()) } else { Err(self.damaged("it lacks the checksum")) }
    }

    pub fn with_reader<T>(
        &self,
        columns: &[ParquetColumn<'_>],
        read: impl FnOnce(ParquetReader<Bytes>) -> parquet::errors::Result<T>,
    ) -> Result<T> {
        // The Parquet library panics on some damaged files. Catching that is safe, since the reader
        // is not used afterwards.
        let read = || read(ParquetReader::new(self.bytes.clone(), columns)?);
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(read))
            .map_err(|_| self.damaged("it is damaged"))?
            .map_err(|error| self.damaged(error))
    }

    pub fn read_all(&self, columns: &[ParquetColumn<'_>]) -> Result<ParquetTable> {
        self.with_reader(columns, |reader| reader.read(reader.groups()))
    }
}

/// The file's bytes, with their checksum.
pub fn finish(writer: ParquetWriter<Vec<u8>>) -> io::Result<Vec<u8>> {
    checksum::added_to(&writer.finish()?).ok_or_else(|| io::Error::other("the table got no footer"))
}

pub fn encode(columns: &[ParquetColumn<'_>], table: &ParquetTable) -> io::Result<Vec<u8>> {
    let mut writer = ParquetWriter::new(Vec::new(), columns)?;
    writer.append(table, &Vec::from_iter(0..table.rows()), None)?;
    finish(writer)
}
