//! A client of debuginfod servers. It shares its settings and cache with gdb and elfutils.
//!
//! URLs, proxies and headers can hold secrets, and misses are printed and stored. So no message
//! quotes a setting: it calls a server by its [`DebuginfodServer::name`].

mod cache;
mod download;
mod failure;
mod settings;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::error::Result;
use crate::model::ids::BuildId;
use crate::symbolize::elf::ElfFile;
use crate::symbolize::module::Miss;
use cache::Cache;
use failure::DownloadError;
use settings::{DebuginfodServer, Settings};

pub struct Debuginfod {
    settings: Settings,
    cache: Cache,
    servers: Vec<DebuginfodServer>,
    /// Whether a server that failed was taken out of `servers`, so that a batch waits for it only once.
    has_dropped_server: bool,
}

impl Debuginfod {
    /// `None` unless `DEBUGINFOD_URLS` names a server.
    pub fn from_environment() -> Result<Option<Self>> {
        let servers = settings::servers();
        if servers.is_empty() {
            return Ok(None);
        }
        let settings = Settings::from_environment()?;
        Ok(Some(Self {
            settings,
            cache: Cache::from_environment(),
            servers,
            has_dropped_server: false,
        }))
    }

    /// The debug file with this build id.
    pub fn fetch(&mut self, id: &BuildId, misses: &mut Vec<Miss>) -> Option<ElfFile> {
        if let Some(file) = self.cache.file(id) {
            return Some(file);
        }
        if self.cache.remembers_miss(id) {
            let path = self.cache.path(id);
            let text = format!(
                "debuginfod lacked it a short while ago (delete {} to ask again)",
                path.display()
            );
            misses.push(Miss::Absent(text));
            return None;
        }
        let mut do_all_lack_it = !self.has_dropped_server;
        for server in self.servers.clone() {
            let Err(failure) = self.download_with_retries(&server, id) else {
                return self.cache.file(id);
            };
            do_all_lack_it &= matches!(failure, DownloadError::NotFound);
            if failure.rules_out_server() {
                self.servers.retain(|other| *other != server);
                self.has_dropped_server = true;
            }
            let text = format!("debuginfod at {} {failure}", server.name);
            misses.push(match failure {
                DownloadError::NotFound => Miss::Absent(text),
                _ => Miss::Fault(text),
            });
        }
        if do_all_lack_it {
            // If the note cannot be written, the next command merely asks again.
            self.cache.remember_miss(id).ok();
        }
        None
    }

    /// A source file of a build, by the absolute path that its debug info gives. It is not cached.
    pub fn fetch_source(&self, build_id: &str, path: &str, most_bytes: u64) -> Option<Vec<u8>> {
        const ESCAPED: &AsciiSet =
            &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
        let mut settings = self.settings.clone();
        settings.max_size = settings.max_size.min(most_bytes);
        // Both come from a profile. With a `..` in them, the request could leave the build's folder.
        let build_id = utf8_percent_encode(build_id, NON_ALPHANUMERIC);
        let path = path_clean::clean(path);
        let path = utf8_percent_encode(path.to_str()?, ESCAPED);
        let request = format!("buildid/{build_id}/source{path}");
        self.servers.iter().find_map(|server| {
            let mut content = Vec::new();
            download::copy(server.place.clone().ok()?, request.clone(), &settings, &mut content)
                .ok()?;
            Some(content)
        })
    }

    fn download_with_retries(
        &self,
        server: &DebuginfodServer,
        id: &BuildId,
    ) -> std::result::Result<(), DownloadError> {
        for _ in 0..self.settings.retries {
            match self.download(server, id) {
                Err(failure) if failure.is_worth_retrying() => {}
                outcome => return outcome,
            }
        }
        self.download(server, id)
    }

    /// Only a whole file with the right build id enters the cache.
    fn download(
        &self,
        server: &DebuginfodServer,
        id: &BuildId,
    ) -> std::result::Result<(), DownloadError> {
        let place =
            server.place.clone().map_err(|problem| DownloadError::Unusable(problem.into()))?;
        let mut temporary = self.cache.temporary().map_err(DownloadError::Cache)?;
        download::copy(place, format!("buildid/{id}/debuginfo"), &self.settings, &mut temporary)?;
        let sent = ElfFile::open(temporary.path()).ok().filter(ElfFile::is_whole);
        let sent = sent.ok_or_else(|| {
            DownloadError::Refused("sent something that is not a whole ELF file".into())
        })?;
        if !sent.is(id) {
            let found = sent.build_id.map_or("none".to_owned(), |id| id.to_string());
            return Err(DownloadError::Refused(format!(
                "sent a file of another build id, {found}"
            )));
        }
        self.cache.keep(temporary, id).map_err(DownloadError::Cache)
    }
}
