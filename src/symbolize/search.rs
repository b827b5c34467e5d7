//! Finds the files of a module by its build id.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::elf::ElfFile;
use super::{Module, SymbolizeError, libraries};
use crate::error::Result;
use crate::model::ids::BuildId;

pub struct Search {
    /// What the user named as the program's own.
    named: Vec<Arc<ElfFile>>,
    /// What the modules found so far link to, directly or not.
    linked: Vec<Arc<ElfFile>>,
    tried: BTreeSet<PathBuf>,
}

impl Search {
    pub fn new(binaries: &[PathBuf]) -> Result<Self> {
        let named = binaries.iter().map(|path| ElfFile::open(path).map(Arc::new));
        Ok(Self {
            named: named.collect::<Result<_>>()?,
            linked: Vec::new(),
            tried: BTreeSet::new(),
        })
    }

    pub fn find(&mut self, build_id: &BuildId) -> Result<Module> {
        let matches = |file: &&Arc<ElfFile>| file.build_id.as_ref() == Some(build_id);
        let mut files: Vec<_> = self.named.iter().filter(matches).cloned().collect();
        let is_named = !files.is_empty();
        files.extend(self.linked.iter().find(matches).cloned());
        files.iter().for_each(|file| self.add_libraries_of(file));
        Ok(Module::new(files, is_named))
    }

    fn add_libraries_of(&mut self, binary: &ElfFile) {
        for path in libraries::candidates(binary) {
            if self.tried.insert(path.canonicalize().unwrap_or_else(|_| path.clone()))
                && let Ok(library) = ElfFile::open(&path).map(Arc::new)
            {
                self.linked.push(Arc::clone(&library));
                self.add_libraries_of(&library);
            }
        }
    }

    /// Says why the main program was not found.
    pub fn explain_missing(&self, expected: &BuildId) -> SymbolizeError {
        const SHOWN: usize = 3;
        let describe = |file: &Arc<ElfFile>| match &file.build_id {
            Some(id) => format!("{} has build id {id}", file.path.display()),
            None => format!("{} has no build id", file.path.display()),
        };
        let mut found: Vec<String> = self.named.iter().take(SHOWN).map(describe).collect();
        if self.named.len() > SHOWN {
            found.push(format!("{} more files do not match either", self.named.len() - SHOWN));
        }
        match found.is_empty() {
            true => SymbolizeError::Missing(expected.clone()),
            false => {
                SymbolizeError::Wrong { expected: expected.clone(), found: found.join(", and ") }
            }
        }
    }
}
