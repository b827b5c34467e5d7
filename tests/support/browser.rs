//! Headless Chromium, driven through WebDriver.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

pub struct Browser {
    driver: Child,
    url: String,
}

impl Browser {
    pub fn start() -> Self {
        let mut driver =
            Command::new("chromedriver").arg("--port=0").stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(driver.stdout.as_mut().unwrap()).lines();
        let port = lines.find_map(|line| {
            Some(
                line.unwrap()
                    .split_once("successfully on port ")?
                    .1
                    .trim_end_matches('.')
                    .to_owned(),
            )
        });
        let mut browser =
            Self { driver, url: format!("http://127.0.0.1:{}/session", port.unwrap()) };
        let mut args = vec![
            "--headless",
            "--disable-gpu",
            "--disable-background-networking",
            "--disable-component-update",
            "--enable-precise-memory-info",
            "--window-size=1300,900",
        ];
        // Chromium's own sandbox refuses to start as root.
        args.extend(
            (std::fs::metadata("/proc/self").unwrap().uid() == 0).then_some("--no-sandbox"),
        );
        let options = json!({ "goog:chromeOptions": { "args": args }, "goog:loggingPrefs": { "browser": "ALL", "performance": "ALL" } });
        let session = browser.post("", json!({ "capabilities": { "alwaysMatch": options } }));
        browser.url += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    fn agent() -> ureq::Agent {
        ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().into()
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Value {
        let mut response =
            Self::agent().post(format!("{}{path}", self.url)).send(body.to_string()).unwrap();
        let text = response.body_mut().read_to_string().unwrap();
        assert!(response.status().is_success(), "{path} {body}: {text}");
        serde_json::from_str::<Value>(&text).unwrap()["value"].take()
    }

    #[track_caller]
    fn act(&self, selector: &str, action: &str, body: Value) {
        let found = self.post("/element", json!({ "using": "css selector", "value": selector }));
        let id = found.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.post(&format!("/element/{id}/{action}"), body);
        self.settle();
    }

    /// Waits until the page has drawn its state.
    pub fn settle(&self) {
        let script = "const poll = () => document.querySelector('main').ariaBusy === 'false' ? arguments[0]() : setTimeout(poll, 5);
                      setTimeout(poll, 20)";
        self.post("/execute/async", json!({ "script": script, "args": [] }));
    }

    pub fn open(&self, url: &str) {
        self.post("/url", json!({ "url": url }));
        self.settle();
    }

    /// `step` is `back` or `refresh`.
    pub fn navigate(&self, step: &str) {
        self.post(&format!("/{step}"), json!({}));
        self.settle();
    }

    pub fn text(&self, selector: &str) -> String {
        self.read(selector, "e.textContent").as_str().unwrap().to_owned()
    }

    /// The text of each cell in the body of a table.
    pub fn cells(&self, table: &str) -> Vec<Vec<String>> {
        let rows =
            "[...(e?.rows ?? [])].map((row) => [...row.cells].map((cell) => cell.textContent))";
        serde_json::from_value(self.read(&format!("{table} tbody"), rows)).unwrap()
    }

    /// What the page has asked for since the last call.
    pub fn requests(&self) -> Vec<String> {
        let events = self.post("/se/log", json!({ "type": "performance" }));
        let url = |event: &Value| {
            let event: Value = serde_json::from_str(event["message"].as_str()?).ok()?;
            event["message"]["params"]["request"]["url"].as_str().map(str::to_owned)
        };
        events
            .as_array()
            .unwrap()
            .iter()
            .filter_map(url)
            .filter(|url| !url.starts_with("data:"))
            .collect()
    }

    pub fn console(&self) -> Value {
        self.post("/se/log", json!({ "type": "browser" }))
    }

    pub fn click(&self, selector: &str) {
        self.act(selector, "click", json!({}));
    }

    pub fn press(&self, selector: &str, keys: &str) {
        self.act(selector, "value", json!({ "text": keys }));
    }

    /// An expression of the element `e`.
    pub fn read(&self, selector: &str, expression: &str) -> Value {
        let script = format!("const e = document.querySelector(arguments[0]); return {expression}");
        self.post("/execute/sync", json!({ "script": script, "args": [selector] }))
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        Self::agent().delete(&self.url).call().ok();
        self.driver.kill().and_then(|()| self.driver.wait()).unwrap();
    }
}
