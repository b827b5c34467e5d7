//! The S3 server of `tests/support/with-s3`, and a proxy for it that counts and disturbs requests.
//!
//! That script sets the variables that lead to the server, and every command inherits them.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

fn server() -> String {
    std::env::var("S3_TEST_SERVER").expect("run this through tests/support/with-s3")
}

/// The URL of a new folder in the server's bucket.
pub fn new_folder() -> String {
    // Without the script, the URL would lead to a real cloud.
    server();
    format!("s3://team/{:016x}", fastrand::u64(..))
}

/// What the proxy does with a request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Pass,
    Delay(Duration),
    DropRequest,
    /// The server acts on the request, but the client does not learn of it.
    DropAnswer,
    /// The client gets half of the answer.
    CutAnswer,
    /// The proxy answers with this status itself.
    Refuse(u16),
}

/// A request that reached the server.
#[derive(Clone, Debug)]
pub struct Exchange {
    /// Such as `GET /team/a/views.sql`.
    pub request: String,
    pub status: u16,
    /// In both directions, with the headers.
    pub bytes: usize,
}

pub struct Proxy {
    /// For `AWS_ENDPOINT_URL`.
    pub endpoint: String,
    shared: Arc<Shared>,
}

type ChooseFate = Box<dyn FnMut(&str) -> Fate + Send>;

struct Shared {
    server: String,
    fate: Mutex<ChooseFate>,
    exchanges: Mutex<Vec<Exchange>>,
}

impl Proxy {
    /// `fate` gets the method and the target of each request.
    pub fn start(fate: impl FnMut(&str) -> Fate + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let fate = Mutex::new(Box::new(fate) as ChooseFate);
        let shared = Arc::new(Shared { server: server(), fate, exchanges: Mutex::default() });
        let proxy = Self { endpoint, shared: Arc::clone(&shared) };
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let shared = Arc::clone(&shared);
                // A client may be killed at any time.
                std::thread::spawn(move || shared.serve(&client).ok());
            }
        });
        proxy
    }

    /// Those since the last call.
    pub fn take_exchanges(&self) -> Vec<Exchange> {
        std::mem::take(&mut self.shared.exchanges.lock().unwrap())
    }
}

impl Shared {
    /// Each connection carries one request.
    fn serve(&self, mut client: &TcpStream) -> io::Result<()> {
        let (request, message) = read_request(client)?;
        let fate = self.fate.lock().unwrap()(&request);
        match fate {
            Fate::DropRequest => return Ok(()),
            Fate::Refuse(status) => {
                let headers = "Content-Length: 0\r\nConnection: close";
                return write!(client, "HTTP/1.1 {status} No\r\n{headers}\r\n\r\n");
            }
            Fate::Delay(time) => std::thread::sleep(time),
            _ => {}
        }
        let mut server = TcpStream::connect(&self.server)?;
        // The server may answer a request and reset the connection before it has read the body.
        let _ = server.write_all(&message);
        let (mut answer, mut buffer) = (Vec::new(), [0; 1 << 16]);
        while !is_whole(&answer)
            && let Ok(count @ 1..) = server.read(&mut buffer)
        {
            answer.extend_from_slice(&buffer[..count]);
        }
        let status = String::from_utf8_lossy(&answer).split(' ').nth(1).map(str::parse);
        let status = status.and_then(Result::ok).ok_or(io::ErrorKind::InvalidData)?;
        let bytes = message.len() + answer.len();
        self.exchanges.lock().unwrap().push(Exchange { request, status, bytes });
        match fate {
            Fate::DropAnswer => Ok(()),
            Fate::CutAnswer => client.write_all(&answer[..answer.len() / 2]),
            _ => client.write_all(&answer),
        }
    }
}

/// The server does not always close the connection after an answer.
fn is_whole(answer: &[u8]) -> bool {
    let Some(end) = answer.windows(4).position(|it| it == b"\r\n\r\n") else { return false };
    let (head, body) = (String::from_utf8_lossy(&answer[..end]), &answer[end + 4..]);
    match head.lines().find_map(|line| line.strip_prefix("Content-Length: ")) {
        Some(length) => body.len() >= length.parse().unwrap(),
        None => !head.contains("chunked") || body.ends_with(b"\r\n0\r\n\r\n"),
    }
}

/// The method and the target, and the whole message as the server is to get it.
fn read_request(client: &TcpStream) -> io::Result<(String, Vec<u8>)> {
    let mut reader = BufReader::new(client);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if reader.read_line(&mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
    let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body)?;
    let request = head.split_once(" HTTP/").unwrap().0.to_owned();
    let head = head.replace("\r\n\r\n", "\r\nConnection: close\r\n\r\n");
    Ok((request, [head.into_bytes(), body].concat()))
}
