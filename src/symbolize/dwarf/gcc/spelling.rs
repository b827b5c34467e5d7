//! Spells a function's name from the debug info, in the style of our demangler.
//!
//! g++ has put template arguments into the names already, so for those only the commonest
//! differences from our spelling are corrected.

use std::cell::Cell;

use super::Die;
use crate::names::demangle::demangle;
use crate::symbolize::dwarf::DwarfIndex;

/// Bounds the work for one name, and the recursion, since a damaged file's types may loop.
const MAX_STEPS: usize = 2000;
const MAX_DEPTH: usize = 64;

/// Earlier versions number all the lambdas of a function in one sequence.
const FIRST_TO_NUMBER_BY_SIGNATURE: u32 = 13;

/// g++'s spelling, and ours.
const SPELLINGS: [(&str, &str); 12] = [
    ("long long unsigned int", "unsigned long long"),
    ("long long int", "long long"),
    ("long unsigned int", "unsigned long"),
    ("long int", "long"),
    ("short unsigned int", "unsigned short"),
    ("short int", "short"),
    ("decltype(nullptr)", "std::nullptr_t"),
    ("< <", "<<"),
    // Twice, since the matches in `> > >` overlap.
    ("> >", ">>"),
    ("> >", ">>"),
    ("std::basic_istream<char, std::char_traits<char>>", "std::istream"),
    ("std::basic_ostream<char, std::char_traits<char>>", "std::ostream"),
];

pub struct Speller<'u, 'a> {
    index: &'u DwarfIndex<'a>,
    gxx_version: u32,
    steps: Cell<usize>,
    depth: Cell<usize>,
}

impl<'u, 'a> Speller<'u, 'a> {
    pub fn new(index: &'u DwarfIndex<'a>, gxx_version: u32) -> Self {
        Self { index, gxx_version, steps: Cell::new(0), depth: Cell::new(0) }
    }

    pub fn function(&self, function: Die<'u, 'a>) -> Option<String> {
        let mut name = self.scope_name(function)?;
        for (theirs, ours) in SPELLINGS {
            name = name.replace(theirs, ours);
        }
        Some(with_const_after_types(&name))
    }

    pub fn line_of_class(&self, function: Die<'u, 'a>) -> Option<u32> {
        let class = self.parent(self.index.declaring(function))?;
        Some(class.number(gimli::DW_AT_decl_line)? as u32)
    }

    fn deeper(&self, spell: impl FnOnce() -> Option<String>) -> Option<String> {
        if self.steps.get() == MAX_STEPS || self.depth.get() == MAX_DEPTH {
            return None;
        }
        self.steps.update(|steps| steps + 1);
        self.depth.update(|depth| depth + 1);
        let text = spell();
        self.depth.update(|depth| depth - 1);
        text
    }

    fn parent(&self, entry: Die<'u, 'a>) -> Option<Die<'u, 'a>> {
        Some(entry.at(self.index.scopes(entry.unit).parent(entry.offset)?))
    }

    /// The qualified name of a namespace, class or function.
    fn scope_name(&self, entry: Die<'u, 'a>) -> Option<String> {
        let declared = self.index.declaring(entry);
        let own_name = match declared.tag()? {
            gimli::DW_TAG_subprogram => {
                if let Some(symbol) = self.symbol(entry) {
                    return Some(demangle(symbol).0);
                }
                let name = declared.name()?;
                // The constructor and destructor of a lambda.
                name.replace("<lambda>", "") + &self.signature(declared)?
            }
            gimli::DW_TAG_namespace => declared.name().unwrap_or("(anonymous namespace)").into(),
            _ => declared.name().map(str::to_owned).or_else(|| self.unnamed_class(declared))?,
        };
        match self.parent(declared) {
            Some(scope) => Some(self.deeper(|| self.scope_name(scope))? + "::" + &own_name),
            None => Some(own_name),
        }
    }

    /// The linkage name, or the plain name of `main` or a function with C linkage.
    fn symbol(&self, function: Die<'u, 'a>) -> Option<&'a str> {
        let declared = self.index.declaring(function);
        let mut entries = [self.index.origin(function), declared].into_iter();
        let is_free = || {
            self.parent(declared).is_none_or(|scope| scope.tag() == Some(gimli::DW_TAG_namespace))
        };
        entries.find_map(|entry| entry.text(gimli::DW_AT_linkage_name)).or_else(|| {
            let name = declared.name().filter(|name| !name.contains('<'))?;
            (declared.has(gimli::DW_AT_external) && is_free()).then_some(name)
        })
    }

    fn unnamed_class(&self, class: Die<'u, 'a>) -> Option<String> {
        // A typedef can give a class its name for linkage.
        if let Some(mangled) = class.text(gimli::DW_AT_linkage_name) {
            let (name, _) = demangle(&format!("_Z{mangled}"));
            return name.rsplit("::").next().map(str::to_owned);
        }
        let Some(call) = call_operator(class) else { return Some("'unnamed'".to_owned()) };
        let parameters = self.parameters(call)?;
        let number = self.earlier_lambdas(class, &parameters).checked_sub(1);
        let number = number.map(|number| number.to_string()).unwrap_or_default();
        Some(format!("'lambda{number}'({parameters})"))
    }

    /// How many lambdas of the same scope come before this one in its numbering.
    fn earlier_lambdas(&self, lambda: Die<'u, 'a>, parameters: &str) -> usize {
        let place = |class: Die<'u, 'a>| {
            let line = class.number(gimli::DW_AT_decl_line);
            (line, class.number(gimli::DW_AT_decl_column), class.offset)
        };
        let is_counted = |call: &Die<'u, 'a>| {
            self.gxx_version < FIRST_TO_NUMBER_BY_SIGNATURE
                || self.parameters(*call).as_deref() == Some(parameters)
        };
        let scopes = self.index.scopes(lambda.unit);
        let siblings = scopes.scopes_in(scopes.parent(lambda.offset)).map(|start| lambda.at(start));
        let earlier = siblings.filter(|other| place(*other) < place(lambda));
        earlier.filter_map(call_operator).filter(is_counted).count()
    }

    fn signature(&self, function: Die<'u, 'a>) -> Option<String> {
        let is_this = |child: &Die<'u, 'a>| {
            child.tag() == Some(gimli::DW_TAG_formal_parameter)
                && child.has(gimli::DW_AT_artificial)
        };
        let this = function.children()?.into_iter().find(is_this);
        let class = this.and_then(|this| self.type_of(self.unqualified(self.type_of(this)?)?));
        let is_const = class.and_then(Die::tag) == Some(gimli::DW_TAG_const_type);
        Some(format!("({}){}", self.parameters(function)?, if is_const { " const" } else { "" }))
    }

    fn parameters(&self, function: Die<'u, 'a>) -> Option<String> {
        let mut types = Vec::new();
        for child in function.children()? {
            match child.tag()? {
                gimli::DW_TAG_formal_parameter if !child.has(gimli::DW_AT_artificial) => {
                    types.push(self.type_name(self.unqualified(self.type_of(child)?))?);
                }
                gimli::DW_TAG_GNU_formal_parameter_pack => {
                    types.push(self.deeper(|| self.parameters(child))?);
                }
                gimli::DW_TAG_unspecified_parameters => types.push("...".to_owned()),
                _ => {}
            }
        }
        types.retain(|name| !name.is_empty());
        Some(types.join(", "))
    }

    /// `None` for `void`.
    fn type_of(&self, entry: Die<'u, 'a>) -> Option<Die<'u, 'a>> {
        self.index.follow(self.index.origin(entry), gimli::DW_AT_type)
    }

    /// A parameter's own qualifiers are no part of the function's type.
    fn unqualified(&self, qualified: Die<'u, 'a>) -> Option<Die<'u, 'a>> {
        let skipped = [
            gimli::DW_TAG_typedef,
            gimli::DW_TAG_const_type,
            gimli::DW_TAG_volatile_type,
            gimli::DW_TAG_restrict_type,
        ];
        let inner = std::iter::successors(Some(qualified), |outer| self.type_of(*outer));
        inner.take(MAX_DEPTH).find(|entry| !entry.tag().is_some_and(|tag| skipped.contains(&tag)))
    }

    fn type_name(&self, entry: Option<Die<'u, 'a>>) -> Option<String> {
        let Some(entry) = entry else { return Some("void".to_owned()) };
        let inner = |suffix: &str| Some(self.type_name(self.type_of(entry))? + suffix);
        self.deeper(|| match entry.tag()? {
            gimli::DW_TAG_base_type | gimli::DW_TAG_unspecified_type => Some(entry.name()?.into()),
            gimli::DW_TAG_typedef | gimli::DW_TAG_restrict_type => inner(""),
            gimli::DW_TAG_const_type => inner(" const"),
            gimli::DW_TAG_volatile_type => inner(" volatile"),
            gimli::DW_TAG_array_type => inner(" []"),
            gimli::DW_TAG_subroutine_type => inner(&format!(" ({})", self.parameters(entry)?)),
            gimli::DW_TAG_pointer_type => self.pointer(entry, "*"),
            gimli::DW_TAG_reference_type => self.pointer(entry, "&"),
            gimli::DW_TAG_rvalue_reference_type => self.pointer(entry, "&&"),
            gimli::DW_TAG_ptr_to_member_type => {
                let class =
                    self.type_name(self.index.follow(entry, gimli::DW_AT_containing_type))?;
                self.pointer(entry, &format!(" {class}::*"))
            }
            _ => self.scope_name(entry),
        })
    }

    fn pointer(&self, pointer: Die<'u, 'a>, mark: &str) -> Option<String> {
        let target = self.type_of(pointer);
        match target.and_then(|target| self.unqualified(target)) {
            Some(function) if function.tag()? == gimli::DW_TAG_subroutine_type => {
                let result = self.type_name(self.type_of(function))?;
                Some(format!("{result} ({})({})", mark.trim_start(), self.parameters(function)?))
            }
            _ => Some(self.type_name(target)? + mark),
        }
    }
}

/// Turns the template argument `const T*` into `T const*`.
fn with_const_after_types(name: &str) -> String {
    let mut text = name.to_owned();
    // From the right, so that the earlier matches stay where they are.
    for (start, keyword) in name.rmatch_indices("const ") {
        if !["<", "(", ", "].iter().any(|opening| name[..start].ends_with(opening)) {
            continue;
        }
        text.replace_range(start..start + keyword.len(), "");
        text.insert_str(start + type_length(&text[start..]), " const");
    }
    text
}

/// The length of the name of the class or basic type that the text starts with.
fn type_length(text: &str) -> usize {
    let mut depth = 0;
    for (at, letter) in text.char_indices() {
        match letter {
            '*' | '&' | ',' | '>' | ')' | '[' if depth == 0 => return text[..at].trim_end().len(),
            '<' | '(' => depth += 1,
            '>' | ')' => depth -= 1,
            _ => {}
        }
    }
    text.len()
}

/// The `operator()` of a lambda's class, and `None` for any other entry.
fn call_operator<'u, 'a>(class: Die<'u, 'a>) -> Option<Die<'u, 'a>> {
    if class.tag()? != gimli::DW_TAG_structure_type || class.has(gimli::DW_AT_name) {
        return None;
    }
    let is_call =
        |member: &Die<'u, 'a>| member.name().is_some_and(|name| name.starts_with("operator()"));
    class.children()?.into_iter().find(is_call)
}
