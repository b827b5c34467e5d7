//! `memprof-db serve`

use std::convert::Infallible;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::base::notice::Notice;
use crate::base::thread_pool;
use crate::cli::messages::{Failure, say, say_notice};
use crate::cli::source;
use crate::{Explorer, Selector};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Files of profiles to explore instead of the warehouse
    #[arg(value_name = "FILE", value_parser = |path: &str| Ok::<_, Infallible>(Selector::of_file(path)))]
    pub files: Vec<Selector>,

    /// The port on 127.0.0.1; 0 picks a free one
    #[arg(long, value_name = "N", default_value_t = 0)]
    port: u16,

    /// Open the page in a browser
    #[arg(long)]
    open: bool,

    /// Show the profiled source files under this folder; may be repeated
    #[arg(long, value_name = "DIR", default_value = ".")]
    source_dir: Vec<PathBuf>,
}

impl Args {
    pub fn run(self, db: &Path) -> Result<(), Failure> {
        thread_pool::check_has_threads()?;
        let explorer = Explorer::bind(source::file(db)?, self.port, &self.source_dir)?;
        let url = explorer.url();
        writeln!(std::io::stdout(), "{url}")?;
        let served = match &self.files[..] {
            [] => db.display().to_string(),
            [file] => file.to_string(),
            files => format!("{} files", files.len()),
        };
        say(format_args!("Serving {served} at that address, until Ctrl-C"));
        if self.open
            && let Err(error) = std::thread::Builder::new().spawn(move || open_in_browser(&url))
        {
            warn_of_no_browser(&format!("cannot start a thread to open a browser: {error}"));
        }
        Ok(explorer.run()?)
    }
}

fn open_in_browser(url: &str) {
    let opened =
        Command::new("xdg-open").arg(url).stdin(Stdio::null()).stdout(Stdio::null()).status();
    if !opened.is_ok_and(|status| status.success()) {
        warn_of_no_browser("xdg-open could not open a browser");
    }
}

fn warn_of_no_browser(problem: &str) {
    say_notice(&Notice::warning(problem, "paste the address into one"));
}
