//! The calls in LLVM IR text, with their source positions. Everything else is skipped.

use std::io::Read;

use rustc_hash::{FxHashMap, FxHashSet};

use super::text::{Lines, StreamError};
use crate::model::code::calls::InlineLevel;
use crate::model::ids::Guid;

pub const BITCODE_MAGICS: [&[u8]; 2] = [b"BC\xC0\xDE", b"\xDE\xC0\x17\x0B"];
/// Scopes and inlining never nest this deep, but a damaged file may loop.
const MOST_LINKS: usize = 4096;
/// The word `alias` comes after a global's linkage, visibility and the like, within this many words.
const MOST_LEADING_WORDS: usize = 8;

#[derive(Debug)]
pub struct Call {
    /// `None` if it is indirect.
    pub symbol: Option<String>,
    pub is_to_alias: bool,
    /// Innermost first.
    pub chain: Vec<InlineLevel>,
}

#[derive(Debug, Default)]
pub struct IrModule {
    /// Those with debug info, each with the line of its declaration.
    pub functions: Vec<(Guid, u32)>,
    pub calls: Vec<Call>,
}

/// The kinds of debug metadata that lead from a call to its functions. Numbers name other nodes.
enum MetadataNode {
    Function { guid: Guid, line: u32 },
    Block { scope: u32 },
    Location { line: u32, column: u32, scope: u32, inlined_at: Option<u32> },
}

enum CallTarget {
    Direct(String),
    Indirect,
}

/// A call whose location cannot be followed yet, since metadata comes at the end of the file.
struct UnplacedCall {
    line_number: u64,
    callee: CallTarget,
    location: u32,
}

#[derive(Default)]
struct IrReader {
    module: IrModule,
    nodes: FxHashMap<u32, MetadataNode>,
    aliases: FxHashSet<String>,
    calls: Vec<UnplacedCall>,
    /// The callee of the last instruction, until its location is seen.
    pending: Option<CallTarget>,
}

pub fn read(source: impl Read) -> Result<IrModule, StreamError> {
    let mut lines = Lines::new(source);
    let mut reader = IrReader::default();
    while let Some((number, line)) = lines.next()? {
        reader.line(number, line.trim());
    }
    reader.finish()
}

impl IrReader {
    fn line(&mut self, line_number: u64, line: &str) {
        let (name, definition) = match line.split_once(" = ") {
            Some(halves) if line.starts_with(['%', '@', '!']) => halves,
            _ => ("", line),
        };
        if let Some(id) = name.strip_prefix('!').and_then(|id| id.parse().ok()) {
            self.metadata(id, definition);
        } else if let Some(global) = name.strip_prefix('@') {
            if definition.split(' ').take(MOST_LEADING_WORDS).any(|word| word == "alias") {
                self.aliases.insert(unquote(global));
            }
        } else {
            // An invoke has its location on the next line, which starts with `to label`.
            if !definition.starts_with("to label") {
                self.pending = callee(definition);
            }
            if let Some(location) = location_of(line)
                && let Some(callee) = self.pending.take()
            {
                self.calls.push(UnplacedCall { line_number, callee, location });
            }
        }
    }

    fn metadata(&mut self, id: u32, definition: &str) {
        let Some(node) = node(definition) else { return };
        // A function that is only declared is not `distinct`.
        if let MetadataNode::Function { guid, line } = node
            && definition.starts_with("distinct")
        {
            self.module.functions.push((guid, line));
        }
        self.nodes.insert(id, node);
    }

    fn finish(mut self) -> Result<IrModule, StreamError> {
        for UnplacedCall { line_number, callee, location } in self.calls {
            let Some(chain) = chain(&self.nodes, location) else {
                return Err(StreamError::at(
                    line_number,
                    format!("the location !{location} leads to no function"),
                    "the file is cut short or damaged; write it again",
                ));
            };
            let symbol = match callee {
                CallTarget::Direct(symbol) => Some(symbol),
                CallTarget::Indirect => None,
            };
            let is_to_alias = symbol.as_ref().is_some_and(|symbol| self.aliases.contains(symbol));
            self.module.calls.push(Call { symbol, is_to_alias, chain });
        }
        Ok(self.module)
    }
}

/// The node that an instruction's `!dbg` names.
fn location_of(line: &str) -> Option<u32> {
    let (_, rest) = line.rsplit_once(", !dbg !")?;
    rest.split(',').next()?.parse().ok()
}

fn chain(nodes: &FxHashMap<u32, MetadataNode>, location: u32) -> Option<Vec<InlineLevel>> {
    let mut chain = Vec::new();
    let mut next = Some(location);
    while let Some(location) = next {
        if chain.len() == MOST_LINKS {
            return None;
        }
        let &MetadataNode::Location { line, column, scope, inlined_at } = nodes.get(&location)?
        else {
            return None;
        };
        let (function, function_line) = function_around(nodes, scope)?;
        chain.push(InlineLevel { function, function_line, line, column });
        next = inlined_at;
    }
    Some(chain)
}

/// The function that a scope is in, and the line of its declaration.
fn function_around(nodes: &FxHashMap<u32, MetadataNode>, mut scope: u32) -> Option<(Guid, u32)> {
    for _ in 0..MOST_LINKS {
        match *nodes.get(&scope)? {
            MetadataNode::Function { guid, line } => return Some((guid, line)),
            MetadataNode::Block { scope: outer } => scope = outer,
            MetadataNode::Location { .. } => return None,
        }
    }
    None
}

/// Splits at a separator that is outside quotes and brackets.
fn split_outside(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut is_quoted = false;
    let mut depth = 0;
    text.split(move |character| {
        match character {
            '"' => is_quoted = !is_quoted,
            '(' if !is_quoted => depth += 1,
            ')' if !is_quoted => depth -= 1,
            _ => {}
        }
        character == separator && !is_quoted && depth == 0
    })
}

fn node(text: &str) -> Option<MetadataNode> {
    let (kind, fields) =
        text.trim_start_matches("distinct ").strip_prefix("!DI")?.split_once('(')?;
    let field = |name: &str| {
        split_outside(fields.strip_suffix(')')?, ',')
            .find_map(|field| field.trim_start().strip_prefix(name)?.strip_prefix(": "))
    };
    let number = |name| field(name).and_then(|value| value.trim_start_matches('!').parse().ok());
    match kind {
        "Subprogram" => Some(MetadataNode::Function {
            guid: Guid::of_symbol(&unquote(field("linkageName").or_else(|| field("name"))?)),
            line: number("line").unwrap_or(0),
        }),
        "LexicalBlock" | "LexicalBlockFile" => {
            Some(MetadataNode::Block { scope: number("scope")? })
        }
        "Location" => Some(MetadataNode::Location {
            line: number("line").unwrap_or(0),
            column: number("column").unwrap_or(0),
            scope: number("scope")?,
            inlined_at: number("inlinedAt"),
        }),
        _ => None,
    }
}

/// `None` unless the instruction is a call.
fn callee(instruction: &str) -> Option<CallTarget> {
    let mut words = split_outside(instruction, ' ').skip_while(|word| word.ends_with("tail"));
    words.next().filter(|opcode| ["call", "invoke"].contains(opcode))?;
    let called = words
        .find(|word| word.starts_with(['@', '%']) && word.trim_end_matches(',').ends_with(')'))?;
    let Some(name) = called.strip_prefix('@') else { return Some(CallTarget::Indirect) };
    let end = if let Some(quoted) = name.strip_prefix('"') {
        // The name includes both of its quotes.
        quoted.find('"')? + 2
    } else {
        name.find('(')?
    };
    Some(CallTarget::Direct(unquote(&name[..end])))
}

/// Within quotes, a backslash and two hex digits stand for a byte.
fn unquote(name: &str) -> String {
    let mut pieces = name.trim_matches('"').split('\\');
    let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for piece in pieces {
        let (digits, rest) = piece.split_at_checked(2).unwrap_or(("", piece));
        if let Ok(byte) = u8::from_str_radix(digits, 16) {
            bytes.push(byte);
        }
        bytes.extend(rest.bytes());
    }
    // The byte 1 only tells the assembler to leave the name alone.
    String::from_utf8_lossy(&bytes).trim_start_matches('\x01').to_owned()
}
