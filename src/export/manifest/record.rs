//! Makes an export and its manifest.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::path::Path;

use super::files::InputFile;
use super::{AnsweredQuery, Checksum, Content, LAYOUT, ListedRun, VERSION};
use super::{check_apart, query_checksum};
use crate::base::credentials::without_credentials;
use crate::base::output::Output;
use crate::error::{Error, Result};
use crate::export::{Export, Exported};
use crate::model::kind::Kind;
use crate::model::runs::selection::Selection;
use crate::query::recipe::Recipe;
use crate::sum::input::Input;
use crate::sum::rows::{LoggedRows, RowLog};
use crate::warehouse::Warehouse;
use crate::warehouse::runs::identities;

impl Export {
    /// As [`Self::run`], and writes a [`Manifest`](crate::Manifest) to the file `manifest`.
    ///
    /// If either cannot be written, neither file is replaced.
    pub fn run_with_manifest(
        &self,
        warehouse: &Warehouse,
        selection: &Selection,
        output: Output<'_>,
        manifest: &Path,
    ) -> Result<Exported> {
        let files = InputFile::all_of(&self.options)?;
        check_apart(manifest, &output, &files)?;
        Output::File(manifest).check()?;

        let mut runs = Vec::new();
        let mut rows = BTreeMap::new();
        let pending = self.sum_parts(warehouse, selection, |request| {
            let log = request.recipe.map(|_| RowLog::new()).transpose()?.map(RefCell::new);
            let (kind, sum) = request.with_logged_input(warehouse, log.as_ref(), |input| {
                runs.extend(list_runs(&input, log.as_ref())?);
                Ok((input.kind, self.sum(input)?))
            })?;
            if let Some(log) = log {
                rows.insert(kind, log.into_inner().finish()?);
            }
            Ok(sum)
        })?;
        runs.sort_by_key(|run| run.run_id);
        let mut bytes = Vec::new();
        let exported = self.write(pending, Output::Stream(&mut bytes))?;

        let content = Content {
            manifest_version: LAYOUT,
            memprof_db_version: VERSION.to_owned(),
            output: Checksum::of(&bytes),
            options: self.options.clone(),
            files,
            runs,
            query: self.options.recipe.as_ref().map(|recipe| describe(recipe, rows)),
        };
        let json = serde_json::to_string_pretty(&content).map_err(|error| {
            Error::argument(format!("cannot make the manifest: {error}"), "rename that file")
        })?;
        output.write_with_file(&bytes, manifest, (json + "\n").as_bytes())?;
        Ok(exported)
    }
}

fn list_runs(input: &Input<'_>, log: Option<&RefCell<RowLog>>) -> Result<Vec<ListedRun>> {
    let repeats = identities(input.db)?.into_iter().map(|((_, repeat), id)| (id, repeat));
    let repeats = BTreeMap::from_iter(repeats);
    let runs = input.selected.runs.iter().map(|it| ListedRun {
        digest: it.run.digest.clone(),
        repeat: repeats[&it.id],
        kind: it.run.kind,
        weight: NonZeroU64::new(it.weight).unwrap_or(NonZeroU64::MIN),
        query_weight: log.and_then(|log| log.borrow().weight_of(it.id)),
        run_id: it.id,
        time: it.run.time,
        program: it.run.program.as_deref().map(public),
        build_id: it.run.build_id.clone(),
        labels: public_values(&it.run.labels),
    });
    Ok(runs.collect())
}

fn describe(recipe: &Recipe, rows: BTreeMap<Kind, LoggedRows>) -> AnsweredQuery {
    let sql = public(recipe.query().sql());
    let parameters = public_values(&recipe.parameter_values());
    let sha256 = query_checksum(&sql, &parameters);
    AnsweredQuery { name: public(recipe.query().name()), sql, parameters, sha256, rows }
}

/// A manifest is published with a release, so the URLs in it lose their secrets.
fn public(text: &str) -> String {
    Vec::from_iter(text.split('\n').map(without_credentials)).join("\n")
}

fn public_values(pairs: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    pairs.iter().map(|(key, value)| (key.clone(), public(value))).collect()
}
