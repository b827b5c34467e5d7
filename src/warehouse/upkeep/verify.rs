//! Checks a warehouse: its pages, its references, and everything that is derived from other rows.

use std::collections::BTreeSet;

use rusqlite::{Connection, ErrorCode};
use rustc_hash::FxHashMap;

use crate::error::{Error, Result};
use crate::model::heap::mib::FieldSet;
use crate::model::ids::{Guid, StackId};
use crate::model::kind::Kind;
use crate::model::sample::{SampleProfile, context_id};
use crate::warehouse::checksum::Checksum;
use crate::warehouse::counter::load::{Loader, for_each_block};
use crate::warehouse::dictionary::cache::DictionaryCache;
use crate::warehouse::dictionary::summaries::{Summaries, Summary};
use crate::warehouse::dictionary::wrappers;
use crate::warehouse::heap::attribution::{RunCosts, StoredSites};
use crate::warehouse::heap::stack_keys::content_ids;
use crate::warehouse::heap::stacks;
use crate::warehouse::{Warehouse, bits, collect_rows, heap, runs, sample};

impl Warehouse {
    /// Reads everything, and describes each kind of damage that it finds. It changes nothing.
    pub fn verify(&self) -> Result<Vec<String>> {
        self.fetch_all()?;
        self.with_snapshot(|db| {
            let mut check = Verifier { db, problems: Vec::new() };
            check.attempt("the file", Verifier::pages)?;
            // If pages are damaged, checking the rows on them would only repeat that.
            if check.problems.is_empty() {
                check.attempt("the references", Verifier::references)?;
                check.attempt("the dictionary", |check| {
                    check.functions()?;
                    check.callsites()
                })?;
                check.attempt("the call lists", Verifier::call_lists)?;
                check.attempt("the runs", Verifier::runs)?;
            }
            Ok(check.problems)
        })
    }
}

struct Verifier<'a> {
    db: &'a Connection,
    problems: Vec<String>,
}

/// The stored rows of one run in a table of sums, or those that it should have.
type SumRows = BTreeSet<Vec<Option<i64>>>;

/// What is stored for an alloc site, and follows from its frames.
struct SiteColumns {
    stack_id: String,
    context_id: Option<i64>,
    derived: [Option<i64>; Summary::COLUMNS.len()],
}

impl Verifier<'_> {
    /// Runs a check. If it cannot read its subject, that is damage too, unless the machine is to blame.
    fn attempt(
        &mut self,
        subject: &str,
        check: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        match check(self) {
            Err(error) if is_fault_of_machine(&error) => return Err(error),
            Err(error) => self.problems.push(format!("{subject} cannot be read: {error}")),
            Ok(()) => {}
        }
        Ok(())
    }

    fn count(&mut self, wrong: usize, what: impl std::fmt::Display) {
        if wrong > 0 {
            self.problems.push(format!("{what}: {wrong}"));
        }
    }

    fn pages(&mut self) -> Result<()> {
        let found: Vec<String> =
            collect_rows(self.db, "PRAGMA integrity_check(10)", [], |row| row.get(0))?;
        for line in found.iter().flat_map(|text| text.lines()) {
            let is_heading = line.starts_with("***");
            if line != "ok" && !is_heading {
                self.problems.push(format!("SQLite's integrity check: {line}"));
            }
        }
        Ok(())
    }

    fn references(&mut self) -> Result<()> {
        let sql = include_str!("../../../queries/internal/verify_references.sql");
        self.count_rows(sql, [])?;
        let misclassified = wrappers::misclassified(self.db)?.len();
        self.count(misclassified, "functions that the wrapper patterns class otherwise");
        let misowned = sample::costs::outdated_summaries(self.db)?.len();
        self.count(misowned, "sample contexts whose owner or path is not that of their frames");
        Ok(())
    }

    /// Each row of the query is a kind of fault, and how many there are.
    fn count_rows(&mut self, sql: &str, values: impl rusqlite::Params) -> Result<()> {
        let counts: Vec<(String, u32)> = collect_rows(self.db, sql, values, |row| row.try_into())?;
        for (what, wrong) in counts {
            self.count(wrong as usize, what);
        }
        Ok(())
    }

    fn functions(&mut self) -> Result<()> {
        // A stand-in may have a symbol, but its GUID comes from its address.
        let sql = "SELECT guid, linkage_name FROM function
                   WHERE linkage_name NOT NULL
                     AND function_key NOT IN (SELECT function_key FROM unresolved_address)";
        let functions: Vec<(Guid, String)> = collect_rows(self.db, sql, [], |row| {
            Ok((Guid(bits(row, "guid")?), row.get("linkage_name")?))
        })?;
        let wrong = functions.iter().filter(|(guid, symbol)| {
            *guid != Guid::of_name(symbol.as_bytes()) && *guid != Guid::of_symbol(symbol)
        });
        self.count(wrong.count(), "functions whose GUID is not that of their name");
        Ok(())
    }

    fn callsites(&mut self) -> Result<()> {
        let sql = "SELECT callsite_key, callsite_id FROM callsite";
        let callsites: Vec<(u32, String)> = collect_rows(self.db, sql, [], |row| row.try_into())?;
        let mut wrong = 0;
        for (key, id) in callsites {
            let chain = heap::load::chain(self.db, key)?;
            if StackId::of_frames(chain).to_string() != id {
                wrong += 1;
            }
        }
        self.count(wrong, "callsites whose id is not that of their frames");
        Ok(())
    }

    fn call_lists(&mut self) -> Result<()> {
        let sql =
            "SELECT build_key, build_id, calls_checksum FROM build WHERE calls_checksum NOT NULL";
        let builds: Vec<(i64, String, i64)> = collect_rows(self.db, sql, [], |row| row.try_into())?;
        for (key, id, stored) in builds {
            if Checksum::of_stored_call_lists(self.db, key)? != Checksum(stored) {
                self.problems.push(format!("a call list of build {id} was deleted or changed"));
            }
        }
        Ok(())
    }

    fn statistics(&mut self, run_id: i64, found: Checksum) -> Result<()> {
        let found = found.with_small_tables(self.db, run_id)?;
        let sql = "SELECT checksum FROM run WHERE run_id = ?";
        let stored: Option<i64> = self.db.query_row(sql, [run_id], |row| row.get(0))?;
        if stored.is_some_and(|stored| Checksum(stored) != found) {
            self.problems
                .push(format!("the statistics of run {run_id}, or its calls, are not as ingested"));
        }
        Ok(())
    }

    fn runs(&mut self) -> Result<()> {
        let mut loader = Loader::default();
        for (run_id, run) in runs::load_all(self.db)? {
            self.attempt(&format!("run {run_id}"), |check| match run.kind {
                Kind::Heap => check.heap_run(run_id),
                Kind::Sample => check.sample_run(run_id),
                Kind::Counter => check.counter_run(run_id, &mut loader),
            })?;
        }
        Ok(())
    }

    fn heap_run(&mut self, run_id: i64) -> Result<()> {
        let sites = StoredSites::load(self.db, run_id)?;
        self.alloc_sites(run_id, &sites)?;
        self.statistics(run_id, heap_checksum(self.db, run_id)?)?;
        self.count_rows(include_str!("../../../queries/internal/verify_timeline.sql"), [run_id])?;
        for (table, rows) in sites.costs().tables(run_id) {
            self.sums(run_id, table, &RunCosts::columns(table), rows.into_iter().collect())?;
        }
        Ok(())
    }

    fn alloc_sites(&mut self, run_id: i64, sites: &StoredSites) -> Result<()> {
        let chains = sites.chains.iter().map(|(frames, is_own)| (&frames[..], *is_own));
        let ids = content_ids(chains, &Vec::from_iter(sites.stacks.iter()));

        let mut wrong_stack_ids = 0;
        let mut wrong_context_ids = 0;
        let mut wrong_functions = 0;
        let rows = self.derived_columns(run_id)?;
        let summaries = stacks::summarize(self.db, &mut Summaries::default(), &sites.stack_keys)?;
        for ((stored, (stack_id, context_id)), summary) in rows.iter().zip(ids).zip(summaries) {
            if stored.stack_id != stack_id.to_string() {
                wrong_stack_ids += 1;
            }
            if stored.context_id != context_id.map(|id| id.0 as i64) {
                wrong_context_ids += 1;
            }
            if stored.derived != summary.cells() {
                wrong_functions += 1;
            }
        }
        let whose =
            |what| format!("sites of run {run_id} whose {what} is not that of their frames");
        self.count(wrong_stack_ids, whose("stack id"));
        self.count(wrong_context_ids, whose("context id"));
        self.count(wrong_functions, whose("leaf, owner or path"));
        Ok(())
    }

    /// In ascending order of stack key.
    fn derived_columns(&self, run_id: i64) -> Result<Vec<SiteColumns>> {
        let sql = "SELECT stack_id, site.context_id, leaf_key, owner_key, owner_frame_key, path_id
                   FROM _export_sites site CROSS JOIN call_stack USING (stack_key)
                   WHERE run_id = ? ORDER BY stack_key";
        collect_rows(self.db, sql, [run_id], |row| {
            let (stack_id, context_id, leaf, owner, frame, path) = row.try_into()?;
            Ok(SiteColumns { stack_id, context_id, derived: [leaf, owner, frame, path] })
        })
    }

    fn counter_run(&mut self, run_id: i64, loader: &mut Loader) -> Result<()> {
        loader.load(self.db, run_id)?;
        let mut checksum = Checksum::default();
        for_each_block(self.db, run_id, |number, columns| {
            checksum.add_block(number, columns);
            Ok(())
        })?;
        self.statistics(run_id, checksum)
    }

    fn sample_run(&mut self, run_id: i64) -> Result<()> {
        let profile = sample::load::load(self.db, run_id)?;
        let amounts = sample::amounts::load(self.db, run_id)?;
        self.sample_records(run_id, &profile, amounts.has_samples())?;
        let mut checksum = Checksum::of_samples(&profile);
        sample::amounts::for_each_row(self.db, run_id, amounts.measures().len(), |row| {
            let key = [row.context_key, row.line_offset.into(), row.tag_set_key];
            checksum.add_amounts(key, row.values);
            Ok(())
        })?;
        self.statistics(run_id, checksum)?;
        let costs = sample::costs::rows(
            self.db,
            &mut DictionaryCache::default(),
            run_id,
            &profile,
            &amounts,
        )?;
        for ((table, columns), rows) in sample::costs::TABLES.into_iter().zip(costs) {
            let expected = rows.into_iter().map(|row| row.into_iter().map(Some).collect());
            self.sums(run_id, table, columns, expected.collect())?;
        }
        Ok(())
    }

    fn sample_records(
        &mut self,
        run_id: i64,
        profile: &SampleProfile,
        has_samples: bool,
    ) -> Result<()> {
        let sql = "SELECT context_id, self_samples
                   FROM sample_record CROSS JOIN sample_context USING (context_key)
                   WHERE run_id = ?";
        let stored: FxHashMap<String, i64> =
            collect_rows(self.db, sql, [run_id], |row| row.try_into())?;
        let mut contexts = 0;
        let mut samples = 0u64;
        let mut wrong_ids = 0;
        let mut wrong_samples = 0;
        profile.walk_samples(|path, _, self_samples| {
            contexts += 1;
            samples = samples.saturating_add(self_samples);
            match stored.get(&format!("{:016x}", context_id(path))) {
                None => wrong_ids += 1,
                Some(&stored) if stored as u64 != self_samples => wrong_samples += 1,
                Some(_) => {}
            }
        });
        let whose = |what| format!("records of run {run_id} whose {what}");
        self.count(wrong_ids, whose("context id is not that of their frames"));
        self.count(wrong_samples, whose("own samples do not follow from the totals"));
        let totals = vec![Some(contexts), Some(samples as i64), Some(has_samples.into())];
        let columns = ["contexts", "samples", "has_samples"];
        self.sums(run_id, "sample_run", &columns, SumRows::from([totals]))
    }

    /// Compares the rows of a run in a table of sums with those that its sources give.
    fn sums(
        &mut self,
        run_id: i64,
        table: &str,
        columns: &[impl AsRef<str>],
        expected: SumRows,
    ) -> Result<()> {
        let stored = self.stored_sums(run_id, table, columns)?;
        let unexpected = stored.difference(&expected).count();
        let missing = expected.difference(&stored).count();
        let what = format!("rows of {table} that are not the sums of run {run_id}");
        self.count(unexpected.max(missing), what);
        Ok(())
    }

    fn stored_sums(
        &self,
        run_id: i64,
        table: &str,
        columns: &[impl AsRef<str>],
    ) -> Result<SumRows> {
        let names = Vec::from_iter(columns.iter().map(AsRef::as_ref)).join(", ");
        let sql = format!("SELECT {names} FROM {table} WHERE run_id = ?");
        collect_rows(self.db, &sql, [run_id], |row| {
            (0..columns.len()).map(|column| row.get(column)).collect()
        })
    }
}

/// Of a run's sites, histograms and calls as they are now.
fn heap_checksum(db: &Connection, run_id: i64) -> Result<Checksum> {
    let mut checksum = Checksum::default();
    heap::load::for_each_site(db, run_id, FieldSet::ALL, |key, mib| checksum.add_site(key, mib))?;
    let sql = "SELECT stack_key, counts FROM access_histogram WHERE run_id = ?";
    let histograms: Vec<(i64, String)> = collect_rows(db, sql, [run_id], |row| row.try_into())?;
    for (key, json) in histograms {
        checksum.add_histogram(key, &serde_json::from_str::<Vec<u64>>(&json).unwrap_or_default());
    }
    let sql = "SELECT function_key, callsite_key, is_declared FROM _calls WHERE run_id = ?";
    let calls: Vec<(i64, i64, bool)> = collect_rows(db, sql, [run_id], |row| row.try_into())?;
    for (function_key, callsite_key, is_declared) in calls {
        checksum.add_call(function_key, callsite_key, is_declared);
    }
    Ok(checksum)
}

fn is_fault_of_machine(error: &Error) -> bool {
    use ErrorCode::{DatabaseBusy, DiskFull, OutOfMemory, SystemIoFailure};
    matches!(error.sqlite_code(), Some(SystemIoFailure | DiskFull | DatabaseBusy | OutOfMemory))
}
