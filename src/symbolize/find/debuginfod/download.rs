//! One attempt to copy a file from a server, within the limits of size and time.

use std::io::{self, Read, Write};
use std::sync::mpsc::{self, SyncSender};
use std::time::{Duration, Instant};

use super::http;
use super::settings::{Place, Settings};
use crate::base::guard::Guard;

/// The time-out applies to each piece of this size, so that it suits files of any size.
const PIECE_BYTES: u64 = 100 * 1024;
/// How many pieces the reading thread may be ahead of the writer.
const QUEUED_PIECES: usize = 4;

/// Why a download failed. In a message, its text follows the server's name.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("answered 404")]
    Unknown,
    #[error("has a file of more than {0} bytes (DEBUGINFOD_MAXSIZE)")]
    TooLarge(u64),
    #[error("took more than {} s (DEBUGINFOD_MAXTIME)", .0.as_secs_f64())]
    TooSlow(Duration),
    #[error("timed out after {} s (DEBUGINFOD_TIMEOUT)", .0.as_secs_f64())]
    Silent(Duration),
    #[error("needs the cache, which cannot be written: {0}")]
    Cache(io::Error),
    #[error("was not asked, since no thread could be started: {0}")]
    NoThread(io::Error),
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Interrupted(String),
    #[error("{0}")]
    Unreachable(String),
    #[error("{0}")]
    Unusable(String),
}

impl Failure {
    /// Whether another attempt is worth making.
    pub fn may_pass(&self) -> bool {
        matches!(self, Self::Interrupted(_) | Self::Unreachable(_))
    }

    /// Whether asking for other files is futile too.
    pub fn ends_server(&self) -> bool {
        matches!(self, Self::Silent(_) | Self::Unreachable(_) | Self::Unusable(_))
    }
}

pub struct Source {
    pub bytes: Box<dyn Read>,
    /// What the server announced.
    pub size: Option<u64>,
}

/// The last piece of a file is empty.
type Piece = Result<Vec<u8>, Failure>;

pub fn copy(
    place: Place,
    path: String,
    settings: &Settings,
    file: &mut impl Write,
) -> Result<(), Failure> {
    let started = Instant::now();
    let (sender, pieces) = mpsc::sync_channel(QUEUED_PIECES);
    let readers_settings = settings.clone();
    // With a thread to read, one time-out covers resolving, connecting, silence and a trickle.
    let read = move || {
        let source = open(place, &path, &readers_settings);
        let outcome = source.and_then(|source| send(source, readers_settings.max_size, &sender));
        sender.send(outcome.map(|()| Vec::new())).ok();
    };
    std::thread::Builder::new().spawn(read).map_err(Failure::NoThread)?;
    loop {
        let time_left = settings.max_time.saturating_sub(started.elapsed());
        match pieces.recv_timeout(time_left.min(settings.timeout)) {
            Ok(Ok(piece)) if piece.is_empty() => return Ok(()),
            Ok(piece) if !time_left.is_zero() => file.write_all(&piece?).map_err(Failure::Cache)?,
            Err(_) if time_left > settings.timeout => {
                return Err(Failure::Silent(settings.timeout));
            }
            _ => return Err(Failure::TooSlow(settings.max_time)),
        }
    }
}

fn open(place: Place, path: &str, settings: &Settings) -> Result<Source, Failure> {
    match place {
        Place::Web(mut url) => {
            url.path = format!("{}/{path}", url.path);
            http::open(&url, settings)
        }
        Place::Folder(folder) => match Guard::open(folder.join(path)) {
            Ok(file) => Ok(Source { bytes: Box::new(file), size: None }),
            Err(error) if error.kind() == io::ErrorKind::NotFound && folder.is_dir() => {
                Err(Failure::Unknown)
            }
            Err(error) => Err(Failure::Refused(format!("cannot be read: {error}"))),
        },
    }
}

fn send(mut source: Source, max_size: u64, sender: &SyncSender<Piece>) -> Result<(), Failure> {
    if source.size.is_some_and(|size| size > max_size) {
        return Err(Failure::TooLarge(max_size));
    }
    let mut received = 0;
    loop {
        let mut piece = Vec::new();
        let outcome = source.bytes.by_ref().take(PIECE_BYTES).read_to_end(&mut piece);
        received += piece.len() as u64;
        if received > max_size {
            return Err(Failure::TooLarge(max_size));
        }
        let is_short = piece.is_empty() && source.size.is_some_and(|size| received < size);
        if outcome.is_err() || is_short {
            let of_size = source.size.map_or(String::new(), |size| format!(" of {size}"));
            return Err(Failure::Interrupted(format!("stopped after {received}{of_size} bytes")));
        }
        if piece.is_empty() || sender.send(Ok(piece)).is_err() {
            return Ok(());
        }
    }
}
