//! The sections `.pseudo_probe_desc` and `.pseudo_probe` of a binary.

use rustc_hash::FxHashMap;

use super::bytes::Cursor;
use super::error::FormatError;
use crate::model::code::probes::{Descriptor, InlineNode, Probe, Probes};
use crate::model::ids::Guid;
use crate::model::sample::{Location, MAX_DEPTH};

// The parts of the byte that follows a probe's index. Its kind is 0 for a block, or else a call.
const KIND: u8 = 0x0F;
const IS_SENTINEL: u8 = 0x20;
const HAS_DISCRIMINATOR: u8 = 0x40;
const IS_RELATIVE: u8 = 0x80;

type Result<T> = std::result::Result<T, FormatError>;

/// `symbols` has the address of each name's hash.
pub fn read(descriptors: &[u8], nodes: &[u8], symbols: &FxHashMap<Guid, u64>) -> Result<Probes> {
    let mut reader = ProbeReader {
        cursor: Cursor::new(nodes),
        symbols,
        probes: with_descriptors(descriptors)?,
        address: None,
        is_absolute: false,
    };
    // The path from a top-level function to the node that was read last.
    let mut open: Vec<OpenNode> = Vec::new();
    while !open.is_empty() || !reader.cursor.is_empty() {
        let caller = match open.last_mut() {
            Some(parent) if parent.children_left == 0 => {
                open.pop();
                continue;
            }
            Some(parent) => {
                parent.children_left -= 1;
                Some((parent.index, reader.cursor.uleb("a call site")? as u32))
            }
            None => None,
        };
        open.push(reader.node(caller)?);
        FormatError::check_limit("the depth of inlining", open.len() as u64, MAX_DEPTH as u64)?;
    }
    reader.probes.all.sort_by_key(|probe| probe.address);
    Ok(reader.probes)
}

fn with_descriptors(section: &[u8]) -> Result<Probes> {
    let mut probes = Probes::default();
    let mut cursor = Cursor::new(section);
    while !cursor.is_empty() {
        let guid = Guid(cursor.u64("a GUID")?);
        let checksum = cursor.u64("a checksum")?;
        let length = cursor.uleb("a name's length")?;
        let name = String::from_utf8_lossy(cursor.bytes(length, "a name")?).into_owned();
        probes.descriptors.insert(guid, Descriptor { checksum, name });
    }
    Ok(probes)
}

/// A node whose children are still being read.
struct OpenNode {
    index: u32,
    children_left: u64,
}

struct ProbeReader<'a> {
    cursor: Cursor<'a>,
    symbols: &'a FxHashMap<Guid, u64>,
    probes: Probes,
    /// `None` in a function that the linker discarded.
    address: Option<u64>,
    /// Older compilers give one absolute address, and count on from it through all functions.
    /// Newer ones start again at each function's symbol.
    is_absolute: bool,
}

impl ProbeReader<'_> {
    /// `caller` is the node that this one is inlined into, and the index of the call's probe there.
    fn node(&mut self, caller: Option<(u32, u32)>) -> Result<OpenNode> {
        let function = Guid(self.cursor.u64("a GUID")?);
        let count = self.cursor.uleb("a number of probes")?;
        let children = self.cursor.uleb("a number of inlinees")?;
        if caller.is_none() && !self.is_absolute {
            self.address = self.symbols.get(&function).copied();
        }
        let is_described = self.probes.descriptors.contains_key(&function)
            && caller.is_none_or(|(node, _)| self.probes.nodes[node as usize].is_described);
        let node = self.probes.nodes.len() as u32;
        let mut locations = Vec::new();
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
        self.probes.nodes.push(InlineNode {
            function,
            root,
            caller,
            locations: locations.into(),
            is_described,
        });
        Ok(OpenNode { index: node, children_left: children })
    }

    /// Moves the address, and returns the probe's location and whether it is a call.
    /// A sentinel only moves the address, and gives `None`.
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
        let has_discriminator = bits & HAS_DISCRIMINATOR != 0;
        let discriminator =
            if has_discriminator { self.cursor.uleb("a discriminator")? as u32 } else { 0 };
        if bits & IS_SENTINEL != 0 {
            return Ok(None);
        }
        let is_call = bits & KIND != 0;
        Ok(Some((Location { offset, discriminator }, is_call)))
    }
}
