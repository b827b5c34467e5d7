//! Uses the explorer at a person's speed, while its answers are slow.

use std::io::{BufRead, BufReader, Read};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::Sandbox;
use super::browser::Browser;
use super::server::Server;

pub const TAB: char = '\u{E004}';
pub const ENTER: char = '\u{E007}';
pub const UP: char = '\u{E013}';
pub const DOWN: char = '\u{E015}';
const ANSWER_DELAY: Duration = Duration::from_millis(200);

/// A browser that reaches the explorer through a proxy, which holds back each answer.
pub struct Person {
    pub browser: Browser,
    pub url: String,
    _server: Arc<Server>,
}

impl Person {
    pub fn start(sandbox: &Sandbox) -> Self {
        let server = Arc::new(Server::start(sandbox, ""));
        let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/?token={}", proxy.local_addr().unwrap(), server.token);
        let behind = Arc::downgrade(&server);
        std::thread::spawn(move || {
            for stream in proxy.incoming().flatten() {
                let behind = behind.clone();
                std::thread::spawn(move || pass_on_slowly(stream, &behind));
            }
        });
        Self { browser: Browser::start(), url, _server: server }
    }

    pub fn open(&self, state: &str) {
        self.browser.open(&format!("{}#{state}", self.url));
    }

    pub fn point_at(&self, selector: &str) {
        let element = self.browser.read(selector, "(e.scrollIntoView({ block: 'center' }), e)");
        self.use_mouse(json!([
            { "type": "pointerMove", "origin": element, "x": 0, "y": 0, "duration": 0 },
        ]));
    }

    /// Holds the button for 100 ms, and does not wait for the page.
    pub fn click(&self, selector: &str) {
        self.point_at(selector);
        self.use_mouse(json!([
            { "type": "pointerDown", "button": 0 },
            { "type": "pause", "duration": 100 },
            { "type": "pointerUp", "button": 0 },
        ]));
    }

    fn use_mouse(&self, actions: Value) {
        let mouse = json!({ "type": "pointer", "id": "mouse", "actions": actions });
        self.browser.post("/actions", json!({ "actions": [mouse] }));
    }

    /// Presses keys 150 ms apart, and does not wait for the page.
    pub fn type_keys(&self, keys: &str) {
        let press = |key: char| {
            [
                json!({ "type": "keyDown", "value": key }),
                json!({ "type": "keyUp", "value": key }),
                json!({ "type": "pause", "duration": 150 }),
            ]
        };
        let actions = Vec::from_iter(keys.chars().flat_map(press));
        let keyboard = json!({ "type": "key", "id": "keyboard", "actions": actions });
        self.browser.post("/actions", json!({ "actions": [keyboard] }));
    }

    pub fn type_over(&self, selector: &str, keys: &str) {
        self.browser.read(selector, "(e.focus(), e.select())");
        self.type_keys(keys);
    }

    /// An expression of the element `e`, once the page has drawn its state.
    pub fn sees(&self, selector: &str, expression: &str) -> Value {
        self.browser.settle();
        self.browser.read(selector, expression)
    }

    pub fn text(&self, selector: &str) -> String {
        self.browser.settle();
        self.browser.text(selector)
    }
}

/// `None` if the browser or the server has gone.
fn pass_on_slowly(mut stream: TcpStream, server: &std::sync::Weak<Server>) -> Option<()> {
    let mut reader = BufReader::new(&stream);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
    let length = head.iter().find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok());
    let body = std::io::read_to_string(reader.take(length.unwrap_or(0))).ok()?;
    let server = server.upgrade()?;
    let mut upstream = server.send(&format!("{}\r\nHost: {}", head.first()?, server.host), &body);
    drop(server);
    std::thread::sleep(ANSWER_DELAY);
    std::io::copy(&mut upstream, &mut stream).ok().map(drop)
}
