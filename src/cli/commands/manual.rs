//! `memprof-db completions` and `memprof-db man`, made from the same definitions as `--help`.

use std::io::Write;

use clap::CommandFactory;

use crate::cli::Cli;
use crate::cli::messages::Failure;

pub fn completions(shell: clap_complete::Shell) -> Result<(), Failure> {
    // The generator would panic on a closed pipe, so it writes to memory first.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "memprof-db", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}

pub fn page(name: Option<&str>) -> Result<(), Failure> {
    let mut program = Cli::command();
    program.build();
    let command = match name {
        None => &program,
        Some(name) => program.find_subcommand(name).ok_or_else(|| {
            Failure::new(format!("there is no command `{name}`"), "`memprof-db --help` lists them")
        })?,
    };
    Ok(clap_mangen::Man::new(command.clone()).render(&mut std::io::stdout())?)
}
