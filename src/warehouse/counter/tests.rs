use std::sync::Arc;

use super::load::Loader;
use crate::model::counter::layout::{CountedFunction, Layout, ValueKind};
use crate::model::counter::profile::{CounterProfile, ProfiledValue, TemporalTrace};
use crate::model::counter::style::Style;
use crate::model::ids::Guid;
use crate::model::runs::selection::Selection;
use crate::warehouse::batch::Batch;
use crate::warehouse::{Warehouse, collect_rows};

fn layout_of(functions: &[(Vec<u8>, u32)]) -> Arc<Layout> {
    let mut layout = Layout::new(Style { is_ir: true, is_temporal: true, ..Style::default() });
    for (name, counters) in functions {
        let guid = Guid::of_name(name);
        let function = CountedFunction {
            guid,
            hash: u64::MAX - 1,
            counters: *counters,
            bitmap_bytes: 2,
            value_sites: [2, 1, 1],
        };
        layout.add_function(name, function);
    }
    layout.add_vtable_name(b"_ZTV5Shape");
    layout.add_binary_id(&[0, 255]);
    Arc::new(layout)
}

/// Has something of everything, in several blocks.
pub fn random_profile(seed: u64) -> CounterProfile {
    let name = |index: u32| {
        [&b"\xff.c;"[..index as usize % 2 * 4], format!("f{index}").as_bytes()].concat()
    };
    let layout = layout_of(&Vec::from_iter((0..200).map(|index| (name(index), 1 + index % 40))));
    let mut random = fastrand::Rng::with_seed(seed);
    let mut profile = CounterProfile::empty(layout);
    for _ in 0..150 {
        let count = [1, 10, 1 << 63, u64::MAX, random.u64(..)][random.usize(..5)];
        profile.counts[random.usize(..2000)] = count;
        profile.bitmaps[random.usize(..300)] = random.u8(..);
        let (function, kind) = (random.u32(..200), ValueKind::ALL[random.usize(..3)]);
        profile.values.push(ProfiledValue {
            function,
            kind,
            site: 0,
            value: random.u64(..),
            count,
        });
    }
    profile.settle_values();
    profile.traces.push(TemporalTrace { weight: 3, functions: vec![Guid(u64::MAX), Guid(1)] });
    profile.traces_seen = 7;
    profile
}

pub fn warehouse_with(profiles: &[CounterProfile]) -> Warehouse {
    let warehouse = Warehouse::temporary().unwrap();
    let mut batch = Batch::default();
    for profile in profiles {
        let transaction = warehouse.write().unwrap();
        let sql = "INSERT INTO run (kind, format, source, digest, time, repeat, revision)
                   VALUES ('counter', '', '', lower(hex(randomblob(32))), 0, 0, 0)";
        let run_id = transaction.prepare(sql).unwrap().insert([]).unwrap();
        batch.store_counters(&transaction, run_id, profile).unwrap();
        transaction.commit().unwrap();
    }
    warehouse
}

fn column<T: rusqlite::types::FromSql>(warehouse: &Warehouse, sql: &str) -> Vec<T> {
    collect_rows(&warehouse.connection, sql, [], |row| row.get(0)).unwrap()
}

#[test]
fn runs_are_read_as_they_were_stored_and_share_their_layout() {
    let profiles = [1, 2].map(random_profile);
    let mut warehouse = warehouse_with(&profiles);
    for (run_id, profile) in (1..).zip(&profiles) {
        assert_eq!(&Loader::default().load(&warehouse.connection, run_id).unwrap(), profile);
        let sql = format!("SELECT count FROM counter_values WHERE run_id = {run_id} ORDER BY 1");
        let mut counts =
            Vec::from_iter(profile.counts.iter().map(|it| *it.min(&(u64::MAX >> 1)) as i64));
        counts.sort_unstable();
        assert_eq!(column::<i64>(&warehouse, &sql), counts);
    }
    assert_eq!(warehouse.verify().unwrap(), [""; 0]);
    for (pruned, functions_left) in [("1", 200), ("2", 0)] {
        let mut selection = Selection::default();
        selection.add(pruned.parse().unwrap());
        warehouse.prune(&selection).unwrap();
        let sql = "SELECT count(*) FROM counter_function";
        assert_eq!(column::<i64>(&warehouse, sql), [functions_left]);
        assert_eq!(warehouse.verify().unwrap(), [""; 0]);
    }
}

#[test]
fn the_views_name_functions_as_other_runs_do_and_keep_statics_apart() {
    let names = ["_Z4growi", "a.c;step", "b.c:step", "a.c;alone", "-[Cart add:]"];
    let mut profile = CounterProfile::empty(layout_of(&names.map(|it| (it.into(), 2))));
    profile.counts = vec![5, 7, 0, 1, 2, 0, 0, 0, 0, 0];
    let seen = |kind, value| ProfiledValue { function: 0, kind, site: 0, value, count: 4 };
    profile.values = vec![
        seen(ValueKind::IndirectCall, Guid::of_name(b"a.c;alone").0),
        seen(ValueKind::Size, 8),
        seen(ValueKind::Vtable, Guid::of_name(b"_ZTV5Shape").0),
    ];
    let warehouse = warehouse_with(&[profile]);
    let texts = |sql| column::<String>(&warehouse, sql);
    assert_eq!(
        texts(
            "SELECT printf('%.6s %d %d', function, total_count, max_count) FROM counter_functions ORDER BY 1"
        ),
        ["-[Cart 0 0", "alone 0 0", "grow(i 12 7", "step # 1 1", "step # 2 2"]
    );
    assert_eq!(
        column::<i64>(&warehouse, "SELECT count(DISTINCT function) FROM counter_functions"),
        [5]
    );
    assert_eq!(
        texts(
            "SELECT printf('%s %s %d', kind, coalesce(function, value), count) FROM counter_targets ORDER BY 1"
        ),
        ["indirect_call alone 4", "size 8 4", "vtable vtable for Shape 4"]
    );
    assert_eq!(column::<i64>(&warehouse, "SELECT amount FROM measured_runs"), [15]);
    assert_eq!(
        column::<i64>(&warehouse, "SELECT self FROM measured_functions ORDER BY 1"),
        [1, 2, 12]
    );
}

#[test]
fn a_filter_on_a_run_or_a_function_opens_only_its_blocks() {
    let warehouse = Warehouse::temporary().unwrap();
    for view in ["counter_functions", "_counter_costs"] {
        for filter in ["run_id = 1", "function = 'f'"] {
            let sql = format!("EXPLAIN QUERY PLAN SELECT * FROM {view} WHERE {filter}");
            let plan: Vec<String> =
                collect_rows(&warehouse.connection, &sql, [], |row| row.get("detail")).unwrap();
            let plan = plan.join("\n");
            assert!(plan.contains("(run_id=? AND block=?)") && !plan.contains("SCAN"), "{plan}");
        }
    }
}

#[test]
fn verify_finds_an_edit_in_any_table() {
    for edit in [
        "UPDATE counter_block SET functions = replace(functions, '10,', '11,')",
        "DELETE FROM counter_block WHERE block = 1",
        "UPDATE counter_run SET counts = 1",
        "UPDATE counter_function SET hash = 1 WHERE slot = 3",
        "UPDATE counter_function SET name = x'41' WHERE slot = 3",
        "DELETE FROM counter_vtable",
    ] {
        let warehouse = warehouse_with(&[random_profile(1)]);
        warehouse.connection.execute(edit, []).unwrap();
        assert_eq!(warehouse.verify().unwrap().len(), 1, "{edit}");
    }
}
