//! How quickly the explorer answers in Chromium, and in how much memory.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::json;

use crate::browser::Browser;
use crate::indexing::corpus;
use crate::measure::{OURS, megabytes};

const CLICKS: [&str; 8] = [
    "#flame [aria-label='ValueFlow::setValues']",
    "#inverted",
    "#view-top",
    "#table-top a",
    "#view-calls",
    "#view-source",
    "#view-flame",
    "#locate",
];

/// The milliseconds from `start`, an expression, until the effect of `action` is on the screen.
fn time(browser: &Browser, start: &str, action: &str) -> serde_json::Value {
    let script = format!(
        "const start = {start}; {action};
         const finish = () => setTimeout(() => arguments[0](Math.round(performance.now() - start)));
         const poll = () => document.querySelector('main').ariaBusy === 'false' ? requestAnimationFrame(finish) : setTimeout(poll, 2);
         setTimeout(poll, 5)"
    );
    browser.post("/execute/async", json!({ "script": script, "args": [] }))
}

pub fn run() {
    let (bench, _) = corpus();
    bench.run("$OURS ingest runs --binary cppcheck");
    let mut command = Command::new(OURS);
    command.args(["serve", "--db"]).arg(bench.path("memprof.db"));
    let mut server = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let url = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let browser = Browser::start();
    browser.post("/url", json!({ "url": url }));
    println!("\nThe explorer shows its first page after {} ms", time(&browser, "0", ""));
    for runs in ["1", "all"] {
        let now = "performance.now()";
        let load = time(&browser, now, &format!("location.hash = 'view=flame&runs={runs}'"));
        let click = |selector| {
            time(&browser, now, &format!("document.querySelector({selector:?}).click()"))
        };
        let clicks = CLICKS.map(click).map(|milliseconds| milliseconds.to_string());
        println!("  runs={runs} loads in {load} ms, and clicks take {} ms", clicks.join(", "));
        let status = std::fs::read_to_string(format!("/proc/{}/status", server.id())).unwrap();
        let peak = status.split("VmHWM:").nth(1).and_then(|rest| rest.split_whitespace().next());
        let page = browser.read("html", "performance.memory.usedJSHeapSize");
        println!(
            "    the server's peak is {}, and the page holds {}",
            megabytes(peak.unwrap().parse::<f64>().unwrap() * 1024.0),
            megabytes(page.as_f64().unwrap())
        );
    }
    server.kill().and_then(|()| server.wait()).unwrap();
}
