//! Where a sum finds its heap runs: in a warehouse, or in memory.

use std::collections::BTreeMap;

use rusqlite::{Connection, OptionalExtension};

use super::held::HeldRuns;
use crate::error::{Error, Result};
use crate::model::heap::data_access::DataAccessProfile;
use crate::model::heap::frame::Frame;
use crate::model::heap::mib::{Field, FieldSet, Mib};
use crate::model::ids::Guid;
use crate::warehouse::heap::{declared, load, many_runs, stacks};

/// Each method is as the function of its name in `warehouse::heap`.
#[derive(Clone, Copy)]
pub enum Store<'a> {
    Warehouse(&'a Connection),
    Memory(&'a HeldRuns),
}

impl<'a> Store<'a> {
    /// For whatever needs more than a plain sum of heap runs does.
    pub fn db(self) -> Result<&'a Connection> {
        match self {
            Self::Warehouse(db) => Ok(db),
            Self::Memory(_) => Err(Error::argument(
                "a merge cannot do this",
                "ingest the profiles, and export them",
            )),
        }
    }

    pub fn callsites(self, run_id: i64) -> Result<Vec<(u32, bool)>> {
        match self {
            Self::Warehouse(db) => load::callsites(db, run_id),
            Self::Memory(held) => Ok(held.data[&run_id].callsites.clone()),
        }
    }

    pub fn chain(self, callsite_key: u32) -> Result<Vec<Frame>> {
        match self {
            Self::Warehouse(db) => load::chain(db, callsite_key),
            Self::Memory(held) => Ok(held.chains[callsite_key as usize].clone()),
        }
    }

    pub fn site_count(self, run_id: i64) -> Result<usize> {
        match self {
            Self::Warehouse(db) => load::site_count(db, run_id),
            Self::Memory(held) => Ok(held.data[&run_id].stack_keys.len()),
        }
    }

    /// Only a warehouse gives them in order.
    pub fn for_each_site(
        self,
        run_id: i64,
        fields: FieldSet,
        mut visit: impl FnMut(i64, &mut Mib),
    ) -> Result<()> {
        match self {
            Self::Warehouse(db) => load::for_each_site(db, run_id, fields, visit),
            Self::Memory(held) => {
                let run = &held.data[&run_id];
                for (index, &key) in run.stack_keys.iter().enumerate() {
                    visit(key.into(), &mut run.mibs.get(index));
                }
                Ok(())
            }
        }
    }

    /// As [`Self::for_each_site`] for each run in turn. `visit` first gets the run's place in `run_ids`.
    pub fn for_each_site_of_all(
        self,
        run_ids: &[i64],
        fields: FieldSet,
        mut visit: impl FnMut(usize, i64, &mut Mib),
    ) -> Result<()> {
        let mut runs = run_ids.iter().copied().enumerate();
        match self {
            Self::Warehouse(db) => many_runs::with_reader(db, run_ids, fields, |mut reader| {
                runs.try_for_each(|(place, run_id)| {
                    reader.for_each_site(run_id, |key, mib| visit(place, key, mib))
                })
            }),
            Self::Memory(_) => runs.try_for_each(|(place, run_id)| {
                self.for_each_site(run_id, fields, |key, mib| visit(place, key, mib))
            }),
        }
    }

    /// As [`stacks::for_each_aside`].
    pub fn for_each_stack(
        self,
        keys: &[i64],
        mut visit: impl FnMut(usize, &[u32]) + Send,
    ) -> Result<()> {
        match self {
            Self::Warehouse(db) => stacks::for_each_aside(db, keys, visit),
            Self::Memory(held) => {
                for (index, &key) in keys.iter().enumerate() {
                    visit(index, &held.stacks[key as u32]);
                }
                Ok(())
            }
        }
    }

    /// For the profilers that give all stacks the same statistics, so that one stack tells.
    pub fn has_field(self, run_id: i64, field: Field) -> Result<bool> {
        match self {
            Self::Warehouse(db) => {
                let sql = format!(
                    "SELECT {} NOT NULL FROM alloc_site WHERE run_id = ? LIMIT 1",
                    field.column()
                );
                Ok(db.query_row(&sql, [run_id], |row| row.get(0)).optional()?.unwrap_or(false))
            }
            Self::Memory(held) => Ok(held.data[&run_id].fields.contains(field)),
        }
    }

    pub fn has_histograms(self, run_id: i64) -> Result<bool> {
        match self {
            Self::Warehouse(db) => load::has_histograms(db, run_id),
            Self::Memory(held) => Ok(held.data[&run_id].has_histograms),
        }
    }

    pub fn alloc_sites(self, run_id: i64) -> Result<Vec<(i64, Guid)>> {
        match self {
            Self::Warehouse(db) => declared::alloc_sites(db, run_id),
            Self::Memory(held) => Ok(held.data[&run_id].declared_sites.clone()),
        }
    }

    pub fn call_sites(self, run_id: i64) -> Result<BTreeMap<(Guid, u32), Vec<Guid>>> {
        match self {
            Self::Warehouse(db) => declared::call_sites(db, run_id),
            Self::Memory(held) => Ok(held.data[&run_id].declared_calls.clone()),
        }
    }

    pub fn data_accesses(self, run_id: i64) -> Result<DataAccessProfile> {
        match self {
            Self::Warehouse(db) => declared::data_accesses(db, run_id),
            Self::Memory(held) => Ok(held.data[&run_id].data_accesses.clone()),
        }
    }
}
