//! A running `memprof-db serve`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use super::{PROGRAM, Sandbox};

pub struct Server {
    pub process: Child,
    pub url: String,
    pub host: String,
    pub token: String,
}

impl Server {
    pub fn start(sandbox: &Sandbox, arguments: &str) -> Self {
        Self::of(sandbox.command(PROGRAM).arg("serve").args(arguments.split_whitespace()))
    }

    /// `command` is a whole `memprof-db serve`.
    pub fn of(command: &mut Command) -> Self {
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let url = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let (host, token) = url.strip_prefix("http://").unwrap().split_once("/?token=").unwrap();
        Self { process, host: host.to_owned(), token: token.to_owned(), url }
    }

    /// `head` is the request up to its last header.
    pub fn send(&self, head: &str, body: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.host).unwrap();
        let length = body.len();
        write!(stream, "{head}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}")
            .unwrap();
        stream
    }

    /// The status and the body of the response.
    pub fn exchange(&self, head: &str, body: &str) -> (u16, String) {
        let mut response = String::new();
        self.send(head, body).read_to_string(&mut response).unwrap();
        let status = response.split(' ').nth(1).unwrap().parse().unwrap();
        (status, response.split_once("\r\n\r\n").unwrap().1.to_owned())
    }

    pub fn head(&self, topic: &str) -> String {
        format!("POST /api/{topic}?token={} HTTP/1.1\r\nHost: {}", self.token, self.host)
    }

    pub fn ask(&self, topic: &str, question: Value) -> Value {
        serde_json::from_str(&self.exchange(&self.head(topic), &question.to_string()).1).unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}
