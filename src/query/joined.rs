//! Joins the namesakes and twins of different builds, for the length of one question.
//!
//! A tag comes from a symbol, and the next build may have other symbols: it may lie in another
//! folder, lack `-funique-internal-linkage-names`, or come from another compiler. So the functions of
//! one name keep their tags only if one selected build has them all. If not, they are one function.

use std::collections::{BTreeMap, BTreeSet};

use super::arguments::fill;
use super::rows::Value;
use super::{Engine, functions};
use crate::error::Result;
use crate::model::code::demangle::demangle;
use crate::model::code::printed_name::without_tag;
use crate::warehouse::runs::selection::SelectedRun;

/// The rest of an `UPDATE`. A tag has ten characters.
const CUT_TAGS: &str = "SET name = substr(name, 1, length(name) - 10)
                        WHERE name IN (SELECT function FROM joined_functions)";

/// What a question needs of its functions.
pub(super) struct Needs<'a> {
    /// The texts that the user typed. A function that is named there with its tag keeps it.
    pub typed: Vec<&'a str>,
    /// The names of the only functions that matter, or `None` for all.
    pub only: Option<Vec<String>>,
    /// Whether it adds up the stored inclusive amounts.
    pub sums_inclusive: bool,
}

/// The functions that may be one, as far as the selected runs have them.
#[derive(Default)]
struct Family {
    names: BTreeSet<String>,
    canonical_guids: BTreeSet<String>,
    /// How many of them each build has.
    counts: BTreeMap<String, usize>,
}

impl Family {
    fn is_joined(&self, needs: &Needs<'_>) -> bool {
        let most_in_a_build = self.counts.values().copied().max().unwrap_or(0);
        // Instances of a generic, and variants of a destructor, call each other. The sum of their
        // inclusive amounts would count a stack twice.
        let may_nest = most_in_a_build > 1 && self.canonical_guids.len() > 1;
        let is_typed = |name: &String| {
            let tag = &name[without_tag(name).len()..];
            !tag.is_empty() && needs.typed.iter().any(|text| text.contains(tag))
        };
        most_in_a_build < self.names.len()
            && !(may_nest && needs.sums_inclusive)
            && !self.names.iter().any(is_typed)
    }
}

/// The names go back to what they were when the engine's transaction is rolled back.
pub(super) fn join(engine: &dyn Engine, runs: &[&SelectedRun], needs: &Needs<'_>) -> Result<()> {
    let builds = BTreeSet::from_iter(runs.iter().map(|it| it.run.build_id.as_ref().ok_or(it.id)));
    if builds.len() < 2 {
        return Ok(());
    }
    let families = families(engine, runs, needs)?;
    let joined = families.into_iter().filter(|family| family.is_joined(needs));
    let tagged = joined.flat_map(|family| family.names).filter(|name| without_tag(name) != name);
    let tagged = Vec::from_iter(tagged.map(Value::Text));
    if tagged.is_empty() {
        return Ok(());
    }
    fill(engine, "joined_functions", "function", "TEXT", tagged)?;
    engine.table(&format!("UPDATE {} {CUT_TAGS}", engine.changeable_functions()?)).map(drop)
}

fn families(engine: &dyn Engine, runs: &[&SelectedRun], needs: &Needs<'_>) -> Result<Vec<Family>> {
    let tagged =
        engine.table("SELECT function FROM functions WHERE function LIKE '% #________'")?;
    let only = needs.only.as_ref();
    let mut names = BTreeSet::new();
    for name in tagged.named_rows().filter_map(|row| row.string("function")) {
        let plain = without_tag(&name).to_owned();
        if only.is_none_or(|only| only.iter().any(|wanted| without_tag(wanted) == plain)) {
            names.extend([plain, name]);
        }
    }
    if names.is_empty() {
        return Ok(Vec::new());
    }
    fill(engine, "namesakes", "function", "TEXT", names.into_iter().map(Value::Text).collect())?;
    let run_ids = BTreeSet::from_iter(runs.iter().map(|run| run.id));
    let run_ids = run_ids.into_iter().map(Value::Integer).collect();
    fill(engine, "runs_to_join", "run_id", "BIGINT", run_ids)?;

    let held = engine.table(include_str!("../../queries/internal/namesakes_in_builds.sql"))?;
    let mut families = BTreeMap::<(String, Option<String>), Family>::new();
    for row in held.named_rows() {
        let [name, build, canonical, symbol] = ["function", "build", "canonical_guid", "symbol"]
            .map(|column| row.string(column).unwrap_or_default());
        let plain = without_tag(&name);
        // Templates that differ only in their return type are different functions in any build.
        let template = is_cpp_template(plain, &symbol).then(|| canonical.clone());
        let family = families.entry((plain.to_owned(), template)).or_default();
        *family.counts.entry(build).or_default() += 1;
        family.canonical_guids.insert(canonical);
        family.names.insert(name);
    }
    Ok(families.into_values().collect())
}

fn is_cpp_template(plain: &str, symbol: &str) -> bool {
    functions::without_parameters(plain).ends_with('>') && demangle(symbol).1 == Some("c++")
}
