//! Named queries: SQL that describes itself and its parameters in a leading comment.

use crate::base::suggest::suggest;
use crate::error::{Error, Result};
use crate::model::kind::Kind;

macro_rules! library {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../queries/", $name, ".sql")))),*]
    };
}

const LIBRARY: &[(&str, &str)] = library![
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
];

/// What a parameter takes, and how the SQL gets at it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Type {
    Integer,
    Real,
    Text,
    Choice(Vec<String>),
    /// It narrows the selections to its kind, and by default is the first of theirs.
    Measure,
    /// A function's name, in any spelling. It is bound as the views show it.
    Function,
    /// A selector. Its runs are in the temporary table `NAME_runs`, or `selected_runs` for `runs`.
    Runs(Kinds),
    /// A regular expression. The names that it finds are in the temporary table `NAME_functions`.
    Pattern,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kinds {
    Only(Kind),
    /// The same in all of the query's selections.
    Either,
    Both,
}

#[derive(Clone, Debug)]
pub(super) struct Parameter {
    pub name: String,
    pub takes: Type,
    /// `None` if it is required, and empty for NULL.
    pub default: Option<String>,
}

impl Parameter {
    /// `NAME TYPE[=DEFAULT] Meaning.`
    fn parse(declaration: &str) -> Option<Self> {
        let mut words = declaration.split_whitespace();
        let (name, spec) = (words.next()?, words.next()?);
        let (takes, default) = spec
            .split_once('=')
            .map_or((spec, None), |(takes, default)| (takes, Some(default.to_owned())));
        let takes = match takes {
            "integer" => Type::Integer,
            "real" => Type::Real,
            "text" => Type::Text,
            "measure" => Type::Measure,
            "function" => Type::Function,
            "pattern" => Type::Pattern,
            "runs" => Type::Runs(Kinds::Either),
            "mixed-runs" => Type::Runs(Kinds::Both),
            choices if choices.contains('|') => {
                Type::Choice(choices.split('|').map(str::to_owned).collect())
            }
            other => Type::Runs(Kinds::Only(Kind::named(other.strip_suffix("-runs")?)?)),
        };
        // The name becomes part of a table's.
        let is_plain = name.starts_with(|first: char| first.is_ascii_alphabetic())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        is_plain.then(|| Self { name: name.to_owned(), takes, default })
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
        let declarations = (1..)
            .zip(sql.lines())
            .filter_map(|(number, line)| Some((number, line.trim().strip_prefix("-- @param")?)));
        let parameters = declarations.map(|(number, declaration): (u64, _)| {
            Parameter::parse(declaration).ok_or_else(|| {
                Error::argument(
                    format!("{name}, line {number}: this is not `-- @param NAME TYPE[=DEFAULT]`"),
                    "the types are integer, real, text, a|b, measure, function, pattern, runs, heap-runs, sample-runs and mixed-runs",
                )
            })
        });
        Ok(Self {
            name: name.to_owned(),
            sql: sql.to_owned(),
            parameters: parameters.collect::<Result<_>>()?,
        })
    }

    /// The queries that come with this crate.
    pub fn library() -> Vec<Self> {
        LIBRARY.iter().flat_map(|(name, sql)| Self::new(name, sql)).collect()
    }

    /// One query of the library.
    pub fn named(name: &str) -> Result<Self> {
        match LIBRARY.iter().find(|(known, _)| *known == name.replace('_', "-")) {
            Some((name, sql)) => Self::new(name, sql),
            None => Err(Error::argument(
                format!("there is no query `{name}`"),
                suggest(
                    name,
                    LIBRARY.iter().map(|(known, _)| *known),
                    "`memprof-db query` lists them",
                ),
            )),
        }
    }

    /// What it is called.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The first line of its comment.
    pub fn summary(&self) -> &str {
        self.sql.lines().next().and_then(|line| line.strip_prefix("--")).unwrap_or_default().trim()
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
