//! The scalar functions for call paths: `stack_matches`, and the one behind `stacks.path`.

use std::sync::{Arc, Mutex, Weak};

use duckdb::core::{DataChunkHandle, LogicalTypeId};
use duckdb::vscalar::{ScalarFunctionSignature, VScalar};
use duckdb::vtab::arrow::WritableVector;
use rustc_hash::{FxHashMap, FxHashSet};

use super::snapshot::Snapshot;
use super::vectors::{Values, texts_of};
use super::{CallResult, lock};
use crate::model::path_pattern::PathPattern;
use crate::query::stack_matches::{MOST_PATTERNS, StackFilter, parse_id};
use crate::warehouse::dictionary::key_lists;

/// `_stack_path(callsites)`, for a stack's array of callsites in a warehouse.
pub struct StackPath;

impl VScalar for StackPath {
    type State = Arc<Snapshot>;

    fn signatures() -> Vec<ScalarFunctionSignature> {
        let text = || LogicalTypeId::Varchar.into();
        vec![ScalarFunctionSignature::exact(vec![text()], text())]
    }

    fn invoke(
        snapshot: &Self::State,
        input: &mut DataChunkHandle,
        output: &mut dyn WritableVector,
    ) -> CallResult<()> {
        let sql = "SELECT callsite_key, group_concat(short_name, ' > ' ORDER BY position DESC)
                   FROM callsite_frame JOIN frame USING (frame_key) JOIN function USING (function_key)
                   GROUP BY callsite_key";
        let chains = snapshot.read(|db| snapshot.texts(db, sql))?;
        let (mut all, mut ends, mut keys) = (String::new(), Vec::new(), Vec::new());
        for callsites in texts_of(input, 0) {
            key_lists::parse(callsites.unwrap_or_default().as_bytes(), &mut keys);
            let names = keys.iter().rev().filter_map(|key| chains.get(*key as usize)?.as_deref());
            let names = Vec::from_iter(names);
            all += &names.join(" > ");
            ends.push((!names.is_empty()).then_some(all.len()));
        }
        Values::Texts(all, ends).write(output.flat_vector());
        Ok(())
    }
}

/// Where `stack_matches` finds the stacks.
pub enum Stacks {
    Warehouse(Arc<Snapshot>),
    /// A second connection to the views over a folder. The database owns this value, so a strong
    /// reference would keep it open for ever.
    Folder(Weak<Mutex<duckdb::Connection>>),
}

type StackIds = FxHashSet<u64>;

/// `stack_matches(stack_id, pattern)`.
pub struct StackMatches {
    stacks: Stacks,
    by_pattern: Mutex<FxHashMap<String, Arc<StackIds>>>,
}

impl StackMatches {
    pub fn new(stacks: Stacks) -> Arc<Self> {
        Arc::new(Self { stacks, by_pattern: Mutex::default() })
    }

    fn matching(&self, pattern: &str) -> CallResult<Arc<StackIds>> {
        let mut known = lock(&self.by_pattern);
        if let Some(ids) = known.get(pattern) {
            return Ok(Arc::clone(ids));
        }
        let ids = Arc::new(match &self.stacks {
            Stacks::Warehouse(snapshot) => snapshot
                .read(|db| StackFilter::new(db, pattern)?.all_matching(db))?
                .into_iter()
                .collect(),
            Stacks::Folder(views) => {
                let views = views.upgrade().ok_or("the session has ended")?;
                matching_in_views(&lock(&views), pattern)?
            }
        });
        if known.len() > MOST_PATTERNS {
            known.clear();
        }
        known.insert(pattern.to_owned(), Arc::clone(&ids));
        Ok(ids)
    }
}

fn matching_in_views(views: &duckdb::Connection, pattern: &str) -> CallResult<StackIds> {
    let mut select = views.prepare("SELECT DISTINCT function FROM functions")?;
    let names = select.query_map([], |row| row.get(0))?.collect::<Result<Vec<String>, _>>()?;
    let mut names = Vec::from_iter(names.iter().map(String::as_str));
    let pattern = PathPattern::new(pattern, &names)?;
    let mut ids = StackIds::default();
    if pattern.unmatched_part().is_some() {
        return Ok(ids);
    }
    names.retain(|name| pattern.parts_of(name) != 0);
    let matcher = pattern.matcher(names.iter().map(|name| [pattern.parts_of(name)]));

    let numbered = Vec::from_iter((0..names.len()).map(|number| format!("(?, {number})")));
    let mut select = views.prepare(&format!(
        "SELECT stack_id, number FROM measured_frames
         JOIN (VALUES {}) wanted(function, number) USING (function) ORDER BY stack_id, depth",
        numbered.join(", ")
    ))?;
    let frames = select.query_map(duckdb::params_from_iter(names), |row| {
        Ok((parse_id(&row.get::<_, String>(0)?), row.get(1)?))
    })?;
    let frames = frames.collect::<Result<Vec<(Option<u64>, u32)>, _>>()?;
    for stack in frames.chunk_by(|a, b| a.0 == b.0) {
        if matcher.matches(stack.iter().map(|(_, number)| *number)) {
            ids.extend(stack[0].0);
        }
    }
    Ok(ids)
}

impl VScalar for StackMatches {
    type State = Arc<Self>;

    fn signatures() -> Vec<ScalarFunctionSignature> {
        let texts = vec![LogicalTypeId::Varchar.into(), LogicalTypeId::Varchar.into()];
        vec![ScalarFunctionSignature::exact(texts, LogicalTypeId::Boolean.into())]
    }

    fn invoke(
        this: &Self::State,
        input: &mut DataChunkHandle,
        output: &mut dyn WritableVector,
    ) -> CallResult<()> {
        let (ids, patterns) = (texts_of(input, 0), texts_of(input, 1));
        let mut ids = ids.iter();
        let mut verdicts = Vec::new();
        for same in patterns.chunk_by(|a, b| a == b) {
            let matching = same[0].as_ref().map(|pattern| this.matching(pattern)).transpose()?;
            verdicts.extend(ids.by_ref().take(same.len()).map(|id| {
                let (id, matching) = id.as_ref().zip(matching.as_ref())?;
                Some(parse_id(id).is_some_and(|id| matching.contains(&id)))
            }));
        }
        Values::Booleans(verdicts).write(output.flat_vector());
        Ok(())
    }
}
