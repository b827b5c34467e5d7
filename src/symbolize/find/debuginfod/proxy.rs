//! Proxies, by the rules of curl, on which elfutils is built.
//!
//! `ureq` alone takes the first proxy variable for every scheme, and asks for a tunnel even for
//! plain HTTP, which most proxies allow only to port 443.

use std::env;
use std::net::IpAddr;

use ureq::Proxy;
use ureq::unversioned::transport::{Buffers, ConnectionDetails, Connector, NextTimeout, Transport};

use super::download::Failure;
use super::url::Url;

/// The proxy through which to reach `url`.
pub fn for_url(url: &Url) -> Result<Option<Proxy>, Failure> {
    // Not `HTTP_PROXY`: in a CGI program, whoever sends the request can set it.
    let own: &[&str] =
        if url.is_secure { &["https_proxy", "HTTPS_PROXY"] } else { &["http_proxy"] };
    let Some((variable, proxy)) = first_set(own).or_else(|| first_set(&["all_proxy", "ALL_PROXY"]))
    else {
        return Ok(None);
    };
    let (_, exceptions) = first_set(&["no_proxy", "NO_PROXY"]).unwrap_or_default();
    if exceptions.split([',', ' ']).any(|exception| covers(exception, &url.host)) {
        return Ok(None);
    }
    let unusable = |_| Failure::Unusable(format!("was not asked: {variable} is no proxy's URL"));
    Proxy::new(&proxy).map(Some).map_err(unusable)
}

fn first_set(variables: &[&'static str]) -> Option<(&'static str, String)> {
    let value = |variable| env::var(variable).ok().filter(|value| !value.is_empty());
    variables.iter().find_map(|&variable| Some((variable, value(variable)?)))
}

/// An exception is `*`, a domain with all below it, an address, or a network such as `10.0.0.0/8`.
fn covers(exception: &str, host: &str) -> bool {
    if exception == "*" {
        return true;
    }
    if let Ok(address) = host.trim_matches(['[', ']']).parse() {
        return is_in_network(address, exception).unwrap_or(false);
    }
    let dotted = |name: &str| format!(".{}", name.trim_matches('.').to_ascii_lowercase());
    dotted(host).ends_with(&dotted(exception))
}

fn is_in_network(address: IpAddr, network: &str) -> Option<bool> {
    let (start, length) = network.split_once('/').unwrap_or((network, "128"));
    let first_difference = match (address, start.parse().ok()?) {
        (address, start) if address == start => return Some(true),
        (IpAddr::V4(address), IpAddr::V4(start)) => {
            (address.to_bits() ^ start.to_bits()).leading_zeros()
        }
        (IpAddr::V6(address), IpAddr::V6(start)) => {
            (address.to_bits() ^ start.to_bits()).leading_zeros()
        }
        _ => return None,
    };
    Some(first_difference >= length.parse().ok()?)
}

/// Turns `GET /http://host/path` into `GET http://host/path`, which asks a proxy to pass the
/// request on. `ureq` can send only the former.
#[derive(Debug)]
pub struct Forwarding;

impl<T: Transport> Connector<T> for Forwarding {
    type Out = Forwarded<T>;

    fn connect(
        &self,
        _: &ConnectionDetails,
        connection: Option<T>,
    ) -> Result<Option<Self::Out>, ureq::Error> {
        Ok(connection.map(Forwarded))
    }
}

#[derive(Debug)]
pub struct Forwarded<T>(T);

impl<T: Transport> Transport for Forwarded<T> {
    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), ureq::Error> {
        const SLASH: usize = "GET ".len();
        let output = &mut self.0.buffers().output()[..amount];
        if !output.starts_with(b"GET /") {
            return self.0.transmit_output(amount, timeout);
        }
        output.copy_within(SLASH + 1.., SLASH);
        self.0.transmit_output(amount - 1, timeout)
    }

    fn buffers(&mut self) -> &mut dyn Buffers {
        self.0.buffers()
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, ureq::Error> {
        self.0.await_input(timeout)
    }

    fn is_open(&mut self) -> bool {
        self.0.is_open()
    }

    fn is_tls(&self) -> bool {
        self.0.is_tls()
    }
}

#[cfg(test)]
mod tests {
    use super::covers;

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
            assert_eq!(covers(exception, host), expected, "{exception} {host}");
        }
    }
}
