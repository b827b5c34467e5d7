//! `memprof-db shim`: the C++ that hands clang's hints to an allocator.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::messages::{Failure, say};
use super::text_file;
use crate::Output;

const COMMON: &str = include_str!("common.cpp");
/// What the header of every shim says.
const MARK: &str = "Written by `memprof-db shim`";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The allocator that the program links with
    #[arg(long, value_enum)]
    allocator: Allocator,

    /// The file to write; - is standard output
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Allocator {
    Jemalloc,
    Mimalloc,
}

impl Args {
    pub fn run(self) -> Result<(), Failure> {
        let (name, backend) = match self.allocator {
            Allocator::Jemalloc => ("jemalloc", include_str!("jemalloc.cpp")),
            Allocator::Mimalloc => ("mimalloc", include_str!("mimalloc.cpp")),
        };
        let source = COMMON.replace("@ALLOCATOR@", name).replace("@BACKEND@", backend);
        if self.output == Path::new("-") {
            return Ok(std::io::stdout().write_all(source.as_bytes())?);
        }
        check_is_replaceable(&self.output)?;
        Output::File(&self.output).write_bytes(source.as_bytes())?;
        say(format_args!(
            "Wrote {}; compile it into the program, and link with -l{name}",
            self.output.display()
        ));
        Ok(())
    }
}

/// The shim lies among the user's sources, where a slip of `-o` would destroy one.
fn check_is_replaceable(path: &Path) -> Result<(), Failure> {
    let existing = if path.is_file() { text_file::read_bytes(path)? } else { Vec::new() };
    if existing.is_empty() || String::from_utf8_lossy(&existing).contains(MARK) {
        return Ok(());
    }
    Err(Failure::new(
        format!("{} exists, and is no shim", path.display()),
        "name another file with -o; this one was left as it is",
    ))
}
