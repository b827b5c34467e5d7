//! `memprof-db completions` and `memprof-db man`, made from the same definitions as `--help`.

use std::io::Write;

use clap::CommandFactory;

use crate::cli::Cli;
use crate::cli::messages::Failure;

pub fn completions(shell: clap_complete::Shell) -> Result<(), Failure> {
    // The generator would panic on a closed pipe, so it writes to memory first.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "memprof-db", &mut script);
    // For bash, it takes the hyphen in our name for the start of a subcommand in half of the script,
    // and then no command's flags are completed.
    let script = String::from_utf8_lossy(&script).replace("memprof__subcmd__db", "memprof__db");
    Ok(std::io::stdout().write_all(script.as_bytes())?)
}

/// `names` lead from the program to one of its commands, as `label add` does.
pub fn page(names: &[String]) -> Result<(), Failure> {
    // `help` has no page, so no page should refer to one.
    let mut program = Cli::command().disable_help_subcommand(true);
    program.build();
    let command = names.iter().try_fold(&program, |command, name| command.find_subcommand(name));
    let command = command.ok_or_else(|| {
        let problem = format!("there is no command `{}`", names.join(" "));
        Failure::new(problem, "`memprof-db --help` lists them")
    })?;
    let source = concat!("memprof-db ", env!("CARGO_PKG_VERSION"));
    Ok(clap_mangen::Man::new(command.clone()).source(source).render(&mut std::io::stdout())?)
}
