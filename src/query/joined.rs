//! Joins the namesakes and twins of different builds, for the length of one question.
//!
//! A tag comes from a symbol, and the next build may have other symbols: it may lie in another
//! folder, lack `-funique-internal-linkage-names`, or come from another compiler. So the functions of
//! one name keep their tags only if one selected build has them all. If not, twins are matched by
//! their source files, and failing that they are one function.

use std::collections::{BTreeMap, BTreeSet};

use super::focus::Focus;
use super::rows::{Table, Value};
use super::{Engine, functions};
use crate::error::Result;
use crate::model::runs::selection::{Selected, SelectedRun};
use crate::names::demangle::demangle;
use crate::names::symbol::UNIQUE_MARK;
use crate::names::tag::without_tag;

/// The functions that an answer may show.
#[derive(Clone, Copy, Default)]
pub enum Shown<'a> {
    #[default]
    All,
    /// The function that the user means by this text.
    Only(&'a str),
    Nothing,
}

/// How a question uses the names of functions.
#[derive(Clone, Default)]
pub struct NameUse<'a> {
    /// The texts that the user typed. A function that is named there with its tag keeps it.
    pub typed: Vec<&'a str>,
    /// Which stacks it is about.
    pub focus: Focus<'a>,
    pub shown: Shown<'a>,
    /// Whether it adds up the stored inclusive amounts.
    pub sums_inclusive: bool,
}

impl NameUse<'_> {
    /// Whether the totals of runs are not enough for the question.
    pub fn is_about_functions(&self) -> bool {
        !matches!(self.shown, Shown::Nothing)
            || self.focus.patterns().next().is_some()
            || self.focus.tags.is_given()
    }

    fn is_typed(&self, name: &str) -> bool {
        let tag = &name[without_tag(name).len()..];
        let patterns = self.focus.patterns().map(|(pattern, _)| pattern);
        !tag.is_empty() && self.typed.iter().copied().chain(patterns).any(|it| it.contains(tag))
    }
}

/// A function of the selected runs.
struct Namesake {
    canonical_guid: String,
    is_twin: bool,
    builds: BTreeSet<String>,
}

/// The functions that may be one, by name.
#[derive(Default)]
struct Family(BTreeMap<String, Namesake>);

/// The name that a function has, and the one that it gets.
type Renaming = (String, String);

impl Family {
    fn most_in_a_build(&self) -> usize {
        let mut counts = BTreeMap::<&str, usize>::new();
        for build in self.0.values().flat_map(|member| &member.builds) {
            *counts.entry(build).or_default() += 1;
        }
        counts.into_values().max().unwrap_or(0)
    }

    fn has_only_twins(&self) -> bool {
        self.0.values().all(|member| member.is_twin)
    }

    /// Gives the twins of each file one name, unless a build has two in a file or none has all files.
    fn match_by_file(
        &self,
        files: &BTreeMap<String, String>,
        name_use: &NameUse<'_>,
    ) -> Option<Vec<Renaming>> {
        let mut by_file = BTreeMap::<&str, Vec<&String>>::new();
        let mut places = BTreeSet::new();
        for (name, member) in &self.0 {
            let file = files.get(name)?;
            by_file.entry(file).or_default().push(name);
            if !member.builds.iter().all(|build| places.insert((build, file))) {
                return None;
            }
        }
        let mut renamings = Vec::new();
        for names in by_file.values() {
            let kept = names.iter().find(|name| name_use.is_typed(name)).or(names.first())?;
            renamings.extend(names.iter().map(|name| ((*name).clone(), (*kept).clone())));
        }
        (by_file.len() == self.most_in_a_build()).then_some(renamings)
    }

    fn cut_tags(&self, name_use: &NameUse<'_>) -> Vec<Renaming> {
        // Instances of a generic, and variants of a destructor, call each other. The sum of their
        // inclusive amounts would count a stack twice.
        let canonical_guids = BTreeSet::from_iter(self.0.values().map(|it| &it.canonical_guid));
        let may_nest = self.most_in_a_build() > 1 && canonical_guids.len() > 1;
        if (may_nest && name_use.sums_inclusive)
            || self.0.keys().any(|name| name_use.is_typed(name))
        {
            return Vec::new();
        }
        self.0.keys().map(|name| (name.clone(), without_tag(name).to_owned())).collect()
    }
}

/// The names go back to what they were when the engine's transaction is rolled back.
pub(super) fn join(
    engine: &dyn Engine,
    selections: &[Selected],
    name_use: &NameUse<'_>,
) -> Result<()> {
    let runs = Vec::from_iter(selections.iter().flat_map(|selected| &selected.runs));
    let builds = BTreeSet::from_iter(runs.iter().map(|it| it.run.build_id.as_ref().ok_or(it.id)));
    if builds.len() < 2 {
        return Ok(());
    }
    let mut families = families(engine, &runs, name_use.shown)?;
    families.retain(|family| family.most_in_a_build() < family.0.len());
    let files = files_of_twins(engine, &families)?;
    let renamings = families.iter().flat_map(|family| {
        family.match_by_file(&files, name_use).unwrap_or_else(|| family.cut_tags(name_use))
    });
    let renamings = Vec::from_iter(renamings.filter(|(old, new)| old != new));
    if renamings.is_empty() {
        return Ok(());
    }
    engine.change_functions(&|engine, table| rename(engine, table, &renamings))
}

fn rename(engine: &dyn Engine, table: &str, renamings: &[Renaming]) -> Result<()> {
    engine.table("CREATE TEMP TABLE renamings (old_name TEXT PRIMARY KEY, new_name TEXT)")?;
    for (old, new) in renamings.iter().cloned() {
        let names = [("old".to_owned(), Value::Text(old)), ("new".to_owned(), Value::Text(new))];
        let sql = "INSERT INTO renamings (old_name, new_name) VALUES ($old, $new)";
        engine.execute(sql, &names.into(), &mut Table::default())?;
    }
    let sql = format!("UPDATE {table} SET name = new_name FROM renamings WHERE name = old_name");
    engine.table(&sql).map(drop)
}

/// The name of each twin's source file, without its folder, where debug info gave it.
fn files_of_twins(engine: &dyn Engine, families: &[Family]) -> Result<BTreeMap<String, String>> {
    let twins = families.iter().filter(|it| it.has_only_twins()).flat_map(|it| it.0.keys());
    let twins = Vec::from_iter(twins.cloned().map(Value::Text));
    if twins.is_empty() {
        return Ok(BTreeMap::new());
    }
    engine.fill("twins", "function", "TEXT", twins)?;
    let found = engine.table(
        "SELECT function, min(file) AS file FROM source_lines
         WHERE function IN (SELECT function FROM twins) AND line > 0
         GROUP BY function",
    )?;
    let files = found.named_rows().filter_map(|row| {
        Some((row.string("function")?, row.string("file")?.rsplit('/').next()?.to_owned()))
    });
    Ok(files.collect())
}

fn families(engine: &dyn Engine, runs: &[&SelectedRun], shown: Shown<'_>) -> Result<Vec<Family>> {
    let only = match shown {
        Shown::All => None,
        Shown::Only(typed) => Some(functions::candidates(engine, typed)?),
        Shown::Nothing => return Ok(Vec::new()),
    };
    let tagged =
        engine.table("SELECT function FROM functions WHERE function LIKE '% #________'")?;
    let only = only.as_ref();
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
    engine.fill("namesakes", "function", "TEXT", names.into_iter().map(Value::Text).collect())?;
    let run_ids = BTreeSet::from_iter(runs.iter().map(|run| run.id));
    let run_ids = run_ids.into_iter().map(Value::Integer).collect();
    engine.fill("runs_to_join", "run_id", "BIGINT", run_ids)?;

    let held = engine.table(include_str!("../../queries/internal/namesakes_in_builds.sql"))?;
    let mut families = BTreeMap::<(String, Option<String>), Family>::new();
    for row in held.named_rows() {
        let [name, build, canonical, symbol] = ["function", "build", "canonical_guid", "symbol"]
            .map(|column| row.string(column).unwrap_or_default());
        let plain = without_tag(&name);
        // Templates that differ only in their return type are different functions in any build.
        let template = is_cpp_template(plain, &symbol).then(|| canonical.clone());
        let family = families.entry((plain.to_owned(), template)).or_default();
        let is_twin = plain != name && symbol.contains(UNIQUE_MARK);
        let member = Namesake { canonical_guid: canonical, is_twin, builds: BTreeSet::new() };
        family.0.entry(name).or_insert(member).builds.insert(build);
    }
    Ok(families.into_values().collect())
}

fn is_cpp_template(plain: &str, symbol: &str) -> bool {
    functions::without_parameters(plain).ends_with('>') && demangle(symbol).1 == Some("c++")
}
