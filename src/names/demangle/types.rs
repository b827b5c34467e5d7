//! The rules for types.

use super::parser::{NameTraits, Parser, join};
use super::tree::{Id, Node};

const BUILT_IN: &[(&str, &str)] = &[
    ("v", "void"),
    ("b", "bool"),
    ("c", "char"),
    ("a", "signed char"),
    ("h", "unsigned char"),
    ("s", "short"),
    ("t", "unsigned short"),
    ("i", "int"),
    ("j", "unsigned int"),
    ("l", "long"),
    ("m", "unsigned long"),
    ("x", "long long"),
    ("y", "unsigned long long"),
    ("n", "__int128"),
    ("o", "unsigned __int128"),
    ("f", "float"),
    ("d", "double"),
    ("e", "long double"),
    ("g", "__float128"),
    ("w", "wchar_t"),
    ("z", "..."),
    ("Du", "char8_t"),
    ("Ds", "char16_t"),
    ("Di", "char32_t"),
    ("Dh", "half"),
    ("DF16b", "std::bfloat16_t"),
    ("Df", "decimal32"),
    ("Dd", "decimal64"),
    ("De", "decimal128"),
    ("Da", "auto"),
    ("Dc", "decltype(auto)"),
    ("Dn", "std::nullptr_t"),
];

const QUALIFIERS: &[(&str, &str)] = &[
    ("rVK", " const volatile restrict"),
    ("rV", " volatile restrict"),
    ("rK", " const restrict"),
    ("r", " restrict"),
    ("VK", " const volatile"),
    ("V", " volatile"),
    ("K", " const"),
];

impl Parser<'_> {
    pub fn qualifiers(&mut self) -> &'static str {
        self.eat_one_of(QUALIFIERS).unwrap_or("")
    }

    pub fn parse_type(&mut self) -> Option<Id> {
        if matches!(self.peek()?, b'a'..=b'z' | b'D')
            && let Some(name) = self.eat_one_of(BUILT_IN)
        {
            return Some(self.text(name));
        }
        if self.eat("DF") {
            let bits = self.digits();
            let extended = self.eat_one_of(&[("_", ""), ("x", "x")])?;
            return Some(join!(self: "_Float", bits, extended));
        }
        if self.sees("S") && !self.sees("St") {
            return self.deeper(Self::substituted_type);
        }
        let found = self.deeper(Self::new_type)?;
        self.substitutions.push(found);
        Some(found)
    }

    fn substituted_type(&mut self) -> Option<Id> {
        let (name, is_new) = self.unscoped_name(&mut NameTraits::default())?;
        if is_new {
            self.substitutions.push(name);
        }
        if !self.sees("I") {
            return Some(name);
        }
        let instance = self.with_arguments(name, false)?;
        self.substitutions.push(instance);
        Some(instance)
    }

    /// A type that later parts of the symbol may refer back to.
    fn new_type(&mut self) -> Option<Id> {
        let node = match self.peek()? {
            b'r' | b'V' | b'K' | b'F' | b'U' => return self.qualified_type(),
            b'D' => return self.newer_type(),
            b'T' => return self.parameter_type(),
            b'u' => return self.vendor_type(),
            b'A' => self.array()?,
            _ if self.eat("P") => Node::Pointer(self.parse_type()?),
            _ if self.eat("R") => Node::Reference { target: self.parse_type()?, is_rvalue: false },
            _ if self.eat("O") => Node::Reference { target: self.parse_type()?, is_rvalue: true },
            _ if self.eat("M") => {
                Node::MemberPointer { class: self.parse_type()?, member: self.parse_type()? }
            }
            _ if self.eat("C") => return Some(join!(self: self.parse_type()?, " complex")),
            _ if self.eat("G") => return Some(join!(self: self.parse_type()?, " imaginary")),
            _ => return self.mentioned_name(),
        };
        Some(self.tree.add(node))
    }

    fn qualified_type(&mut self) -> Option<Id> {
        if self.eat("U") {
            let qualifier = self.source_name()?;
            let qualifier = self.with_any_arguments(qualifier)?;
            return Some(join!(self: self.deeper(Self::qualified_type)?, " ", qualifier));
        }
        let qualifiers = self.qualifiers();
        if self.sees_function_type() {
            return self.function_type(qualifiers);
        }
        let inner = self.parse_type()?;
        Some(self.tree.add(Node::Qualified { inner, qualifiers }))
    }

    fn sees_function_type(&self) -> bool {
        self.sees_any(&["F", "Do", "DO", "Dw", "Dx"])
    }

    fn function_type(&mut self, qualifiers: &'static str) -> Option<Id> {
        let exceptions = self.exception_specification()?;
        // Neither `transaction_safe` nor `extern "C"` is printed.
        self.eat("Dx");
        self.expect("F")?;
        self.eat("Y");
        let result = self.parse_type()?;
        self.eat("v");
        let mut types = Vec::new();
        let reference = loop {
            match self.eat_one_of(&[("E", ""), ("RE", " &"), ("OE", " &&")]) {
                Some(reference) => break reference,
                None => types.push(self.parse_type()?),
            }
        };
        let list = self.tree.add(Node::List(types));
        let signature = join!(self: self.in_parentheses(list), qualifiers, reference, exceptions);
        Some(self.tree.add(Node::FunctionType { result, signature }))
    }

    fn exception_specification(&mut self) -> Option<Option<Id>> {
        Some(if self.eat("Do") {
            Some(self.text(" noexcept"))
        } else if self.eat("DO") {
            let condition = self.expression()?;
            self.expect("E")?;
            Some(join!(self: " noexcept", self.in_parentheses(condition)))
        } else if self.eat("Dw") {
            Some(join!(self: " throw(", self.list_until("E", Self::parse_type)?, ")"))
        } else {
            None
        })
    }

    /// The types whose code starts with `D`.
    fn newer_type(&mut self) -> Option<Id> {
        if self.sees_function_type() {
            return self.function_type("");
        }
        if self.sees_any(&["Dt", "DT"]) {
            return self.decltype();
        }
        Some(match self.take(2)? {
            "Dp" => {
                let pattern = self.parse_type()?;
                self.tree.add(Node::Expansion(pattern))
            }
            "Dv" => {
                let length = self.length()?;
                join!(self: self.parse_type()?, " vector[", length, "]")
            }
            "DB" => join!(self: "_BitInt(", self.length()?, ")"),
            "DU" => join!(self: "unsigned _BitInt(", self.length()?, ")"),
            "Dk" => join!(self: self.mentioned_name()?, " auto"),
            "DK" => join!(self: self.mentioned_name()?, " decltype(auto)"),
            _ => return None,
        })
    }

    pub fn decltype(&mut self) -> Option<Id> {
        self.eat_one_of(&[("Dt", ()), ("DT", ())])?;
        let operand = self.expression()?;
        self.expect("E")?;
        Some(join!(self: "decltype", self.in_parentheses(operand)))
    }

    fn parameter_type(&mut self) -> Option<Id> {
        if let Some(word) = self.eat_one_of(&[("Ts", "struct "), ("Tu", "union "), ("Te", "enum ")])
        {
            return Some(join!(self: word, self.mentioned_name()?));
        }
        let parameter = self.template_parameter()?;
        if !self.sees("I") || self.templates.is_in_conversion {
            return Some(parameter);
        }
        self.substitutions.push(parameter);
        self.with_arguments(parameter, false)
    }

    /// Such as clang's `__remove_cv(T)`.
    fn vendor_type(&mut self) -> Option<Id> {
        self.expect("u")?;
        let name = self.source_name()?;
        if !self.eat("I") {
            return Some(name);
        }
        Some(join!(self: name, "(", self.list_until("E", Self::template_argument)?, ")"))
    }

    fn array(&mut self) -> Option<Node<'static>> {
        self.expect("A")?;
        let length = self.length()?;
        Some(Node::Array { element: self.parse_type()?, length })
    }

    /// A number, an expression or nothing, and then `_`.
    fn length(&mut self) -> Option<Option<Id>> {
        let length = if self.sees("_") {
            None
        } else if self.sees_digit() {
            Some(join!(self: self.digits()))
        } else {
            Some(self.expression()?)
        };
        self.expect("_")?;
        Some(length)
    }
}
