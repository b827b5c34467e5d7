//! A web server with set replies.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

/// A server or a proxy on loopback.
pub struct Server {
    pub address: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// Gives these replies in turn, and then the last again. An empty one is silence.
    pub fn replying(replies: &[Vec<u8>]) -> Self {
        Self::replying_about("", replies)
    }

    /// The same, but a GET request without `subject` gets 404, and is not noted.
    pub fn replying_about(subject: &'static str, replies: &[Vec<u8>]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let requests = Arc::new(Mutex::new(Vec::new()));
        let log = Arc::clone(&requests);
        let mut replies = replies.to_vec();
        std::thread::spawn(move || {
            let mut kept_open = Vec::new();
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let request: String =
                    lines.take_while(|line| !line.is_empty()).map(|line| line + "\n").collect();
                if request.starts_with("GET") && !request.contains(subject) {
                    stream.write_all(&not_found()).ok();
                    continue;
                }
                log.lock().unwrap().push(request);
                let reply = if replies.len() > 1 { replies.remove(0) } else { replies[0].clone() };
                stream.write_all(&reply).ok();
                if reply.is_empty() {
                    kept_open.push(stream);
                }
            }
        });
        Self { address, requests }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

pub fn reply(head: &str, body: &[u8]) -> Vec<u8> {
    [format!("HTTP/1.1 {head}\r\nConnection: close\r\n\r\n").as_bytes(), body].concat()
}

pub fn found(body: &[u8]) -> Vec<u8> {
    reply(&format!("200 OK\r\nContent-Length: {}", body.len()), body)
}

pub fn not_found() -> Vec<u8> {
    reply("404 Not Found\r\nContent-Length: 0", b"")
}
