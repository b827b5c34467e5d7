//! What a program can learn from an error.

use std::error::Error as _;
use std::io;

use memprof_db::{ErrorKind, Export, ExportOptions, Outcome, Output, Selection, Top};
use serde_json::json;

use crate::demo::{self, Demo, select};

#[test]
fn a_failed_write_has_the_systems_error_as_its_source() {
    let demo = Demo::new();
    let path = demo.folder.path().join("no-such-folder/sum.memprofdata");
    let export = Export::new(&ExportOptions::default()).unwrap();
    let error =
        export.run(&demo.warehouse, &Selection::default(), Output::File(&path)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Io);
    let source = error.source().unwrap().downcast_ref::<io::Error>().unwrap();
    assert_eq!(source.kind(), io::ErrorKind::NotFound);
}

#[test]
fn a_damaged_profile_has_the_readers_error_as_its_source() {
    let mut demo = Demo::new();
    let whole = std::fs::read(demo::file("monday.memprofraw")).unwrap();
    let path = demo.folder.path().join("half.memprofraw");
    std::fs::write(&path, &whole[..whole.len() / 2]).unwrap();
    let Outcome::Failed(error) = demo.ingest(&path) else { panic!("half a profile was taken") };
    assert_eq!(error.kind(), ErrorKind::Profile);
    assert!(error.to_string().contains(&error.source().unwrap().to_string()));
}

#[test]
fn an_error_serializes_with_its_kind_and_hint() {
    let demo = Demo::new();
    let error = Top::default().run(&demo.warehouse, &select("branch=none")).unwrap_err();
    assert!(error.source().is_none());
    let expected =
        json!({ "kind": "selection", "message": error.to_string(), "hint": error.hint() });
    assert_eq!(serde_json::to_value(&error).unwrap(), expected);
}
