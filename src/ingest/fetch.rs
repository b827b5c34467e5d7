//! Fetches a profile from a URL, within limits of time and size.

use std::path::Path;
use std::time::{Duration, Instant};

use url::{Host, Url};

use crate::base::http::Request;
use crate::base::http::download::{Download, Incomplete};
use crate::error::{Error, ErrorKind, Result};

/// The limits of a fetch. Start from `default()` and set what differs.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct FetchLimits {
    /// How long it may take, beyond the `seconds` for which the URL asks the server to profile.
    pub timeout: Duration,
    /// How many bytes the server may send.
    pub max_size: u64,
}

impl Default for FetchLimits {
    fn default() -> Self {
        // Go's handler profiles for 30 seconds if the URL names no time.
        Self { timeout: Duration::from_secs(60), max_size: 256 << 20 }
    }
}

/// The text of `path`, if it is meant as a URL.
pub fn as_url(path: &Path) -> Option<&str> {
    let text = path.to_str()?;
    let (scheme, _) = text.split_once("://")?;
    ["http", "https"].iter().any(|web| scheme.eq_ignore_ascii_case(web)).then_some(text)
}

/// It has no `Debug` that shows the URL, which may hold a password.
pub struct Fetch {
    pub url: String,
    pub limits: FetchLimits,
}

impl Fetch {
    pub fn bytes(&self) -> Result<Vec<u8>> {
        let FetchLimits { timeout, max_size } = self.limits;
        let url = Url::parse(&self.url).map_err(|error| {
            let hint = "check its host and port, and percent-encode the signs in a password";
            Error::argument(format!("it is no valid URL: {error}"), hint)
        })?;
        let allowed = timeout.saturating_add(profiling_time(&url));
        let deadline = Instant::now().checked_add(allowed);
        let failed = |problem: String| match deadline {
            Some(deadline) if Instant::now() >= deadline => refused(
                format!("took more than {} s", allowed.as_secs_f64()),
                "allow it more time with `FetchLimits::timeout`",
            ),
            _ => refused(problem, "check that it runs, and serves profiles at this address"),
        };

        // A proxy would reach its own machine, and not ours.
        let request = Request { deadline, ignores_proxies: is_local(&url), ..Request::default() };
        let response = request.get(&url).map_err(|error| failed(error.to_string()))?;
        let status = response.status();
        if status != 200 {
            return Err(refused(format!("answered {status}"), hint_for(status.as_u16())));
        }
        let body = response.into_body();
        let size = body.content_length();
        Download::new(body.into_reader(), size, max_size).read(u64::MAX).map_err(
            |error| match error {
                Incomplete::TooLarge(_) => {
                    refused(error.to_string(), "allow more with `FetchLimits::max_size`")
                }
                Incomplete::Stopped(problem) => failed(problem),
            },
        )
    }
}

fn refused(problem: String, hint: &str) -> Error {
    Error::refused(ErrorKind::Io, format!("the server {problem}"), hint)
}

fn hint_for(status: u16) -> &'static str {
    match status {
        401 | 403 => "give a login that it accepts, as in http://USER:PASSWORD@HOST/",
        404 => "check the path; a Go server lists its profiles at /debug/pprof/",
        500 => "see its log; a Go server takes only one CPU profile at a time",
        _ => "check the address, and see the server's log",
    }
}

/// For how long the URL asks the server to profile, in the way of pprof's handlers.
fn profiling_time(url: &Url) -> Duration {
    let seconds = url.query_pairs().find(|(key, _)| key == "seconds");
    Duration::from_secs(seconds.and_then(|(_, seconds)| seconds.parse().ok()).unwrap_or(0))
}

fn is_local(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}
