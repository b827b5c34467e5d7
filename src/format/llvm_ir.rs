//! The calls in LLVM IR text, with their source positions. Everything else is skipped.

use std::io::Read;

use rustc_hash::{FxHashMap, FxHashSet};

use super::text::{Lines, StreamError};
use crate::model::code::calls::Position;
use crate::model::ids::Guid;

pub const BITCODE_MAGICS: [&[u8]; 2] = [b"BC\xC0\xDE", b"\xDE\xC0\x17\x0B"];
/// Scopes and inlining never nest this deep, but a damaged file may loop.
const MOST_LINKS: usize = 4096;

#[derive(Debug)]
pub struct Call {
    /// `None` if it is indirect.
    pub symbol: Option<String>,
    pub is_to_alias: bool,
    /// Innermost first.
    pub chain: Vec<Position>,
}

#[derive(Debug, Default)]
pub struct IrModule {
    /// Those with debug info, each with the line of its declaration.
    pub functions: Vec<(Guid, u32)>,
    pub calls: Vec<Call>,
}

enum Node {
    Function(Guid, u32),
    Block { scope: u32 },
    Location { line: u32, column: u32, scope: u32, inlined_at: Option<u32> },
}

pub fn read(source: impl Read) -> Result<IrModule, StreamError> {
    let (mut lines, mut module) = (Lines::new(source), IrModule::default());
    let (mut nodes, mut aliases, mut calls) =
        (FxHashMap::default(), FxHashSet::default(), Vec::new());
    let mut pending = None;
    while let Some((number, line)) = lines.next()? {
        let line = line.trim();
        let (result, rest) = line
            .split_once(" = ")
            .filter(|_| line.starts_with(['%', '@', '!']))
            .unwrap_or(("", line));
        if let Some(id) = result.strip_prefix('!').and_then(|id| id.parse::<u32>().ok()) {
            let node = node(rest);
            if let (Some(Node::Function(function, line)), true) =
                (&node, rest.starts_with("distinct"))
            {
                module.functions.push((*function, *line));
            }
            nodes.extend(node.map(|node| (id, node)));
        } else if let Some(name) = result.strip_prefix('@') {
            aliases
                .extend(rest.split(' ').take(8).any(|word| word == "alias").then(|| unquote(name)));
        } else {
            // An invoke has its location on the next line.
            pending = if rest.starts_with("to label") { pending } else { callee(rest) };
            let location = line
                .rsplit_once(", !dbg !")
                .and_then(|(_, id)| id.split(',').next()?.parse::<u32>().ok());
            calls.extend(location.and_then(|location| Some((number, pending.take()?, location))));
        }
    }
    for (number, symbol, location) in calls {
        let chain = chain(&nodes, location).ok_or_else(|| {
            StreamError::at(
                number,
                format!("the location !{location} leads to no function"),
                "the file is cut short or damaged; write it again",
            )
        })?;
        let is_to_alias = symbol.as_ref().is_some_and(|symbol: &String| aliases.contains(symbol));
        module.calls.push(Call { symbol, is_to_alias, chain });
    }
    Ok(module)
}

fn chain(nodes: &FxHashMap<u32, Node>, location: u32) -> Option<Vec<Position>> {
    let (mut chain, mut next) = (Vec::new(), Some(location));
    while let Some(location) = next {
        let &Node::Location { line, column, scope, inlined_at } =
            nodes.get(&location).filter(|_| chain.len() < MOST_LINKS)?
        else {
            return None;
        };
        let scopes = std::iter::successors(nodes.get(&scope), |node| {
            if let Node::Block { scope } = node { nodes.get(scope) } else { None }
        });
        let &Node::Function(function, function_line) = scopes.take(MOST_LINKS).last()? else {
            return None;
        };
        chain.push(Position { function, function_line, line, column });
        next = inlined_at;
    }
    Some(chain)
}

/// Splits at a separator that is outside quotes and brackets.
fn split_outside(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let (mut is_quoted, mut depth) = (false, 0);
    text.split(move |character| {
        is_quoted ^= character == '"';
        depth +=
            if is_quoted { 0 } else { i32::from(character == '(') - i32::from(character == ')') };
        character == separator && !is_quoted && depth == 0
    })
}

fn node(text: &str) -> Option<Node> {
    let (kind, fields) =
        text.trim_start_matches("distinct ").strip_prefix("!DI")?.split_once('(')?;
    let field = |name: &str| {
        split_outside(fields.strip_suffix(')')?, ',')
            .find_map(|field| field.trim_start().strip_prefix(name)?.strip_prefix(": "))
    };
    let number = |name| field(name).and_then(|value| value.trim_start_matches('!').parse().ok());
    match kind {
        "Subprogram" => Some(Node::Function(
            Guid::of_symbol(&unquote(field("linkageName").or_else(|| field("name"))?)),
            number("line").unwrap_or(0),
        )),
        "LexicalBlock" | "LexicalBlockFile" => Some(Node::Block { scope: number("scope")? }),
        "Location" => Some(Node::Location {
            line: number("line").unwrap_or(0),
            column: number("column").unwrap_or(0),
            scope: number("scope")?,
            inlined_at: number("inlinedAt"),
        }),
        _ => None,
    }
}

/// `None` unless the instruction is a call, and `Some(None)` if that is indirect.
fn callee(instruction: &str) -> Option<Option<String>> {
    let mut words = split_outside(instruction, ' ').skip_while(|word| word.ends_with("tail"));
    words.next().filter(|opcode| ["call", "invoke"].contains(opcode))?;
    let called = words
        .find(|word| word.starts_with(['@', '%']) && word.trim_end_matches(',').ends_with(')'))?;
    let Some(name) = called.strip_prefix('@') else { return Some(None) };
    let end = if let Some(quoted) = name.strip_prefix('"') {
        quoted.find('"')? + 2
    } else {
        name.find('(')?
    };
    Some(Some(unquote(&name[..end])))
}

/// Within quotes, a backslash and two hex digits stand for a byte.
fn unquote(name: &str) -> String {
    let mut pieces = name.trim_matches('"').split('\\');
    let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for piece in pieces {
        let (digits, rest) = piece.split_at_checked(2).unwrap_or(("", piece));
        bytes.extend(u8::from_str_radix(digits, 16).into_iter().chain(rest.bytes()));
    }
    // The byte 1 only tells the assembler to leave the name alone.
    String::from_utf8_lossy(&bytes).trim_start_matches('\x01').to_owned()
}
