//! Finds the functions of a raw counter file that has left them in its binary.

use std::sync::Arc;

use gimli::{AttributeValue, DwTag, Operation};
use object::{Object, ObjectSection};

use super::dwarf::sections::{Dwarf, DwarfSections, DwarfSlice};
use super::{ElfFile, OpenModule, SymbolizeError, Symbolizer};
use crate::error::{Error, ErrorKind, Result};
use crate::format::counter::raw::{Description, DetachedSections, Dump};
use crate::model::ids::BuildId;

const COUNTERS: &str = "__llvm_prf_cnts";
const LLVM_ANNOTATION: DwTag = DwTag(0x6000);

type UnitRef<'u, 'a> = gimli::UnitRef<'u, DwarfSlice<'a>>;

impl Symbolizer {
    /// The named binary with this build id.
    pub fn named_file(&self, id: &BuildId) -> Option<&ElfFile> {
        self.locator.named.iter().map(Arc::as_ref).find(|file| file.is(id))
    }

    /// The id of the module that wrote the dump. If that gives none, it is the one named binary
    /// that has no id either, and as many counters.
    pub fn writer_of(&self, dump: &Dump<'_>) -> Result<BuildId> {
        if let Some(id) = dump.build_id() {
            return Ok(id);
        }
        let size = Some(dump.counter_bytes() as u64);
        let mut fitting = self.locator.named.iter().filter(|file| {
            file.build_id.is_none() && section_place(file, COUNTERS).map(|(_, size)| size) == size
        });
        let first = fitting.next().ok_or_else(|| self.no_binary("a build without an id"))?;
        match fitting.find(|other| other.identity() != first.identity()) {
            Some(other) => {
                Err(SymbolizeError::SeveralFit(first.path.clone(), other.path.clone()).into())
            }
            None => Ok(first.identity().clone()),
        }
    }

    pub fn describe_counters(&mut self, id: &BuildId, dump: &Dump<'_>) -> Result<Description> {
        self.find(id);
        let mut description = from_sections(&self.modules[id], dump)?;
        if description.is_empty() {
            self.open(id);
            description = from_debug_info(&self.modules[id])?;
        }
        let Some(file) = self.modules[id].files.first() else {
            return Err(self.no_binary(&format!("build id {id}")));
        };
        description.drop_discarded(dump);
        if description.is_empty() {
            return Err(Error::refused(
                ErrorKind::Binary,
                format!("the profile has no names, and {} has none for it", file.path.display()),
                "name the unstripped binary or its debug file with `IngestOptions::binaries`",
            ));
        }
        Ok(description)
    }

    fn no_binary(&self, build: &str) -> Error {
        let found = self.locator.describe_named().join(", and ");
        Error::refused(
            ErrorKind::Binary,
            format!("the profile has left its names in the binary of {build}, but {found}"),
            "name the very build that was profiled with `IngestOptions::binaries`",
        )
    }
}

/// The address and the size.
fn section_place(file: &ElfFile, name: &str) -> Option<(u64, u64)> {
    let parsed = file.parse().ok()?;
    parsed.section_by_name(name).map(|section| (section.address(), section.size()))
}

fn section_address(file: &ElfFile, name: &str) -> u64 {
    section_place(file, name).map_or(0, |(address, _)| address)
}

fn from_sections(module: &OpenModule, dump: &Dump<'_>) -> Result<Description> {
    for file in &module.files {
        let parsed = file.parse()?;
        let records = file.section(&parsed, "__llvm_covdata")?;
        if records.is_empty() {
            continue;
        }
        let sections = DetachedSections {
            records: &records,
            names: &file.section(&parsed, "__llvm_covnames")?,
            counters_address: section_address(file, COUNTERS),
            bitmaps_address: section_address(file, "__llvm_prf_bits"),
        };
        return Description::of_sections(dump, &sections)
            .map_err(|error| file.damaged(format!("section __llvm_covnames: {error}")).into());
    }
    Ok(Description::default())
}

fn from_debug_info(module: &OpenModule) -> Result<Description> {
    let Some(file) = module.debug_file() else { return Ok(Description::default()) };
    let sections =
        DwarfSections::new(Arc::clone(file), module.supplement.clone(), Vec::new(), Vec::new());
    read_variables(&sections.main()?, section_address(file, COUNTERS))
        .map_err(|error| file.damaged(format!("its debug info cannot be read: {error}")).into())
}

/// A function's counters are a variable, whose children are three annotations.
fn read_variables(dwarf: &Dwarf<'_>, counters_address: u64) -> gimli::Result<Description> {
    let mut description = Description::default();
    let mut headers = dwarf.units();
    while let Some(header) = headers.next()? {
        let unit = dwarf.unit(header)?;
        let unit = unit.unit_ref(dwarf);
        let mut entries = unit.entries();
        let (mut location, mut name, mut hash, mut counters) = (None, None, None, None);
        while let Some(entry) = entries.next_dfs()? {
            if entry.tag() != LLVM_ANNOTATION {
                location = entry.attr_value(gimli::DW_AT_location);
                (name, hash, counters) = (None, None, None);
                continue;
            }
            let key = entry.attr_value(gimli::DW_AT_name);
            let (Some(key), Some(value)) = (key, entry.attr_value(gimli::DW_AT_const_value)) else {
                continue;
            };
            match unit.attr_string(key)?.slice() {
                b"Function Name" => name = Some(unit.attr_string(value)?.slice()),
                b"CFG Hash" => hash = value.udata_value(),
                b"Num Counters" => counters = value.udata_value(),
                _ => {}
            }
            if let (Some(name), Some(hash), Some(counters)) = (name, hash, counters)
                && let Some(address) = address_of(unit, location.take())?
            {
                description.add(
                    name,
                    hash,
                    counters as u32,
                    address.wrapping_sub(counters_address),
                );
            }
        }
    }
    Ok(description)
}

fn address_of<'a>(
    unit: UnitRef<'_, 'a>,
    location: Option<AttributeValue<DwarfSlice<'a>>>,
) -> gimli::Result<Option<u64>> {
    let Some(AttributeValue::Exprloc(expression)) = location else { return Ok(None) };
    match expression.operations(unit.encoding()).next()? {
        Some(Operation::Address { address }) => Ok(Some(address)),
        Some(Operation::AddressIndex { index }) => unit.address(index).map(Some),
        _ => Ok(None),
    }
}
