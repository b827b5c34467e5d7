//! Function names as other profilers print them.
//!
//! heaptrack and valgrind demangle with GCC's library, whose style differs from ours in details.

use super::symbol;

const ANONYMOUS: &str = "(anonymous namespace)";
const RUST_HASH_DIGITS: usize = 16;

/// GCC's spelling, and ours.
const SPELLINGS: [(&str, &str); 5] = [
    // Twice, since the matches in `> > >` overlap.
    ("> >", ">>"),
    ("> >", ">>"),
    ("< <", "<<"),
    ("decltype(nullptr)", "std::nullptr_t"),
    ("decltype (", "decltype("),
];

/// The symbol behind a printed name if that can be told, or else the name as we would print it.
pub fn normalize(recorded: &str) -> String {
    let name = without_suffixes(recorded);
    if let Some(path) = without_rust_hash(name) {
        return legacy_rust_symbol(name).unwrap_or_else(|| path.to_owned());
    }
    if !name.contains([' ', '(']) || is_go(name) {
        return name.to_owned();
    }
    let mut name = if has_parameters(name) { without_result(name) } else { name }.to_owned();
    for (theirs, ours) in SPELLINGS {
        name = name.replace(theirs, ours);
    }
    respell_unnamed(&name)
}

/// Whether a profiler may have printed `recorded` for the function with this ELF symbol.
/// It does not demangle, so it is cheap, and may accept another function of the same short name.
pub fn agrees(symbol: &str, recorded: &str) -> bool {
    let symbol = symbol::without_gcc_suffixes(without_suffixes(symbol));
    let recorded = symbol::without_gcc_suffixes(without_suffixes(recorded));
    if symbol == recorded {
        return true;
    }
    if !is_mangled(symbol) {
        return without_alias_marks(symbol) == without_alias_marks(recorded);
    }
    if let Some(path) = without_rust_hash(recorded) {
        let hash = &recorded[path.len() + "::".len()..];
        return symbol.contains(hash);
    }
    if is_mangled(recorded) {
        // The variants of a constructor or destructor are often one function.
        let differences = symbol.bytes().zip(recorded.bytes()).filter(|(a, b)| a != b);
        let digits: Vec<bool> = differences.map(|(a, _)| a.is_ascii_digit()).collect();
        return symbol.len() == recorded.len() && digits == [true];
    }
    let Some(identifier) = last_identifier(recorded) else { return recorded.contains("operator") };
    if symbol.starts_with("_R") || symbol.contains("17h") {
        return symbol.contains(identifier);
    }
    let is_abbreviated = recorded.contains("std::") && has_abbreviation(identifier);
    is_abbreviated || symbol.contains(&format!("{}{identifier}", identifier.len()))
}

/// The language of a name that is no mangled symbol. `None` for C's, and where it cannot be told.
pub fn language(name: &str) -> Option<&'static str> {
    if is_mangled(name) {
        None
    } else if is_go(name) {
        Some("go")
    } else if has_parameters(name) {
        Some("c++")
    } else {
        // valgrind prints an inlined C++ function without its scope, but with template arguments.
        mask_brackets(name).contains("::").then_some("rust")
    }
}

pub fn is_mangled(name: &str) -> bool {
    name.starts_with("_Z") || name.starts_with("_R")
}

/// Whether mangling abbreviates it to two letters, as it does `std` and some of its classes.
fn has_abbreviation(identifier: &str) -> bool {
    let short = identifier.trim_start_matches("basic_");
    ["std", "allocator", "string", "istream", "ostream", "iostream"].contains(&short)
}

/// Cuts the prefixes and versions by which the aliases of one glibc function differ.
fn without_alias_marks(name: &str) -> &str {
    let mut core = name.trim_end_matches("64");
    if !name.starts_with('_') {
        return core;
    }
    for prefix in ["GI_", "libc_", "IO_", "new_"] {
        core = core.trim_start_matches('_');
        core = core.strip_prefix(prefix).unwrap_or(core);
    }
    let is_version = |letter: char| letter == '_' || letter.is_ascii_digit();
    match core.trim_end_matches(is_version) {
        stem if core[stem.len()..].starts_with('_') => stem,
        _ => core.trim_end_matches("_impl"),
    }
}

/// Without a symbol's version, and the marks of the copies that compilers make.
fn without_suffixes(recorded: &str) -> &str {
    let name = recorded.split_once(" [clone .").map_or(recorded, |(name, _)| name);
    let name = match name.split_once('@') {
        Some((name, version)) if is_symbol_version(version) => name,
        _ => name,
    };
    // Go's function `cold` would look like the cold part of C's `main`.
    if name == "main.cold" || name.contains('/') {
        return name;
    }
    symbol::without_gcc_suffixes(symbol::canonical(name))
}

fn is_symbol_version(text: &str) -> bool {
    let is_allowed = |byte: u8| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'.' | b'@');
    text.bytes().all(is_allowed)
}

/// Go joins a package and a name with a dot. In other languages, a dot only begins a compiler's
/// suffix.
fn is_go(name: &str) -> bool {
    let name = symbol::without_gcc_suffixes(symbol::before_optimization(name));
    let after_package = name.find(['.', ':', '<', '(', ' ']).map_or("", |end| &name[end..]);
    let Some(member) = after_package.strip_prefix('.') else { return false };
    member.starts_with(|first: char| first == '(' || first.is_alphabetic())
        && !member.starts_with("omp_outlined")
}

fn without_rust_hash(name: &str) -> Option<&str> {
    let (path, hash) = name.rsplit_once("::h")?;
    let is_hash = hash.len() == RUST_HASH_DIGITS && hash.bytes().all(|b| b.is_ascii_hexdigit());
    is_hash.then_some(path)
}

/// A C++ demangler takes a symbol of Rust's older scheme for a variable, and only joins its parts.
fn legacy_rust_symbol(name: &str) -> Option<String> {
    let mut symbol = "_ZN".to_owned();
    for part in name.split("::") {
        if part.is_empty() || !part.chars().all(|c| is_word(c) || c == '$' || c == '.') {
            return None;
        }
        symbol.push_str(&part.len().to_string());
        symbol.push_str(part);
    }
    Some(symbol + "E")
}

fn is_word(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

/// Whether the name ends in a parameter list. Of the supported languages, only C++ prints one.
fn has_parameters(name: &str) -> bool {
    name.rsplit_once(')').is_some_and(|(_, rest)| rest.split_whitespace().all(is_qualifier))
}

fn is_qualifier(word: &str) -> bool {
    ["const", "volatile", "restrict", "&", "&&"].contains(&word)
}

/// The name of a function template, without the type of its result.
fn without_result(name: &str) -> &str {
    if [" thunk to ", " function for ", " clone for "].iter().any(|words| name.contains(words)) {
        return name;
    }
    let masked = mask_brackets(name);
    let starts_name = |at: &usize| {
        let rest = &name[*at..];
        let word = rest.split(|letter| !is_word(letter)).next().unwrap_or_default();
        rest.starts_with(ANONYMOUS) || !(word.is_empty() || is_qualifier(word))
    };
    let mut starts = masked.rmatch_indices(' ').map(|(space, _)| space + 1);
    &name[starts.find(starts_name).unwrap_or(0)..]
}

/// The last word outside all brackets that a symbol would spell out.
fn last_identifier(name: &str) -> Option<&str> {
    let name = if has_parameters(name) { without_result(name) } else { name };
    let masked = mask_brackets(name);
    let mut words = masked.rsplit(|letter| !is_word(letter));
    let word = words.find(|word| !word.is_empty() && !is_qualifier(word))?;
    let start = masked.rfind(word)?;
    name.get(start..start + word.len())
}

/// The name with `#` for each byte that is in brackets or names an operator.
fn mask_brackets(name: &str) -> String {
    let mut masked = String::with_capacity(name.len());
    let mut brackets = 0_usize;
    let mut angles = 0_usize;
    while let Some(&byte) = name.as_bytes().get(masked.len()) {
        let operator = operator_length(name, masked.len());
        if brackets == 0 && operator > 0 {
            masked.push_str(&"#".repeat(operator));
            continue;
        }
        match byte {
            b'(' | b'[' | b'{' => brackets += 1,
            b')' | b']' | b'}' => brackets = brackets.saturating_sub(1),
            // Within other brackets, these may be comparisons.
            b'<' if brackets == 0 => angles += 1,
            b'>' if brackets == 0 && !name.as_bytes()[..masked.len()].ends_with(b"-") => {
                angles = angles.saturating_sub(1);
            }
            _ => {}
        }
        let is_hidden = brackets + angles > 0 || !byte.is_ascii();
        masked.push(if is_hidden { '#' } else { char::from(byte) });
    }
    masked
}

/// The length of the operator's name that starts at this byte, or 0.
fn operator_length(name: &str, start: usize) -> usize {
    let Some(rest) = name.get(start..).and_then(|rest| rest.strip_prefix("operator")) else {
        return 0;
    };
    if name[..start].ends_with(is_word) || rest.starts_with(is_word) {
        return 0;
    }
    // `new`, a conversion's type or a literal's suffix reaches up to the parameters.
    let end = if rest.starts_with([' ', '"']) {
        rest.find('(')
    } else {
        rest.find(|sign| !"<>=-".contains(sign))
    };
    let length = end.unwrap_or(rest.len());
    // Template arguments follow `operator<` after a space, and other signs at once.
    let signs = &rest[..length];
    let opens_arguments = signs.ends_with('<') && !rest[length..].starts_with([' ', '(']);
    "operator".len() + length - usize::from(opens_arguments)
}

/// Turns `{lambda(int)#2}` into `'lambda0'(int)`, and `{unnamed type#1}` into `'unnamed'`.
fn respell_unnamed(name: &str) -> String {
    let mut text = String::with_capacity(name.len());
    let mut openings = Vec::new();
    for letter in name.chars() {
        if letter == '{' {
            openings.push(text.len());
        }
        text.push(letter);
        if letter == '}'
            && let Some(start) = openings.pop()
            && let Some(ours) = unnamed_type(&text[start + 1..text.len() - 1])
        {
            text.replace_range(start.., &ours);
        }
    }
    text
}

fn unnamed_type(inside_braces: &str) -> Option<String> {
    let (kind, ordinal) = inside_braces.rsplit_once('#')?;
    let number = ordinal.parse::<u32>().ok()?.checked_sub(2);
    let number = number.map(|number| number.to_string()).unwrap_or_default();
    if kind == "unnamed type" {
        return Some(format!("'unnamed{number}'"));
    }
    // GCC numbers the parameters of a generic lambda, as in `auto:1`.
    let mut parts = kind.strip_prefix("lambda")?.split("auto:");
    let mut text = format!("'lambda{number}'{}", parts.next()?);
    for part in parts {
        text.push_str("auto");
        text.push_str(part.trim_start_matches(|letter: char| letter.is_ascii_digit()));
    }
    Some(text)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::names::demangle::demangle;

    /// Symbols, each with what `c++filt --no-verbose` prints.
    const CPP: [(&str, &str); 14] = [
        ("_ZN2ns4peakIiEEiT_.isra.0", "int ns::peak<int>(int) [clone .isra.0]"),
        ("_Znwm", "operator new(unsigned long)"),
        ("_ZN1AD2Ev", "A::~A()"),
        ("_ZNSaIcEC1Ev", "std::allocator<char>::allocator()"),
        ("_ZNK1AcvPKcEv", "A::operator char const*() const"),
        ("_ZltIiEb1AT_", "bool operator< <int>(A, int)"),
        ("_ZN1AclIiEEPKcT_", "char const* A::operator()<int>(int)"),
        ("_ZN1AeqIiEEbT_", "bool A::operator==<int>(int)"),
        ("_ZN12_GLOBAL__N_11fIiEEvv", "void (anonymous namespace)::f<int>()"),
        ("_Z1f1AIS_IS_IiEEEDn", "f(A<A<A<int> > >, decltype(nullptr))"),
        ("_ZZNK1A1fEvENKUliE0_clEi", "A::f() const::{lambda(int)#2}::operator()(int) const"),
        ("_ZSt4makeIZ1fvE1LEPT_v", "f()::L* std::make<f()::L>()"),
        ("_ZNR1A4nameB5cxx11Ev", "A::name[abi:cxx11]() &"),
        ("_ZThn8_N1A1fEv", "non-virtual thunk to A::f()"),
    ];

    #[test]
    fn cpp_names_come_out_as_from_their_symbols() {
        for (symbol, printed) in CPP {
            assert_eq!(normalize(printed), demangle(&normalize(symbol)).0);
        }
    }

    #[test]
    fn symbols_lose_only_versions_and_the_marks_of_copies() {
        for suffix in ["", ".isra.0", ".part.0.cold", ".constprop.1.isra.0", "@@GLIBC_2.2.5"] {
            for symbol in ["_Z1fv", "load", "_RNvCs15kBYyAo9fc_3app4load"] {
                assert_eq!(normalize(&format!("{symbol}{suffix}")), symbol);
            }
        }
    }

    #[test]
    fn rust_symbols_are_restored_from_their_cpp_form() {
        let printed = "_$LT$app..A$u20$as$u20$app..B$GT$::f::h0123456789abcdef";
        let symbol = "_ZN33_$LT$app..A$u20$as$u20$app..B$GT$1f17h0123456789abcdefE";
        assert_eq!(normalize(printed), symbol);
        assert!(agrees(symbol, printed));
        assert!(!agrees(&symbol.replace("0123", "3210"), printed));
        assert_eq!(normalize("app::f::{{closure}}::h0123456789abcdef"), "app::f::{{closure}}");
    }

    #[test]
    fn rust_and_go_names_stay_whole() {
        for name in [
            "<alloc::vec::Vec<T> as core::clone::Clone>::clone",
            "core::ptr::drop_in_place::<fn(u8) -> (u8, u8)>",
            "app::main::{closure#0}",
            "main.cold",
            "main.part.Read",
            "main.(*T).part.func1",
            "example.com/x.cold",
            "main.Map[go.shape.struct { A int }]",
        ] {
            assert_eq!(normalize(name), name);
            assert_eq!(symbol::canonical(name), name);
        }
    }

    #[test]
    fn a_name_agrees_with_its_symbol() {
        let others = [
            ("strdup", "__GI___strdup"),
            ("__libc_start_main", "__libc_start_main_impl"),
            ("fopen64", "_IO_new_fopen"),
            ("pthread_create", "__pthread_create_2_1"),
            ("main.cold", "main"),
            ("_ZL4loadi.part.0", "load"),
            ("_ZN1AC1Ev", "_ZN1AC2Ev"),
            ("_RNvCs15kBYyAo9fc_3app4load", "app::load"),
            (
                "_ZN3app4load28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE",
                "app::load::{{closure}}",
            ),
        ];
        for (symbol, printed) in CPP.into_iter().chain(others) {
            assert!(agrees(symbol, printed), "{printed}");
        }
        for (symbol, printed) in [
            ("__libc_start_main", "main"),
            ("f1", "f2"),
            ("_Z6domainv", "main"),
            ("_ZN1A1fEv", "A::g(f)"),
            ("malloc", "operator new(unsigned long)"),
        ] {
            assert!(!agrees(symbol, printed), "{printed}");
        }
    }

    #[test]
    fn damaged_names_do_not_panic() {
        let pieces =
            ["operator", "<", ">", "(", ")", "{", "}", "lambda", "#1", " ", "é", "::", "_"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let name: String = (0..8).map(|_| pieces[random.usize(..pieces.len())]).collect();
            assert!(!normalize(&name).is_empty());
            assert!(agrees(&name, &name) && !agrees("f", &name));
            agrees("_Z1fv", &name);
        }
    }
}
