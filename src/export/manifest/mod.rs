//! What an export was made from, as JSON from which the same bytes can be made again.
//!
//! A manifest holds what the selectors and the query decided. They are never asked again, since
//! their answers change with labels, run numbers, other runs and the clock.

mod files;
mod record;
mod reproduce;

use std::collections::BTreeMap;
use std::io::Read;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{ExportFormat, ExportOptions};
use crate::base::guard::{self, Guard};
use crate::base::output::Output;
use crate::error::{Error, Result};
use crate::format::text::decoder;
use crate::model::kind::Kind;
use crate::model::time::Time;
use crate::sum::rows::LoggedRows;
use files::InputFile;

/// Raise this when a manifest that was written before would be misread.
const LAYOUT: u64 = 1;
const VERSION: &str = env!("CARGO_PKG_VERSION");
const AS_WRITTEN: &str = "use the manifest as the export wrote it";

/// What an export was made from: its runs by digest, their weights, the query and the rows that it
/// returned, the options, and the checksums of the output and of other files.
///
/// [`Export::run_with_manifest`](crate::Export::run_with_manifest) writes one, and
/// [`Manifest::reproduce`] makes the same bytes from it.
#[derive(Clone, Debug)]
pub struct Manifest {
    path: PathBuf,
    content: Content,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Content {
    manifest_version: u64,
    memprof_db_version: String,
    output: Checksum,
    options: ExportOptions,
    files: Vec<InputFile>,
    /// Those of one kind are in the order in which they were stored.
    runs: Vec<ListedRun>,
    query: Option<AnsweredQuery>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Checksum {
    sha256: String,
    bytes: u64,
}

impl Checksum {
    fn of(bytes: &[u8]) -> Self {
        Self { sha256: files::sha256(bytes), bytes: bytes.len() as u64 }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct ListedRun {
    digest: String,
    /// Tells apart the runs of one digest.
    repeat: i64,
    kind: Kind,
    weight: NonZeroU64,
    /// For people: the factor that the query gave to all of its rows, if there was just one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    query_weight: Option<f64>,
    /// Its number at the time, by which the query's rows name it.
    run_id: i64,
    /// It decides the order in which heap runs and counter runs merge.
    #[serde(with = "as_text")]
    time: Time,
    program: Option<String>,
    build_id: Option<String>,
    labels: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct AnsweredQuery {
    name: String,
    sql: String,
    parameters: BTreeMap<String, String>,
    /// Of the text and the parameters. They are not run, so an edit would otherwise go unnoticed.
    sha256: String,
    /// A kind that is missing here went in as it is stored.
    rows: BTreeMap<Kind, LoggedRows>,
}

fn query_checksum(sql: &str, parameters: &BTreeMap<String, String>) -> String {
    let mut text = sql.to_owned();
    text.extend(parameters.iter().map(|(name, value)| format!("\0{name}={value}")));
    files::sha256(text.as_bytes())
}

impl Manifest {
    /// Reads a manifest's file, and checks its form.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        /// What every version has.
        #[derive(Deserialize)]
        struct Head {
            manifest_version: u64,
        }

        let path = path.as_ref();
        let refuse = |problem: &dyn std::fmt::Display, hint| {
            Error::argument(format!("cannot read the manifest {}: {problem}", path.display()), hint)
        };
        let mut json = Vec::new();
        Guard::open(path)
            .and_then(|file| decoder(file).read_to_end(&mut json))
            .map_err(|error| Error::read(path, error))?;
        let Head { manifest_version } =
            serde_json::from_slice(&json).map_err(|error| refuse(&error, AS_WRITTEN))?;
        if manifest_version != LAYOUT {
            let problem = format!(
                "its `manifest_version` is {manifest_version}, but this program knows only {LAYOUT}"
            );
            return Err(refuse(&problem, "upgrade memprof-db"));
        }
        let content: Content = serde_json::from_slice(&json).map_err(|error| {
            refuse(&error, "undo any edit; if a newer memprof-db wrote it, use that one")
        })?;
        if content.runs.is_empty() {
            return Err(refuse(&"its `runs` are empty", AS_WRITTEN));
        }
        if let Some(query) = &content.query
            && query.sha256 != query_checksum(&query.sql, &query.parameters)
        {
            let hint = "undo the edit; for another query, make a new export";
            return Err(refuse(&"its `query` has been edited", hint));
        }
        Ok(Self { path: path.to_owned(), content })
    }

    /// What the export wrote.
    pub fn format(&self) -> ExportFormat {
        self.content.options.format
    }

    /// The checksum of the export's output, as `sha256sum` prints it.
    pub fn sha256(&self) -> &str {
        &self.content.output.sha256
    }
}

/// Fails if writing the manifest or the output would replace the other, or a file that they need.
fn check_apart(manifest: &Path, output: &Output<'_>, inputs: &[InputFile]) -> Result<()> {
    let refuse = |path: &Path, roles: &str| {
        Err(Error::argument(format!("{} is both {roles}", path.display()), "name another file"))
    };
    let is_same = |a: &Path, b: &Path| guard::resolve(a) == guard::resolve(b);
    let is_input = |path: &Path| inputs.iter().any(|input| is_same(&input.path, path));
    match output {
        Output::File(path) if is_same(path, manifest) => {
            refuse(path, "the manifest and the output")
        }
        Output::File(path) if is_input(path) => refuse(path, "an input and the output"),
        _ if is_input(manifest) => refuse(manifest, "an input and the manifest"),
        _ => output.check(),
    }
}

mod as_text {
    use serde::{Deserialize, Deserializer, Serializer, de};

    use crate::model::time::Time;

    pub fn serialize<S: Serializer>(time: &Time, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(time)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(source: D) -> Result<Time, D::Error> {
        String::deserialize(source)?.parse().map_err(de::Error::custom)
    }
}
