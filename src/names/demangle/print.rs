//! Prints a tree in the style of `llvm-cxxfilt`.
//!
//! A C++ type is written around what it declares, as in `int (*name)[3]`. So each node has a
//! part that goes before the name and a part that goes after it.

use super::tree::{Id, JoinPart, Node, SyntaxTree};

/// Shared parts let a short symbol stand for a name of exponential length.
const MAX_LENGTH: usize = 1 << 20;
const MAX_STEPS: usize = 1 << 22;
/// Forward references can also make a loop.
const MAX_DEPTH: usize = 768;

/// `None` if the name is past the limits.
pub fn print(tree: &SyntaxTree<'_>, root: Id) -> Option<String> {
    let mut printer = Printer {
        tree,
        text: String::new(),
        steps: 0,
        depth: 0,
        expansion: PackExpansion::default(),
        is_in_template: false,
        is_enclosed: false,
    };
    printer.whole(root)?;
    Some(printer.text)
}

#[derive(Clone, Copy, Default)]
struct PackExpansion {
    index: usize,
    /// Unknown until a pack is met.
    length: Option<usize>,
}

struct Printer<'t, 's> {
    tree: &'t SyntaxTree<'s>,
    text: String,
    steps: usize,
    depth: usize,
    expansion: PackExpansion,
    is_in_template: bool,
    /// Whether we are in parentheses within template arguments. Only there is `a > b` printed
    /// without parentheses of its own.
    is_enclosed: bool,
}

impl<'t, 's> Printer<'t, 's> {
    fn step(&mut self) -> Option<()> {
        self.steps += 1;
        (self.steps < MAX_STEPS).then_some(())
    }

    fn write(&mut self, text: &str) -> Option<()> {
        self.text.push_str(text);
        self.steps += text.len();
        (self.text.len() <= MAX_LENGTH).then_some(())
    }

    fn deeper(&mut self, id: Id, print: fn(&mut Self, &'t Node<'s>) -> Option<()>) -> Option<()> {
        if self.depth == MAX_DEPTH {
            return None;
        }
        let node = self.resolve(id)?;
        self.depth += 1;
        print(self, node)?;
        self.depth -= 1;
        Some(())
    }

    /// Looks through forward references, and through packs to their current element.
    fn resolve(&mut self, mut id: Id) -> Option<&'t Node<'s>> {
        loop {
            self.step()?;
            let node = self.tree.get(id);
            id = match node {
                Node::Forward(target) => (*target)?,
                Node::Pack(elements) => {
                    self.expansion.length.get_or_insert(elements.len());
                    match elements.get(self.expansion.index) {
                        Some(element) => *element,
                        None => return Some(node),
                    }
                }
                _ => return Some(node),
            };
        }
    }

    fn whole(&mut self, id: Id) -> Option<()> {
        self.before(id)?;
        self.after(id)
    }

    fn before(&mut self, id: Id) -> Option<()> {
        self.deeper(id, Self::before_name)
    }

    fn after(&mut self, id: Id) -> Option<()> {
        self.deeper(id, Self::after_name)
    }

    fn before_name(&mut self, node: &'t Node<'s>) -> Option<()> {
        match *node {
            Node::Text(ref text) => self.write(text),
            Node::Join(ref parts) => self.join(parts),
            Node::List(ref items) => self.list(items),
            Node::Bracketed(open, inner, close) => self.bracketed(open, inner, close),
            Node::Greater(inner) if !self.is_enclosed => self.bracketed('(', inner, ')'),
            Node::Greater(whole) | Node::Name { whole, .. } => self.whole(whole),
            Node::Forward(_) | Node::Pack(_) => Some(()),
            Node::Expansion(pattern) => self.expand(pattern),
            Node::Qualified { inner, qualifiers } => {
                self.before(inner)?;
                self.write(qualifiers)
            }
            Node::Pointer(target) => self.open_pointer(target, "*"),
            Node::Reference { target, is_rvalue } => {
                let (target, is_rvalue) = self.collapse(target, is_rvalue)?;
                self.open_pointer(target, if is_rvalue { "&&" } else { "&" })
            }
            Node::MemberPointer { class, member } => {
                self.before(member)?;
                let opening = if self.binds_tighter(member)? { "(" } else { " " };
                self.join(&[opening.into(), class.into(), "::*".into()])
            }
            Node::Array { element, .. } => self.before(element),
            Node::FunctionType { result, .. } => {
                self.before(result)?;
                self.write(" ")
            }
            Node::Function { result, name, signature } => self.function(result, name, signature),
        }
    }

    fn after_name(&mut self, node: &'t Node<'s>) -> Option<()> {
        match *node {
            Node::Qualified { inner, .. } => self.after(inner),
            Node::Pointer(target) | Node::MemberPointer { member: target, .. } => {
                self.close_pointer(target)
            }
            Node::Reference { target, is_rvalue } => {
                let (target, _) = self.collapse(target, is_rvalue)?;
                self.close_pointer(target)
            }
            Node::Array { element, length } => {
                let opening = if self.text.ends_with(']') { "[" } else { " [" };
                self.join(&[opening.into(), length.into(), "]".into()])?;
                self.after(element)
            }
            Node::FunctionType { result, signature } => {
                self.whole(signature)?;
                self.after(result)
            }
            _ => Some(()),
        }
    }

    fn function(&mut self, result: Option<Id>, name: Id, signature: Id) -> Option<()> {
        // The result is left out at the very start, so that a name begins with its namespace.
        let result = match result {
            Some(result) if !self.text.is_empty() => result,
            _ => return self.join(&[name.into(), signature.into()]),
        };
        self.before(result)?;
        if !self.surrounds_name(result)? {
            self.write(" ")?;
        }
        self.join(&[name.into(), signature.into()])?;
        self.after(result)
    }

    fn join(&mut self, parts: &[JoinPart<'_>]) -> Option<()> {
        for part in parts {
            match *part {
                JoinPart::Text(text) => self.write(text)?,
                JoinPart::Node(id) => self.whole(id)?,
            }
        }
        Some(())
    }

    fn list(&mut self, items: &[Id]) -> Option<()> {
        let start = self.text.len();
        for &item in items {
            let before_comma = self.text.len();
            if before_comma > start {
                self.write(", ")?;
            }
            let after_comma = self.text.len();
            self.whole(item)?;
            if self.text.len() == after_comma {
                self.text.truncate(before_comma);
            }
        }
        Some(())
    }

    fn bracketed(&mut self, open: char, inner: Id, close: char) -> Option<()> {
        let outer = (self.is_in_template, self.is_enclosed);
        self.is_in_template |= open == '<';
        self.is_enclosed = self.is_in_template && open != '<';
        self.text.push(open);
        self.whole(inner)?;
        self.text.push(close);
        (self.is_in_template, self.is_enclosed) = outer;
        Some(())
    }

    fn expand(&mut self, pattern: Id) -> Option<()> {
        let outer = std::mem::take(&mut self.expansion);
        let start = self.text.len();
        self.whole(pattern)?;
        match self.expansion.length {
            None => self.write("...")?,
            Some(0) => self.text.truncate(start),
            Some(length) => {
                for index in 1..length {
                    self.expansion.index = index;
                    self.write(", ")?;
                    self.whole(pattern)?;
                }
            }
        }
        self.expansion = outer;
        Some(())
    }

    fn open_pointer(&mut self, target: Id, mark: &str) -> Option<()> {
        self.before(target)?;
        match self.unqualified(target)? {
            Node::Array { .. } => self.write(" (")?,
            Node::FunctionType { .. } => self.write("(")?,
            _ => {}
        }
        self.write(mark)
    }

    fn close_pointer(&mut self, target: Id) -> Option<()> {
        if self.binds_tighter(target)? {
            self.write(")")?;
        }
        self.after(target)
    }

    /// A reference to a reference is one reference, and `&&` only if both are.
    fn collapse(&mut self, mut target: Id, mut is_rvalue: bool) -> Option<(Id, bool)> {
        while let Node::Reference { target: inner, is_rvalue: is_too } = *self.resolve(target)? {
            target = inner;
            is_rvalue &= is_too;
        }
        Some((target, is_rvalue))
    }

    fn unqualified(&mut self, mut id: Id) -> Option<&'t Node<'s>> {
        loop {
            match self.resolve(id)? {
                Node::Qualified { inner, .. } => id = *inner,
                node => return Some(node),
            }
        }
    }

    /// Whether a pointer to this type needs parentheses.
    fn binds_tighter(&mut self, id: Id) -> Option<bool> {
        Some(matches!(self.unqualified(id)?, Node::Array { .. } | Node::FunctionType { .. }))
    }

    /// Whether the type has a part that goes after the name.
    fn surrounds_name(&mut self, mut id: Id) -> Option<bool> {
        while let Node::Pointer(target)
        | Node::Reference { target, .. }
        | Node::MemberPointer { member: target, .. } = *self.unqualified(id)?
        {
            id = target;
        }
        self.binds_tighter(id)
    }
}
