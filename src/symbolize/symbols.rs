//! Names from ELF symbol tables, for addresses that debug info does not cover.

use std::sync::Arc;

use object::{Object, ObjectSymbol, SymbolKind};

use super::elf::{ElfFile, ParsedElf};
use crate::names::symbol::without_gcc_suffixes;

/// The runtime exports `malloc` and the like under these prefixes as well.
const INTERCEPTOR_PREFIXES: [&str; 3] =
    ["__interceptor_trampoline_", "___interceptor_", "__interceptor_"];

#[derive(Debug)]
pub struct FunctionSymbol {
    pub start: u64,
    pub size: u64,
    pub name: Box<str>,
    /// Whether this is the runtime's replacement for a C library function.
    is_interceptor: bool,
}

impl FunctionSymbol {
    /// The function that this is, or that gcc made it a copy or part of.
    pub fn function(&self) -> &str {
        without_gcc_suffixes(&self.name)
    }

    /// Whether it belongs to the MemProf runtime, which is linked into the program.
    pub fn is_runtime(&self) -> bool {
        self.is_interceptor
            || ["__memprof", "__sanitizer", "memprof_thread_start", "InitializeCommonInterceptors"]
                .iter()
                .any(|mark| self.name.contains(mark))
    }
}

#[derive(Debug, Default)]
pub struct SymbolTable {
    /// In ascending order, one per start address.
    symbols: Vec<FunctionSymbol>,
    /// Whether it has the constructor that `-fmemory-profile` adds to each file it compiles.
    pub is_instrumented: bool,
}

impl SymbolTable {
    /// The functions of a binary and of its separate debug file.
    pub fn of(files: &[Arc<ElfFile>]) -> Self {
        let mut table = Self::default();
        // Each file was parsed once already, when it was opened.
        for parsed in files.iter().filter_map(|file| file.parse().ok()) {
            table.add(&parsed);
        }
        table.keep_one_per_address();
        table
    }

    fn add(&mut self, file: &ParsedElf<'_>) {
        let all = file.symbols().chain(file.dynamic_symbols());
        let functions = all.filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() > 0);
        for symbol in functions {
            let Ok(name) = symbol.name() else { continue };
            self.is_instrumented |= name.starts_with("memprof.module_ctor");
            let name = name.split_once('@').map_or(name, |(name, _version)| name);
            let intercepted =
                INTERCEPTOR_PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix));
            self.symbols.push(FunctionSymbol {
                start: symbol.address(),
                size: symbol.size(),
                name: intercepted.unwrap_or(name).into(),
                is_interceptor: intercepted.is_some(),
            });
        }
    }

    fn keep_one_per_address(&mut self) {
        // Of aliases the shortest is the one people know: `strdup`, not `__GI___strdup`.
        self.symbols.sort_unstable_by(|a, b| {
            (a.start, a.name.len(), &a.name).cmp(&(b.start, b.name.len(), &b.name))
        });
        self.symbols.dedup_by(|alias, kept| {
            let is_alias = alias.start == kept.start;
            kept.is_interceptor |= is_alias && alias.is_interceptor;
            is_alias
        });
    }

    pub fn all(&self) -> &[FunctionSymbol] {
        &self.symbols
    }

    pub fn at(&self, address: u64) -> Option<&FunctionSymbol> {
        let after = self.symbols.partition_point(|symbol| symbol.start <= address);
        let symbol = self.symbols[..after].last()?;
        (address - symbol.start < symbol.size).then_some(symbol)
    }
}
