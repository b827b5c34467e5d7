//! The explorer shows the runs that were asked for, to a person who types and clicks while its
//! answers are slow.

use std::io::{BufRead, BufReader, Read};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::browser::Browser;
use crate::support::server::Server;
use crate::support::{Sandbox, project_file, tagged};

const TAB: char = '\u{E004}';
const ENTER: char = '\u{E007}';
const ANSWER_DELAY: Duration = Duration::from_millis(200);
const AWKWARD_LABEL: &str = "note=this or that, x=1\\";

/// Runs 1 to 4 are MemProf's runs of `library`, 5 is one by heaptrack, 6 has counters, and 7 is a CPU
/// profile of `server` with tags.
fn history() -> Sandbox {
    let sandbox = Sandbox::with_library();
    let commit = format!("commit={}", "0123456789".repeat(4));
    for (file, branch, label) in [
        ("monday", "branch=main", "note=none"),
        ("monday", "branch=main", AWKWARD_LABEL),
        ("tuesday", "branch=next", AWKWARD_LABEL),
        ("tuesday", "branch=next", &commit),
    ] {
        let labels = ["--label", branch, "--label", label];
        let ingest = ["ingest", file, "--again", "--binary", "library"];
        sandbox.run_args(&[&ingest[..], &labels].concat(), b"").ok();
    }
    let plain = project_file("tests/support/heaptrack");
    let (plain, counters) = (plain.display(), project_file("tests/cli/counted.proftext"));
    sandbox.sh(&format!(
        "$MEMPROF ingest '{plain}/wednesday.heaptrack' --binary '{plain}/plain.debug'
         $MEMPROF ingest '{}'",
        counters.display()
    ));
    let samples: [tagged::Sample<'_>; 2] = [
        ("main>parse", "tenant=x", &[100, 1000 * tagged::MS]),
        ("main>save", "tenant=y", &[50, 500 * tagged::MS]),
    ];
    sandbox.write("cpu", tagged::profile(1_000_000_000, tagged::CPU, &samples));
    sandbox.run("ingest cpu").ok();
    sandbox
}

/// A browser that reaches the explorer through a proxy, which holds back each answer.
struct Person {
    browser: Browser,
    url: String,
    _server: Arc<Server>,
}

impl Person {
    fn start(sandbox: &Sandbox) -> Self {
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

    fn open(&self, state: &str) {
        self.browser.open(&format!("{}#{state}", self.url));
    }

    /// Holds the button for 100 ms, and does not wait for the page.
    fn click(&self, selector: &str) {
        let element = self.browser.read(selector, "(e.scrollIntoView({ block: 'center' }), e)");
        let actions = json!([
            { "type": "pointerMove", "origin": element, "x": 0, "y": 0, "duration": 0 },
            { "type": "pointerDown", "button": 0 },
            { "type": "pause", "duration": 100 },
            { "type": "pointerUp", "button": 0 },
        ]);
        let mouse = json!({ "type": "pointer", "id": "mouse", "actions": actions });
        self.browser.post("/actions", json!({ "actions": [mouse] }));
    }

    /// Presses keys 150 ms apart, and does not wait for the page.
    fn type_keys(&self, keys: &str) {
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

    fn type_over(&self, selector: &str, keys: &str) {
        self.browser.read(selector, "(e.focus(), e.select())");
        self.type_keys(keys);
    }

    /// An expression of the element `e`, once the page has drawn its state.
    fn sees(&self, selector: &str, expression: &str) -> Value {
        self.browser.settle();
        self.browser.read(selector, expression)
    }

    fn text(&self, selector: &str) -> String {
        self.browser.settle();
        self.browser.text(selector)
    }

    fn address(&self, key: &str) -> Value {
        self.sees("html", &format!("new URLSearchParams(location.hash.slice(1)).get('{key}')"))
    }

    fn ticks(&self) -> Value {
        self.sees("main", "[...e.querySelectorAll('input:checked')].map((box) => box.id)")
    }

    fn column(&self, table: &str, index: usize) -> Vec<String> {
        self.browser.settle();
        self.browser.cells(table).into_iter().map(|row| row[index].clone()).collect()
    }

    /// Top must have every amount that the command prints in its first column of amounts.
    #[track_caller]
    fn assert_top_is(&self, sandbox: &Sandbox, command: &str, column: usize) {
        let markdown = sandbox.run(&format!("{command} -n 0 --format markdown")).ok().stdout;
        let cell = |row: &str| row.split('|').nth(column + 1).unwrap().trim().to_owned();
        let mut printed = Vec::from_iter(markdown.lines().skip(2).map(cell));
        let mut shown = self.column("#table-top", column);
        shown.retain(|amount| amount != "0 B");
        printed.sort();
        shown.sort();
        assert!(!shown.is_empty());
        assert_eq!(shown, printed, "{command}");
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

#[test]
#[ignore = "needs Chromium"]
fn typing_and_clicking_outlive_the_answers() {
    let sandbox = history();
    let person = Person::start(&sandbox);
    person.open("view=top&runs=1");
    person.type_over("#runs", &format!("3..4{TAB}1..2{ENTER}"));
    assert_eq!(person.sees(":focus", "[e.id, e.value]"), json!(["baseline", "1..2"]));
    person.assert_top_is(&sandbox, "diff 1..2 3..4", 3);

    // The click ends the typing, and counts as well.
    person.type_over("#runs", "4");
    person.click("#view-history");
    assert_eq!(person.ticks(), json!(["runs-4", "baseline-2", "baseline-1"]));

    person.type_over("#baseline", &format!("x{ENTER}"));
    assert!(person.text("#subject").contains("`x` is not a selector"));

    // The editor is written in while a result arrives.
    person.open("view=sql&sql=SELECT run_id FROM runs&sort-result=-run_id");
    person.click("#run");
    person.browser.read("#editor", "(e.focus(), e.setSelectionRange(13, 13))");
    person.type_keys(",9e999");
    assert_eq!(person.column("#table-result", 0)[..2], ["1", "2"]);
    assert_eq!(person.sees(":focus", "e.selectionStart"), 19);
    person.browser.read("#editor", "e.value += '; SELECT 9007199254740993'");
    person.click("#run");
    assert_eq!(person.column("#table-result1", 1)[0], "inf");
    assert_eq!(person.column("#table-result", 0), ["9007199254740993"]);

    person.browser.click("#query option[value=diff]");
    assert!(person.text("#results").contains("the field “against”"));
}

#[test]
#[ignore = "needs Chromium"]
fn the_selection_is_resolved_once_and_shown() {
    let sandbox = history();
    let person = Person::start(&sandbox);
    person.open("");
    assert_eq!((person.address("runs"), person.ticks()), (json!("7"), json!(["runs-7"])));
    assert_eq!(person.sees("#programs", "e.querySelectorAll('svg').length"), 4);
    person.browser.click("#tag option[value='tenant=y']");
    assert_eq!(person.text("#facts dd"), "500.0 ms");
    person.browser.click("#tag option[value='']");
    person.click("#view-hints");
    assert!(person.text("main").contains("not from run 7 of server"));

    person.open("measure=cpu");
    person.click("#runs-1");
    person.click("#runs-3");
    assert_eq!(person.ticks(), json!(["runs-3", "runs-1"]));
    person.click("#view-hints");
    assert!(person.text("#cold").starts_with("Cold bytes"));

    person.open("");
    person.click(".program h2 a[href*='runs=6']");
    person.assert_top_is(&sandbox, "top --runs 6", 1);

    // A link keeps its run when a later one is stored, until "Latest" is pressed.
    person.open("view=top&runs=latest&filter=profiler%3Dmemprof");
    sandbox.run("ingest monday --again --binary library --label running=yes").ok();
    person.browser.navigate("refresh");
    person.assert_top_is(&sandbox, "top --runs 4", 1);
    person.click("#latest");
    person.assert_top_is(&sandbox, "top --runs 8", 1);
    assert!(person.text("#subject").contains("still running"));
    assert_eq!(person.browser.console(), json!([]));
}

#[test]
#[ignore = "needs Chromium"]
fn filters_narrow_each_other_and_the_views() {
    let sandbox = history();
    let person = Person::start(&sandbox);
    person.open("");
    person.click("#table-runs a[title^='note=this']");
    assert_eq!(person.column("#table-runs", 2), ["3", "2"]);
    person.click("#view-sql");
    person.browser.settle();
    person.browser.click("#query option[value=trend]");
    assert_eq!(person.column("#table-result", 0).len(), 2);
    person.click("#view-history");
    person.browser.settle();
    person.click("#table-runs a[title='branch=main']");
    assert_eq!(person.ticks(), json!(["runs-2"]));
    person.click("#view-top");
    person.assert_top_is(&sandbox, "top --runs 2", 1);

    person.browser.post("/window/rect", json!({ "width": 390, "height": 800 }));
    person.open("");
    let heights = "new Set([...e.rows].map((row) => Math.round(row.offsetHeight / 10))).size";
    assert_eq!(person.sees("#table-runs tbody", heights), 1);
    let is_cut = "[...e.querySelectorAll('text')].some((text) =>
        text.getBoundingClientRect().left < text.closest('svg').getBoundingClientRect().left)";
    assert_eq!(person.sees("#programs", is_cut), false);
}
