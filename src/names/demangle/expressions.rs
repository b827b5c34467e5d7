//! The rules for expressions, which occur in `decltype`, template arguments and constraints.

use super::operators::{self, Precedence};
use super::parser::{NameTraits, Parser, join};
use super::tree::{Id, JoinPart, Node};

const CASTS: &[(&str, &str)] = &[
    ("sc", "static_cast"),
    ("dc", "dynamic_cast"),
    ("cc", "const_cast"),
    ("rc", "reinterpret_cast"),
];
const OF_TYPES: &[(&str, &str)] = &[("st", "sizeof "), ("at", "alignof "), ("ti", "typeid ")];
const OF_VALUES: &[(&str, &str)] =
    &[("sz", "sizeof "), ("az", "alignof "), ("te", "typeid "), ("nx", "noexcept ")];

impl Parser<'_> {
    pub fn expression(&mut self) -> Option<Id> {
        self.operand(Precedence::Comma)
    }

    pub fn list_item(&mut self) -> Option<Id> {
        self.operand(Precedence::Assignment)
    }

    /// An expression, in parentheses if it binds more loosely than `loosest`.
    fn operand(&mut self, loosest: Precedence) -> Option<Id> {
        let (operand, precedence) = self.deeper(Self::expression_and_precedence)?;
        Some(if precedence > loosest { self.in_parentheses(operand) } else { operand })
    }

    /// An expression, in parentheses unless it binds more tightly than `outer`.
    fn tighter_operand(&mut self, outer: Precedence) -> Option<Id> {
        let (operand, precedence) = self.deeper(Self::expression_and_precedence)?;
        Some(if precedence >= outer { self.in_parentheses(operand) } else { operand })
    }

    fn arguments_until(&mut self, end: &str) -> Option<Id> {
        let list = self.list_until(end, Self::list_item)?;
        Some(self.in_parentheses(list))
    }

    fn expression_and_precedence(&mut self) -> Option<(Id, Precedence)> {
        let scope = if self.eat("gs") { "::" } else { "" };
        let code = self.rest.get(..2)?;
        if let Some((sign, precedence)) = operators::find(code) {
            self.expect(code)?;
            let (operation, precedence) = self.operation(code, sign, precedence)?;
            return Some((join!(self: scope, operation), precedence));
        }
        if let Some(cast) = self.eat_one_of(CASTS) {
            let target = self.parse_type()?;
            let operand = self.expression()?;
            let cast = join!(self: cast, self.in_angles(target), self.in_parentheses(operand));
            return Some((cast, Precedence::Postfix));
        }
        if let Some(word) = self.eat_one_of(OF_TYPES) {
            let operand = self.parse_type()?;
            return Some((join!(self: word, self.in_parentheses(operand)), Precedence::Unary));
        }
        if let Some(word) = self.eat_one_of(OF_VALUES) {
            let operand = self.expression()?;
            return Some((join!(self: word, self.in_parentheses(operand)), Precedence::Unary));
        }
        if self.eat("cv") {
            return Some((self.conversion()?, Precedence::Cast));
        }
        if self.eat("cp") {
            let call = join!(self: "(", self.expression()?, ")", self.arguments_until("E")?);
            return Some((call, Precedence::Postfix));
        }
        Some((self.primary(scope)?, Precedence::Primary))
    }

    fn operation(
        &mut self,
        code: &str,
        sign: &'static str,
        precedence: Precedence,
    ) -> Option<(Id, Precedence)> {
        let operation = match code {
            "cl" => join!(self: self.expression()?, self.arguments_until("E")?),
            "ix" => {
                let array = self.tighter_operand(precedence)?;
                let index = self.expression()?;
                join!(self: array, self.tree.add(Node::Bracketed('[', index, ']')))
            }
            "pp" | "mm" if self.eat("_") => {
                let operation = join!(self: sign, self.tighter_operand(Precedence::Unary)?);
                return Some((operation, Precedence::Unary));
            }
            "pp" | "mm" => join!(self: self.operand(precedence)?, sign),
            "dt" | "pt" | "ds" | "pm" => {
                join!(self: self.operand(precedence)?, sign, self.tighter_operand(precedence)?)
            }
            "nw" | "na" => join!(self: sign, self.allocation()?),
            "dl" | "da" => join!(self: sign, " ", self.expression()?),
            "qu" => {
                let condition = self.tighter_operand(precedence)?;
                join!(self: condition, " ? ", self.expression()?, " : ", self.list_item()?)
            }
            _ if precedence == Precedence::Unary => {
                join!(self: sign, self.tighter_operand(precedence)?)
            }
            _ => self.infix(sign, precedence)?,
        };
        Some((operation, precedence))
    }

    fn infix(&mut self, sign: &'static str, precedence: Precedence) -> Option<Id> {
        let (left, right) = if precedence == Precedence::Assignment {
            (self.tighter_operand(Precedence::Or)?, self.operand(precedence)?)
        } else {
            (self.operand(precedence)?, self.tighter_operand(precedence)?)
        };
        let space = if precedence == Precedence::Comma { "" } else { " " };
        let operation = join!(self: left, space, sign, " ", right);
        if matches!(sign, ">" | ">>") {
            return Some(self.tree.add(Node::Greater(operation)));
        }
        Some(operation)
    }

    /// What follows `new`.
    fn allocation(&mut self) -> Option<Id> {
        let placement = if self.eat("_") { None } else { Some(self.arguments_until("_")?) };
        let allocated = self.parse_type()?;
        self.eat("pi");
        let arguments = if self.eat("E") { None } else { Some(self.arguments_until("E")?) };
        Some(join!(self: placement, " ", allocated, arguments))
    }

    fn conversion(&mut self) -> Option<Id> {
        let target = self.parse_type()?;
        let arguments = if self.eat("_") {
            self.arguments_until("E")?
        } else {
            let operand = self.list_item()?;
            self.in_parentheses(operand)
        };
        Some(join!(self: self.in_parentheses(target), arguments))
    }

    fn primary(&mut self, scope: &'static str) -> Option<Id> {
        match self.rest.as_bytes() {
            [b'L', ..] => self.literal(),
            [b'T', ..] => self.template_parameter(),
            [b'f', b'p', ..] | [b'f', b'L', b'0'..=b'9', ..] => self.function_parameter(),
            [b'f', ..] => self.fold(),
            [b'r', b'q' | b'Q', ..] => self.requires_expression(),
            [b's', b'p' | b'Z' | b'P', ..] => self.pack_operation(),
            _ if self.eat("il") => self.braces(),
            _ if self.eat("tl") => self.typed_braces(),
            _ if self.eat("so") => self.subobject(),
            _ if self.eat("mc") => self.member_pointer_conversion(),
            _ if self.eat("tr") => Some(self.text("throw")),
            _ if self.eat("tw") => Some(join!(self: "throw ", self.expression()?)),
            _ if self.eat("u") => {
                let name = self.source_name()?;
                let arguments = self.list_until("E", Self::template_argument)?;
                Some(join!(self: name, self.in_parentheses(arguments)))
            }
            _ => Some(join!(self: scope, self.unresolved_name()?)),
        }
    }

    fn function_parameter(&mut self) -> Option<Id> {
        if self.eat("fpT") {
            return Some(self.text("this"));
        }
        if !self.eat("fp") {
            self.expect("fL")?;
            self.digits();
            self.expect("p")?;
        }
        self.qualifiers();
        let parameter = join!(self: "fp", self.digits());
        self.expect("_")?;
        Some(parameter)
    }

    fn expanded(&mut self, pattern: Id) -> Id {
        let expansion = self.tree.add(Node::Expansion(pattern));
        self.in_parentheses(expansion)
    }

    fn pack_operation(&mut self) -> Option<Id> {
        if self.eat("sp") {
            let pattern = self.expression()?;
            return Some(self.tree.add(Node::Expansion(pattern)));
        }
        if self.eat("sP") {
            return Some(
                join!(self: "sizeof... (", self.list_until("E", Self::template_argument)?, ")"),
            );
        }
        self.expect("sZ")?;
        if !self.sees("T") {
            return Some(join!(self: "sizeof... (", self.function_parameter()?, ")"));
        }
        let pack = self.template_parameter()?;
        Some(join!(self: "sizeof...", self.expanded(pack)))
    }

    fn fold(&mut self) -> Option<Id> {
        let kind = self.take(2)?;
        let (operator, _) = operators::find(self.take(2)?)?;
        let start = if kind == "fL" { Some(self.operand(Precedence::Cast)?) } else { None };
        let pack = self.expression()?;
        let pack = self.expanded(pack);
        let (left, right) = match kind {
            "fl" | "fL" => (start, Some(pack)),
            "fr" => (Some(pack), None),
            "fR" => (Some(pack), Some(self.operand(Precedence::Cast)?)),
            _ => return None,
        };
        let left = left.map(|left| join!(self: left, " ", operator, " "));
        let right = right.map(|right| join!(self: " ", operator, " ", right));
        let fold = join!(self: left, "...", right);
        Some(self.in_parentheses(fold))
    }

    fn requires_expression(&mut self) -> Option<Id> {
        let mut parts = vec![JoinPart::Text("requires ")];
        if self.take(2)? == "rQ" {
            parts.push(join!(self: "(", self.list_until("_", Self::parse_type)?, ") ").into());
        }
        parts.push("{".into());
        parts.extend(self.until("E", Self::requirement)?.into_iter().map(JoinPart::Node));
        parts.push(" }".into());
        Some(self.tree.add(Node::Join(parts)))
    }

    fn requirement(&mut self) -> Option<Id> {
        if self.eat("T") {
            return Some(join!(self: " typename ", self.parse_type()?, ";"));
        }
        if self.eat("Q") {
            return Some(join!(self: " requires ", self.expression()?, ";"));
        }
        self.expect("X")?;
        let operand = self.expression()?;
        if !self.sees_any(&["N", "R"]) {
            return Some(join!(self: " ", operand, ";"));
        }
        let exceptions = if self.eat("N") { " noexcept" } else { "" };
        let result =
            if self.eat("R") { Some(join!(self: " -> ", self.mentioned_name()?)) } else { None };
        Some(join!(self: " {", operand, "}", exceptions, result, ";"))
    }

    /// A name that depends on template parameters, such as `T::value`.
    fn unresolved_name(&mut self) -> Option<Id> {
        if !self.eat("sr") {
            return self.last_unresolved_name();
        }
        let has_levels = self.eat("N") || self.sees_digit();
        let first = self.unresolved_scope()?;
        let mut scope = self.with_any_arguments(first)?;
        while has_levels && !self.eat("E") {
            scope = join!(self: scope, "::", self.simple_name()?);
        }
        Some(join!(self: scope, "::", self.last_unresolved_name()?))
    }

    fn unresolved_scope(&mut self) -> Option<Id> {
        let scope = match self.peek()? {
            b'T' => self.template_parameter()?,
            b'D' => self.decltype()?,
            b'S' if self.sees("St") => return self.parse_type(),
            b'S' => return self.substitution(),
            _ => return self.simple_name(),
        };
        self.substitutions.push(scope);
        Some(scope)
    }

    fn simple_name(&mut self) -> Option<Id> {
        let name = self.source_name()?;
        self.with_any_arguments(name)
    }

    fn last_unresolved_name(&mut self) -> Option<Id> {
        if self.sees_digit() {
            return self.simple_name();
        }
        if self.eat("dn") {
            return Some(join!(self: "~", self.unresolved_scope()?));
        }
        self.eat("on");
        let name = self.operator_name(&mut NameTraits::default())?;
        self.with_any_arguments(name)
    }
}
