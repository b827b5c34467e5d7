//! Narrows a question or an export to the samples with some tags.

use std::collections::BTreeSet;

use rusqlite::Connection;

use crate::error::{Error, ErrorKind, Result};
use crate::model::runs::selection::Selected;
use crate::model::sample::amounts::Tags;
use crate::model::sample::tags::{Tag, tag_value};
use crate::model::stacks::StackTable;
use crate::warehouse::collect_rows;
use crate::warehouse::runs::measured::id_list;
use crate::warehouse::sample::amounts;

/// An error lists at most this many keys or values.
const MOST_LISTED: usize = 30;

/// What `--tag` asks for. The default keeps every sample.
#[derive(Clone, Copy, Default)]
pub struct TagFilter<'a> {
    /// A sample must have one of the values that each key has here.
    pub wanted: &'a [Tag],
    /// A key that the runs must have too, since the answer lists its values.
    pub listed_key: Option<&'a str>,
}

impl<'a> TagFilter<'a> {
    pub fn new(wanted: &'a [Tag]) -> Self {
        Self { wanted, listed_key: None }
    }

    /// Whether it needs the tags of the runs at all.
    pub fn is_given(self) -> bool {
        !self.wanted.is_empty() || self.listed_key.is_some()
    }

    fn keeps(self, tags: &Tags) -> bool {
        let has =
            |key: &str| self.wanted.iter().any(|it| it.0 == key && it.1 == tag_value(tags, key));
        self.wanted.iter().all(|(key, _)| has(key))
    }

    pub fn narrow(self, table: &mut StackTable) {
        if !self.wanted.is_empty() {
            table.retain_tagged(|tags| self.keeps(tags));
        }
    }

    /// A table like `measured_stacks`, with only the samples of these runs that are kept. A stack has
    /// a row for each of its lines and sets of tags.
    pub fn stacks_sql(self, db: &Connection, selections: &[&Selected]) -> Result<String> {
        let kept = tag_sets(db, selections)?.into_iter().filter(|(_, tags)| self.keeps(tags));
        let keys = Vec::from_iter(kept.map(|(key, _)| key.to_string())).join(", ");
        Ok(format!(
            "(SELECT run_id, c.context_id AS stack_id, c.function, c.owner, m.name AS measure,
                     a.amounts ->> m.position AS amount
              FROM sample_measure m
              JOIN sample_amount a USING (run_id)
              JOIN _sample_contexts c USING (context_key)
              WHERE a.tag_set_key IN ({keys}))"
        ))
    }

    /// Fails if it names a key or a value that no sample of these runs has.
    pub fn check(self, db: &Connection, selections: &[&Selected]) -> Result<()> {
        if !self.is_given() {
            return Ok(());
        }
        let sets = tag_sets(db, selections)?;
        let keys =
            BTreeSet::from_iter(sets.iter().flat_map(|(_, it)| it.keys()).map(String::as_str));
        let mut named = self.wanted.iter().map(|(key, _)| key.as_str()).chain(self.listed_key);
        if let Some(key) = named.find(|key| !keys.contains(key)) {
            let hint = match keys.is_empty() {
                true => {
                    "they have no tags; those come from perf's threads and pprof's labels".into()
                }
                false => format!("their tags are {}", list(&keys)),
            };
            let problem = format!("the runs have no tag `{key}`");
            return Err(Error::refused(ErrorKind::Selection, problem, hint));
        }
        for (key, value) in self.wanted {
            let values = BTreeSet::from_iter(sets.iter().map(|(_, tags)| tag_value(tags, key)));
            if !values.contains(value.as_str()) {
                let problem = format!("no sample of the runs has the tag `{key}={value}`");
                let hint = format!("its values are {}", list(&values));
                return Err(Error::refused(ErrorKind::Selection, problem, hint));
            }
        }
        Ok(())
    }
}

/// Those that the samples of some runs have, each after the warehouse's key for it.
fn tag_sets(db: &Connection, selections: &[&Selected]) -> Result<Vec<(i64, Tags)>> {
    let runs = id_list(selections);
    let sql = format!("SELECT DISTINCT tag_set_key FROM sample_amount WHERE run_id IN ({runs})");
    let keys: Vec<i64> = collect_rows(db, &sql, [], |row| row.get(0))?;
    keys.into_iter().map(|key| Ok((key, amounts::tags(db, key)?))).collect()
}

fn list(names: &BTreeSet<&str>) -> String {
    let listed =
        Vec::from_iter(names.iter().take(MOST_LISTED).map(|it| format!("`{it}`"))).join(", ");
    match names.len().saturating_sub(MOST_LISTED) {
        0 => listed,
        more => format!("{listed} and {more} more"),
    }
}
