//! `memprof-db shim`

use std::io::Write;
use std::path::{Path, PathBuf};

use crate::Output;
use crate::cli::messages::{Failure, say};
use crate::cli::text_file;
use crate::toolchain::shim::{self, HintAllocator};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The allocator that the program links with
    #[arg(long, value_enum)]
    allocator: HintAllocator,

    /// The file to write; - is standard output
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
}

impl Args {
    pub fn run(self) -> Result<(), Failure> {
        let source = shim::source(self.allocator);
        if self.output == Path::new("-") {
            return Ok(std::io::stdout().write_all(source.as_bytes())?);
        }
        check_is_replaceable(&self.output)?;
        Output::File(&self.output).write_bytes(source.as_bytes())?;
        say(format_args!(
            "Wrote {}; compile it into the program, and link with -l{}",
            self.output.display(),
            self.allocator.name()
        ));
        Ok(())
    }
}

/// The shim lies among the user's sources, where a slip of `-o` would destroy one.
fn check_is_replaceable(path: &Path) -> Result<(), Failure> {
    let existing = if path.is_file() { text_file::read_bytes(path)? } else { Vec::new() };
    if existing.is_empty() || shim::is_shim(&existing) {
        return Ok(());
    }
    Err(Failure::new(
        format!("{} exists, and is no shim", path.display()),
        "name another file with -o; this one was left as it is",
    ))
}
