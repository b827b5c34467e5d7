//! Reads the sites of many runs. A second connection reads every other run ahead.
//!
//! That connection has a later snapshot. But a run's sites never change, so they are the same if
//! the run is still there.

use std::sync::mpsc::{self, Receiver, SyncSender};

use rusqlite::Connection;

use super::load;
use crate::base::threads;
use crate::error::Result;
use crate::model::heap::mib::{FieldSet, Mib};
use crate::model::heap::mib_list::MibList;
use crate::warehouse::file::connection;

struct RunSites {
    /// What [`identity`] gave in the second snapshot.
    identity: String,
    stack_keys: Vec<i64>,
    mibs: MibList,
}

pub struct SiteReader<'a> {
    db: &'a Connection,
    fields: FieldSet,
    ahead: Receiver<RunSites>,
    runs_read: usize,
}

/// `read` should ask for each of `run_ids` in turn. In another order, nothing is read ahead for it.
pub fn with_reader<T>(
    db: &Connection,
    run_ids: &[i64],
    fields: FieldSet,
    read: impl FnOnce(SiteReader<'_>) -> Result<T>,
) -> Result<T> {
    let path = connection::path_of(db).filter(|_| run_ids.len() > 1);
    let (sender, ahead) = mpsc::sync_channel(1);
    // Whatever stops the other thread, this one then reads the remaining runs itself.
    let (_, result) = threads::beside(
        move || send_every_other(connection::open_helper(path?)?, run_ids, fields, sender).ok(),
        || read(SiteReader { db, fields, ahead, runs_read: 0 }),
    );
    result
}

impl SiteReader<'_> {
    /// As [`load::for_each_site`].
    pub fn for_each_site(
        &mut self,
        run_id: i64,
        mut visit: impl FnMut(i64, &mut Mib),
    ) -> Result<()> {
        self.runs_read += 1;
        if self.runs_read.is_multiple_of(2)
            && let Ok(sites) = self.ahead.recv()
            && sites.identity == identity(self.db, run_id)?
        {
            for (index, &key) in sites.stack_keys.iter().enumerate() {
                visit(key, &mut sites.mibs.get(index));
            }
            return Ok(());
        }
        load::for_each_site(self.db, run_id, self.fields, visit)
    }
}

fn send_every_other(
    mut db: Connection,
    run_ids: &[i64],
    fields: FieldSet,
    sender: SyncSender<RunSites>,
) -> Result<()> {
    let snapshot = db.transaction()?;
    for &run_id in run_ids.iter().skip(1).step_by(2) {
        let identity = identity(&snapshot, run_id)?;
        let mut sites = RunSites { identity, stack_keys: Vec::new(), mibs: MibList::new(fields) };
        load::for_each_site(&snapshot, run_id, fields, |key, mib| {
            sites.stack_keys.push(key);
            sites.mibs.push(mib);
        })?;
        if sender.send(sites).is_err() {
            break;
        }
    }
    Ok(())
}

/// Identifies the run, even if another warehouse has replaced the file meanwhile.
fn identity(db: &Connection, run_id: i64) -> Result<String> {
    let sql = "SELECT json_array(run_id, digest, time, checksum) FROM run WHERE run_id = ?";
    Ok(db.prepare_cached(sql)?.query_row([run_id], |row| row.get(0))?)
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::model::heap::mib::Field;
    use crate::warehouse::Warehouse;

    /// Run N has one site, of 10 N bytes.
    fn with_five_runs(path: &Path) -> Warehouse {
        let warehouse = Warehouse::create(path).unwrap();
        let sql = "INSERT INTO run (kind, format, source, digest, time, repeat, revision)
             SELECT 'heap', '', '', value, 0, 0, 0 FROM json_each('[1, 2, 3, 4, 5]');
             INSERT INTO alloc_site (run_id, stack_key, total_size)
             SELECT run_id, 7, run_id * 10 FROM run";
        warehouse.connection.execute_batch(sql).unwrap();
        warehouse
    }

    fn sizes(db: &Connection) -> Result<Vec<u64>> {
        let run_ids = [1, 2, 3, 4, 5];
        with_reader(db, &run_ids, FieldSet::ESSENTIAL, |mut reader| {
            let mut sizes = Vec::new();
            for run_id in run_ids {
                reader.for_each_site(run_id, |_, mib| sizes.push(mib.or_zero(Field::TotalSize)))?;
            }
            Ok(sizes)
        })
    }

    #[test]
    fn every_run_is_read_as_the_first_snapshot_has_it() {
        let expected = [10, 20, 30, 40, 50];
        let later_changes = [
            "DELETE FROM alloc_site WHERE run_id = 4; DELETE FROM run WHERE run_id = 4",
            "UPDATE alloc_site SET total_size = 1; UPDATE run SET digest = 'another'",
        ];
        for change in later_changes {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("w.db");
            let read = with_five_runs(&path).with_snapshot(|db| {
                assert_eq!(sizes(db)?, expected);
                Connection::open(&path)?.execute_batch(change)?;
                sizes(db)
            });
            assert_eq!(read.unwrap(), expected, "{change}");
        }
    }
}
