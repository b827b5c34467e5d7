//! One GET request, and the redirects that follow it.
//!
//! URLs, proxies and headers can hold secrets, so no error quotes them.

pub mod download;
mod proxy;

use std::sync::Arc;
use std::time::Instant;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use ureq::http::header::{AUTHORIZATION, LOCATION};
use ureq::http::{HeaderMap, HeaderValue, Response};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body, Proxy};
use url::{Position, Url};

const MAX_REDIRECTS: usize = 10;

/// Why a request got no answer. In a message, its text follows the server's name.
#[derive(Debug, thiserror::Error)]
pub enum HttpError {
    #[error("{0}")]
    BadRedirect(String),
    #[error("{0}")]
    Unreachable(String),
    /// The URL or the proxy is wrong.
    #[error("{0}")]
    Unusable(String),
}

#[derive(Default)]
pub struct Request {
    /// For every server on the way.
    pub headers: HeaderMap,
    /// Only for the server that the user named.
    pub secret_headers: HeaderMap,
    pub ignores_proxies: bool,
    /// When to give up, also while the body is read.
    pub deadline: Option<Instant>,
}

impl Request {
    /// Follows redirects itself, because ureq would send the user's own headers to every server,
    /// and would keep one proxy for all of them.
    pub fn get(&self, first: &Url) -> Result<Response<Body>, HttpError> {
        let mut url = first.clone();
        for _ in 0..=MAX_REDIRECTS {
            let mut headers = self.headers.clone();
            let mut login = authorization(&url);
            if url.origin() == first.origin() {
                headers.extend(self.secret_headers.clone());
                login = login.or_else(|| authorization(first));
            }
            if let Some(login) = login {
                headers.entry(AUTHORIZATION).or_insert(login);
            }
            let response = self.send(&url, &headers)?;
            if !response.status().is_redirection() {
                return Ok(response);
            }
            let location = response.headers().get(LOCATION).and_then(|value| value.to_str().ok());
            url = redirected(&url, location)?;
        }
        Err(HttpError::BadRedirect(format!("redirected more than {MAX_REDIRECTS} times")))
    }

    fn send(&self, url: &Url, headers: &HeaderMap) -> Result<Response<Body>, HttpError> {
        let proxy = if self.ignores_proxies { None } else { proxy::for_url(url)? };
        let route = if proxy.is_some() { " through its proxy" } else { "" };
        let without_login =
            format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterQuery]);
        let mut request = agent(proxy, self.deadline).get(without_login);
        for (name, value) in headers {
            request = request.header(name, value);
        }
        request.call().map_err(|error| match error {
            // These would quote the URL or a header.
            ureq::Error::BadUri(_) | ureq::Error::Http(_) => {
                HttpError::Unusable("has a URL that cannot be asked for".into())
            }
            error => HttpError::Unreachable(format!("failed{route}: {error}")),
        })
    }
}

pub fn is_web(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

fn redirected(from: &Url, location: Option<&str>) -> Result<Url, HttpError> {
    match location.and_then(|location| from.join(location).ok()).filter(is_web) {
        None => Err(HttpError::BadRedirect("redirected to no usable URL".into())),
        Some(to) if from.scheme() == "https" && to.scheme() == "http" => {
            Err(HttpError::BadRedirect("redirected from https to http".into()))
        }
        Some(to) => Ok(to),
    }
}

/// The header for a URL's user and password, if it has either.
fn authorization(url: &Url) -> Option<HeaderValue> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let login = Vec::from_iter(percent_decode_str(&login));
    format!("Basic {}", BASE64_STANDARD.encode(login)).parse().ok()
}

#[expect(deprecated, reason = "the post-quantum provider takes minutes to compile")]
pub fn crypto_provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

fn agent(proxy: Option<Proxy>, deadline: Option<Instant>) -> Agent {
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(crypto_provider()))
        .root_certs(RootCerts::PlatformVerifier);
    let config = Agent::config_builder().max_redirects(0).http_status_as_error(false);
    let time_left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
    config.tls_config(tls.build()).proxy(proxy).timeout_global(time_left).build().new_agent()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redirect_never_leaves_https() {
        for (from, location, is_followed) in [
            ("https://a.example", "http://a.example", false),
            ("https://a.example", "//b.example", true),
            ("http://a.example", "https://b.example", true),
            ("http://a.example", "http://b.example", true),
        ] {
            let to = redirected(&Url::parse(from).unwrap(), Some(location));
            assert_eq!(to.is_ok(), is_followed, "{from} {location}");
        }
    }
}
