//! Function names in the form that people read.
//!
//! C++ is demangled here, in the style of `llvm-cxxfilt`. The crates for it drop parameters,
//! so that overloads look alike, and fail on the constraints of C++20.

mod expressions;
mod literals;
mod names;
mod operators;
mod parser;
mod print;
mod templates;
mod tree;
mod types;

use super::symbol::UNIQUE_MARK;

/// Longer symbols stay as they are, which bounds the memory of a tree.
const MAX_SYMBOL_LENGTH: usize = 1 << 18;

/// The readable name of a symbol, or the symbol itself if it is not mangled; and the
/// language whose mangling it has.
///
/// Return types are left out so that a name starts with its namespace, which is what
/// wrapper patterns test. Rust hashes are left out because they change with each build.
pub fn demangle(symbol: &str) -> (String, Option<&'static str>) {
    (demangle_rust(symbol).map(|name| (name, Some("rust"))))
        .or_else(|| demangle_cpp(symbol).map(|name| (name, Some("c++"))))
        .unwrap_or_else(|| (symbol.to_owned(), None))
}

fn demangle_rust(symbol: &str) -> Option<String> {
    // Without the underscore, a C function named `RNvC1a1b` would pass for Rust.
    if !symbol.starts_with("_R") && !symbol.starts_with("_ZN") {
        return None;
    }
    let name = rustc_demangle::try_demangle(symbol).ok()?;
    let without_hash = format!("{name:#}");
    // Only its hash tells a symbol of Rust's older scheme from a C++ variable.
    let is_rust =
        symbol.starts_with("_R") || (symbol.contains("17h") && without_hash != name.to_string());
    is_rust.then_some(without_hash)
}

fn demangle_cpp(symbol: &str) -> Option<String> {
    if symbol.len() > MAX_SYMBOL_LENGTH {
        return None;
    }
    let mangled = symbol.split_once(UNIQUE_MARK).map_or(symbol, |(stem, _)| stem);
    let (tree, root) = parser::parse(mangled)?;
    print::print(&tree, root)
}

#[cfg(test)]
mod tests {
    fn demangle(symbol: &str) -> String {
        super::demangle(symbol).0
    }

    #[test]
    fn names_start_with_their_namespace() {
        assert_eq!(demangle("_ZN2ns4leafEi"), "ns::leaf(int)");
        assert_eq!(demangle("_Z4makeIiEPT_v"), "make<int>()");
        assert_eq!(demangle("_ZL4leafi.__uniq.123"), "leaf(int)");
        assert_eq!(demangle("_Z1fIiEPFvvEv"), "f<int>()");
        assert_eq!(
            demangle("_ZZN2ns1fIiEEivENKUlvE_clEv"),
            "ns::f<int>()::'lambda'()::operator()() const"
        );
    }

    /// The names are those of `llvm-cxxfilt` 22, less the return type.
    #[test]
    fn overloads_packs_and_constraints_are_whole() {
        assert_eq!(demangle("_ZN3BoxC2IcEEiT_"), "Box::Box<char>(int, char)");
        assert_eq!(demangle("_ZN3BoxC2IcEElT_"), "Box::Box<char>(long, char)");
        assert_eq!(demangle("_Z4packIJEEviDpOT_"), "pack<>(int)");
        assert_eq!(demangle("_Z4packIJRicEEviDpOT_"), "pack<int&, char>(int, int&, char&&)");
        assert_eq!(demangle("_Z11constrainedITk5SmalliEvT_"), "constrained<int>(int)");
    }

    #[test]
    fn c_names_stay_as_they_are() {
        for name in ["f", "i", "main", "Ss", "RNvC1a1b", "_Z"] {
            assert_eq!(demangle(name), name);
        }
    }

    #[test]
    fn rust_names_lose_their_hash() {
        assert_eq!(demangle("_ZN3app4load17h0123456789abcdefE"), "app::load");
        assert_eq!(demangle("_RNvCs15kBYyAo9fc_3app4load"), "app::load");
    }

    #[test]
    fn a_cpp_variable_is_not_rust() {
        let expected = ("(anonymous namespace)::x".to_owned(), Some("c++"));
        assert_eq!(super::demangle("_ZN12_GLOBAL__N_11xE"), expected);
    }

    #[test]
    fn symbols_past_the_limits_stay_as_they_are() {
        let nested = [
            ("1f", "P"),
            ("1f", "U1a"),
            ("1f", "1aI"),
            ("1f", "SaI"),
            ("1f", "PF"),
            ("", "Z"),
            ("", "Th0_"),
            ("1fI", "J"),
            ("1fI", "Tt"),
            ("1fI", "L_Z1fI"),
            ("1fIX", "ng"),
            ("1fIX", "cl"),
            ("1fIXil", "di1a"),
            ("1f", "NUl"),
            ("N1a", "CI1N1a"),
        ];
        let mut symbols: Vec<String> = nested
            .iter()
            .map(|(start, level)| format!("_Z{start}{}i", level.repeat(20_000)))
            .collect();
        symbols.push(format!("_ZN{}Ev", "1a".repeat(20_000)));
        // Each type holds the one before it twice.
        let doubling = ('0'..='9').chain('A'..='Z').map(|last| format!("S_IS{last}_S{last}_E"));
        symbols.push(format!("_Z1f1aIiE{}", doubling.collect::<String>()));
        // The template's argument is its own parameter.
        symbols.extend(["_ZN1AcvT_IS0_EEv".to_owned(), "_ZN1AcvPT_IS1_EEv".to_owned()]);
        for symbol in symbols {
            assert!(demangle(&symbol) == symbol, "{symbol:.40}");
        }
    }

    #[test]
    fn damaged_symbols_do_not_panic() {
        let whole = "_ZZN2ns1fIJLi1ELd4000000000000000EEXtlA2_cLc97EEEEEDTflplfp_EDpOT_ENKUlTyT_E_clISsEEDaS2_";
        assert_ne!(demangle(whole), whole);
        let letters: Vec<char> = whole.chars().chain(['é', '.']).collect();
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let mut symbol: Vec<char> = whole.chars().collect();
            for _ in 0..random.usize(1..4) {
                symbol[random.usize(2..whole.len())] = letters[random.usize(..letters.len())];
            }
            assert!(!demangle(&String::from_iter(symbol)).is_empty());
        }
    }
}
