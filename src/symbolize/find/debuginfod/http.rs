//! One request to a server, through its redirections.

use std::sync::Arc;

use ureq::http::header::{AUTHORIZATION, HOST, LOCATION, PROXY_AUTHORIZATION};
use ureq::http::{HeaderMap, Response};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{Connector, DefaultConnector};
use ureq::{Agent, Body, Proxy, ProxyProtocol};

use super::download::{Failure, Source};
use super::proxy::{self, Forwarding};
use super::settings::Settings;
use super::url::{Url, basic_authorization};

const MAX_REDIRECTIONS: usize = 10;

pub fn open(first: &Url, settings: &Settings) -> Result<Source, Failure> {
    let mut url = first.clone();
    for _ in 0..=MAX_REDIRECTIONS {
        // The user's secrets are for the server that the user named.
        let response = if url.origin() == first.origin() {
            url.authorization = url.authorization.or(first.authorization.clone());
            get(&url, &settings.headers, settings.max_size)?
        } else {
            get(&url, &HeaderMap::new(), settings.max_size)?
        };
        if !response.status().is_redirection() {
            return source(response, settings.max_size);
        }
        let location = response.headers().get(LOCATION).and_then(|value| value.to_str().ok());
        let next = location.and_then(|location| url.follow(location));
        url = next.ok_or_else(|| Failure::Refused("redirected to no usable URL".into()))?;
    }
    Err(Failure::Refused(format!("redirected more than {MAX_REDIRECTIONS} times")))
}

fn source(response: Response<Body>, max_size: u64) -> Result<Source, Failure> {
    match response.status().as_u16() {
        200 => {}
        404 => return Err(Failure::Unknown),
        // A server's answer to `X-DEBUGINFOD-MAXSIZE`.
        406 => return Err(Failure::TooLarge(max_size)),
        code @ 500.. => return Err(Failure::Interrupted(format!("answered {code}"))),
        code => return Err(Failure::Refused(format!("answered {code}"))),
    }
    let announced = response.headers().get("X-DEBUGINFOD-SIZE");
    let announced = announced.and_then(|size| size.to_str().ok()?.parse().ok());
    let body = response.into_body();
    Ok(Source { size: body.content_length().or(announced), bytes: Box::new(body.into_reader()) })
}

fn get(url: &Url, headers: &HeaderMap, max_size: u64) -> Result<Response<Body>, Failure> {
    let is_web =
        |proxy: &Proxy| matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https);
    let proxy = proxy::for_url(url)?;
    let route = if proxy.is_some() { " through its proxy" } else { "" };
    let mut request = match proxy {
        Some(proxy) if is_web(&proxy) && !url.is_secure => forwarded(url, &proxy),
        proxy => config(proxy).new_agent().get(url.target()),
    };
    request = request.header("X-DEBUGINFOD-MAXSIZE", max_size);
    if let Some(authorization) = &url.authorization
        && !headers.contains_key(AUTHORIZATION)
    {
        request = request.header(AUTHORIZATION, authorization);
    }
    for (name, value) in headers {
        request = request.header(name, value);
    }
    request.call().map_err(|error| match error {
        // These would quote the URL or a header.
        ureq::Error::BadUri(_) | ureq::Error::Http(_) => {
            Failure::Unusable("has a URL that cannot be asked for".into())
        }
        error => Failure::Unreachable(format!("failed{route}: {error}")),
    })
}

/// A request that a proxy passes on, without a tunnel.
fn forwarded(url: &Url, proxy: &Proxy) -> ureq::RequestBuilder<ureq::typestate::WithoutBody> {
    let connector = DefaultConnector::new().chain(Forwarding);
    let agent = Agent::with_parts(config(None), connector, DefaultResolver::default());
    let scheme = if proxy.protocol() == ProxyProtocol::Https { "https" } else { "http" };
    let request =
        agent.get(format!("{scheme}://{}:{}/{}", proxy.host(), proxy.port(), url.target()));
    let request = request.header(HOST, &url.host_and_port);
    let Some(user) = proxy.username() else { return request };
    let login = format!("{user}:{}", proxy.password().unwrap_or_default());
    request.header(PROXY_AUTHORIZATION, basic_authorization(login.into_bytes()))
}

fn config(proxy: Option<Proxy>) -> ureq::config::Config {
    #[expect(deprecated, reason = "the post-quantum provider takes minutes to compile")]
    let provider = rustls::crypto::ring::default_provider();
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(provider))
        .root_certs(RootCerts::PlatformVerifier);
    // Redirections are followed in `open`, since each may need another proxy and other headers.
    let config = Agent::config_builder().max_redirects(0).http_status_as_error(false);
    config.tls_config(tls.build()).proxy(proxy).build()
}
