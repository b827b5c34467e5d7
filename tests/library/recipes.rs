//! A query decides what an export holds.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use memprof_db::{
    Arguments, ErrorKind, Export, ExportOptions, Exported, Measure, Output, Query, Recipe, Result,
    Selection,
};

use crate::demo::Demo;

fn recipe(sql: &str) -> Recipe {
    Recipe::new(Query::new("test", sql).unwrap(), Arguments::default())
}

fn export(demo: &Demo, recipe: Option<Recipe>) -> Result<(Vec<u8>, Exported)> {
    let mut options = ExportOptions::default();
    options.recipe = recipe;
    let mut bytes = Vec::new();
    let output = Output::Stream(&mut bytes);
    let exported = Export::new(&options)?.run(&demo.warehouse, &Selection::default(), output)?;
    Ok((bytes, exported))
}

#[test]
fn a_query_for_everything_changes_nothing() {
    let demo = Demo::new();
    let (plain, exported) = export(&demo, None).unwrap();
    assert!(exported.kept.is_none());

    let (queried, exported) = export(&demo, Some(recipe("SELECT * FROM alloc_sites"))).unwrap();
    assert!(queried == plain);
    let kept = exported.kept.unwrap();
    assert_eq!(kept.rows, kept.stored_rows);
    assert_eq!((kept.measure, kept.share, kept.replaced_values), (Measure::Bytes, Some(100.0), 0));
}

#[test]
fn the_answer_counts_rows_and_values() {
    let sql = "SELECT run_id, stack_id, 1000000 AS total_lifetime
               FROM alloc_sites WHERE function = 'load_cover()'";
    let (_, exported) = export(&Demo::new(), Some(recipe(sql))).unwrap();
    // Both runs load their covers through the same stack.
    assert_eq!(exported.contexts, 1);
    let kept = exported.kept.unwrap();
    assert_eq!((kept.rows, kept.replaced_values), (2, 2));
}

#[test]
fn wrong_sql_is_marked() {
    let error = export(&Demo::new(), Some(recipe("SELECT nope FROM alloc_sites"))).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Sql);
    assert_eq!(error.excerpt(), Some("SELECT nope FROM alloc_sites\n       ^"));
}

#[test]
fn another_thread_stops_an_endless_query() {
    let demo = Demo::new();
    let endless = recipe(
        "WITH RECURSIVE counted (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counted)
         SELECT run_id, stack_id FROM alloc_sites WHERE run_id < (SELECT max(n) FROM counted)",
    );
    let interrupt = endless.interrupter();
    let (running, ended) = channel::<()>();
    let stopper = std::thread::spawn(move || {
        while ended.recv_timeout(Duration::from_millis(50)) == Err(RecvTimeoutError::Timeout) {
            interrupt();
        }
    });
    let error = export(&demo, Some(endless)).unwrap_err();
    drop(running);
    stopper.join().unwrap();
    assert!(error.to_string().contains("interrupted"), "{error}");
}
