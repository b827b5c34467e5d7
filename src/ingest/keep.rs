//! Reads inputs for a caller that keeps them itself, as `merge` and `show` do.

use std::io::Read;
use std::path::Path;

use rayon::prelude::*;

use super::in_turn::prepare_and_take;
use super::input::{InputFile, InputName};
use super::load::{InputLoader, LoadedInput, ReadInput};
use super::profile::RunData;
use super::store::NewRun;
use super::threads::{in_two_threads, load_to_keep, with_reports};
use super::{Ingest, Outcome};
use crate::base::guard::Guard;
use crate::base::shutdown;
use crate::error::{Error, ErrorKind, Result, Warning};
use crate::format::MAX_BYTES;
use crate::format::counter::raw;
use crate::model::runs::Run;
use crate::warehouse::Added;

/// A run for the caller to keep.
pub struct ReadRun<'a> {
    /// The index of the path that it came from.
    pub argument: usize,
    pub run: Run,
    pub data: RunData,
    /// They are reported with its outcome.
    pub warnings: &'a mut Vec<Warning>,
}

impl Ingest {
    /// As [`Self::run`], but hands each run to `keep`, in the order of the inputs. An error of the
    /// kind `Selection` refuses only that run, and any other ends the batch.
    pub(crate) fn run_without_warehouse(
        self,
        mut keep: impl FnMut(ReadRun<'_>) -> Result<Added> + Send,
        report: impl FnMut(&str, Outcome),
    ) -> Result<()> {
        let Self { inputs, symbolizer, writer, .. } = self;
        let mut loader = InputLoader::new(symbolizer, writer.options.clone());
        with_reports(None, report, |pool, reports| {
            let mut take = |(name, loaded): (InputName, Result<LoadedInput>)| {
                let outcome = Outcome::of(loaded, |digest, profile| {
                    let NewRun { run, data, mut stored, .. } =
                        writer.describe(&name, digest, profile);
                    let warnings = &mut stored.warnings;
                    match keep(ReadRun { argument: name.argument, run, data, warnings }) {
                        Err(error) if error.kind() == ErrorKind::Selection => {
                            Ok(Outcome::Failed(error))
                        }
                        added => Ok(stored.completed(added?)),
                    }
                })?;
                reports.send(name.path, outcome, shutdown::critical_section())
            };
            let are_raw_counters = Vec::from_par_iter(inputs.par_iter().map(is_raw_counters));
            let mut inputs = inputs.into_iter();
            for alike in are_raw_counters.chunk_by(|a, b| a == b) {
                let inputs = Vec::from_iter(inputs.by_ref().take(alike.len()));
                if alike[0] {
                    let read = |input: InputFile| (input.name(), read_raw_counters(&input.path));
                    prepare_and_take(inputs, read, |(name, read)| {
                        take((name, read.and_then(|read| loader.load(read))))
                    })?;
                } else {
                    let load = |sender| load_to_keep(inputs, &mut loader, pool, sender);
                    in_two_threads(pool, load, &mut take)?;
                }
            }
            Ok(())
        })
    }
}

/// Such files come by the hundred, and are small enough for every core to hold one.
fn is_raw_counters(input: &InputFile) -> bool {
    let is_plain = input.fetch.is_none() && input.format.is_none() && input.problem.is_none();
    // A pipe could not be read again.
    let is_file = || input.path.metadata().is_ok_and(|it| it.is_file() && it.len() <= MAX_BYTES);
    let mut magic = [0; 8];
    is_plain
        && input.path != Path::new("-")
        && is_file()
        && Guard::open(&input.path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && raw::has_magic(&magic)
}

/// It gets no digest, since hashing it would take longer than all else.
fn read_raw_counters(path: &Path) -> Result<ReadInput> {
    let bytes = Guard::read(path).map_err(|error| Error::read(path, error))?;
    let parsed = Box::new(raw::parse(bytes)?);
    Ok(ReadInput::Parsed { path: path.to_owned(), digest: String::new(), parsed })
}
