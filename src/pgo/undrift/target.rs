//! The build that a profile is moved to: binaries, or LLVM IR text.

use std::io::Read;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use walkdir::WalkDir;

use crate::base::guard::Guard;
use crate::error::{Error, ErrorKind, Result};
use crate::format::llvm_ir::{self, BITCODE_MAGICS, Call, IrModule};
use crate::format::text::StreamError;
use crate::model::code::calls::{self, CallLists};
use crate::symbolize::Symbolizer;

pub(super) const ELF_MAGIC: &[u8] = b"\x7fELF";
/// Intrinsics look like calls in IR, but leave no frame in a stack.
const INTRINSIC_PREFIX: &str = "llvm.";

pub struct Target {
    pub binaries: Symbolizer,
    pub calls: CallLists,
    /// Empty unless the target is binaries.
    pub build_ids: Vec<String>,
    /// Empty unless the target is IR.
    pub ir_calls: Vec<Call>,
}

pub fn refusal(problem: impl Into<String>, hint: impl Into<String>) -> Error {
    Error::refused(ErrorKind::Binary, problem, hint)
}

impl Target {
    /// A folder stands for its `.ll` files, or if it has none, for its binaries.
    pub fn load(paths: &[PathBuf], debug_dirs: &[PathBuf]) -> Result<Self> {
        let mut texts = Vec::new();
        let mut binaries = Vec::new();
        for path in paths {
            if path.is_dir() {
                let found = ir_files_in(path);
                if found.is_empty() {
                    binaries.push(path.clone());
                }
                texts.extend(found);
            } else if magic(path)? == ELF_MAGIC {
                binaries.push(path.clone());
            } else {
                texts.push(path.clone());
            }
        }

        let mut binaries = Symbolizer::new(&binaries, debug_dirs)?;
        let (calls, build_ids) = binaries.all_calls()?;
        let mut target = Self {
            binaries,
            calls,
            build_ids: build_ids.iter().map(ToString::to_string).collect(),
            ir_calls: Vec::new(),
        };
        let modules = texts.par_iter().map(|path| read_ir(path)).collect::<Result<Vec<_>>>()?;
        if let Some(first) = texts.first()
            && modules.iter().all(|module| module.functions.is_empty())
        {
            return Err(refusal(
                format!("{} is neither a binary nor LLVM IR with debug info", first.display()),
                "compile with -gmlt -fdebug-info-for-profiling, and for IR with -S -emit-llvm",
            ));
        }
        for module in modules {
            target.add_ir(module);
        }
        Ok(target)
    }

    fn add_ir(&mut self, module: IrModule) {
        for (function, line) in module.functions {
            self.calls.0.entry(function).or_default().line = Some(line);
        }
        for call in module.calls {
            let callee = match call.symbol.as_deref() {
                Some(symbol) if symbol.starts_with(INTRINSIC_PREFIX) => continue,
                Some(symbol) => calls::callee(symbol),
                None => Some(calls::INDIRECT),
            };
            self.calls.add_call(callee, call.chain.iter().copied());
            self.ir_calls.push(call);
        }
    }
}

/// Whether none of the paths is LLVM IR, or any other file that is no binary.
pub fn are_binaries(paths: &[PathBuf]) -> Result<bool> {
    for path in paths.iter().filter(|path| !path.is_dir()) {
        if magic(path)? != ELF_MAGIC {
            return Ok(false);
        }
    }
    Ok(true)
}

fn ir_files_in(folder: &Path) -> Vec<PathBuf> {
    let walk = WalkDir::new(folder).sort_by(|a, b| a.file_name().cmp(b.file_name()));
    let paths = walk.into_iter().flatten().map(|entry| entry.into_path());
    paths.filter(|path| path.extension().is_some_and(|end| end == "ll")).collect()
}

/// The first bytes of a file, which tell ELF and bitcode from text.
pub(super) fn magic(path: &Path) -> Result<Vec<u8>> {
    let mut magic = Vec::new();
    Guard::open(path)
        .and_then(|file| file.take(ELF_MAGIC.len() as u64).read_to_end(&mut magic))
        .map_err(|error| Error::read(path, error))?;
    Ok(magic)
}

fn read_ir(path: &Path) -> Result<IrModule> {
    if BITCODE_MAGICS.contains(&magic(path)?.as_slice()) {
        return Err(refusal(
            format!("{} is bitcode", path.display()),
            format!("turn it into text with: llvm-dis {}", path.display()),
        ));
    }
    let file = Guard::open(path).map_err(|error| Error::read(path, error))?;
    llvm_ir::read(file).map_err(|error| match error {
        StreamError::Io(error) => Error::read(path, error),
        StreamError::Format(error) => {
            refusal(format!("cannot read {} as LLVM IR: {error}", path.display()), error.hint())
        }
    })
}
