//! The rules for constants, which are mostly template arguments.

use super::parser::{Parser, join};
use super::tree::{Id, Node};

/// The types whose numbers have a suffix. The others are written with a cast.
const SUFFIXES: &[(&str, &str)] =
    &[("i", ""), ("j", "u"), ("l", "l"), ("m", "ul"), ("x", "ll"), ("y", "ull")];
const WORDS: &[(&str, &str)] =
    &[("b0", "false"), ("b1", "true"), ("Dn0", "nullptr"), ("Dn", "nullptr")];

impl Parser<'_> {
    pub fn literal(&mut self) -> Option<Id> {
        self.expect("L")?;
        let literal = self.deeper(Self::value)?;
        self.expect("E")?;
        Some(literal)
    }

    fn value(&mut self) -> Option<Id> {
        if self.eat("_Z") || self.eat("Z") {
            return self.encoding();
        }
        if let Some(word) = self.eat_one_of(WORDS) {
            return Some(self.text(word));
        }
        if let Some(suffix) = self.eat_one_of(SUFFIXES) {
            let (sign, digits) = self.signed_digits();
            return Some(join!(self: sign, digits, suffix));
        }
        if self.eat("f") {
            let number = f32::from_bits(u32::from_str_radix(self.take(8)?, 16).ok()?);
            return Some(self.text(hexadecimal(number.into()) + "f"));
        }
        if self.eat("d") {
            let number = f64::from_bits(u64::from_str_radix(self.take(16)?, 16).ok()?);
            return Some(self.text(hexadecimal(number)));
        }
        if self.sees("A") {
            // Of a string, only the type is in the symbol.
            return Some(join!(self: "\"<", self.parse_type()?, ">\""));
        }
        if self.eat("Ul") {
            let signature = self.lambda_signature()?;
            self.index(10)?;
            return Some(join!(self: "[]", signature, "{...}"));
        }
        let of_type = self.parse_type()?;
        let sign = if self.eat("n") { "-" } else { "" };
        let digits = self.take_while(|letter| matches!(letter, '0'..='9' | 'a'..='f'));
        Some(join!(self: self.in_parentheses(of_type), sign, digits))
    }

    pub fn braces(&mut self) -> Option<Id> {
        Some(join!(self: "{", self.list_until("E", Self::initializer)?, "}"))
    }

    pub fn typed_braces(&mut self) -> Option<Id> {
        let of_type = self.parse_type()?;
        if let Node::Array { element, .. } = self.tree.get(of_type)
            && matches!(self.tree.get(*element), Node::Text(name) if name == "char")
            && let Some((string, rest)) = quoted(self.rest)
        {
            self.rest = rest;
            return Some(self.text(string));
        }
        Some(join!(self: of_type, self.braces()?))
    }

    fn initializer(&mut self) -> Option<Id> {
        let designator = if self.eat("di") {
            join!(self: ".", self.source_name()?)
        } else if self.eat("dx") {
            join!(self: "[", self.expression()?, "]")
        } else if self.eat("dX") {
            join!(self: "[", self.expression()?, " ... ", self.expression()?, "]")
        } else {
            return self.list_item();
        };
        let assignment = if self.sees_any(&["di", "dx", "dX"]) { "" } else { " = " };
        Some(join!(self: designator, assignment, self.deeper(Self::initializer)?))
    }

    pub fn subobject(&mut self) -> Option<Id> {
        let of_type = self.parse_type()?;
        let object = self.expression()?;
        let (sign, digits) = self.signed_digits();
        let offset = if digits.is_empty() { "0" } else { digits };
        // Which members of unions lead to it, and whether it lies past the end.
        self.take_while(|letter| matches!(letter, '0'..='9' | '_' | 'p'));
        self.expect("E")?;
        Some(join!(self: object, ".<", of_type, " at offset ", sign, offset, ">"))
    }

    pub fn member_pointer_conversion(&mut self) -> Option<Id> {
        let conversion = join!(self: "(", self.parse_type()?, ")(", self.expression()?, ")");
        self.signed_digits();
        self.expect("E")?;
        Some(conversion)
    }
}

/// The elements of an array of `char` as a string, if all are ASCII; and what follows them.
fn quoted(mut code: &str) -> Option<(String, &str)> {
    let mut string = String::new();
    while let Some(element) = code.strip_prefix("Lc") {
        let (digits, rest) = element.split_once('E')?;
        string.push(digits.parse::<u8>().ok().filter(u8::is_ascii)?.into());
        code = rest;
    }
    Some((format!("{string:?}"), code.strip_prefix('E')?))
}

/// As C's `%a` prints it.
fn hexadecimal(number: f64) -> String {
    const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
    if !number.is_finite() {
        return number.to_string().to_lowercase();
    }
    let sign = if number.is_sign_negative() { "-" } else { "" };
    let bits = number.abs().to_bits();
    let (whole, exponent) = match bits >> FRACTION_BITS {
        0 if bits == 0 => (0, 0),
        0 => (0, -1022),
        biased => (1, biased as i64 - 1023),
    };
    let digits = format!("{whole}.{:013x}", bits & ((1 << FRACTION_BITS) - 1));
    format!("{sign}0x{}p{exponent:+}", digits.trim_end_matches('0').trim_end_matches('.'))
}
