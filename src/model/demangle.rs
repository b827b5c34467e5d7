//! Function names in the form that people read.

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};

/// Template-heavy C++ nests deeper than the demangler's default allows.
const DEMANGLER_DEPTH: u32 = 256;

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
    let is_mangled = symbol.starts_with("_R") || symbol.starts_with("_ZN");
    let name = rustc_demangle::try_demangle(symbol).ok()?;
    is_mangled.then(|| format!("{name:#}"))
}

fn demangle_cpp(symbol: &str) -> Option<String> {
    // The demangler also takes bare type codes, and would turn a C function `f` into `float`.
    if !symbol.starts_with("_Z") {
        return None;
    }
    // `-funique-internal-linkage-names` appends a hash that the demangler does not know.
    let mangled = symbol.split_once(".__uniq.").map_or(symbol, |(stem, _)| stem);
    let parsing = ParseOptions::default().recursion_limit(DEMANGLER_DEPTH);
    let printing = DemangleOptions::new().no_return_type().recursion_limit(DEMANGLER_DEPTH);
    Symbol::new_with_options(mangled, &parsing).ok()?.demangle_with_options(&printing).ok()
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
}
