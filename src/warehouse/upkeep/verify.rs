//! Checks a warehouse: its pages, its references, and everything that is derived from other rows.

use std::collections::BTreeSet;

use rusqlite::{Connection, ErrorCode};

use crate::error::{Error, Result};
use crate::model::ids::{Guid, StackId};
use crate::model::kind::Kind;
use crate::model::sample::context_id;
use crate::warehouse::dictionary::naming;
use crate::warehouse::heap::attribution::StoredSites;
use crate::warehouse::heap::sites::content_ids;
use crate::warehouse::{Warehouse, bits, collect_rows, heap, runs, sample};

impl Warehouse {
    /// Reads everything, and describes each kind of damage that it finds. It changes nothing.
    pub fn verify(&self) -> Result<Vec<String>> {
        self.with_snapshot(|db| {
            let mut check = Check { db, problems: Vec::new() };
            check.attempt("the file", Check::pages)?;
            // Rows on damaged pages prove nothing more.
            if check.problems.is_empty() {
                check.attempt("the references", Check::references)?;
                check.attempt("the dictionary", Check::dictionary)?;
                check.attempt("the runs", Check::runs)?;
            }
            Ok(check.problems)
        })
    }
}

struct Check<'a> {
    db: &'a Connection,
    problems: Vec<String>,
}

impl Check<'_> {
    /// What cannot be read is damage too, unless the disk is to blame.
    fn attempt(
        &mut self,
        subject: &str,
        check: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let is_passing = |error: &Error| {
            matches!(
                error.sqlite_code(),
                Some(
                    ErrorCode::SystemIoFailure
                        | ErrorCode::DiskFull
                        | ErrorCode::DatabaseBusy
                        | ErrorCode::OutOfMemory
                )
            )
        };
        match check(self) {
            Err(error) if is_passing(&error) => return Err(error),
            Err(error) => self.problems.push(format!("{subject} cannot be read: {error}")),
            Ok(()) => {}
        }
        Ok(())
    }

    fn count(&mut self, wrong: usize, what: impl std::fmt::Display) {
        self.problems.extend((wrong > 0).then(|| format!("{what}: {wrong}")));
    }

    fn pages(&mut self) -> Result<()> {
        let found: Vec<String> =
            collect_rows(self.db, "PRAGMA integrity_check(10)", [], |row| row.get(0))?;
        let lines = found
            .iter()
            .flat_map(|text| text.lines())
            .filter(|line| *line != "ok" && !line.starts_with("***"));
        self.problems.extend(lines.map(|line| format!("SQLite's integrity check: {line}")));
        Ok(())
    }

    fn references(&mut self) -> Result<()> {
        let sql = include_str!("../../../queries/internal/verify_references.sql");
        for (what, wrong) in
            collect_rows::<(String, u32), Vec<_>>(self.db, sql, [], |row| row.try_into())?
        {
            self.count(wrong as usize, what);
        }
        Ok(())
    }

    fn dictionary(&mut self) -> Result<()> {
        // A stand-in for an address has a symbol, but is identified by the address.
        let sql = "SELECT guid, linkage_name FROM function WHERE linkage_name NOT NULL AND function_key NOT IN (SELECT function_key FROM unresolved_address)";
        let names: Vec<(u64, String)> =
            collect_rows(self.db, sql, [], |row| Ok((bits(row, 0)?, row.get(1)?)))?;
        let is_wrong = |(guid, name): &&(u64, String)| {
            ![Guid::of_name(name.as_bytes()), Guid::of_symbol(name)].contains(&Guid(*guid))
        };
        self.count(
            names.iter().filter(is_wrong).count(),
            "functions whose GUID is not that of their name",
        );

        let sql = "SELECT callsite_key, callsite_id FROM callsite";
        let mut wrong = 0;
        for (key, id) in
            collect_rows::<(u32, String), Vec<_>>(self.db, sql, [], |row| row.try_into())?
        {
            wrong +=
                usize::from(StackId::of_frames(heap::load::chain(self.db, key)?).to_string() != id);
        }
        self.count(wrong, "callsites whose id is not that of their frames");
        Ok(())
    }

    fn runs(&mut self) -> Result<()> {
        for (run_id, run) in runs::load_all(self.db)? {
            self.attempt(&format!("run {run_id}"), |check| match run.kind {
                Kind::Heap => check.heap_run(run_id),
                Kind::Sample => check.sample_run(run_id),
            })?;
        }
        Ok(())
    }

    /// Compares the rows of a run in a table of sums with those that its sources give.
    fn sums(
        &mut self,
        run_id: i64,
        table: &str,
        columns: &str,
        expected: BTreeSet<Vec<Option<i64>>>,
    ) -> Result<()> {
        let sql = format!("SELECT {columns} FROM {table} WHERE run_id = ?");
        let cells = |row: &rusqlite::Row<'_>| {
            (0..row.as_ref().column_count()).map(|column| row.get(column)).collect()
        };
        let stored: BTreeSet<Vec<Option<i64>>> = collect_rows(self.db, &sql, [run_id], cells)?;
        let wrong = stored.difference(&expected).count().max(expected.difference(&stored).count());
        self.count(wrong, format_args!("rows of {table} that are not the sums of run {run_id}"));
        Ok(())
    }

    fn heap_run(&mut self, run_id: i64) -> Result<()> {
        let sites = StoredSites::load(self.db, run_id)?;
        let chain = |(key, is_own)| Ok((heap::load::chain(self.db, key)?, is_own));
        let chains = heap::load::callsites(self.db, run_id)?
            .into_iter()
            .map(chain)
            .collect::<Result<Vec<_>>>()?;
        let ids = content_ids(
            chains.iter().map(|(frames, is_own)| (&frames[..], *is_own)),
            &sites.stacks,
        );

        type Row = (String, Option<i64>, Option<i64>, Option<i64>);
        let sql = "SELECT stack_id, context_id, leaf_key, owner_key FROM alloc_site CROSS JOIN call_stack USING (stack_key) WHERE run_id = ? ORDER BY stack_key";
        let stored: Vec<Row> = collect_rows(self.db, sql, [run_id], |row| row.try_into())?;
        let mut wrong = [0; 3];
        for (index, ((stack_id, context_id, leaf, owner), ids)) in
            stored.into_iter().zip(ids).enumerate()
        {
            let stack = &sites.stacks[index];
            wrong[0] += usize::from(stack_id != ids.0.to_string());
            wrong[1] += usize::from(context_id != ids.1.map(|id| id.0 as i64));
            wrong[2] += usize::from(
                (leaf, owner)
                    != (sites.attributor.leaf_key(stack), sites.attributor.owner_key(stack)),
            );
        }
        for (wrong, what) in wrong.into_iter().zip(["stack id", "context id", "leaf or owner"]) {
            self.count(
                wrong,
                format_args!("sites of run {run_id} whose {what} is not that of their frames"),
            );
        }
        // An earlier release stored 0 for a function whose own stacks lack a measure.
        let costs = if naming::is_outdated(self.db)? { sites.plain_costs() } else { sites.costs() };
        for (table, rows) in costs.tables(run_id) {
            self.sums(run_id, table, "*", rows.into_iter().collect())?;
        }
        Ok(())
    }

    fn sample_run(&mut self, run_id: i64) -> Result<()> {
        let profile = sample::load::load(self.db, run_id)?;
        let sql = "SELECT context_id, self_samples FROM sample_record CROSS JOIN sample_context USING (context_key) WHERE run_id = ?";
        let stored: rustc_hash::FxHashMap<String, u64> =
            collect_rows(self.db, sql, [run_id], |row| Ok((row.get(0)?, bits(row, 1)?)))?;
        let (mut contexts, mut samples, mut wrong) = (0, 0u64, [0; 2]);
        profile.walk_samples(|path, _, own| {
            (contexts, samples) = (contexts + 1, samples.saturating_add(own));
            match stored.get(&format!("{:016x}", context_id(path))) {
                Some(stored) => wrong[1] += usize::from(*stored != own),
                None => wrong[0] += 1,
            }
        });
        self.count(
            wrong[0],
            format_args!("records of run {run_id} whose context id is not that of their frames"),
        );
        self.count(
            wrong[1],
            format_args!("records of run {run_id} whose own samples do not follow from the totals"),
        );
        self.sums(
            run_id,
            "sample_run",
            "contexts, samples",
            [vec![Some(contexts), Some(samples as i64)]].into(),
        )?;
        let costs = sample::costs::rows(self.db, run_id, &profile)?;
        self.sums(
            run_id,
            "sample_cost",
            "*",
            costs.into_iter().map(|row| row.map(Some).to_vec()).collect(),
        )
    }
}
