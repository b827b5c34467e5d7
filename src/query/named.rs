//! Named queries: SQL that describes itself and its parameters in a leading comment.

use crate::base::suggest::suggest;
use crate::error::{Error, Result};
use crate::model::kind::Kind;
use crate::warehouse::template::{render, sql_files};

/// The name and the template of each query, in the order in which they are listed.
const LIBRARY: &[(&str, &str)] = sql_files![
    "queries":
    "runs",
    "top",
    "top-filtered",
    "top-contexts",
    "diff",
    "diff-paths",
    "trend",
    "check",
    "callers",
    "callees",
    "leaks",
    "churn",
    "rarely-touched",
    "never-accessed",
    "wants-reserve",
    "untouched-bytes",
    "cross-cpu",
    "duplicate-stacks",
    "unresolved-frames",
    "classes",
    "class-changes",
    "hot-functions",
    "hot-contexts",
    "hot-not-inlined",
    "inlining-changes",
    "checksum-changes",
    "hot-in-both",
    "unreached",
    "decay",
    "balance",
    "cover",
    "stable-cold",
    "force-cold",
    "never-cold",
    "inline-hot",
    "drop-stale",
];

/// What a parameter takes, and how the SQL gets at it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum ParameterType {
    Integer,
    Real,
    /// A percentage or a fraction. It is bound as a fraction.
    Share,
    /// A length of time. It is bound as a number of days.
    Days,
    Text,
    /// The key of a label by whose values runs are combined.
    Label,
    Choice(Vec<String>),
    /// It narrows the selections to its kind, and by default is the first of theirs.
    Measure,
    /// A function's name, in any of its forms. It is bound as the views show it.
    Function,
    /// A selector. Its runs are in the temporary table `NAME_runs`, or `selected_runs` for `runs`.
    Runs(Kinds),
    /// A regular expression. The names that it finds are in the temporary table `NAME_functions`.
    Pattern,
    /// A pattern for `stack_matches`, each part of which must match some function.
    Path,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kinds {
    Only(Kind),
    /// The same in all of the query's selections.
    Either,
    Both,
}

/// Which dumps of a process a parameter that takes runs is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dumps {
    /// For a query that adds runs up.
    Last,
    Every,
    /// Every one, with a warning if they and the other runs are too few to show a trend.
    Series,
}

#[derive(Clone, Debug)]
pub(super) struct Parameter {
    pub name: String,
    pub takes: ParameterType,
    pub dumps: Dumps,
    /// `None` if it is required, and empty for NULL.
    pub default: Option<String>,
}

const TYPES_HINT: &str = "the types are integer, real, share, days, text, a|b, measure, function, pattern, \
                          path, label, runs, heap-runs, sample-runs, counter-runs, mixed-runs, dumps, mixed-dumps and heap-series";

impl ParameterType {
    fn parse(name: &str) -> Option<Self> {
        Some(match name {
            "integer" => Self::Integer,
            "real" => Self::Real,
            "share" => Self::Share,
            "days" => Self::Days,
            "text" => Self::Text,
            "label" => Self::Label,
            "measure" => Self::Measure,
            "function" => Self::Function,
            "pattern" => Self::Pattern,
            "path" => Self::Path,
            "runs" => Self::Runs(Kinds::Either),
            "mixed-runs" => Self::Runs(Kinds::Both),
            choices if choices.contains('|') => {
                Self::Choice(choices.split('|').map(str::to_owned).collect())
            }
            other => Self::Runs(Kinds::Only(Kind::named(other.strip_suffix("-runs")?)?)),
        })
    }
}

impl Parameter {
    /// Reads `NAME TYPE[=DEFAULT] Meaning.`
    fn parse(declaration: &str) -> Option<Self> {
        let mut words = declaration.split_whitespace();
        let name = words.next()?;
        // The name becomes part of the name of a table.
        let is_plain = name.starts_with(|first: char| first.is_ascii_alphabetic())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if !is_plain {
            return None;
        }
        let mut type_and_default = words.next()?.splitn(2, '=');
        let (takes, dumps) = match type_and_default.next()? {
            "dumps" => (ParameterType::Runs(Kinds::Either), Dumps::Every),
            "mixed-dumps" => (ParameterType::Runs(Kinds::Both), Dumps::Every),
            "heap-series" => (ParameterType::Runs(Kinds::Only(Kind::Heap)), Dumps::Series),
            other => (ParameterType::parse(other)?, Dumps::Last),
        };
        let default = type_and_default.next().map(str::to_owned);
        Some(Self { name: name.to_owned(), takes, dumps, default })
    }
}

/// A query of the library, or one written like them.
#[derive(Clone, Debug)]
pub struct Query {
    name: String,
    sql: String,
    pub(super) parameters: Vec<Parameter>,
}

impl Query {
    /// Reads the parameters that `sql` declares in `-- @param NAME TYPE[=DEFAULT]` lines.
    pub fn new(name: &str, sql: &str) -> Result<Self> {
        let mut parameters = Vec::new();
        for (number, line) in (1u64..).zip(sql.lines()) {
            // Text that is copied from a web page may have no-break spaces.
            let line = line.replace('\u{A0}', " ");
            let Some(declaration) = line.trim().strip_prefix("-- @param") else { continue };
            let Some(parameter) = Parameter::parse(declaration) else {
                let problem =
                    format!("{name}, line {number}: this is not `-- @param NAME TYPE[=DEFAULT]`");
                return Err(Error::argument(problem, TYPES_HINT));
            };
            parameters.push(parameter);
        }
        Ok(Self { name: name.to_owned(), sql: sql.to_owned(), parameters })
    }

    pub(super) fn is_in_library(&self) -> bool {
        LIBRARY.iter().any(|(name, _)| *name == self.name)
    }

    /// The queries that come with this crate.
    pub fn library() -> Vec<Self> {
        LIBRARY.iter().flat_map(|(name, template)| Self::new(name, &render(template))).collect()
    }

    /// One query of the library.
    pub fn named(name: &str) -> Result<Self> {
        let wanted = name.replace('_', "-");
        let Some((name, template)) = LIBRARY.iter().find(|(known, _)| *known == wanted) else {
            let names = LIBRARY.iter().map(|(known, _)| *known);
            let hint = suggest(name, names, "`memprof-db query` lists them");
            return Err(Error::argument(format!("there is no query `{name}`"), hint));
        };
        Self::new(name, &render(template))
    }

    /// What it is called.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The first line of its comment.
    pub fn summary(&self) -> &str {
        self.sql.lines().next().and_then(|line| line.strip_prefix("--")).unwrap_or_default().trim()
    }

    /// What it means if there are no rows, as a line `-- @empty TEXT` says it.
    pub fn meaning_of_no_rows(&self) -> Option<&str> {
        self.sql.lines().find_map(|line| line.trim().strip_prefix("-- @empty ")).map(str::trim)
    }

    /// The SQL in the indented comment below a line `-- @warning`. Its rows are problems and hints.
    pub(super) fn warning_sql(&self) -> Option<String> {
        let mut lines = self.sql.lines().map(str::trim);
        lines.find(|line| *line == "-- @warning")?;
        Some(Vec::from_iter(lines.map_while(|line| line.strip_prefix("--  "))).join("\n"))
    }

    /// Its source, comments included.
    pub fn sql(&self) -> &str {
        &self.sql
    }

    /// The name of each parameter, and its default unless it is required.
    pub fn parameters(&self) -> impl Iterator<Item = (&str, Option<&str>)> + Clone {
        self.parameters.iter().map(|parameter| (&parameter.name[..], parameter.default.as_deref()))
    }
}
