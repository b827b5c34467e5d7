//! The rules for template arguments, and for the parameters that refer to them.

use std::mem::replace;

use super::parser::{Parser, join};
use super::tree::{Id, Node};

/// The declaration of a template parameter, such as `typename` and `$T`.
struct ParameterDeclaration {
    kind: Id,
    name: Id,
    is_pack: bool,
}

impl Parser<'_> {
    /// Reads the arguments of `template`. If the symbol declares it, `T_` and so on then refer to
    /// them.
    pub fn with_arguments(&mut self, template: Id, is_declared: bool) -> Option<Id> {
        self.expect("I")?;
        if is_declared {
            self.templates.levels = vec![Vec::new()];
        }
        let was_in_conversion = replace(&mut self.templates.is_in_conversion, false);
        let mut arguments = Vec::new();
        while !self.sees_any(&["E", "Q"]) {
            // `llvm-cxxfilt` leaves a pack unexpanded if the symbol includes its declaration.
            let expands = !self.sees_declaration();
            let argument = self.template_argument()?;
            arguments.push(argument);
            if is_declared {
                let value = match self.tree.get(argument) {
                    Node::List(elements) if expands => self.tree.add(Node::Pack(elements.clone())),
                    _ => argument,
                };
                self.templates.levels.first_mut()?.push(value);
            }
        }
        self.requires_clause()?;
        self.expect("E")?;
        self.templates.is_in_conversion = was_in_conversion;
        let list = self.tree.add(Node::List(arguments));
        let whole = join!(self: template, self.in_angles(list));
        Some(self.decorated(template, whole))
    }

    pub fn with_any_arguments(&mut self, name: Id) -> Option<Id> {
        if self.sees("I") { self.with_arguments(name, false) } else { Some(name) }
    }

    pub fn template_argument(&mut self) -> Option<Id> {
        while self.sees_declaration() {
            self.declaration()?;
        }
        if self.eat("X") {
            let value = self.list_item()?;
            self.expect("E")?;
            return Some(value);
        }
        if self.eat("J") {
            return self.deeper(|parser| parser.list_until("E", Self::template_argument));
        }
        if self.sees("L") { self.literal() } else { self.parse_type() }
    }

    pub fn template_parameter(&mut self) -> Option<Id> {
        let code = self.rest;
        self.expect("T")?;
        let level = if self.eat("L") { self.index(10)? } else { 0 };
        let index = self.index(10)?;
        if self.templates.is_in_constraint {
            return Some(self.text(&code[..code.len() - self.rest.len() - 1]));
        }
        if self.templates.refers_forward && level == 0 {
            let reference = self.tree.add(Node::Forward(None));
            self.templates.forward_references.push((reference, index));
            return Some(reference);
        }
        let value = self.templates.levels.get(level).and_then(|values| values.get(index)).copied();
        if value.is_none() && self.templates.lambda_level == Some(level) {
            return Some(self.text("auto"));
        }
        value
    }

    /// The type in `operator T`, which comes before the arguments that it refers to.
    pub fn conversion_target(&mut self, is_declared: bool) -> Option<Id> {
        let was_in_conversion = replace(&mut self.templates.is_in_conversion, true);
        let referred_forward = self.templates.refers_forward;
        self.templates.refers_forward |= is_declared;
        let target = self.parse_type();
        self.templates.is_in_conversion = was_in_conversion;
        self.templates.refers_forward = referred_forward;
        target
    }

    pub fn bind_forward_references(&mut self, first: usize) -> Option<()> {
        for (reference, index) in self.templates.forward_references.split_off(first) {
            let value = *self.templates.levels.first()?.get(index)?;
            self.tree.replace(reference, Node::Forward(Some(value)));
        }
        Some(())
    }

    fn constraint(&mut self, rule: fn(&mut Self) -> Option<Id>) -> Option<Id> {
        let was_in_constraint = replace(&mut self.templates.is_in_constraint, true);
        let constraint = rule(self);
        self.templates.is_in_constraint = was_in_constraint;
        constraint
    }

    pub fn requires_clause(&mut self) -> Option<Option<Id>> {
        if !self.eat("Q") {
            return Some(None);
        }
        Some(Some(join!(self: " requires ", self.constraint(Self::expression)?)))
    }

    pub fn lambda_signature(&mut self) -> Option<Id> {
        let level = self.templates.levels.len();
        let outer_lambda = self.templates.lambda_level.replace(level);
        let declarations = if self.sees_declaration() { Some(self.declarations()?) } else { None };
        let first_clause = self.requires_clause()?.map(|clause| join!(self: clause, " "));
        let parameters = self.parameters(false)?;
        let last_clause = self.requires_clause()?;
        self.expect("E")?;
        self.templates.lambda_level = outer_lambda;
        self.templates.levels.truncate(level);
        Some(join!(self: declarations, first_clause, parameters, last_clause))
    }

    fn sees_declaration(&self) -> bool {
        self.sees_any(&["Ty", "Tk", "Tn", "Tt", "Tp"])
    }

    /// Opens a level with the parameters that are declared next, and lists them in `<>`.
    fn declarations(&mut self) -> Option<Id> {
        self.templates.levels.push(Vec::new());
        let mut printed = Vec::new();
        while self.sees_declaration() {
            let ParameterDeclaration { kind, name, is_pack } = self.declaration()?;
            self.templates.levels.last_mut()?.push(name);
            printed.push(join!(self: kind, if is_pack { " ..." } else { " " }, name));
        }
        let list = self.tree.add(Node::List(printed));
        Some(self.in_angles(list))
    }

    fn declaration(&mut self) -> Option<ParameterDeclaration> {
        let is_pack = self.eat("Tp");
        let code = self.take(2)?;
        let name = self.invent_name(code);
        let kind = match code {
            "Ty" => self.text("typename"),
            "Tk" => self.constraint(Self::mentioned_name)?,
            "Tn" => self.parse_type()?,
            "Tt" => {
                let level = self.templates.levels.len();
                let parameters = self.deeper(Self::declarations)?;
                self.requires_clause()?;
                self.expect("E")?;
                self.templates.levels.truncate(level);
                join!(self: "template", parameters, " typename")
            }
            _ => return None,
        };
        Some(ParameterDeclaration { kind, name, is_pack })
    }

    /// Symbols do not hold the names of parameters, so they are `$T`, `$T0`, `$T1` and so on.
    fn invent_name(&mut self, code: &str) -> Id {
        let (prefix, count) = match code {
            "Tn" => ("$N", &mut self.templates.invented[1]),
            "Tt" => ("$TT", &mut self.templates.invented[2]),
            _ => ("$T", &mut self.templates.invented[0]),
        };
        let name = count.checked_sub(1).map_or(prefix.to_owned(), |n| format!("{prefix}{n}"));
        *count += 1;
        self.text(name)
    }
}
