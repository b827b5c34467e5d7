//! Access control. A secret token keeps out the machine's other users, and checks of the headers
//! keep out other pages in the user's browser.

use std::io;

use hyper::Request;
use hyper::header::{HOST, ORIGIN};

const TOKEN_BYTES: usize = 16;

pub struct AccessControl {
    port: u16,
    token: String,
}

impl AccessControl {
    pub fn new(port: u16) -> io::Result<Self> {
        let mut token = [0; TOKEN_BYTES];
        getrandom::fill(&mut token).map_err(|error| io::Error::other(error.to_string()))?;
        Ok(Self { port, token: hex::encode(token) })
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/?token={}", self.port, self.token)
    }

    /// Returns the reason if the request must be refused.
    pub fn check<B>(&self, request: &Request<B>) -> Result<(), &'static str> {
        // This stops DNS rebinding: another site can point its name at this machine, but cannot
        // choose the `Host` header.
        let host =
            request.headers().get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
        let (name, port) = host.split_once(':').unwrap_or((host, "80"));
        if !["127.0.0.1", "localhost"].contains(&name) || port != self.port.to_string() {
            return Err(
                "This server answers only at the address that `memprof-db serve` printed.\n",
            );
        }
        let own_origin = format!("http://{host}");
        if request.headers().get_all(ORIGIN).iter().any(|origin| *origin != own_origin) {
            return Err("This server does not answer other pages.\n");
        }
        let query = request.uri().query().unwrap_or_default();
        let mut parameters = url::form_urlencoded::parse(query.as_bytes());
        let (_, token) = parameters.find(|(name, _)| name == "token").unwrap_or_default();
        // BLAKE3 hashes are compared in constant time, so the timing reveals nothing of the token.
        if blake3::hash(token.as_bytes()) != blake3::hash(self.token.as_bytes()) {
            return Err(
                "The token is missing or old. Open the address that `memprof-db serve` printed.\n",
            );
        }
        Ok(())
    }
}
