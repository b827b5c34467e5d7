//! One attempt to copy a file from a server, within the limits of size and time.

use std::io::{self, Write};
use std::sync::mpsc::{self, SyncSender};
use std::time::Instant;

use percent_encoding::percent_decode_str;
use url::Url;

use super::failure::DownloadError;
use super::settings::{ServerLocation, Settings};
use crate::base::guard::Guard;
use crate::base::http::Request;
use crate::base::http::download::Download;

/// The time-out applies to each piece of this size, so that it suits files of any size.
const PIECE_BYTES: u64 = 100 * 1024;
/// How many pieces the reading thread may be ahead of the writer.
const QUEUED_PIECES: usize = 4;

/// The last piece of a file is empty.
type Piece = Result<Vec<u8>, DownloadError>;

/// `path` follows the server's URL, and is percent-encoded.
pub fn copy(
    place: ServerLocation,
    path: String,
    settings: &Settings,
    file: &mut impl Write,
) -> Result<(), DownloadError> {
    let started = Instant::now();
    let (sender, pieces) = mpsc::sync_channel(QUEUED_PIECES);
    let readers_settings = settings.clone();
    // With a thread to read, one time-out covers resolving, connecting, a
    // server that sends nothing, and one that sends too slowly.
    let read = move || {
        let content = open(place, &path, &readers_settings);
        let outcome = content.and_then(|content| send(content, &sender));
        sender.send(outcome.map(|()| Vec::new())).ok();
    };
    std::thread::Builder::new().spawn(read).map_err(DownloadError::NoThread)?;
    loop {
        let time_left = settings.max_time.saturating_sub(started.elapsed());
        match pieces.recv_timeout(time_left.min(settings.timeout)) {
            Ok(Ok(piece)) if piece.is_empty() => return Ok(()),
            Ok(piece) if !time_left.is_zero() => {
                file.write_all(&piece?).map_err(DownloadError::Cache)?
            }
            Err(_) if time_left > settings.timeout => {
                return Err(DownloadError::TimedOut(settings.timeout));
            }
            _ => return Err(DownloadError::TooSlow(settings.max_time)),
        }
    }
}

fn open(place: ServerLocation, path: &str, settings: &Settings) -> Result<Download, DownloadError> {
    match place {
        ServerLocation::Web(mut url) => {
            url.set_path(&format!("{}/{path}", url.path().trim_end_matches('/')));
            ask(&url, settings)
        }
        ServerLocation::Folder(folder) => {
            match Guard::open(folder.join(&*percent_decode_str(path).decode_utf8_lossy())) {
                Ok(file) => Ok(Download::new(file, None, settings.max_size)),
                Err(error) if error.kind() == io::ErrorKind::NotFound && folder.is_dir() => {
                    Err(DownloadError::NotFound)
                }
                Err(error) => Err(DownloadError::Refused(format!("cannot be read: {error}"))),
            }
        }
    }
}

fn ask(url: &Url, settings: &Settings) -> Result<Download, DownloadError> {
    let mut request = Request { secret_headers: settings.headers.clone(), ..Request::default() };
    request.headers.insert("x-debuginfod-maxsize", settings.max_size.into());
    let response = request.get(url)?;
    match response.status().as_u16() {
        200 => {}
        404 => return Err(DownloadError::NotFound),
        // A server's answer to `X-DEBUGINFOD-MAXSIZE`.
        406 => return Err(DownloadError::TooLarge(settings.max_size)),
        code @ 500.. => return Err(DownloadError::Interrupted(format!("answered {code}"))),
        code => return Err(DownloadError::Refused(format!("answered {code}"))),
    }
    let announced = response.headers().get("X-DEBUGINFOD-SIZE");
    let announced = announced.and_then(|size| size.to_str().ok()?.parse().ok());
    let body = response.into_body();
    let size = body.content_length().or(announced);
    Ok(Download::new(body.into_reader(), size, settings.max_size))
}

fn send(mut content: Download, sender: &SyncSender<Piece>) -> Result<(), DownloadError> {
    loop {
        let piece = content.read(PIECE_BYTES)?;
        if piece.is_empty() || sender.send(Ok(piece)).is_err() {
            return Ok(());
        }
    }
}
