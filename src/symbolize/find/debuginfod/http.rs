//! One request to a server, and the redirects that follow it.

use std::io::Read;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use ureq::http::header::{AUTHORIZATION, LOCATION};
use ureq::http::{HeaderMap, HeaderValue, Response};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body, Proxy};
use url::{Position, Url};

use super::failure::DownloadError;
use super::proxy;
use super::settings::{Settings, is_web};

const MAX_REDIRECTS: usize = 10;

/// A file that is yet to be read.
pub struct Download {
    pub bytes: Box<dyn Read>,
    /// What the server announced.
    pub size: Option<u64>,
}

/// Follows redirects itself, because ureq would send the user's own headers to every server, and
/// would keep one proxy for all of them.
pub fn open(first: &Url, settings: &Settings) -> Result<Download, DownloadError> {
    let mut url = first.clone();
    for _ in 0..=MAX_REDIRECTS {
        // The user's secrets are only for the server that the user named.
        let (mut headers, authorization) = if url.origin() == first.origin() {
            (settings.headers.clone(), authorization(&url).or_else(|| authorization(first)))
        } else {
            (HeaderMap::new(), authorization(&url))
        };
        if let Some(authorization) = authorization {
            headers.entry(AUTHORIZATION).or_insert(authorization);
        }
        let response = get(&url, &headers, settings.max_size)?;
        if !response.status().is_redirection() {
            return content(response, settings.max_size);
        }
        let location = response.headers().get(LOCATION).and_then(|value| value.to_str().ok());
        url = redirected(&url, location)?;
    }
    Err(DownloadError::Refused(format!("redirected more than {MAX_REDIRECTS} times")))
}

fn redirected(from: &Url, location: Option<&str>) -> Result<Url, DownloadError> {
    match location.and_then(|location| from.join(location).ok()).filter(is_web) {
        None => Err(DownloadError::Refused("redirected to no usable URL".into())),
        Some(to) if from.scheme() == "https" && to.scheme() == "http" => {
            Err(DownloadError::Refused("redirected from https to http".into()))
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

fn content(response: Response<Body>, max_size: u64) -> Result<Download, DownloadError> {
    match response.status().as_u16() {
        200 => {}
        404 => return Err(DownloadError::NotFound),
        // A server's answer to `X-DEBUGINFOD-MAXSIZE`.
        406 => return Err(DownloadError::TooLarge(max_size)),
        code @ 500.. => return Err(DownloadError::Interrupted(format!("answered {code}"))),
        code => return Err(DownloadError::Refused(format!("answered {code}"))),
    }
    let announced = response.headers().get("X-DEBUGINFOD-SIZE");
    let announced = announced.and_then(|size| size.to_str().ok()?.parse().ok());
    let body = response.into_body();
    Ok(Download { size: body.content_length().or(announced), bytes: Box::new(body.into_reader()) })
}

fn get(url: &Url, headers: &HeaderMap, max_size: u64) -> Result<Response<Body>, DownloadError> {
    let proxy = proxy::for_url(url)?;
    let route = if proxy.is_some() { " through its proxy" } else { "" };
    let without_login =
        format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterQuery]);
    let mut request = agent(proxy).get(without_login).header("X-DEBUGINFOD-MAXSIZE", max_size);
    for (name, value) in headers {
        request = request.header(name, value);
    }
    request.call().map_err(|error| match error {
        // These would quote the URL or a header.
        ureq::Error::BadUri(_) | ureq::Error::Http(_) => {
            DownloadError::Unusable("has a URL that cannot be asked for".into())
        }
        error => DownloadError::Unreachable(format!("failed{route}: {error}")),
    })
}

fn agent(proxy: Option<Proxy>) -> Agent {
    #[expect(deprecated, reason = "the post-quantum provider takes minutes to compile")]
    let provider = rustls::crypto::ring::default_provider();
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(provider))
        .root_certs(RootCerts::PlatformVerifier);
    let config = Agent::config_builder().max_redirects(0).http_status_as_error(false);
    config.tls_config(tls.build()).proxy(proxy).build().new_agent()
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
