//! The strings, addresses and tree of stacks that a heaptrack file defines as it goes.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexSet;

use super::{HexFields, LineError};
use crate::base::ragged::Ragged;
use crate::format::snapshot::{self, DepthLimit, Module, NamedFrame, Snapshot, SnapshotLocation};
use crate::model::runs::recording::Process;

/// heaptrack unwinds 64 frames, of which the first few are its own.
const DEPTH_LIMIT: DepthLimit = DepthLimit {
    depths: 61..=64,
    owner: "heaptrack's",
    remedy: "the builtin recorder goes deeper",
};
/// Stacks share their nodes, so without a limit a small file could unfold to any size.
const MAX_DEPTH: usize = 1024;
const MAX_NODES: usize = 1 << 30;
const NO_STACK: u32 = u32::MAX;

/// Nodes are numbered from 1, and 0 is the root, which has no frame.
#[derive(Clone, Copy)]
struct TraceNode {
    location: u32,
    parent: u32,
}

pub struct Definitions {
    command_word: Option<PathBuf>,
    command: Option<String>,
    strings: Vec<Arc<str>>,
    /// The path of each module.
    modules: IndexSet<Arc<str>>,
    /// The first is the unknown address, which the file calls 0.
    locations: Vec<SnapshotLocation>,
    nodes: Vec<TraceNode>,
    /// For each node, the number of the stack that ends in it.
    stack_of_node: Vec<u32>,
    /// The last node of each stack.
    leaves: Vec<u32>,
    /// The sum of their depths.
    frame_count: usize,
}

impl Default for Definitions {
    fn default() -> Self {
        Self {
            command_word: None,
            command: None,
            strings: Vec::new(),
            modules: IndexSet::new(),
            locations: vec![SnapshotLocation::default()],
            nodes: vec![TraceNode { location: 0, parent: 0 }],
            stack_of_node: vec![NO_STACK],
            leaves: Vec::new(),
            frame_count: 0,
        }
    }
}

impl Definitions {
    pub fn set_command(&mut self, command: &[u8]) {
        let word = command.split(|byte| *byte == b' ').next().unwrap_or_default();
        self.command_word.get_or_insert_with(|| OsStr::from_bytes(word).into());
        self.command.get_or_insert_with(|| String::from_utf8_lossy(command.trim_ascii()).into());
    }

    pub fn add_string(&mut self, text: &[u8]) {
        self.strings.push(String::from_utf8_lossy(text).into());
    }

    /// Strings are numbered from 1, and 0 is none.
    fn string(&self, number: u64) -> Result<Option<Arc<str>>, LineError> {
        let Some(index) = number.checked_sub(1) else { return Ok(None) };
        let string = self.strings.get(index as usize).ok_or("it names an undefined string")?;
        Ok(Some(Arc::clone(string)))
    }

    /// Reads `ADDRESS MODULE [FUNCTION [FILE LINE]]...`.
    pub fn add_address(&mut self, mut numbers: HexFields<'_>) -> Result<(), LineError> {
        let address = Some(numbers.next()?);
        let path = self.string(numbers.next()?)?;
        let mut frames = Vec::new();
        while !numbers.is_empty() {
            let function = self.string(numbers.next()?)?;
            let mut frame = NamedFrame::default();
            if !numbers.is_empty() {
                frame.file = self.string(numbers.next()?)?;
                frame.line = u32::try_from(numbers.next()?).unwrap_or(0);
            }
            frames.extend(function.map(|function| NamedFrame { function, ..frame }));
        }
        let module = path.map(|path| self.modules.insert_full(path).0 as u32);
        self.locations.push(SnapshotLocation { address, module, frames });
        Ok(())
    }

    pub fn add_node(&mut self, location: u64, parent: u64) -> Result<(), LineError> {
        if location >= self.locations.len() as u64 {
            return Err("it names an undefined address");
        }
        if parent >= self.nodes.len() as u64 {
            return Err("it names an undefined caller");
        }
        if self.nodes.len() == MAX_NODES {
            return Err("the tree of stacks is past the limit of 2^30 nodes");
        }
        self.nodes.push(TraceNode { location: location as u32, parent: parent as u32 });
        self.stack_of_node.push(NO_STACK);
        Ok(())
    }

    /// The number of the stack that ends in this node. Stacks are numbered from 0 as they appear.
    pub fn stack_at(&mut self, node: u64) -> Result<u32, LineError> {
        let known = *self.stack_of_node.get(node as usize).ok_or("it names an undefined stack")?;
        if known != NO_STACK {
            return Ok(known);
        }
        let depth = self.locations_from(node as u32).take(MAX_DEPTH + 1).count();
        if depth > MAX_DEPTH {
            return Err("its stack is past the limit of 1024 frames");
        }
        self.frame_count += depth;
        let stack = self.leaves.len() as u32;
        self.leaves.push(node as u32);
        self.stack_of_node[node as usize] = stack;
        Ok(stack)
    }

    fn locations_from(&self, leaf: u32) -> impl Iterator<Item = u32> {
        let path =
            std::iter::successors(Some(leaf), |node| Some(self.nodes[*node as usize].parent));
        path.take_while(|node| *node != 0).map(|node| self.nodes[node as usize].location)
    }

    /// The part of a snapshot that says where the allocations were made.
    pub fn finish(self) -> Snapshot {
        let mut stacks = Ragged::default();
        stacks.reserve(self.leaves.len(), self.frame_count);
        for &leaf in &self.leaves {
            stacks.push(self.locations_from(leaf));
        }
        // The executable is the first module that heaptrack meets.
        let is_program = |text: &&Arc<str>| {
            text.starts_with('/') && !snapshot::is_shared_library(Path::new(&***text))
        };
        let program = self.strings.first().filter(is_program).map(|path| PathBuf::from(&**path));
        let module = |path: &Arc<str>| Module { path: PathBuf::from(&**path), ..Module::default() };
        Snapshot {
            program: program.or(self.command_word),
            process: Process { command: self.command, ..Process::default() },
            unwinder: Some("dwarf"),
            modules: self.modules.iter().map(module).collect(),
            locations: self.locations,
            stacks,
            depth_limit: Some(DEPTH_LIMIT),
            ..Snapshot::default()
        }
    }
}
