//! The build that a profile is moved to: binaries, or LLVM IR text.

use std::io::Read;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use walkdir::WalkDir;

use crate::base::guard::Guard;
use crate::error::{Error, ErrorKind, Result};
use crate::format::llvm_ir::{self, BITCODE_MAGICS, Call};
use crate::format::text::StreamError;
use crate::model::code::calls::{self, CallLists};
use crate::symbolize::Symbolizer;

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
        let (mut texts, mut binaries) = (Vec::new(), Vec::new());
        for path in paths {
            let files = WalkDir::new(path)
                .sort_by(|a, b| a.file_name().cmp(b.file_name()))
                .into_iter()
                .flatten();
            let found: Vec<PathBuf> = files
                .map(|file| file.into_path())
                .filter(|file| file.extension().is_some_and(|end| end == "ll"))
                .collect();
            match path.is_dir() {
                true if found.is_empty() => binaries.push(path.clone()),
                true => texts.extend(found),
                false if head(path)? == b"\x7fELF" => binaries.push(path.clone()),
                false => texts.push(path.clone()),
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
        if let Some(first) =
            texts.first().filter(|_| modules.iter().all(|module| module.functions.is_empty()))
        {
            let problem =
                format!("{} is neither a binary nor LLVM IR with debug info", first.display());
            return Err(refusal(
                problem,
                "compile with -gmlt -fdebug-info-for-profiling, and for IR with -S -emit-llvm",
            ));
        }
        for module in modules {
            for (function, line) in module.functions {
                target.calls.0.entry(function).or_default().line = Some(line);
            }
            for call in module.calls.into_iter().filter(|call| {
                !call.symbol.as_ref().is_some_and(|symbol| symbol.starts_with("llvm."))
            }) {
                target.calls.add_call(
                    call.symbol.as_deref().map_or(Some(calls::INDIRECT), calls::callee),
                    call.chain.iter().copied(),
                );
                target.ir_calls.push(call);
            }
        }
        Ok(target)
    }
}

fn head(path: &Path) -> Result<Vec<u8>> {
    let mut head = Vec::new();
    Guard::open(path)
        .and_then(|file| file.take(4).read_to_end(&mut head))
        .map_err(|error| Error::read(path, error))?;
    Ok(head)
}

fn read_ir(path: &Path) -> Result<llvm_ir::IrModule> {
    if BITCODE_MAGICS.contains(&&head(path)?[..]) {
        return Err(refusal(
            format!("{} is bitcode", path.display()),
            format!("turn it into text with: llvm-dis {}", path.display()),
        ));
    }
    llvm_ir::read(Guard::open(path).map_err(|error| Error::read(path, error))?).map_err(|error| {
        match error {
            StreamError::Io(error) => Error::read(path, error),
            StreamError::Format(error) => {
                refusal(format!("cannot read {} as LLVM IR: {error}", path.display()), error.hint())
            }
        }
    })
}
