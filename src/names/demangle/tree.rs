//! A parsed symbol. A part that the symbol refers back to is stored once, and shared.

use std::borrow::Cow;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Id(usize);

#[derive(Clone, Copy)]
pub enum JoinPart<'s> {
    Text(&'s str),
    Node(Id),
}

impl<'s> From<&'s str> for JoinPart<'s> {
    fn from(text: &'s str) -> Self {
        Self::Text(text)
    }
}

impl From<Id> for JoinPart<'_> {
    fn from(id: Id) -> Self {
        Self::Node(id)
    }
}

impl From<Option<Id>> for JoinPart<'_> {
    fn from(id: Option<Id>) -> Self {
        id.map_or(Self::Text(""), Self::Node)
    }
}

/// Most of C++ prints from left to right, and is a `Join`. How the others print depends on their
/// context.
pub enum Node<'s> {
    Text(Cow<'s, str>),
    Join(Vec<JoinPart<'s>>),
    /// With commas between those that print anything.
    List(Vec<Id>),
    /// In `()`, `[]` or `<>`.
    Bracketed(char, Id, char),
    /// An expression whose `>` would end the template arguments around it.
    Greater(Id),
    /// A name with its scope, tags or arguments. `plain` lacks those, and names its constructors.
    Name {
        whole: Id,
        plain: Id,
    },
    /// A template parameter that was used before its argument was read.
    Forward(Option<Id>),
    /// A parameter pack, which stands for one element at a time.
    Pack(Vec<Id>),
    /// Printed once for each element of the packs in it.
    Expansion(Id),
    Qualified {
        inner: Id,
        qualifiers: &'static str,
    },
    Pointer(Id),
    Reference {
        target: Id,
        is_rvalue: bool,
    },
    MemberPointer {
        class: Id,
        member: Id,
    },
    Array {
        element: Id,
        length: Option<Id>,
    },
    /// The signature is the parameter list and all that follows it.
    FunctionType {
        result: Id,
        signature: Id,
    },
    Function {
        result: Option<Id>,
        name: Id,
        signature: Id,
    },
}

#[derive(Default)]
pub struct SyntaxTree<'s>(Vec<Node<'s>>);

impl<'s> SyntaxTree<'s> {
    pub fn add(&mut self, node: Node<'s>) -> Id {
        self.0.push(node);
        Id(self.0.len() - 1)
    }

    pub fn get(&self, id: Id) -> &Node<'s> {
        &self.0[id.0]
    }

    pub fn replace(&mut self, id: Id, node: Node<'s>) {
        self.0[id.0] = node;
    }
}
