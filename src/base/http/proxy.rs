//! Chooses a proxy by the rules of curl, on which elfutils is built.
//!
//! ureq's own choice differs: it takes the first proxy variable for every scheme, and knows no
//! networks in `no_proxy`.

use std::env;
use std::net::IpAddr;

use ipnet::IpNet;
use ureq::Proxy;
use url::{Host, Url};

use super::HttpError;

/// The proxy through which to reach `url`.
pub fn for_url(url: &Url) -> Result<Option<Proxy>, HttpError> {
    // Not `HTTP_PROXY`: in a CGI program, whoever sends the request can set it.
    let own: &[&str] =
        if url.scheme() == "https" { &["https_proxy", "HTTPS_PROXY"] } else { &["http_proxy"] };
    let Some((variable, proxy)) = first_set(own).or_else(|| first_set(&["all_proxy", "ALL_PROXY"]))
    else {
        return Ok(None);
    };
    let (_, exceptions) = first_set(&["no_proxy", "NO_PROXY"]).unwrap_or_default();
    if exceptions
        .split([',', ' '])
        .any(|exception| url.host().is_some_and(|host| covers(exception, host)))
    {
        return Ok(None);
    }
    let unusable = |_| HttpError::Unusable(format!("was not asked: {variable} is no proxy's URL"));
    Proxy::new(&proxy).map(Some).map_err(unusable)
}

fn first_set(variables: &[&'static str]) -> Option<(&'static str, String)> {
    let value = |variable| env::var(variable).ok().filter(|value| !value.is_empty());
    variables.iter().find_map(|&variable| Some((variable, value(variable)?)))
}

/// An exception is `*`, a domain with all below it, an address, or a network such as `10.0.0.0/8`.
fn covers(exception: &str, host: Host<&str>) -> bool {
    let covers_address = |address: IpAddr| {
        exception.parse() == Ok(address)
            || exception.parse().is_ok_and(|network: IpNet| network.contains(&address))
    };
    let dotted = |name: &str| format!(".{}", name.trim_matches('.').to_ascii_lowercase());
    match host {
        _ if exception == "*" => true,
        Host::Ipv4(address) => covers_address(address.into()),
        Host::Ipv6(address) => covers_address(address.into()),
        Host::Domain(domain) => dotted(domain).ends_with(&dotted(exception)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exceptions_are_domains_and_networks() {
        for (exception, host, expected) in [
            ("*", "a.example", true),
            ("example", "a.Example", true),
            (".example", "example", true),
            ("ample", "a.example", false),
            ("", "a.example", false),
            ("10.0.0.0/8", "10.1.2.3", true),
            ("10.0.0.0/16", "10.1.2.3", false),
            ("10.1.2.2", "10.1.2.3", false),
            ("2.3", "10.1.2.3", false),
            ("::1", "[::1]", true),
        ] {
            let url = Url::parse(&format!("http://{host}")).unwrap();
            assert_eq!(covers(exception, url.host().unwrap()), expected, "{exception} {host}");
        }
    }
}
