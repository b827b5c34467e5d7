//! Typed answers, and what they serialize as.

use memprof_db::{
    Charge, Check, Diff, ErrorKind, Export, ExportOptions, Hints, Measure, Outcome, Output,
    Selection, Session, Table, Top, Trend,
};
use serde_json::{json, to_value};

use crate::demo::{
    BOOKS, COPY_TITLE, COVER_BYTES, Demo, MONDAY, SEARCH, SEARCH_BYTES, TITLE_BYTES, TUESDAY,
    select,
};

#[test]
fn top_sums_the_runs() {
    let demo = Demo::new();
    let mut top = Top::default();
    top.limit = Some(2);
    let ranking = top.run(&demo.warehouse, &select("all")).unwrap();

    let costs = Vec::from_iter(ranking.costs.iter().map(|cost| (cost.name.as_str(), cost.amount)));
    let covers = 2 * BOOKS * COVER_BYTES;
    assert_eq!(costs, [("load_cover()", covers), (SEARCH, (MONDAY + TUESDAY) * SEARCH_BYTES)]);
    assert_eq!(ranking.about.measure, Some(Measure::Bytes));
    assert_eq!(ranking.table.columns, ["function", "bytes", "share", "file", "line"]);

    let serialized = to_value(&ranking).unwrap();
    assert_eq!(serialized["about"]["selections"], json!([{ "run_ids": [1, 2], "warnings": [] }]));
    assert_eq!(serialized["costs"][0]["amount"], covers);
    assert_eq!(serialized["costs"][0]["file"], "./library.cpp");
    assert_eq!(serialized.get("table"), None);
}

#[test]
fn top_lists_the_stacks_in_focus() {
    let demo = Demo::new();
    let mut top = Top::default();
    top.measure = Some(Measure::Allocs);
    top.lists_stacks = true;
    top.focus = Some("copy_title".to_owned());
    top.ignore = Some("search".to_owned());
    let costs = top.run(&demo.warehouse, &select("1")).unwrap().costs;
    assert_eq!(costs.len(), 1);
    assert_eq!(costs[0].name, format!("main > load_catalog(int) > {COPY_TITLE}"));
    assert_eq!(costs[0].amount, BOOKS);
}

#[test]
fn diff_lists_functions_or_paths() {
    let demo = Demo::new();
    let mut diff = Diff::default();
    let changes = diff.run(&demo.warehouse, &select("1"), &select("2")).unwrap().changes;
    assert_eq!(Vec::from_iter(changes.iter().map(|change| &change.name)), [SEARCH, COPY_TITLE]);
    let expected = json!({
        "name": SEARCH,
        "old_amount": MONDAY * SEARCH_BYTES,
        "new_amount": TUESDAY * SEARCH_BYTES,
        "growth": (100 * (TUESDAY - MONDAY) / MONDAY) as f64,
    });
    assert_eq!(to_value(&changes[0]).unwrap(), expected);

    diff.function = Some("copy_title".to_owned());
    let paths = diff.run(&demo.warehouse, &select("1"), &select("2")).unwrap().changes;
    assert_eq!(paths.len(), 1);
    assert_eq!(paths[0].name, format!("main > {SEARCH} > {COPY_TITLE}"));
    assert_eq!(paths[0].new_amount, Some(TUESDAY * TITLE_BYTES));
}

#[test]
fn a_side_without_selectors_has_all_runs_but_the_other_side_s() {
    let demo = Demo::new();
    let compared = Diff::default().run(&demo.warehouse, &Selection::default(), &select("2"));
    let search = compared.unwrap().changes.remove(0);
    assert_eq!(search.old_amount, Some(MONDAY * SEARCH_BYTES));
}

#[test]
fn trend_finds_the_largest_step() {
    let demo = Demo::new();
    let mut trend = Trend::default();
    trend.function = Some("search".to_owned());
    let series = trend.run(&demo.warehouse, &Selection::default()).unwrap();
    let steps = series.points.iter().map(|point| (point.change, point.is_largest_step));
    let step = (TUESDAY - MONDAY) * (SEARCH_BYTES + TITLE_BYTES);
    assert_eq!(Vec::from_iter(steps), [(None, false), (Some(step), true)]);

    trend.by = Charge::Owner;
    let series = trend.run(&demo.warehouse, &Selection::default()).unwrap();
    assert_eq!(to_value(&series).unwrap()["points"][1]["amount"], TUESDAY * SEARCH_BYTES);
}

#[test]
fn trend_counts_the_runs_without_its_label() {
    let mut demo = Demo::new();
    let mut trend = Trend::default();
    trend.label = Some("day".to_owned());
    let error = trend.run(&demo.warehouse, &Selection::default()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Selection);

    demo.warehouse.add_labels(&select("2"), &["day=tuesday".parse().unwrap()]).unwrap();
    let series = trend.run(&demo.warehouse, &Selection::default()).unwrap();
    assert_eq!(series.unlabelled_runs, 1);
    assert_eq!(series.points.len(), 1);
    assert_eq!(series.points[0].label.as_deref(), Some("tuesday"));
}

#[test]
fn check_judges_the_total_and_each_owner() {
    let demo = Demo::new();
    let run = |check: &Check| check.run(&demo.warehouse, &select("1"), &select("2")).unwrap();
    let increase = (TUESDAY - MONDAY) * (SEARCH_BYTES + TITLE_BYTES);

    let mut check = Check::default();
    let total = run(&check).failed_total.unwrap();
    assert_eq!(total.new_amount.unwrap() - total.old_amount.unwrap(), increase);

    // The searches grow fiftyfold, but the titles and the total less than tenfold.
    check.max_growth = 900.0;
    let checked = run(&check);
    assert!(!checked.passed());
    let serialized = to_value(&checked).unwrap();
    assert_eq!(serialized["failed_total"], json!(null));
    assert_eq!(serialized["failed_owners"][0]["name"], SEARCH);
    assert_eq!(checked.failed_owners.len(), 1);

    // No one owner has the whole increase.
    check.max_growth = 0.0;
    check.min_amount = increase as u64;
    let checked = run(&check);
    assert!(!checked.passed());
    assert_eq!(checked.failed_owners, []);

    check.min_amount += 1;
    assert!(run(&check).passed());
}

#[test]
fn an_export_can_be_ingested_and_queried() {
    let mut demo = Demo::new();
    let path = demo.folder.path().join("sum.memprofdata");
    let export = Export::new(&ExportOptions::default()).unwrap();
    let exported = export.run(&demo.warehouse, &Selection::default(), Output::File(&path)).unwrap();
    assert_eq!(to_value(&exported).unwrap()["selected"]["run_ids"], json!([1, 2]));

    let Outcome::Stored(run) = demo.ingest(&path) else { panic!("the export was not stored") };
    assert_eq!(to_value(&run).unwrap()["kind"], "heap");
    let sql = "SELECT sum(total_size) AS bytes FROM alloc_sites
               WHERE run_id = 3 AND function = 'load_cover()'";
    let mut table = Table::default();
    Session::new(&demo.warehouse).unwrap().sql(sql, &mut table).unwrap();
    let expected = json!({ "columns": ["bytes"], "rows": [[2 * BOOKS * COVER_BYTES]] });
    assert_eq!(to_value(&table).unwrap(), expected);
}

#[test]
fn the_covers_are_hinted_once_no_lifetime_is_asked_for() {
    let demo = Demo::new();
    let mut hints = Hints::default();
    hints.rules.cold_lifetime = 0;
    let hinted = hints.run(&demo.warehouse, &select("1")).unwrap();
    assert_eq!(to_value(&hinted).unwrap()["hinted_bytes"], BOOKS * COVER_BYTES);
}
