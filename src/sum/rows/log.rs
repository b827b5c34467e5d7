//! The rows that a recipe returned, kept so that a sum can be made again without its query.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::ops::ControlFlow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rusqlite::types::ValueRef;
use serde::{Deserialize, Serialize};

use super::cells::parse_id;
use crate::error::{Error, Result};
use crate::model::weight::Weight;

/// A cell is one of these bytes, and then 64 bits in little-endian order.
const NULL: u8 = 0;
const INTEGER: u8 = 1;
const REAL: u8 = 2;
const ID: u8 = 3;

/// Runs mostly have the same rows, so the compressor must look back further than a run is long.
const WINDOW_LOG: u32 = 26;

/// Collects rows as a query returns them.
pub struct RowLog {
    columns: Vec<String>,
    cells: BufWriter<zstd::Encoder<'static, Vec<u8>>>,
    /// By run id; `None` where a run's rows differ in weight.
    weights: BTreeMap<i64, Option<Weight>>,
}

impl RowLog {
    pub fn new() -> Result<Self> {
        let start = || {
            let mut encoder = zstd::Encoder::new(Vec::new(), 0)?;
            encoder.long_distance_matching(true)?;
            encoder.window_log(WINDOW_LOG)?;
            encoder.include_checksum(true)?;
            Ok(BufWriter::new(encoder))
        };
        let cells = start().map_err(Error::output)?;
        Ok(Self { columns: Vec::new(), cells, weights: BTreeMap::new() })
    }

    pub(super) fn set_columns(&mut self, names: &[&str]) {
        self.columns = names.iter().map(ToString::to_string).collect();
    }

    /// The row has been checked, so any text in it is an id.
    pub(super) fn add(&mut self, run_id: i64, weight: Weight, row: &[ValueRef<'_>]) -> Result<()> {
        self.weights.entry(run_id).or_insert(Some(weight)).take_if(|known| *known != weight);
        for value in row {
            let (tag, bits) = match *value {
                ValueRef::Integer(number) => (INTEGER, number.cast_unsigned()),
                ValueRef::Real(number) => (REAL, number.to_bits()),
                other => other.as_str().ok().and_then(parse_id).map_or((NULL, 0), |id| (ID, id)),
            };
            let mut cell = [tag; 9];
            cell[1..].copy_from_slice(&bits.to_le_bytes());
            self.cells.write_all(&cell).map_err(Error::output)?;
        }
        Ok(())
    }

    /// The weight that the query gave to every row of a run, if it gave just one.
    pub fn weight_of(&self, run_id: i64) -> Option<f64> {
        self.weights.get(&run_id).copied().flatten().map(Weight::as_f64)
    }

    pub fn finish(self) -> Result<LoggedRows> {
        let encoder = self.cells.into_inner().map_err(|error| Error::output(error.into_error()))?;
        let cells = STANDARD.encode(encoder.finish().map_err(Error::output)?);
        Ok(LoggedRows { columns: self.columns, cells })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LoggedRows {
    pub(super) columns: Vec<String>,
    /// Row after row, compressed by zstd, in Base64.
    cells: String,
}

impl LoggedRows {
    /// `run_ids` has each run's present id under the one that it had. Rows of others are skipped.
    pub(super) fn for_each_row(
        &self,
        names: &[&str],
        run_ids: &BTreeMap<i64, i64>,
        mut visit: impl FnMut(&[ValueRef<'_>]) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        if self.columns != names {
            return Err(damaged(format_args!("their columns should be {}", names.join(", "))));
        }
        let packed = STANDARD.decode(&self.cells).map_err(damaged)?;
        let mut source = BufReader::new(zstd::Decoder::new(&packed[..]).map_err(damaged)?);
        while !source.fill_buf().map_err(damaged)?.is_empty() {
            let cells: io::Result<Vec<_>> = names.iter().map(|_| Cell::read(&mut source)).collect();
            let cells = cells.map_err(damaged)?;
            let row = cells.iter().zip(names).map(|(cell, name)| match (cell, *name) {
                (Cell::Plain(ValueRef::Integer(id)), "run_id") => {
                    run_ids.get(id).copied().map(ValueRef::Integer)
                }
                (Cell::Plain(value), _) => Some(*value),
                (Cell::Id(digits), _) => Some(ValueRef::Text(digits.as_bytes())),
            });
            if let Some(row) = row.collect::<Option<Vec<_>>>()
                && visit(&row)?.is_break()
            {
                break;
            }
        }
        Ok(())
    }
}

enum Cell {
    Plain(ValueRef<'static>),
    Id(String),
}

impl Cell {
    fn read(source: &mut impl Read) -> io::Result<Self> {
        let mut cell = [0; 9];
        source.read_exact(&mut cell)?;
        let [tag, bytes @ ..] = cell;
        let bits = u64::from_le_bytes(bytes);
        Ok(match tag {
            NULL => Self::Plain(ValueRef::Null),
            INTEGER => Self::Plain(ValueRef::Integer(bits.cast_signed())),
            REAL => Self::Plain(ValueRef::Real(f64::from_bits(bits))),
            ID => Self::Id(format!("{bits:016x}")),
            _ => return Err(io::Error::other("a cell has no known type")),
        })
    }
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    let problem = format!("the `rows` of the manifest's query are damaged: {cause}");
    Error::argument(problem, "use the manifest as it was written")
}
