//! A client of debuginfod servers. It shares its settings and cache with gdb and elfutils.

use std::env;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use ureq::tls::{RootCerts, TlsConfig};

use super::elf::ElfFile;
use super::module::Miss;
use crate::error::{Error, Result};
use crate::model::ids::BuildId;

const DEFAULT_TIMEOUT_SECONDS: u64 = 90;
/// The time-out is for each this many bytes, so that it suits files of any size.
const PROGRESS_BYTES: u64 = 100 * 1024;
const MAX_BYTES: u64 = 16 << 30;

pub struct Debuginfod {
    /// A server that has failed is not asked again, so that a batch waits for it only once.
    urls: Vec<String>,
    cache: PathBuf,
    timeout: Duration,
}

impl Debuginfod {
    /// `None` unless `DEBUGINFOD_URLS` names a server.
    pub fn from_environment() -> Result<Option<Self>> {
        let urls = env::var("DEBUGINFOD_URLS").unwrap_or_default();
        let urls: Vec<String> = urls.split_whitespace().map(full_url).collect();
        if urls.is_empty() {
            return Ok(None);
        }
        let seconds = match env::var("DEBUGINFOD_TIMEOUT").unwrap_or_default().trim() {
            "" => DEFAULT_TIMEOUT_SECONDS,
            text => text.parse::<i64>().map(|seconds| seconds as u64).map_err(|_| {
                Error::argument(format!("DEBUGINFOD_TIMEOUT is `{text}`"), "give whole seconds")
            })?,
        };
        // As in elfutils, zero or less means to wait for ever.
        let timeout = if seconds == 0 { Duration::MAX } else { Duration::from_secs(seconds) };
        Ok(Some(Self { urls, cache: cache_folder(), timeout }))
    }

    /// The debug file with this build id. Nothing else ever enters the cache.
    pub fn fetch(&mut self, id: &BuildId, misses: &mut Vec<Miss>) -> Option<ElfFile> {
        let path = self.cache.join(id.to_string()).join("debuginfo");
        let cached = || ElfFile::open(&path).ok().filter(|file| file.is(id));
        for server in self.urls.clone() {
            if let Some(file) = cached() {
                return Some(file);
            }
            match self.download(&server, id, &path) {
                Ok(()) => {}
                Err(Failure::Unknown) => {
                    misses.push(Miss::Absent(format!("debuginfod at {server} answered 404")));
                }
                Err(Failure::Fault(problem)) => {
                    misses.push(Miss::Fault(format!("debuginfod at {server} {problem}")));
                }
                Err(Failure::Down(problem)) => {
                    misses.push(Miss::Fault(format!("debuginfod at {server} {problem}")));
                    self.urls.retain(|other| *other != server);
                }
            }
        }
        cached()
    }

    fn download(
        &self,
        server: &str,
        id: &BuildId,
        path: &Path,
    ) -> std::result::Result<(), Failure> {
        let uncached = |error: io::Error| {
            Failure::Fault(format!("needs the cache {}: {error}", self.cache.display()))
        };
        std::fs::create_dir_all(&self.cache).map_err(uncached)?;
        let mut temporary = tempfile::NamedTempFile::new_in(&self.cache).map_err(uncached)?;
        let pieces = request(format!("{server}/buildid/{id}/debuginfo"));
        for _ in 0..MAX_BYTES / PROGRESS_BYTES {
            let piece = pieces.recv_timeout(self.timeout).map_err(|_| {
                let seconds = self.timeout.as_secs();
                Failure::Down(format!("timed out after {seconds} s (DEBUGINFOD_TIMEOUT)"))
            })?;
            match piece {
                Ok(bytes) if bytes.is_empty() => break,
                Ok(bytes) => temporary.write_all(&bytes).map_err(uncached)?,
                Err(ureq::Error::StatusCode(404)) => return Err(Failure::Unknown),
                Err(ureq::Error::StatusCode(code)) => {
                    return Err(Failure::Fault(format!("answered {code}")));
                }
                Err(error) => return Err(Failure::Down(format!("failed: {error}"))),
            }
        }
        let sent = ElfFile::open(temporary.path())
            .map_err(|_| Failure::Fault("sent something that is not a whole ELF file".into()))?;
        if !sent.is(id) {
            let found = sent.build_id.map_or("none".to_owned(), |id| id.to_string());
            return Err(Failure::Fault(format!("sent a file of another build id, {found}")));
        }
        std::fs::create_dir_all(path.parent().unwrap_or(path)).map_err(uncached)?;
        temporary.persist(path).map(drop).map_err(|failure| uncached(failure.error))
    }
}

enum Failure {
    /// The server does not have the file.
    Unknown,
    Fault(String),
    Down(String),
}

/// The body in pieces, of which the last is empty. It is read on a thread of its own, so that
/// one time-out covers resolving, connecting, a silent server and one that trickles.
fn request(url: String) -> mpsc::Receiver<std::result::Result<Vec<u8>, ureq::Error>> {
    let (sender, receiver) = mpsc::sync_channel(4);
    std::thread::spawn(move || {
        let send_body = || {
            #[expect(deprecated, reason = "the post-quantum provider takes minutes to compile")]
            let provider = rustls::crypto::ring::default_provider();
            let tls = TlsConfig::builder()
                .unversioned_rustls_crypto_provider(Arc::new(provider))
                .root_certs(RootCerts::PlatformVerifier);
            let agent = ureq::Agent::config_builder().tls_config(tls.build()).build().new_agent();
            let body = agent.get(&url).call()?.into_body();
            if body.content_length().is_some_and(|size| size > MAX_BYTES) {
                return Err(ureq::Error::BodyExceedsLimit(MAX_BYTES));
            }
            let mut body = body.into_reader();
            loop {
                let mut piece = Vec::new();
                let size = body.by_ref().take(PROGRESS_BYTES).read_to_end(&mut piece)?;
                if sender.send(Ok(piece)).is_err() || size == 0 {
                    return Ok(());
                }
            }
        };
        send_body().or_else(|error| sender.send(Err(error)))
    });
    receiver
}

fn full_url(server: &str) -> String {
    let scheme = if server.contains("://") { "" } else { "http://" };
    format!("{scheme}{}", server.trim_end_matches('/'))
}

fn cache_folder() -> PathBuf {
    let setting = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let home = env::home_dir().unwrap_or_else(env::temp_dir);
    setting("DEBUGINFOD_CACHE_PATH")
        .or_else(|| Some(home.join(".debuginfod_client_cache")).filter(|legacy| legacy.is_dir()))
        .unwrap_or_else(|| {
            setting("XDG_CACHE_HOME")
                .unwrap_or_else(|| home.join(".cache"))
                .join("debuginfod_client")
        })
}
