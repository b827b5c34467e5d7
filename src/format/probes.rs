//! The sections `.pseudo_probe_desc` and `.pseudo_probe` of a binary.

use rustc_hash::FxHashMap;

use super::bytes::Cursor;
use super::error::FormatError;
use crate::model::code::probes::{Descriptor, Node, Probe, Probes};
use crate::model::ids::Guid;
use crate::model::sample::{Location, MAX_DEPTH};

const KIND: u8 = 0x0F;
const IS_SENTINEL: u8 = 0x20;
const HAS_DISCRIMINATOR: u8 = 0x40;
const IS_RELATIVE: u8 = 0x80;

type Result<T> = std::result::Result<T, FormatError>;

/// `symbols` has the address of each name's hash.
pub fn read(descriptors: &[u8], nodes: &[u8], symbols: &FxHashMap<Guid, u64>) -> Result<Probes> {
    let (mut probes, mut cursor) = (Probes::default(), Cursor::new(descriptors));
    while !cursor.is_empty() {
        let (guid, checksum) = (Guid(cursor.u64("a GUID")?), cursor.u64("a checksum")?);
        let length = cursor.uleb("a name's length")?;
        let name = String::from_utf8_lossy(cursor.bytes(length, "a name")?).into_owned();
        probes.descriptors.insert(guid, Descriptor { checksum, name });
    }
    let cursor = Cursor::new(nodes);
    let mut reader = Reader { cursor, symbols, probes, address: None, is_absolute: false };
    // Each node that has children left to read, and how many.
    let mut open: Vec<(u32, u64)> = Vec::new();
    while !open.is_empty() || !reader.cursor.is_empty() {
        let caller = match open.last_mut() {
            Some((_, 0)) => {
                open.pop();
                continue;
            }
            Some((node, left)) => {
                *left -= 1;
                Some((*node, reader.cursor.uleb("a call site")? as u32))
            }
            None => None,
        };
        open.push(reader.node(caller)?);
        FormatError::check_limit("the depth of inlining", open.len() as u64, MAX_DEPTH as u64)?;
    }
    reader.probes.all.sort_by_key(|probe| probe.address);
    Ok(reader.probes)
}

struct Reader<'a> {
    cursor: Cursor<'a>,
    symbols: &'a FxHashMap<Guid, u64>,
    probes: Probes,
    /// `None` in a function that the linker discarded.
    address: Option<u64>,
    /// Older compilers run one address through all functions.
    is_absolute: bool,
}

impl Reader<'_> {
    /// Returns its index, and its number of children.
    fn node(&mut self, caller: Option<(u32, u32)>) -> Result<(u32, u64)> {
        let function = Guid(self.cursor.u64("a GUID")?);
        let (count, children) =
            (self.cursor.uleb("a number of probes")?, self.cursor.uleb("a number of inlinees")?);
        if caller.is_none() && !self.is_absolute {
            self.address = self.symbols.get(&function).copied();
        }
        let is_described = self.probes.descriptors.contains_key(&function)
            && caller.is_none_or(|(node, _)| self.probes.nodes[node as usize].is_described);
        let (node, mut locations) = (self.probes.nodes.len() as u32, Vec::new());
        for _ in 0..count {
            let Some((location, is_call)) = self.probe()? else { continue };
            locations.push(location);
            match self.address {
                Some(address) if is_described => {
                    self.probes.all.push(Probe { address, node, location, is_call })
                }
                Some(_) => self.probes.undescribed += 1,
                None => {}
            }
        }
        let root = caller.map_or(function, |(node, _)| self.probes.nodes[node as usize].root);
        self.probes.nodes.push(Node {
            function,
            root,
            caller,
            locations: locations.into(),
            is_described,
        });
        Ok((node, children))
    }

    /// Moves the address. `None` for a sentinel, which does nothing else.
    fn probe(&mut self) -> Result<Option<(Location, bool)>> {
        let offset = self.cursor.uleb("a probe's index")? as u32;
        let bits = self.cursor.bytes(1, "a probe's kind")?[0];
        if bits & IS_RELATIVE != 0 {
            let step = self.cursor.sleb("a probe's distance")?;
            self.address = self.address.map(|address| address.wrapping_add_signed(step));
        } else if bits & IS_SENTINEL != 0 {
            self.address = self.symbols.get(&Guid(self.cursor.u64("a GUID")?)).copied();
        } else {
            self.address = Some(self.cursor.u64("a probe's address")?);
            self.is_absolute = true;
        }
        let discriminator = match bits & HAS_DISCRIMINATOR {
            0 => 0,
            _ => self.cursor.uleb("a discriminator")? as u32,
        };
        Ok((bits & IS_SENTINEL == 0)
            .then_some((Location { offset, discriminator }, bits & KIND != 0)))
    }
}
