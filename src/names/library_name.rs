//! Tells by its name whether a mapped file is a shared library, or no binary at all.

/// Whether the name ends in `.so`, or has a version after that. `my.solver` is a program.
pub fn is_library(file_name: &str) -> bool {
    let is_versioned = |rest: &str| rest.starts_with(|first: char| first.is_ascii_digit());
    file_name.ends_with(".so") || file_name.split(".so.").skip(1).any(is_versioned)
}

/// Whether the kernel, or a library for huge pages, made up the path for plain memory.
pub fn is_made_up_for_memory(path: &str) -> bool {
    const PREFIXES: [&str; 4] = ["/anon_hugepage", "/dev/zero", "/dev/hugepages/", "/SYSV"];
    path.contains("/libhugetlbfs.tmp") || PREFIXES.iter().any(|prefix| path.starts_with(prefix))
}

#[cfg(test)]
mod tests {
    use super::is_library;

    #[test]
    fn only_a_suffix_or_a_version_makes_a_library() {
        for name in ["libm.so", "libm-2.15.so", "libc.so.6", "libssl.so.1.0.2k", "a.solver.so"] {
            assert!(is_library(name), "{name}");
        }
        for name in ["my.solver", "app.socket.1", "is.so.fast", "so", "app"] {
            assert!(!is_library(name), "{name}");
        }
    }
}
