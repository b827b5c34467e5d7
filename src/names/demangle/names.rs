//! The rules for names: scopes, constructors, operators and lambdas.

use super::operators;
use super::parser::{NameTraits, Parser, join};
use super::tree::{Id, Node};

/// The codes for well-known classes, each with its usual name and its class template.
const ABBREVIATIONS: &[(&str, (&str, &str))] = &[
    ("Sa", ("allocator", "allocator")),
    ("Sb", ("basic_string", "basic_string")),
    ("Ss", ("string", "basic_string")),
    ("Si", ("istream", "basic_istream")),
    ("So", ("ostream", "basic_ostream")),
    ("Sd", ("iostream", "basic_iostream")),
];

impl<'s> Parser<'s> {
    pub fn mentioned_name(&mut self) -> Option<Id> {
        self.name(&mut NameTraits::default())
    }

    pub fn name(&mut self, traits: &mut NameTraits) -> Option<Id> {
        self.deeper(|parser| {
            if parser.eat("N") {
                return parser.nested_name(traits);
            }
            if parser.eat("Z") {
                return parser.local_name(traits);
            }
            let (name, is_new) = parser.unscoped_name(traits)?;
            if !parser.sees("I") {
                return is_new.then_some(name);
            }
            if is_new {
                parser.substitutions.push(name);
            }
            traits.is_template = true;
            parser.with_arguments(name, traits.is_declared)
        })
    }

    /// The name, and whether it is new rather than a substitution.
    pub fn unscoped_name(&mut self, traits: &mut NameTraits) -> Option<(Id, bool)> {
        let scope = self.eat("St").then(|| self.text("std"));
        let mut module = None;
        if self.sees("S") {
            let known = self.substitution()?;
            if !self.modules.contains(&known) {
                return Some((known, false));
            }
            module = Some(known);
        }
        Some((self.name_in(scope, module, traits)?, true))
    }

    fn nested_name(&mut self, traits: &mut NameTraits) -> Option<Id> {
        traits.has_explicit_object = self.eat("H");
        traits.qualifiers = self.qualifiers();
        traits.reference = self.eat_one_of(&[("R", " &"), ("O", " &&")]).unwrap_or("");
        let mut scope = self.eat("St").then(|| self.text("std"));
        let mut module = None;
        if self.sees("S") {
            let known = self.substitution()?;
            if self.modules.contains(&known) {
                module = Some(known);
            } else {
                scope = Some(known);
            }
        }
        loop {
            traits.is_template = self.sees("I");
            let name = if traits.is_template {
                self.with_arguments(scope?, traits.is_declared)?
            } else if self.sees("T") {
                self.template_parameter()?
            } else if self.sees_any(&["Dt", "DT"]) {
                self.decltype()?
            } else {
                if self.sees("S") {
                    module = Some(self.substitution()?);
                }
                self.name_in(scope, module.take(), traits)?
            };
            // Marks a variable whose initializer holds a lambda.
            self.eat("M");
            if self.eat("E") {
                return Some(name);
            }
            self.substitutions.push(name);
            scope = Some(name);
        }
    }

    fn local_name(&mut self, traits: &mut NameTraits) -> Option<Id> {
        let function = self.encoding()?;
        self.expect("E")?;
        if self.eat("s") {
            self.skip_discriminator();
            return Some(join!(self: function, "::string literal"));
        }
        if self.sees("d_") || (self.sees("d") && self.rest[1..].starts_with(char::is_numeric)) {
            // The number of the parameter in whose default argument the name lies.
            self.expect("d")?;
            self.index(10)?;
        }
        let outer = std::mem::take(&mut self.templates.levels);
        let name = self.name(traits)?;
        if !traits.is_declared {
            self.templates.levels = outer;
        }
        self.skip_discriminator();
        let whole = join!(self: function, "::", name);
        Some(self.decorated(name, whole))
    }

    /// Tells apart the locals of one name in one function.
    fn skip_discriminator(&mut self) {
        match self.rest.as_bytes() {
            [b'_', b'0'..=b'9', ..] => self.rest = &self.rest[2..],
            [b'_', b'_', b'0'..=b'9', ..] => {
                self.eat("__");
                self.digits();
                self.eat("_");
            }
            _ => {}
        }
    }

    /// Adds `whole` as a name whose constructors take their own name from `name`.
    pub fn decorated(&mut self, name: Id, whole: Id) -> Id {
        let plain = self.plain_name(name);
        self.tree.add(Node::Name { whole, plain })
    }

    fn plain_name(&self, name: Id) -> Id {
        match self.tree.get(name) {
            Node::Name { plain, .. } => *plain,
            _ => name,
        }
    }

    fn name_in(
        &mut self,
        scope: Option<Id>,
        module: Option<Id>,
        traits: &mut NameTraits,
    ) -> Option<Id> {
        let module = self.module(module)?;
        let separator = if scope.is_some() && self.eat("F") { "::friend " } else { "::" };
        // Marks internal linkage.
        self.eat("L");
        let mut name = match self.peek()? {
            b'1'..=b'9' => self.source_name()?,
            b'U' => self.unnamed_type(traits.is_declared)?,
            b'D' if self.eat("DC") => {
                join!(self: "[", self.list_until("E", Self::source_name)?, "]")
            }
            b'C' | b'D' => {
                traits.has_implied_result = true;
                self.constructor_or_destructor(scope?)?
            }
            _ => self.operator_name(traits)?,
        };
        if let Some(module) = module {
            let whole = join!(self: name, "@", module);
            name = self.decorated(name, whole);
        }
        let name = self.with_tags(name)?;
        let Some(scope) = scope else { return Some(name) };
        let whole = join!(self: scope, separator, name);
        Some(self.decorated(name, whole))
    }

    /// The C++20 module that a name belongs to, of which `known` is the start.
    pub fn module(&mut self, mut known: Option<Id>) -> Option<Option<Id>> {
        while self.eat("W") {
            let separator = match (self.eat("P"), known) {
                (true, _) => ":",
                (false, Some(_)) => ".",
                (false, None) => "",
            };
            let module = join!(self: known, separator, self.identifier()?);
            self.substitutions.push(module);
            self.modules.insert(module);
            known = Some(module);
        }
        Some(known)
    }

    pub fn identifier(&mut self) -> Option<&'s str> {
        let length = self.digits().parse().ok().filter(|length| *length > 0)?;
        self.take(length)
    }

    pub fn source_name(&mut self) -> Option<Id> {
        let name = self.identifier()?;
        Some(self.text(if name.starts_with("_GLOBAL__N") { "(anonymous namespace)" } else { name }))
    }

    fn with_tags(&mut self, mut name: Id) -> Option<Id> {
        while self.eat("B") {
            let whole = join!(self: name, "[abi:", self.identifier()?, "]");
            name = self.decorated(name, whole);
        }
        Some(name)
    }

    fn constructor_or_destructor(&mut self, class: Id) -> Option<Id> {
        let is_inherited = self.sees("CI");
        let mark = self.eat_one_of(&[("CI", ""), ("C", ""), ("D", "~")])?;
        // Which of its variants this is.
        self.take(1)?.parse::<u8>().ok()?;
        if is_inherited {
            self.mentioned_name()?;
        }
        Some(join!(self: mark, self.plain_name(class)))
    }

    pub fn operator_name(&mut self, traits: &mut NameTraits) -> Option<Id> {
        if self.eat("cv") {
            traits.has_implied_result = true;
            return Some(join!(self: "operator ", self.conversion_target(traits.is_declared)?));
        }
        if self.eat("li") {
            return Some(join!(self: "operator\"\" ", self.source_name()?));
        }
        if self.eat("v") {
            self.take(1)?;
            return Some(join!(self: "operator ", self.source_name()?));
        }
        let (sign, _) = operators::find(self.take(2)?)?;
        let space = if sign.starts_with(char::is_alphabetic) { " " } else { "" };
        Some(join!(self: "operator", space, sign))
    }

    fn unnamed_type(&mut self, is_declared: bool) -> Option<Id> {
        if is_declared {
            self.templates.levels.clear();
        }
        let (kind, signature) = match self.take(2)? {
            "Ut" => ("'unnamed", None),
            "Ul" => ("'lambda", Some(self.lambda_signature()?)),
            _ => return None,
        };
        let whole = join!(self: kind, self.digits(), "'", signature);
        self.expect("_")?;
        let plain = self.text("");
        Some(self.tree.add(Node::Name { whole, plain }))
    }

    pub fn substitution(&mut self) -> Option<Id> {
        let Some((usual, template)) = self.eat_one_of(ABBREVIATIONS) else {
            self.expect("S")?;
            let index = self.index(36)?;
            return self.substitutions.get(index).copied();
        };
        let is_constructed = matches!(self.rest.as_bytes(), [b'C' | b'D', b'0'..=b'5', ..]);
        let whole = if is_constructed && usual != template {
            let allocator = if usual == "string" { ", std::allocator<char>" } else { "" };
            join!(self: "std::", template, "<char, std::char_traits<char>", allocator, ">")
        } else {
            join!(self: "std::", usual)
        };
        let plain = self.text(template);
        let name = self.tree.add(Node::Name { whole, plain });
        let tagged = self.with_tags(name)?;
        if tagged != name {
            self.substitutions.push(tagged);
        }
        Some(tagged)
    }
}
