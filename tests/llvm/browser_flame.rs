//! The flame graph and the source, used at a person's speed.

use serde_json::json;

use crate::support::person::{DOWN, ENTER, Person, UP};
use crate::support::tagged::{self, Sample};
use crate::support::{Sandbox, project_file};

/// `walk` has 700 of the 2,000 samples, on three paths, one of them recursive.
const SAMPLES: [Sample<'_>; 8] = [
    ("main>load>walk>copy", "", &[100, 0]),
    ("main>save>walk>copy", "", &[200, 0]),
    ("main>save>walk>step>walk>hash", "", &[400, 0]),
    ("main>walk_all", "", &[1270, 0]),
    ("main>Set::operator()", "", &[14, 0]),
    ("main>Set::operator|", "", &[8, 0]),
    ("main>Set::operator=", "", &[7, 0]),
    ("main>tiny", "", &[1, 0]),
];

fn start() -> (Sandbox, Person) {
    let sandbox = Sandbox::new();
    sandbox.write("cpu", tagged::profile(0, tagged::CPU, &SAMPLES));
    sandbox.run("ingest cpu").ok();
    let person = Person::start(&sandbox);
    person.open("view=flame&measure=samples");
    (sandbox, person)
}

/// The name of the box with the focus, and the amount in the readout.
fn focused(person: &Person) -> String {
    let name = person.sees(":focus", "e.ariaLabel");
    format!("{} {}", name.as_str().unwrap(), person.text("#readout strong"))
}

fn is_in_sight(person: &Person, selector: &str) -> bool {
    let test = "(({ x, y, height }) => e.contains(document.elementFromPoint(x + 9, y + height / 2)))(e.getBoundingClientRect())";
    person.sees(selector, test) == true
}

#[test]
#[ignore = "needs Chromium"]
fn a_match_is_shown_with_all_its_paths_merged() {
    let (_sandbox, person) = start();
    person.browser.post("/window/rect", json!({ "width": 390, "height": 900 }));
    person.type_keys("/walk");
    assert!(is_in_sight(&person, "#table-matches a"));
    person.type_keys(&ENTER.to_string());
    assert_eq!(focused(&person), "walk_all 1,270, 63.5%");
    assert!(is_in_sight(&person, "#zoomed") && is_in_sight(&person, "#readout"));
    person.type_keys("n");
    assert_eq!(focused(&person), "walk 700, 35.0%");
    assert!(person.text("#merged").contains("walk") && person.text("#matches").contains("2 of 2"));
    for (key, expected) in
        [(DOWN, "step 400, 20.0%"), (DOWN, "walk 400, 20.0%"), (UP, "step 400, 20.0%")]
    {
        person.type_keys(&key.to_string());
        assert_eq!(focused(&person), expected);
    }
    assert_eq!(person.sees("#flame [aria-label=copy]", "e.style.width"), "42.8571%");

    // Inverted, each sample counts at the innermost call.
    person.click("#inverted");
    assert_eq!(person.text("#readout strong"), "700, 35.0%");
    let width = |name| person.sees(&format!("#flame [aria-label={name}]"), "e.style.width");
    assert_eq!(["step", "save", "load"].map(width), ["57.1429%", "28.5714%", "14.2857%"]);
    person.browser.navigate("refresh");
    assert_eq!(person.text("#zoomed"), "walk");
    for (button, expected) in [("#next-match", "walk_all"), ("#previous-match", "walk")] {
        person.click(button);
        assert_eq!(person.text("#zoomed"), expected);
    }
    assert_eq!(person.browser.console(), json!([]));
}

#[test]
#[ignore = "needs Chromium"]
fn the_graph_says_what_it_shows_and_hides() {
    let (_sandbox, person) = start();
    for (search, expected) in
        [("operator()", "14,"), ("operator%7C", "8,"), ("operator()%7Ctiny", "15,")]
    {
        person.open(&format!("view=flame&measure=samples&search={search}"));
        assert!(person.text("#matches").contains(&format!("in all {expected}")), "{search}");
    }

    person.open("view=flame&measure=samples");
    person.click("#flame [aria-label=main]");
    assert!(person.text("#too-narrow").contains("1 callee (1, 0.1%)"));
    person.click("#narrower");
    assert!(person.text("#skipped").contains("6 callees (1,999, 100.0%): walk_all, save, load"));
    person.click("#wider");
    person.browser.settle();
    for (target, expected) in [("#flame [aria-label=save]", "600, 30.0%"), ("h1", "2,000, 100.0%")]
    {
        person.point_at(target);
        assert_eq!(person.text("#readout strong"), expected);
    }

    // The answer about other runs arrives while the search is being typed.
    person.type_over("#runs", &format!("all{ENTER}"));
    person.type_over("#search", "tiny");
    assert_eq!(person.sees(":focus", "[e.value, e.selectionStart]"), json!(["tiny", 4]));

    person.open("view=flame&measure=cpu");
    assert!(person.text("#empty").contains("“cpu” is 0"));
    person.open("view=flame&measure=samples&tag=thread%3Dx");
    assert!(person.text("#empty").contains("no sample with the tag thread=x"));
    assert_eq!(person.browser.console(), json!([]));
}

#[test]
#[ignore = "needs Chromium"]
fn a_link_opens_the_source_at_its_line() {
    let sandbox = Sandbox::with_library();
    sandbox.run("ingest monday --binary library").ok();
    let source = std::fs::read(project_file("src/cli/demo/library.cpp")).unwrap();
    sandbox.write("library.cpp", source);
    let person = Person::start(&sandbox);
    person.browser.post("/window/rect", json!({ "width": 1300, "height": 600 }));
    let linked = ".listing [aria-current]";

    person.open("view=flame");
    person.click("#flame [aria-label=search]");
    person.browser.settle();
    person.point_at("h1");
    person.click("#readout a");
    assert!(person.text(linked).contains("hits.push_back") && is_in_sight(&person, linked));

    // A line without costs, in the whole file.
    person.click("main .note a");
    person.browser.settle();
    person.click("[data-line='8'] a");
    let scrolled = person.sees("#scroll-source", "e.scrollTop");
    person.click("#theme");
    assert_eq!(person.sees("#scroll-source", "e.scrollTop"), scrolled);
    person.browser.navigate("refresh");
    assert!(person.text(linked).contains("char *title;") && is_in_sight(&person, linked));
}
