//! The comparisons that need every stack. Paths equal those of the query `diff-paths`.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::analyze::answer::percentage;
use crate::analyze::charge::Charge;
use crate::query::rows::{Table, Value};
use crate::sum::call_stacks::{CallStacks, Sums, add};

/// A row for each of `sums` whose means differ, in the order of their names.
pub fn changes(name_column: &str, stacks: &CallStacks, sums: BTreeMap<String, Sums>) -> Table {
    let mut rows = Vec::new();
    for (name, sums) in sums {
        let [old, new] = stacks.amounts(sums);
        let status = match (old, new) {
            _ if old == new => continue,
            (0, _) => Value::Text("new".to_owned()),
            (_, 0) => Value::Text("vanished".to_owned()),
            _ => Value::Null,
        };
        let mut row = vec![Value::Text(name)];
        row.extend([old, new, new - old].map(Value::Integer));
        row.extend([percentage(new - old, old), status]);
        rows.push(row);
    }
    Table::new(
        &[name_column, "old_amount", "new_amount", "change_amount", "growth", "status"],
        rows,
    )
}

/// The sums of the stacks that are charged to a function, by the calls within `depth` frames of it.
pub fn paths(stacks: &CallStacks, name: &str, by: Charge, depth: usize) -> BTreeMap<String, Sums> {
    let Some(function) = stacks.function_named(name) else { return BTreeMap::new() };
    let holds_it = stacks.holding(|other| other.name == name);
    // Each key is an owner, and then the functions of a path, leaf first.
    let mut by_functions = FxHashMap::<Vec<u32>, Sums>::default();
    let mut key = Vec::new();
    for (stack, sums) in stacks.iter().filter(|(stack, _)| holds_it(stack)) {
        let Some((leaf, owner)) = stacks.leaf(stack).zip(stacks.owner(stack)) else { continue };
        let charged = if by == Charge::Owner { owner } else { leaf };
        if by != Charge::Inclusive && charged.function != function {
            continue;
        }
        let position = stacks.frames(stack).take_while(|frame| frame.function != function).count();
        let near =
            stacks.frames(stack).take(position + depth + 1).skip(position.saturating_sub(depth));
        let shown =
            near.filter(|frame| frame.function == function || !stacks.function(*frame).is_wrapper);
        key.clear();
        key.push(owner.function);
        key.extend(shown.map(|frame| frame.function));
        match by_functions.get_mut(&key) {
            Some(known) => add(known, sums),
            None => drop(by_functions.insert(key.clone(), sums)),
        }
    }
    let name_of = |function: &u32| stacks.functions[*function as usize].name.as_str();
    let mut by_path = BTreeMap::new();
    for (key, sums) in by_functions {
        let (owner, functions) = (&key[0], &key[1..]);
        let mut path = Vec::from_iter(functions.iter().rev().map(name_of)).join(" > ");
        if !functions.contains(owner) {
            path = format!("{path} … {}", name_of(owner));
        }
        add(by_path.entry(path).or_default(), sums);
    }
    by_path
}
