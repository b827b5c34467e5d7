//! Function names in the form that LLVM hashes.

use std::borrow::Cow;

/// `-funique-internal-linkage-names` appends this to a static function, with a hash of its file's path.
pub const UNIQUE_MARK: &str = ".__uniq.";

/// What the compiler appends to the copies and parts of a function that it makes after it has
/// read a heap profile. Numbers may follow each. A number alone is not among them: the front end
/// makes names such as `__cxx_global_var_init.1`, and the optimizer's never reach the debug info.
const LATE_SUFFIXES: [&str; 13] = [
    // Link-time optimization, and control-flow integrity.
    "llvm",
    "cfi",
    // Coroutines.
    "resume",
    "destroy",
    "cleanup",
    "noalloc",
    // Clones.
    "memprof",
    "specialized",
    "internalized",
    // Outlined code, and basic-block sections.
    "part",
    "cold",
    "__part",
    "eh",
];

/// What gcc appends to the copies and parts of a function. Numbers may follow each.
const GCC_SUFFIXES: [&str; 6] = ["isra", "constprop", "part", "cold", "lto_priv", "localalias"];

/// The name that a function has when the compiler looks it up in a heap profile.
pub fn before_optimization(symbol: &str) -> &str {
    without_suffixes(canonical(symbol), &LATE_SUFFIXES)
}

/// The file and the symbol in the name that a counter profile has for a function. Only a static
/// function has a file. A `;` follows it, or a `:` in front-end and older profiles.
pub fn split_file(name: &str) -> (&str, &str) {
    // The name of an Objective-C method has colons of its own.
    let method = name.find("-[").or(name.find("+[")).filter(|_| name.ends_with(']'));
    let before_method = &name[..method.unwrap_or(name.len())];
    match before_method.rfind(';').or(before_method.rfind(':')) {
        Some(end) => (&name[..end], &name[end + 1..]),
        None => ("", name),
    }
}

/// The function that gcc made this copy or part of.
pub fn without_gcc_suffixes(symbol: &str) -> &str {
    without_suffixes(symbol, &GCC_SUFFIXES)
}

fn without_suffixes<'a>(symbol: &'a str, suffixes: &[&str]) -> &'a str {
    let mut name = symbol;
    let mut rest = name;
    while let Some((stem, suffix)) = rest.rsplit_once('.').filter(|(stem, _)| !stem.is_empty()) {
        if suffixes.contains(&suffix) {
            name = stem;
        } else if !suffix.bytes().all(|byte| byte.is_ascii_digit()) {
            break;
        }
        rest = stem;
    }
    name
}

/// Cuts the suffixes that LLVM's own tools cut. Sample profiles and YAML keep all the others.
pub fn canonical(symbol: &str) -> &str {
    let mut name = symbol;
    for marker in [".llvm.", ".part."] {
        if let Some((stem, tail)) = name.rsplit_once(marker)
            && !tail.contains('.')
            && !is_go_member(stem, tail)
        {
            name = stem;
        }
    }
    name
}

/// The symbol that the function has in any build: wherever its source lay, and whichever flags it had.
pub fn in_any_build(symbol: &str) -> Cow<'_, str> {
    let name = canonical(symbol);
    let Some((stem, rest)) = name.split_once(UNIQUE_MARK) else { return name.into() };
    let later_suffixes = rest.find('.').map_or("", |dot| &rest[dot..]);
    format!("{stem}{later_suffixes}").into()
}

/// The `f` of `f`, of a static `_ZL1fv` and of `_ZL1fv.__uniq.N`. To make a static C function's symbol
/// unique, clang first mangles it as if it were C++.
pub fn c_identifier(symbol: &str) -> Option<&str> {
    let stem = canonical(symbol);
    let stem = match stem.split_once(UNIQUE_MARK) {
        Some((stem, hash)) if !hash.contains('.') => stem,
        _ => stem,
    };
    if !stem.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        return None;
    }
    let Some(mangled) = stem.strip_prefix("_ZL") else {
        return (!stem.starts_with("_Z") && !stem.starts_with("_R")).then_some(stem);
    };
    let rest = mangled.trim_start_matches(|letter: char| letter.is_ascii_digit());
    rest.get(..mangled[..mangled.len() - rest.len()].parse().ok()?)
}

/// Compilers put a number after `.part.` and `.llvm.`. In Go's `main.part.Read`, `part` is a type.
fn is_go_member(stem: &str, tail: &str) -> bool {
    !stem.starts_with('_') && tail.starts_with(char::is_alphabetic)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_c_function_is_found_in_its_mangled_symbol() {
        for symbol in ["fill", "fill.llvm.1", "_ZL4fillv", "_ZL4fillP4node.__uniq.12.llvm.3"] {
            assert_eq!(c_identifier(symbol), Some("fill"));
        }
        for symbol in ["_Z4fillv", "_ZL9fill", "_ZL", "_ZL4fillv.__uniq.1.cold", "main.fill"] {
            assert_eq!(c_identifier(symbol), None);
        }
    }

    #[test]
    fn only_the_optimizers_suffixes_are_cut() {
        for suffix in [
            "",
            ".llvm.123",
            ".part.0",
            ".resume",
            ".destroy",
            ".cleanup",
            ".cold",
            ".cold.1",
            ".memprof.2",
            ".specialized.1.7",
            ".__part.3",
            ".resume.llvm.9.memprof.1.cold.2",
        ] {
            for name in ["_Z1fv", "_ZL1fv.__uniq.42", "__cxx_global_var_init.1", "f.omp_outlined"] {
                assert_eq!(before_optimization(&format!("{name}{suffix}")), name);
            }
        }
        for name in ["resume", ".cold", "f.cold.avx2", "_GLOBAL__sub_I_my.part.of.cpp"] {
            assert_eq!(before_optimization(name), name);
        }
    }
}
