//! The state of reading one C++ symbol, and the rules for a symbol as a whole.
//!
//! The grammar is that of the Itanium C++ ABI, section 5.1. Each rule is a method that consumes
//! its text and adds to the tree, or gives `None`, which ends the attempt: nothing backtracks.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::tree::{Id, Node, SyntaxTree};

/// Bounds the stack. Template-heavy code stays far below it.
const MAX_DEPTH: usize = 256;

/// Adds a node that prints these texts and nodes in a row.
macro_rules! join {
    ($parser:ident: $($part:expr),+ $(,)?) => {{
        let parts = vec![$(super::tree::JoinPart::from($part)),+];
        $parser.tree.add(super::tree::Node::Join(parts))
    }};
}
pub(super) use join;

#[derive(Default)]
pub struct Parser<'s> {
    pub rest: &'s str,
    pub tree: SyntaxTree<'s>,
    /// What `S_`, `S0_` and so on refer back to.
    pub substitutions: Vec<Id>,
    /// The substitutions that are modules. One is followed by a name, where a class would stand alone.
    pub modules: BTreeSet<Id>,
    pub templates: TemplateState,
    depth: usize,
}

/// What a function's name says about the rest of its symbol.
#[derive(Default)]
pub struct NameTraits {
    /// Whether the symbol declares this name, so that `T_` means its template arguments.
    pub is_declared: bool,
    pub is_template: bool,
    /// A constructor, destructor or conversion, whose result type is never written.
    pub has_implied_result: bool,
    pub has_explicit_object: bool,
    pub qualifiers: &'static str,
    pub reference: &'static str,
}

/// What is known of the templates around the current position.
#[derive(Default)]
pub struct TemplateState {
    /// What `T_`, `T0_` and so on stand for, in each template around this place.
    pub levels: Vec<Vec<Id>>,
    /// The nodes that wait for an argument, each with the index of that argument.
    pub forward_references: Vec<(Id, usize)>,
    /// In `operator T<int>`, the arguments are the function's and not those of `T`.
    pub is_in_conversion: bool,
    pub refers_forward: bool,
    /// A constraint counts levels from templates that the symbol does not list.
    pub is_in_constraint: bool,
    /// Undeclared parameters of this level are the `auto`s of a generic lambda.
    pub lambda_level: Option<usize>,
    /// How many names were made up for parameters that are types, values and templates.
    pub invented: [usize; 3],
}

pub fn parse(symbol: &str) -> Option<(SyntaxTree<'_>, Id)> {
    let mut parser = Parser { rest: symbol.strip_prefix("_Z")?, ..Parser::default() };
    let root = parser.encoding()?;
    let root = match parser.rest {
        "" => root,
        suffix if suffix.starts_with('.') => join!(parser: root, " (", suffix, ")"),
        _ => return None,
    };
    Some((parser.tree, root))
}

impl<'s> Parser<'s> {
    pub fn peek(&self) -> Option<u8> {
        self.rest.bytes().next()
    }

    pub fn sees(&self, code: &str) -> bool {
        self.rest.starts_with(code)
    }

    pub fn sees_any(&self, codes: &[&str]) -> bool {
        codes.iter().any(|code| self.sees(code))
    }

    pub fn sees_digit(&self) -> bool {
        self.peek().is_some_and(|byte| byte.is_ascii_digit())
    }

    pub fn expect(&mut self, code: &str) -> Option<()> {
        self.rest = self.rest.strip_prefix(code)?;
        Some(())
    }

    pub fn eat(&mut self, code: &str) -> bool {
        self.expect(code).is_some()
    }

    /// Consumes the first code of the table that comes next, and gives its meaning.
    pub fn eat_one_of<T: Copy>(&mut self, table: &[(&str, T)]) -> Option<T> {
        table.iter().find(|(code, _)| self.eat(code)).map(|(_, meaning)| *meaning)
    }

    pub fn take(&mut self, length: usize) -> Option<&'s str> {
        let (taken, rest) = self.rest.split_at_checked(length)?;
        self.rest = rest;
        Some(taken)
    }

    pub fn take_while(&mut self, belongs: fn(char) -> bool) -> &'s str {
        let rest = self.rest.trim_start_matches(belongs);
        let taken = &self.rest[..self.rest.len() - rest.len()];
        self.rest = rest;
        taken
    }

    /// May be empty.
    pub fn digits(&mut self) -> &'s str {
        self.take_while(|letter| letter.is_ascii_digit())
    }

    /// The sign, and the digits.
    pub fn signed_digits(&mut self) -> (&'static str, &'s str) {
        let sign = if self.eat("n") { "-" } else { "" };
        (sign, self.digits())
    }

    /// `_` is 0, `0_` is 1, and so on.
    pub fn index(&mut self, radix: u32) -> Option<usize> {
        let digits = self.take_while(|letter| matches!(letter, '0'..='9' | 'A'..='Z'));
        self.expect("_")?;
        if digits.is_empty() {
            return Some(0);
        }
        usize::from_str_radix(digits, radix).ok()?.checked_add(1)
    }

    /// Applies a rule within the limit of depth. All recursion among the rules passes through here.
    pub fn deeper<T>(&mut self, rule: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        if self.depth == MAX_DEPTH {
            return None;
        }
        self.depth += 1;
        let result = rule(self);
        self.depth -= 1;
        result
    }

    pub fn until(&mut self, end: &str, rule: fn(&mut Self) -> Option<Id>) -> Option<Vec<Id>> {
        let mut items = Vec::new();
        while !self.eat(end) {
            items.push(rule(self)?);
        }
        Some(items)
    }

    pub fn list_until(&mut self, end: &str, rule: fn(&mut Self) -> Option<Id>) -> Option<Id> {
        let items = self.until(end, rule)?;
        Some(self.tree.add(Node::List(items)))
    }

    pub fn text(&mut self, text: impl Into<Cow<'s, str>>) -> Id {
        self.tree.add(Node::Text(text.into()))
    }

    pub fn in_parentheses(&mut self, inner: Id) -> Id {
        self.tree.add(Node::Bracketed('(', inner, ')'))
    }

    pub fn in_angles(&mut self, inner: Id) -> Id {
        self.tree.add(Node::Bracketed('<', inner, '>'))
    }

    /// A function, a variable, or something that the compiler makes for one.
    pub fn encoding(&mut self) -> Option<Id> {
        // A symbol inside another has template parameters of its own.
        let outer = std::mem::take(&mut self.templates.levels);
        let encoding = if self.sees_any(&["G", "T"]) {
            self.deeper(Self::special_name)
        } else {
            self.deeper(Self::function_or_variable)
        };
        self.templates.levels = outer;
        encoding
    }

    fn is_at_end_of_encoding(&self) -> bool {
        matches!(self.peek(), None | Some(b'E' | b'.' | b'_'))
    }

    fn function_or_variable(&mut self) -> Option<Id> {
        let mut traits = NameTraits { is_declared: true, ..NameTraits::default() };
        let earlier_references = self.templates.forward_references.len();
        let name = self.name(&mut traits)?;
        self.bind_forward_references(earlier_references)?;
        if self.is_at_end_of_encoding() {
            return Some(name);
        }
        let mut condition = None;
        if self.eat("Ua9enable_ifI") {
            let arguments = self.list_until("E", Self::template_argument)?;
            condition = Some(join!(self: " [enable_if:", arguments, "]"));
        }
        let has_result = traits.is_template && !traits.has_implied_result;
        let result = if has_result { Some(self.parse_type()?) } else { None };
        let parameters = self.parameters(traits.has_explicit_object)?;
        let requirement = self.requires_clause()?;
        let signature =
            join!(self: parameters, traits.qualifiers, traits.reference, condition, requirement);
        Some(self.tree.add(Node::Function { result, name, signature }))
    }

    /// The parameters of a function or a lambda, in their parentheses.
    pub fn parameters(&mut self, has_explicit_object: bool) -> Option<Id> {
        let mut types = Vec::new();
        if !self.eat("v") {
            let first = self.parse_type()?;
            types.push(if has_explicit_object { join!(self: "this ", first) } else { first });
            while !self.is_at_end_of_encoding() && !self.sees("Q") {
                types.push(self.parse_type()?);
            }
        }
        let list = self.tree.add(Node::List(types));
        Some(self.in_parentheses(list))
    }

    fn special_name(&mut self) -> Option<Id> {
        const OF_TYPES: &[(&str, &str)] = &[
            ("TV", "vtable for "),
            ("TT", "VTT for "),
            ("TI", "typeinfo for "),
            ("TS", "typeinfo name for "),
        ];
        const OF_VARIABLES: &[(&str, &str)] = &[
            ("TW", "thread-local wrapper routine for "),
            ("TH", "thread-local initialization routine for "),
            ("GV", "guard variable for "),
        ];
        if let Some(label) = self.eat_one_of(OF_TYPES) {
            return Some(join!(self: label, self.parse_type()?));
        }
        if let Some(label) = self.eat_one_of(OF_VARIABLES) {
            return Some(join!(self: label, self.mentioned_name()?));
        }
        if self.eat("TA") {
            return Some(join!(self: "template parameter object for ", self.template_argument()?));
        }
        if self.eat("TC") {
            let derived = self.parse_type()?;
            self.skip_offset()?;
            return Some(
                join!(self: "construction vtable for ", self.parse_type()?, "-in-", derived),
            );
        }
        if self.eat("GR") {
            let name = self.mentioned_name()?;
            if !self.rest.is_empty() {
                self.index(36)?;
            }
            return Some(join!(self: "reference temporary for ", name));
        }
        if self.eat("GI") {
            return Some(join!(self: "initializer for module ", self.module(None)??));
        }
        if self.eat("GTt") {
            return Some(join!(self: "transaction clone for ", self.encoding()?));
        }
        self.thunk()
    }

    fn thunk(&mut self) -> Option<Id> {
        self.expect("T")?;
        let label = if self.eat("c") {
            self.skip_adjustment()?;
            "covariant return thunk to "
        } else if self.sees("v") {
            "virtual thunk to "
        } else {
            "non-virtual thunk to "
        };
        self.skip_adjustment()?;
        Some(join!(self: label, self.encoding()?))
    }

    fn skip_adjustment(&mut self) -> Option<()> {
        if !self.eat("h") {
            self.expect("v")?;
            self.skip_offset()?;
        }
        self.skip_offset()
    }

    fn skip_offset(&mut self) -> Option<()> {
        self.signed_digits();
        self.expect("_")
    }
}
