//! Names of functions that fit into a table: without template arguments and parameters, as far as
//! they can still be told apart.

use std::collections::{BTreeMap, BTreeSet};

use super::tag::without_tag;
use crate::base::hash::short_blake3;

const LONG_STRINGS: [&str; 2] = [
    "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char>>",
    "std::__1::basic_string<char, std::__1::char_traits<char>, std::__1::allocator<char>>",
];
const QUALIFIERS: [&str; 4] = [" const", " volatile", " &&", " &"];
const ANONYMOUS: &str = "(anonymous namespace)";
/// The operators that contain a bracket. Each comes before any shorter one that it starts with.
const OPERATORS: [&str; 13] =
    ["<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->", "()", "[]", "<", ">"];

/// How much of a name is kept.
#[derive(Clone, Copy)]
struct Detail {
    has_parameters: bool,
    /// How many levels of template arguments.
    template_depth: usize,
    has_tag: bool,
}

const fn detail(has_parameters: bool, template_depth: usize, has_tag: bool) -> Detail {
    Detail { has_parameters, template_depth, has_tag }
}

/// From the shortest form up.
const DETAILS: [Detail; 7] = [
    detail(false, 0, false),
    detail(true, 0, false),
    detail(false, 1, false),
    detail(false, 2, false),
    detail(true, 1, false),
    detail(false, 0, true),
    detail(true, usize::MAX, false),
];

/// A longer form is no help, however well it tells names apart.
const LONGEST: usize = 110;
/// There is one for each of [`DETAILS`], then the whole name, and then one with a fingerprint.
const FORMS: usize = DETAILS.len() + 2;

fn form(name: &str, number: usize) -> Option<String> {
    let form = match DETAILS.get(number) {
        Some(detail) => shorten(name, *detail),
        None if number == DETAILS.len() => name.to_owned(),
        None => {
            let bare = shorten(name, DETAILS[0]);
            let fingerprint = short_blake3(name.as_bytes()) as u32;
            return Some(format!(
                "{} ~{fingerprint:08x}",
                &bare[..bare.floor_char_boundary(LONGEST)]
            ));
        }
    };
    (form.len() <= LONGEST).then_some(form)
}

/// Every form in which a table may show a name.
pub fn forms(name: &str) -> impl Iterator<Item = String> {
    (0..FORMS).filter_map(|number| form(name, number))
}

/// Whether a form ends in a hash of the name.
pub fn has_fingerprint(form: &str) -> bool {
    let is_hash = |text: &str| text.len() == 8 && text.bytes().all(|it| it.is_ascii_hexdigit());
    form.rsplit_once(" ~").is_some_and(|(_, end)| is_hash(end))
}

/// The shortest form, which overloads and instances of a template share.
pub fn shortest(name: &str) -> String {
    forms(without_tag(name)).next().unwrap_or_default()
}

/// The shortest form of each name that none of the others has.
pub fn distinct<'a>(names: impl IntoIterator<Item = &'a str>) -> BTreeMap<&'a str, String> {
    let mut pending = BTreeSet::from_iter(names);
    let mut taken = BTreeSet::from_iter(pending.iter().map(|name| (*name).to_owned()));
    let mut short = BTreeMap::new();
    for number in 0..FORMS {
        let mut by_form = BTreeMap::<String, Vec<&str>>::new();
        for (name, form) in pending.iter().filter_map(|name| Some((name, form(name, number)?))) {
            by_form.entry(form).or_default().push(name);
        }
        for (form, names) in by_form {
            if let [name] = names[..]
                && (taken.insert(form.clone()) || form == name)
            {
                pending.remove(name);
                short.insert(name, form);
            }
        }
    }
    short.extend(pending.into_iter().map(|name| (name, name.to_owned())));
    short
}

/// A name whose brackets do not pair up stays as it is.
fn shorten(name: &str, detail: Detail) -> String {
    let mut plain = without_tag(name).to_owned();
    let tag = if detail.has_tag { &name[plain.len()..] } else { "" };
    for long in LONG_STRINGS {
        plain = plain.replace(long, "std::string");
    }
    match without_brackets(&plain.replace("[abi:cxx11]", ""), detail) {
        Some(short) if !short.trim().is_empty() => short + tag,
        _ => name.to_owned(),
    }
}

/// A bracket that is still open.
struct OpenBracket {
    closer: char,
    is_template: bool,
    is_dropped: bool,
}

fn without_brackets(name: &str, detail: Detail) -> Option<String> {
    let mut short = String::new();
    let mut open: Vec<OpenBracket> = Vec::new();
    let mut rest = name;
    while !rest.is_empty() {
        let before = &name[..name.len() - rest.len()];
        let token = next_token(before, rest);
        rest = &rest[token.len()..];
        // Other brackets are part of the name, as in `<T as Trait>::f` and `main.(*T).f`.
        let follows_name = before.ends_with(|last: char| !" .:<(,&*[{".contains(last));
        let is_parameters = token == "(" && (follows_name || is_after_operator(before));
        let is_template = token == "<" && (follows_name || before.ends_with("::"));
        let is_operator = before.ends_with("operator") && OPERATORS.contains(&token);
        if !is_operator && (token == "(" || token == "<") {
            let depth = open.iter().filter(|bracket| bracket.is_template).count();
            let is_dropped = is_parameters && !detail.has_parameters && depth == 0
                || is_template && depth >= detail.template_depth;
            if is_dropped && is_template && short.ends_with("::") && depth == 0 {
                short.truncate(short.len() - "::".len());
            }
            let closer = if token == "(" { ')' } else { '>' };
            open.push(OpenBracket { closer, is_template, is_dropped });
        }
        if !open.iter().any(|bracket| bracket.is_dropped) {
            short.push_str(token);
        }
        if !is_operator && (token == ")" || token == ">") {
            let closed = open.pop().filter(|bracket| token.starts_with(bracket.closer))?;
            if closed.is_dropped && !closed.is_template {
                rest =
                    QUALIFIERS.iter().fold(rest, |rest, it| rest.strip_prefix(it).unwrap_or(rest));
            }
        }
    }
    open.is_empty().then_some(short)
}

fn is_after_operator(before: &str) -> bool {
    before.trim_end_matches(['<', '*', '&', ',', ' ']).ends_with("operator")
}

/// The next character, or several whose brackets open and close nothing.
fn next_token<'a>(before: &str, rest: &'a str) -> &'a str {
    let operators = if before.ends_with("operator") { &OPERATORS[..] } else { &[] };
    let mut whole = operators.iter().chain(&[ANONYMOUS, "->"]);
    let length = whole.find(|text| rest.starts_with(**text)).map(|text| text.len());
    &rest[..length.unwrap_or(rest.ceil_char_boundary(1))]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_arguments_and_parameters_go() {
        for (name, short) in [
            (
                "std::vector<int, std::allocator<int>>::push_back(int const&)",
                "std::vector::push_back",
            ),
            ("ns::f<int>()::'lambda'(int)::operator()(int) const", "ns::f::'lambda'::operator()"),
            (
                "(anonymous namespace)::A::operator<(A const&) const &",
                "(anonymous namespace)::A::operator<",
            ),
            ("operator<<(std::ostream&, A<B> const&)", "operator<<"),
            ("A<int>::operator->() const", "A::operator->"),
            ("A::operator*(int)", "A::operator*"),
            ("operator new[](unsigned long)", "operator new[]"),
            ("Token::str[abi:cxx11]() const #1f03b2c4", "Token::str"),
            ("call(void (*)(int), int)", "call"),
            (
                "<alloc::vec::Vec<T,A> as core::clone::Clone>::clone",
                "<alloc::vec::Vec as core::clone::Clone>::clone",
            ),
            ("app::run::<fn() -> u8>::{closure#0}", "app::run::{closure#0}"),
            ("main.(*Ledger).Add", "main.(*Ledger).Add"),
            ("[libc.so.6]", "[libc.so.6]"),
            ("é<(broken", "é<(broken"),
        ] {
            assert_eq!(distinct([name])[name], short);
        }
    }

    #[test]
    fn no_name_is_long() {
        let names = ["a", "b"].map(|last| format!("f<A<B<{}{last}>>>()", "x".repeat(LONGEST)));
        let short = Vec::from_iter(distinct(names.iter().map(String::as_str)).into_values());
        assert!(short[0] != short[1] && short.iter().all(|form| form.len() == "f ~01234567".len()));
    }

    #[test]
    fn names_keep_what_tells_them_apart() {
        let names = [
            ("f(int)", "f(int)"),
            ("f(A<int>)", "f(A)"),
            ("g<A<int>>(int)", "g<A>"),
            ("g<B<int>>(int)", "g<B>"),
            ("A::~A() #00000001", "A::~A #00000001"),
            ("A::~A() #00000002", "A::~A #00000002"),
            ("h", "h"),
            ("h(int)", "h(int)"),
        ];
        let short = distinct(names.map(|(name, _)| name));
        assert_eq!(names.map(|(name, _)| (name, short[name].as_str())), names);
    }
}
