//! The hints that an export of some runs would give, without compiling anything.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rusqlite::Connection;

use crate::error::{Result, Warning};
use crate::model::heap::frame::Frame;
use crate::model::heap::mib::{Field, FieldSet};
use crate::model::heap::records::HeapRecords;
use crate::model::ids::{ContextId, Guid};
use crate::model::kind::Kind;
use crate::model::measure::Measure;
use crate::pgo::hints::classes::{Class, HintRules};
use crate::pgo::hints::{Context, Hint, hint};
use crate::pgo::undrift::Undrift;
use crate::query::rows::{Table, Value};
use crate::sum::check_one_program;
use crate::sum::heap::{self, Loaded, Wanted};
use crate::warehouse::Warehouse;
use crate::warehouse::dictionary::naming;
use crate::warehouse::runs::measured::Coverage;
use crate::warehouse::runs::selection::{Selected, Selection};

/// What to predict hints for. Start from `default()` and set what differs.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Hints {
    /// The compiler's release and options.
    pub rules: HintRules,
    /// The build to move the runs to first.
    pub undrift: Option<Undrift>,
    /// List each context with its class, instead of each hint.
    pub lists_contexts: bool,
    /// The most rows to list.
    pub limit: Option<usize>,
}

/// What the compiler would do.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Hinted {
    /// The runs, and any warnings.
    pub selected: Selected,
    /// The hints or contexts, those with the most cold bytes first.
    pub table: Table,
    /// How many rows there are without the limit.
    pub rows: u64,
    /// Cold bytes that get a cold hint.
    pub hinted_bytes: u64,
    /// Cold bytes that no stack tells apart from others.
    pub ambiguous_bytes: u64,
    /// Cold bytes that do not come from a call of `operator new` in the program's own code.
    pub unhintable_bytes: u64,
}

/// A hint, or the contexts of a call that no hint covers.
struct Row {
    /// Leaf first, as far as the hint goes.
    stack: Vec<Frame>,
    attribute: Option<String>,
    hint: Option<Class>,
    is_hintable: bool,
    /// The number of contexts, their bytes, and the cold ones of those.
    sums: [u64; 3],
    /// Whether any of the contexts recorded its bytes.
    has_bytes: bool,
}

impl Hints {
    /// Predicts the hints.
    pub fn run(&self, warehouse: &Warehouse, selection: &Selection) -> Result<Hinted> {
        self.rules.check()?;
        warehouse.with_snapshot(|db| self.predict(db, selection))
    }

    fn predict(&self, db: &Connection, selection: &Selection) -> Result<Hinted> {
        let mut selected = selection.resolve(db, Some(Kind::Heap))?;
        check_one_program(selection, &selected)?;
        Coverage::in_warehouse(db, Measure::Bytes, &selected)?
            .warn(&mut selected, ", so the sums of bytes fall short");
        let fields = if self.rules.release == 16 { FieldSet::ALL } else { FieldSet::ESSENTIAL };
        let loaded = heap::load(
            db,
            &mut selected,
            Wanted { fields, callees: false, allocators: true },
            self.undrift.as_ref(),
        )?;
        let profile = &loaded.records;
        let classes: Vec<Class> = (0..profile.contexts.len())
            .map(|context| self.rules.class(&profile.mibs.get(context)))
            .collect();
        selected
            .warnings
            .extend(advice(profile, &self.rules).filter(|_| !classes.contains(&Class::Cold)));

        let mut rows = self.rows(&loaded, &classes);
        let cold_bytes = |is_counted: fn(&Row) -> bool| {
            rows.iter()
                .filter(|row| is_counted(row))
                .fold(0u64, |sum, row| sum.saturating_add(row.sums[2]))
        };
        let hinted_bytes = cold_bytes(|row| row.hint == Some(Class::Cold));
        let ambiguous_bytes = cold_bytes(|row| row.is_hintable && row.hint != Some(Class::Cold));
        let unhintable_bytes = cold_bytes(|row| !row.is_hintable);
        rows.sort_by_key(|row| Reverse((row.sums[2], row.sums[1])));

        let (mut names, limit) = (Names(db, BTreeMap::new()), self.limit.unwrap_or(usize::MAX));
        let (table, count) = match self.lists_contexts {
            true => (context_table(profile, &classes, &mut names, limit)?, classes.len()),
            false => (hint_table(&rows[..rows.len().min(limit)], &mut names)?, rows.len()),
        };
        Ok(Hinted {
            selected,
            table,
            rows: count as u64,
            hinted_bytes,
            ambiguous_bytes,
            unhintable_bytes,
        })
    }

    /// The compiler matches contexts before it inlines, so a call is a leaf frame.
    fn rows(
        &self,
        Loaded { records: profile, calls_of_new, .. }: &Loaded,
        classes: &[Class],
    ) -> Vec<Row> {
        let mut by_id: Vec<(u64, Frame)> =
            profile.frames.iter().map(|frame| (frame.location_id(), *frame)).collect();
        by_id.sort_unstable();
        let rank =
            |frame: &Frame| by_id.partition_point(|(other, _)| *other < frame.location_id()) as u32;
        let ranks: Vec<u32> = profile.frames.iter().map(rank).collect();
        let mut calls = BTreeMap::<u32, Vec<usize>>::new();
        for (context, &stack) in profile.contexts.iter().enumerate() {
            profile
                .frames_of(stack)
                .take(1)
                .for_each(|leaf| calls.entry(ranks[leaf]).or_default().push(context));
        }

        let mut rows = Vec::new();
        for (leaf, members) in calls {
            let context = |&index: &usize| Context {
                stack: profile
                    .frames_of(profile.contexts[index])
                    .map(|frame| ranks[frame])
                    .collect(),
                class: classes[index],
                bytes: profile.mibs.get(index).or_zero(Field::TotalSize),
                has_bytes: profile.mibs.get(index).get(Field::TotalSize).is_some(),
            };
            let mut contexts: Vec<Context> = members.iter().map(context).collect();
            let is_hintable = calls_of_new.contains(&by_id[leaf as usize].1.location_words());
            let attached = is_hintable.then(|| hint(&mut contexts, &self.rules));
            let mut add = |covered: &[&Context], depth: usize, attribute: Option<String>, hint| {
                let sums = covered.iter().fold([0u64; 3], |[count, all, cold], context| {
                    [
                        count + 1,
                        all.saturating_add(context.bytes),
                        cold.saturating_add(
                            context.bytes * u64::from(context.class == Class::Cold),
                        ),
                    ]
                });
                let stack = covered.first().map(|first| {
                    first.stack[..depth].iter().map(|&rank| by_id[rank as usize].1).collect()
                });
                let has_bytes = covered.iter().any(|context| context.has_bytes);
                rows.extend(stack.map(|stack| Row {
                    stack,
                    attribute,
                    hint,
                    is_hintable,
                    sums,
                    has_bytes,
                }));
            };
            let mut rest: Vec<&Context> = contexts.iter().collect();
            match attached {
                None => add(&rest, 1, None, None),
                Some(Hint::Attribute(class)) => add(&rest, 1, Some(class.to_string()), Some(class)),
                Some(Hint::Metadata(entries)) => {
                    let attribute = (self.rules.release >= 22).then(|| "ambiguous".to_owned());
                    let mut is_covered = vec![false; rest.len()];
                    for entry in entries {
                        is_covered[entry.contexts.clone()].fill(true);
                        add(
                            &rest[entry.contexts],
                            entry.depth,
                            attribute.clone(),
                            Some(entry.class),
                        );
                    }
                    let mut is_covered = is_covered.into_iter();
                    rest.retain(|_| is_covered.next() == Some(false));
                    add(&rest, 1, attribute, None);
                }
            }
        }
        rows
    }
}

struct Names<'db>(&'db Connection, BTreeMap<Guid, (String, bool)>);

impl Names<'_> {
    /// Also says whether it is a wrapper.
    fn of(&mut self, frame: &Frame) -> Result<(String, bool)> {
        if let Some(known) = self.1.get(&frame.function) {
            return Ok(known.clone());
        }
        let described = naming::describe(self.0, frame.function)?;
        Ok(self.1.entry(frame.function).or_insert(described).clone())
    }
}

fn hint_table(rows: &[Row], names: &mut Names<'_>) -> Result<Table> {
    let mut table = Table::new(
        &[
            "function",
            "line_offset",
            "column_number",
            "attribute",
            "hint",
            "contexts",
            "bytes",
            "cold_bytes",
            "callers",
            "stack_ids",
        ],
        Vec::new(),
    );
    for Row { stack, attribute, hint, is_hintable, sums, has_bytes } in rows {
        let hint = hint
            .map_or(if *is_hintable { "none" } else { "unhintable" }.to_owned(), |class| {
                class.to_string()
            });
        let callers = stack[1..].iter().map(|frame| {
            Ok(format!("{}:{}:{}", names.of(frame)?.0, frame.line_offset, frame.column))
        });
        let callers = callers.collect::<Result<Vec<_>>>()?.join(" < ");
        // Signed, as IR shows them.
        let ids: Vec<String> =
            stack.iter().map(|frame| (frame.location_id() as i64).to_string()).collect();
        let mut row = vec![
            Value::Text(names.of(&stack[0])?.0),
            Value::Integer(stack[0].line_offset.into()),
            Value::Integer(stack[0].column.into()),
        ];
        row.extend([attribute.clone().map_or(Value::Null, Value::Text), Value::Text(hint)]);
        let [contexts, bytes, cold_bytes] = sums.map(Value::count);
        row.push(contexts);
        row.extend(if *has_bytes { [bytes, cold_bytes] } else { [Value::Null, Value::Null] });
        row.extend([
            if callers.is_empty() { Value::Null } else { Value::Text(callers) },
            Value::Text(ids.join(" ")),
        ]);
        table.rows.push(row);
    }
    Ok(table)
}

fn context_table(
    profile: &HeapRecords,
    classes: &[Class],
    names: &mut Names<'_>,
    limit: usize,
) -> Result<Table> {
    let mut order: Vec<usize> = (0..classes.len()).collect();
    order.sort_by_cached_key(|&context| {
        (
            classes[context] != Class::Cold,
            Reverse(profile.mibs.get(context).or_zero(Field::TotalSize)),
        )
    });
    let mut table =
        Table::new(&["context_id", "class", "bytes", "allocs", "function", "owner"], Vec::new());
    for context in order.into_iter().take(limit) {
        let frames: Vec<Frame> = profile
            .frames_of(profile.contexts[context])
            .map(|frame| profile.frames[frame])
            .collect();
        let (leaf, mib) = (names.of(&frames[0])?.0, profile.mibs.get(context));
        let owner = frames
            .iter()
            .map(|frame| names.of(frame))
            .find(|name| !matches!(name, Ok((_, true))))
            .transpose()?;
        let [id, class] = [ContextId::of_frames(&frames).to_string(), classes[context].to_string()]
            .map(Value::Text);
        let [bytes, allocs] = [Field::TotalSize, Field::AllocCount]
            .map(|field| mib.get(field).map_or(Value::Null, Value::count));
        table.rows.push(vec![
            id,
            class,
            bytes,
            allocs,
            Value::Text(leaf.clone()),
            Value::Text(owner.map_or(leaf, |(name, _)| name)),
        ]);
    }
    Ok(table)
}

/// For a profile in which nothing is cold: the thresholds at which the nearest context would be.
fn advice(profile: &HeapRecords, rules: &HintRules) -> Option<Warning> {
    let means = (0..profile.contexts.len())
        .map(|context| rules.means(&profile.mibs.get(context)))
        .filter(|(density, _)| density.is_finite());
    let nearness = |means: &(f32, f32)| match rules.tests(*means) {
        (true, _) => (2, means.1),
        (_, is_long_lived) => (u8::from(is_long_lived), -means.0),
    };
    let (density, lifetime) = means.max_by(|a, b| {
        nearness(a).0.cmp(&nearness(b).0).then(nearness(a).1.total_cmp(&nearness(b).1))
    })?;
    let (is_sparse, is_long_lived) = rules.tests((density, lifetime));
    let options = [
        (!is_sparse).then(|| {
            format!(
                "--memprof-lifetime-access-density-cold-threshold={}",
                ((density * 100.0).floor() + 2.0) / 100.0
            )
        }),
        (!is_long_lived).then(|| {
            format!("--memprof-ave-lifetime-cold-threshold={}", (lifetime / 1000.0).floor())
        }),
    ];
    let options = options.into_iter().flatten().collect::<Vec<_>>().join(" ");
    Some(Warning::new(
        "no context is cold",
        format!("the first would be with {options}; give clang the same after -mllvm"),
    ))
}
