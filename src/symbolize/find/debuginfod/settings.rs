//! The `DEBUGINFOD_*` variables.

use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ureq::http::{HeaderMap, HeaderName, HeaderValue};
use url::{Position, Url};

use crate::base::guard::Guard;
use crate::base::http::is_web;
use crate::error::{Error, Result};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(90);
const DEFAULT_MAX_SIZE: u64 = 16 << 30;
const DEFAULT_RETRIES: u32 = 2;

const NEEDS_SIGNATURE: &str =
    "was not asked: it is under ima:enforcing, and IMA signatures cannot be checked";

#[derive(Clone)]
pub struct Settings {
    pub timeout: Duration,
    pub max_time: Duration,
    pub max_size: u64,
    pub retries: u32,
    pub headers: HeaderMap,
}

impl Settings {
    pub fn from_environment() -> Result<Self> {
        let max_size = number::<i64>("DEBUGINFOD_MAXSIZE", "give a number of bytes")?;
        let retries = number("DEBUGINFOD_RETRY_LIMIT", "give a number of attempts")?;
        Ok(Self {
            timeout: time_limit("DEBUGINFOD_TIMEOUT")?.unwrap_or(DEFAULT_TIMEOUT),
            max_time: time_limit("DEBUGINFOD_MAXTIME")?.unwrap_or(Duration::MAX),
            max_size: max_size.filter(|size| *size > 0).map_or(DEFAULT_MAX_SIZE, i64::unsigned_abs),
            retries: retries.unwrap_or(DEFAULT_RETRIES),
            headers: match env::var_os("DEBUGINFOD_HEADERS_FILE") {
                Some(path) if !path.is_empty() => headers(path.as_ref())?,
                _ => HeaderMap::new(),
            },
        })
    }
}

fn number<T: std::str::FromStr>(variable: &str, hint: &str) -> Result<Option<T>> {
    let text = env::var(variable).unwrap_or_default();
    if text.trim().is_empty() {
        return Ok(None);
    }
    let number = text.trim().parse();
    number.map(Some).map_err(|_| Error::argument(format!("{variable} is `{text}`"), hint))
}

/// Zero or less means to wait for ever.
fn time_limit(variable: &str) -> Result<Option<Duration>> {
    let limit =
        |seconds| Duration::try_from_secs_f64(seconds).ok().filter(|limit| !limit.is_zero());
    let seconds = number(variable, "give a number of seconds")?;
    Ok(seconds.map(|seconds| limit(seconds).unwrap_or(Duration::MAX)))
}

fn headers(path: &Path) -> Result<HeaderMap> {
    let refused = |problem| {
        Error::argument(
            format!("DEBUGINFOD_HEADERS_FILE names {}, {problem}", path.display()),
            "name a file that has one `Name: value` on each line",
        )
    };
    let bytes =
        Guard::read(path).map_err(|error| refused(format!("which cannot be read: {error}")))?;
    let mut headers = HeaderMap::new();
    for (index, line) in String::from_utf8_lossy(&bytes).lines().enumerate() {
        if line.trim().is_empty() {
            continue;
        }
        let added = header(line).and_then(|(name, value)| headers.try_append(name, value).ok());
        added.ok_or_else(|| refused(format!("whose line {} is no header", index + 1)))?;
    }
    Ok(headers)
}

fn header(line: &str) -> Option<(HeaderName, HeaderValue)> {
    let (name, value) = line.split_once(':')?;
    Some((name.trim().parse().ok()?, value.trim().parse().ok()?))
}

#[derive(Clone, PartialEq, Eq)]
pub enum ServerLocation {
    Web(Url),
    Folder(PathBuf),
}

#[derive(Clone, PartialEq, Eq)]
pub struct DebuginfodServer {
    /// What messages call it: its URL without user, password or query.
    pub name: String,
    /// Where it is, or why it cannot be used.
    pub place: std::result::Result<ServerLocation, &'static str>,
}

/// The servers of `DEBUGINFOD_URLS`, each once.
pub fn servers() -> Vec<DebuginfodServer> {
    let mut servers = Vec::new();
    let mut needs_signature = false;
    let words = env::var("DEBUGINFOD_URLS").unwrap_or_default();
    for (index, word) in words.split_whitespace().enumerate() {
        match word.strip_prefix("ima:") {
            Some("enforcing") => needs_signature = true,
            Some("ignore") => needs_signature = false,
            Some(_) => {}
            None => {
                let mut server = server(word, index + 1);
                if needs_signature {
                    server.place = Err(NEEDS_SIGNATURE);
                }
                if !servers.contains(&server) {
                    servers.push(server);
                }
            }
        }
    }
    servers
}

fn server(word: &str, position: usize) -> DebuginfodServer {
    let anonymous = format!("entry {position} of DEBUGINFOD_URLS");
    let scheme = if word.contains("://") { "" } else { "http://" };
    let url = Url::parse(&format!("{scheme}{word}")).ok().map(without_buildid);
    let Some((place, url)) = url.and_then(|url| Some((place(&url)?, url))) else {
        let problem = "is no http, https or file URL (percent-encode the signs in a password)";
        return DebuginfodServer { name: anonymous, place: Err(problem) };
    };
    // A `/`, `?` or `#` in a password ends the host early. What looks like the host, the port and
    // the path is then the user and the password.
    let name = if is_web(&url) && url[Position::BeforePath..].contains('@') {
        anonymous
    } else {
        let host_and_path = &url[Position::BeforeHost..Position::AfterPath];
        format!("{}://{}", url.scheme(), host_and_path.trim_end_matches('/'))
    };
    DebuginfodServer { name, place: Ok(place) }
}

fn place(url: &Url) -> Option<ServerLocation> {
    match url.scheme() {
        "file" => url.to_file_path().ok().map(ServerLocation::Folder),
        _ => is_web(url).then(|| ServerLocation::Web(url.clone())),
    }
}

/// As in elfutils, a server's URL may end in the `/buildid` with which every request begins.
fn without_buildid(mut url: Url) -> Url {
    let path = url.path().trim_end_matches('/');
    let path = path.strip_suffix("/buildid").unwrap_or(path).to_owned();
    url.set_path(&path);
    url
}
