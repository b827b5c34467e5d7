//! The URL of a server, with its secrets kept apart from what may be shown.

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use ureq::http::Uri;

#[derive(Clone, PartialEq, Eq)]
pub struct Url {
    pub is_secure: bool,
    /// The value of an `Authorization` header for its user and password.
    pub authorization: Option<String>,
    pub host: String,
    pub host_and_port: String,
    pub path: String,
    /// With its `?`, or empty.
    pub query: String,
}

impl Url {
    pub fn parse(text: &str) -> Option<Self> {
        let uri: Uri = text.parse().ok()?;
        let authority = uri.authority()?.as_str();
        let (login, host_and_port) = match authority.rsplit_once('@') {
            Some((login, host_and_port)) => (Some(login), host_and_port),
            None => (None, authority),
        };
        let host = uri.host()?;
        // What follows a colon and is no port may be a password.
        let is_plain = host_and_port == host || uri.port().is_some();
        let scheme = uri.scheme_str()?.to_ascii_lowercase();
        if !is_plain || !matches!(&scheme[..], "http" | "https") {
            return None;
        }
        Some(Self {
            is_secure: scheme == "https",
            authorization: login.map(authorization_of),
            host: host.to_owned(),
            host_and_port: host_and_port.to_owned(),
            path: uri.path().to_owned(),
            query: uri.query().map_or(String::new(), |query| format!("?{query}")),
        })
    }

    pub fn scheme(&self) -> &'static str {
        if self.is_secure { "https" } else { "http" }
    }

    pub fn origin(&self) -> String {
        format!("{}://{}", self.scheme(), self.host_and_port)
    }

    /// What to ask for. It holds the query, so it is not for messages.
    pub fn target(&self) -> String {
        format!("{}{}{}", self.origin(), self.path, self.query)
    }

    /// Where a `Location` header in this URL's answer leads.
    pub fn follow(&self, location: &str) -> Option<Self> {
        let is_absolute = location.split(['/', '?']).next()?.ends_with(':');
        let absolute = if is_absolute {
            location.to_owned()
        } else if location.starts_with("//") {
            format!("{}:{location}", self.scheme())
        } else if location.starts_with('/') {
            format!("{}{location}", self.origin())
        } else {
            format!("{}{}/{location}", self.origin(), self.path.rsplit_once('/')?.0)
        };
        Self::parse(&absolute)
    }
}

/// `login` is what a URL has before its `@`: percent-encoded, and perhaps without a password.
fn authorization_of(login: &str) -> String {
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    basic_authorization(percent_decode_str(&format!("{user}:{password}")).collect())
}

/// `login` is a user, a colon and a password.
pub fn basic_authorization(login: Vec<u8>) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(login))
}
