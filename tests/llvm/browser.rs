//! The report and the explorer in a real browser.

use serde_json::json;

use crate::support::browser::Browser;
use crate::support::server::Server;
use crate::support::{Sandbox, heap_yaml, project_file, tagged};

const SEARCH: &str = "#flame [aria-label='search']";
const HOSTILE: &str = "x=</script><img src=http://127.0.0.1:1/ onerror=alert(1)>";
const UP: &str = "\u{E013}";
const ENTER: &str = "\u{E007}";
const ESCAPE: &str = "\u{E00C}";

/// Runs 1 and 2 are MemProf's, 3 and 4 heaptrack's, and 5 and 6 have samples.
fn history() -> Sandbox {
    let sandbox = Sandbox::with_library();
    sandbox
        .run_args(&["ingest", "monday", "tuesday", "--binary", "library", "--label", HOSTILE], b"")
        .ok();
    let demo = project_file("src/cli/demo");
    let plain = project_file("tests/support/heaptrack");
    let (demo, plain) = (demo.display(), plain.display());
    sandbox.write("first", "[main]:10:1\n[main:1 @ f:2 @ f:3 @ _ZSt4sortv]:31:1\n");
    sandbox.write("second", "[main]:10:1\n[main:9 @ f]:90:1\n");
    sandbox.sh(&format!(
        "cp '{demo}/library.cpp' .
         for _ in 1 2; do $MEMPROF ingest '{plain}/wednesday.heaptrack' --binary '{plain}/plain.debug' --again; done
         $MEMPROF ingest first second"
    ));
    sandbox
}

fn report(sandbox: &Sandbox, name: &str, arguments: &str) -> String {
    sandbox.run(&format!("report {arguments} --source-dir . -o {name}.html")).ok();
    format!("file://{}.html", sandbox.path(name).display())
}

/// The rows that a command prints, without their first cells, which the page may shorten less.
fn printed(sandbox: &Sandbox, line: &str, columns: usize) -> Vec<Vec<String>> {
    let markdown = sandbox.run(&format!("{line} -n 0 --format markdown")).ok().stdout;
    let cells = |row: &str| {
        Vec::from_iter(
            row.split(" | ")
                .skip(1)
                .take(columns)
                .map(|cell| cell.trim_end_matches(" |").to_owned()),
        )
    };
    let mut rows = Vec::from_iter(markdown.lines().skip(2).map(cells));
    rows.sort();
    rows
}

fn shown(browser: &Browser, columns: usize) -> Vec<Vec<String>> {
    let mut rows = Vec::from_iter(
        browser.cells("#table-top").into_iter().map(|row| row[1..=columns].to_vec()),
    );
    rows.retain(|row| {
        row.get(2).is_none_or(|change| !["0", "0 B", "0 ms"].contains(&change.as_str()))
    });
    rows.sort();
    rows
}

#[test]
#[ignore = "needs Chromium"]
fn both_pages_agree_with_the_command_line() {
    let sandbox = history();
    let server = Server::start(&sandbox, "");
    let browser = Browser::start();
    let of_memprof = ["bytes", "allocs", "accesses", "lifetime"].map(|measure| (measure, 1));
    let of_heaptrack = ["peak", "live", "temporary"].map(|measure| (measure, 3));
    for (measure, first) in of_memprof.into_iter().chain(of_heaptrack).chain([("samples", 5)]) {
        let second = first + 1;
        let both = format!("{first}..{second}");
        for (baseline, runs) in
            [("", first.to_string()), ("", both.clone()), (&both[..], second.to_string())]
        {
            let (command, sides, columns) = match baseline {
                "" => ("top", format!("--runs {runs} --measure {measure}"), 2),
                _ => ("diff", format!("{baseline} {runs} --measure {measure}"), 3),
            };
            let served =
                format!("{}#runs={runs}&baseline={baseline}&measure={measure}&", server.url);
            for page in [served, report(&sandbox, &format!("{measure}{runs}"), &sides) + "#"] {
                for by in ["owner", "function", "file", "module"] {
                    browser.open(&format!("{page}view=top&by={by}"));
                    assert_eq!(
                        shown(&browser, columns),
                        printed(&sandbox, &format!("{command} {sides} --by {by}"), columns),
                        "{page} {by}"
                    );
                }
            }
        }
        browser
            .open(&format!("{}#runs={first}&measure={measure}&view=top&by=inclusive", server.url));
        assert_eq!(
            shown(&browser, 2),
            printed(&sandbox, &format!("top --runs {first} --measure {measure} --by inclusive"), 2)
        );
        let trend = sandbox
            .run(&format!("trend --runs {first} --measure {measure} --format markdown"))
            .ok()
            .stdout;
        assert!(trend.contains(&format!("| {} |", browser.text("#facts dd"))), "{trend}");
    }
    assert_eq!(browser.console(), json!([]));
}

#[test]
#[ignore = "needs Chromium"]
fn the_flame_graph_zooms_searches_and_keeps_its_state_in_the_url() {
    let sandbox = history();
    let server = Server::start(&sandbox, "");
    let browser = Browser::start();
    let width = || browser.read(SEARCH, "e.style.width");
    for url in [
        report(&sandbox, "plain", "--runs 2"),
        report(&sandbox, "differential", "1 2"),
        format!("{}#view=flame&runs=2", server.url),
    ] {
        browser.open(&url);
        assert_ne!(width(), "100%");
        browser.click(SEARCH);
        assert!(browser.text("#readout").contains("library.cpp:37"));
        for detour in ["#inverted", "#view-top"] {
            browser.click(detour);
            browser.navigate("back");
            browser.navigate("refresh");
            assert_eq!(width(), "100%");
        }
        browser.press(SEARCH, UP);
        assert_eq!(browser.read(":focus", "e.ariaLabel"), "main");
        browser.press(":focus", ESCAPE);
        assert_ne!(width(), "100%");

        browser.click("#view-calls");
        assert_eq!(browser.cells("#table-caller")[0][0], "main");
        browser.click("#view-source");
        assert!(
            browser.text(".heaviest").contains("496.1 KiB")
                && browser.text(".heaviest").contains("hits.push_back")
        );
        browser.click("#view-history");
        assert!(browser.text("main").contains("onerror=alert(1)"));

        browser.click("#view-flame");
        browser.press("#search", "^load_c(over|atalog)");
        assert!(browser.text("#matches").contains("260.0 KiB"), "{}", browser.text("#matches"));
        assert_eq!(browser.cells("#table-matches").len(), 2);
        let background = || browser.read("body", "getComputedStyle(e).backgroundColor");
        let light = background();
        browser.click("#theme");
        assert_ne!(background(), light);

        assert_eq!(browser.console(), json!([]));
        let origin = url.split(['#', '?']).next().unwrap();
        assert!(browser.requests().iter().all(|request| request.starts_with(origin)));
    }
}

#[test]
#[ignore = "needs Chromium"]
fn nothing_is_too_small_or_too_far_down() {
    let sandbox = Sandbox::new();
    let paths = Vec::from_iter((0..300).map(|number| format!("main>tiny{number}")));
    let mut sites = Vec::from_iter(paths.iter().map(|path| (path.as_str(), "TotalSize: 1")));
    sites.push(("main>huge", "TotalSize: 1000000000"));
    sandbox.write("run", heap_yaml(&sites));
    sandbox.run("ingest run").ok();
    let browser = Browser::start();
    browser.open(&report(&sandbox, "report", ""));
    browser.click("#flame [aria-label='main']");
    browser.click("#narrower");
    assert_eq!(browser.read("#flame", "e.querySelectorAll('[aria-label^=tiny]').length"), 300);
    browser.press("#search", "tiny");
    assert!(browser.text("#matches").contains("300 B"));
    browser.click("#table-matches a");
    assert!(browser.text("#zoomed").starts_with("tiny"));

    browser.click("#view-top");
    assert!(browser.text("main").contains("200 of 300 rows"));
    browser.click("#more-top");
    assert_eq!(browser.cells("#table-top").len(), 300);
    browser.click("th button");
    assert_eq!(browser.cells("#table-top")[1][0], "tiny1");
}

#[test]
#[ignore = "needs Chromium"]
fn the_explorer_picks_runs_and_takes_sql() {
    let sandbox = history();
    let server = Server::start(&sandbox, "");
    let browser = Browser::start();
    browser.open(&format!("{}#runs=1", server.url));
    browser.press("#filter", &format!("1..3{ENTER}"));
    assert_eq!(browser.cells("#table-runs").len(), 3);
    browser.click("#runs-3");
    browser.click("#runs-1");
    browser.click("#view-heap");
    assert_eq!(browser.cells("#table-holders")[0][..2], [" load_cover", "256.0 KiB"]);
    browser.click("#table-holders a");

    browser.click("#view-sql");
    browser.click("#query option[value=callers]");
    assert_eq!(browser.cells("#table-result"), [["load_catalog(int)", "262144", "1"]]);
    browser.read("#editor", "e.value = 'SELECT nothing FROM runs'");
    browser.click("#run");
    assert!(browser.text(".problem").contains("syntax error"), "{}", browser.text(".problem"));

    browser.open(&format!("{}#view=hints&runs=1&cold-lifetime=0", server.url));
    let printed = sandbox.run("hints --runs 1 --memprof-ave-lifetime-cold-threshold 0").ok().stderr;
    assert!(printed.contains(browser.text("#cold").split(',').next().unwrap()), "{printed}");

    browser.post("/window/rect", json!({ "width": 420, "height": 800 }));
    for view in ["history", "flame", "top", "calls", "source", "heap", "hints", "sql"] {
        browser.open(&format!("{}#view={view}&runs=3&function=main", server.url));
        assert_eq!(browser.read("html", "e.scrollWidth <= e.clientWidth"), true, "{view}");
    }
}

#[test]
#[ignore = "needs Chromium"]
fn long_work_shows_progress_and_can_be_cancelled() {
    let sandbox = history();
    let server = Server::start(&sandbox, "");
    let browser = Browser::start();
    let endless =
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n";
    browser.post("/url", json!({ "url": format!("{}#view=sql&sql={endless}", server.url) }));
    while browser.read("#work", "e.hidden") == true {}
    browser.click("#work button");
    assert_eq!(browser.text(".problem"), "Cancelled.");
}

#[test]
#[ignore = "needs Chromium"]
fn both_pages_show_measures_and_tags() {
    let sandbox = tagged::history();
    let server = Server::start(&sandbox, "");
    let browser = Browser::start();
    for page in
        [format!("{}#measure=cpu&", server.url), report(&sandbox, "cpu", "--measure cpu") + "#"]
    {
        browser.open(&format!("{page}view=top"));
        browser.click("#by option[value='tag:thread']");
        assert_eq!(shown(&browser, 2), printed(&sandbox, "top --measure cpu --by thread", 2));
        browser.click("#tag option[value='tenant=x']");
        assert_eq!(
            browser.cells("#table-top"),
            [["a", "1.00 s", "66.7%"], ["b", "500.0 ms", "33.3%"]]
        );
        browser.click("#view-flame");
        assert_eq!(browser.text("#facts dd"), "1.50 s");
        assert_eq!(browser.read("#flame", "e.querySelectorAll('[aria-label=collect]').length"), 0);
        browser.click("#tag option[value='']");
        assert_eq!(browser.text("#facts dd"), "2.20 s");
    }
    browser.open(&format!("{}#view=flame", server.url));
    assert_eq!(browser.text("#facts dd"), "5.0 ms");
    let measures = browser.read("#measure", "[...e.options].map((it) => it.value).sort()");
    assert_eq!(measures, json!(["", "contentions", "cpu", "delay", "goroutine", "samples"]));
    browser.open(&format!("{}#view=history&measure=cpu&tag=tenant%3Dy", server.url));
    assert!(browser.text("main svg").contains("400.0 ms"));

    // Each unit, its ends, and ties that round to the even digit.
    let times = [
        999,
        1000,
        1250,
        999_999,
        1_750_000,
        1_125_000_000,
        1_375_000_000,
        2_625_000_000,
        59_999_999_999,
        75_000_000_000,
        7_200_000_000_000,
    ];
    let values = times.map(|time| [1, time]);
    let names = times.map(|time| format!("f{time}"));
    let samples =
        Vec::from_iter(names.iter().zip(&values).map(|(name, it)| (&name[..], "", &it[..])));
    sandbox.write("times", tagged::profile(99, tagged::CPU, &samples));
    sandbox.run("ingest times").ok();
    browser.open(&(report(&sandbox, "times", "") + "#view=top"));
    assert_eq!(shown(&browser, 1), printed(&sandbox, "top", 1));
    assert_eq!(browser.console(), json!([]));
}
