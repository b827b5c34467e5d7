//! Finds a static function in a build that has other flags, or lies in another folder.
//!
//! Its symbol may have gained or lost a `.__uniq.` suffix, or have another. A counter profile also
//! puts the path of its file in front.

use rustc_hash::{FxHashMap, FxHashSet};

use super::renames::Renames;
use crate::model::ids::Guid;
use crate::model::sample::Names;
use crate::names::symbol::{UNIQUE_MARK, c_identifier, in_any_build, split_file};

/// What all names of a function have in common. Overloads share it too, and so do twins: static
/// functions of one name in different files.
pub fn key(name: &str) -> String {
    let (path, symbol) = split_file(name);
    let file = path.rsplit('/').next().unwrap_or_default();
    let symbol = in_any_build(symbol);
    format!("{file};{}", c_identifier(&symbol).unwrap_or(&symbol))
}

/// Whether two names with one [`key`] can be of one function, and are not overloads.
pub fn are_alike(old: &str, new: &str) -> bool {
    let [old, new] = [old, new].map(|name| split_file(name).1);
    // A C function is mangled only when it gets a unique name.
    let is_c = |plain: &str, unique: &str| !plain.starts_with("_Z") && unique.contains(UNIQUE_MARK);
    in_any_build(old) == in_any_build(new) || is_c(old, new) || is_c(new, old)
}

/// The hash of its file's path in a unique name.
fn file_hash(symbol: &str) -> Option<&str> {
    symbol.split_once(UNIQUE_MARK)?.1.split('.').next()
}

/// The new name of each old function that the new build has under another. Twins are told apart by
/// the other functions of their files, and left out if there are none.
pub fn find(old: &Names, new: &Names) -> Renames {
    let mut by_key = FxHashMap::<String, Vec<(Guid, &str)>>::default();
    // The old build has a profile of its own for a function that both have.
    for (function, name) in new.0.iter().filter(|(function, _)| !old.0.contains_key(function)) {
        by_key.entry(key(name)).or_default().push((*function, name));
    }
    let mut choices = Vec::new();
    for (function, name) in old.0.iter().filter(|(function, _)| !new.0.contains_key(function)) {
        let mut candidates = by_key.get(&key(name)).cloned().unwrap_or_default();
        candidates.retain(|(_, new)| are_alike(name, new));
        choices.push((*function, name.as_str(), candidates));
    }

    let mut same_files = FxHashSet::default();
    for (_, name, candidates) in &choices {
        if let [(_, only)] = candidates[..] {
            same_files.extend(file_hash(name).zip(file_hash(only)));
        }
    }
    let mut renames = Renames::new();
    for (function, name, mut candidates) in choices {
        if candidates.len() > 1 {
            let files = |new| file_hash(name).zip(file_hash(new));
            candidates.retain(|&(_, new)| files(new).is_some_and(|it| same_files.contains(&it)));
        }
        if let [(only, _)] = candidates[..] {
            renames.insert(function, only);
        }
    }
    renames
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The new name of each old one, or `-`.
    fn found(old: &str, new: &str) -> String {
        let names = |text: &str| {
            Names(text.split(' ').map(|name| (Guid::of_symbol(name), name.to_owned())).collect())
        };
        let (new, renames) = (names(new), find(&names(old), &names(new)));
        let renamed = |name| new.get(*renames.get(&Guid::of_symbol(name))?);
        Vec::from_iter(old.split(' ').map(|name| renamed(name).unwrap_or("-"))).join(" ")
    }

    #[test]
    fn a_suffix_comes_and_goes_in_c_and_among_overloads() {
        let (unique, plain) =
            ("_ZL1fi.__uniq.1 _ZL1fd.__uniq.1 _ZL1cv.__uniq.2", "_ZL1fi _ZL1fd c");
        assert_eq!(found(unique, plain), plain);
        assert_eq!(found(plain, unique), unique);
        assert_eq!(found("_ZL1fi.__uniq.1", "_ZL1fd"), "-");
    }

    #[test]
    fn twins_follow_the_other_functions_of_their_files() {
        let old = "f.__uniq.1 f.__uniq.2 g.__uniq.1";
        assert_eq!(found(old, "f.__uniq.3 f.__uniq.4 g.__uniq.4"), "f.__uniq.4 - g.__uniq.4");
    }
}
