//! The report in headless Chromium, driven through WebDriver.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::support::Sandbox;

struct Browser {
    driver: Child,
    url: String,
}

impl Browser {
    fn start(sandbox: &Sandbox) -> Self {
        let mut driver =
            sandbox.command("chromedriver").arg("--port=0").stdout(Stdio::piped()).spawn().unwrap();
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
            "--window-size=1300,900",
        ];
        // Chromium's own sandbox refuses to start as root.
        args.extend((sandbox.path("").metadata().unwrap().uid() == 0).then_some("--no-sandbox"));
        let options = json!({ "goog:chromeOptions": { "args": args }, "goog:loggingPrefs": { "browser": "ALL", "performance": "ALL" } });
        let session = browser.post("", json!({ "capabilities": { "alwaysMatch": options } }));
        browser.url += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    fn agent() -> ureq::Agent {
        ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().into()
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        let mut response =
            Self::agent().post(format!("{}{path}", self.url)).send(body.to_string()).unwrap();
        let text = response.body_mut().read_to_string().unwrap();
        assert!(response.status().is_success(), "{path} {body}: {text}");
        serde_json::from_str::<Value>(&text).unwrap()["value"].take()
    }

    fn act(&self, selector: &str, action: &str, body: Value) {
        let found = self.post("/element", json!({ "using": "css selector", "value": selector }));
        let id = found.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.post(&format!("/element/{id}/{action}"), body);
    }

    fn click(&self, selector: &str) {
        self.act(selector, "click", json!({}));
    }

    fn press(&self, selector: &str, keys: &str) {
        self.act(selector, "value", json!({ "text": keys }));
    }

    /// An expression of the element `e`.
    fn read(&self, selector: &str, expression: &str) -> Value {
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

#[test]
#[ignore = "needs Chromium"]
fn the_report_zooms_searches_and_sorts_offline() {
    const SEARCH: &str = "#flame [aria-label='search(char const*)']";
    const HOSTILE: &str = "x=</script><img src=http://127.0.0.1:1/ onerror=alert(1)>";
    let sandbox = Sandbox::with_library();
    sandbox
        .run_args(&["ingest", "monday", "tuesday", "--binary", "library", "--label", HOSTILE], b"")
        .ok();
    let browser = Browser::start(&sandbox);
    for (name, sides) in [("plain.html", "--runs 2"), ("differential.html", "1 2")] {
        sandbox.run(&format!("report {sides} -o {name}")).ok();
        let url = format!("file://{}", sandbox.path(name).display());
        browser.post("/url", json!({ "url": url }));
        assert_eq!(browser.read("main", "e.textContent.includes('onerror=alert(1)')"), true);

        assert_ne!(browser.read(SEARCH, "e.style.width"), "100%");
        browser.click(SEARCH);
        assert_eq!(browser.read(SEARCH, "e.style.width"), "100%");
        browser.press(SEARCH, "\u{E013}");
        assert_eq!(browser.read(":focus", "e.ariaLabel"), "main");
        browser.press(":focus", "\u{E00C}");
        assert_ne!(browser.read(SEARCH, "e.style.width"), "100%");

        browser.press("#search", "load_cover");
        assert_eq!(browser.read("#matches", "e.textContent.split(' match')[0]"), "256.0 KiB");
        browser.click("#invert");
        assert_eq!(browser.read(".match", "e.style.top"), "20px");

        browser.click("th button");
        let names = browser.read("tbody", "[...e.rows].map((row) => row.cells[0].textContent)");
        let names: Vec<&str> = names.as_array().unwrap().iter().flat_map(Value::as_str).collect();
        assert!(
            names.len() > 1
                && names.iter().filter(|name| name.starts_with(char::is_lowercase)).is_sorted(),
            "{names:?}"
        );
        let background = || browser.read("body", "getComputedStyle(e).backgroundColor");
        let light = background();
        browser.click("#theme");
        assert_ne!(background(), light);

        assert_eq!(browser.post("/se/log", json!({ "type": "browser" })), json!([]));
        let events = browser.post("/se/log", json!({ "type": "performance" }));
        let events = events.as_array().unwrap().iter().map(|event| {
            serde_json::from_str::<Value>(event["message"].as_str().unwrap()).unwrap()
        });
        let requests = events.filter_map(|event| {
            event["message"]["params"]["request"]["url"].as_str().map(str::to_owned)
        });
        assert_eq!(requests.filter(|url| !url.starts_with("data:")).collect::<Vec<_>>(), [url]);
    }
}
