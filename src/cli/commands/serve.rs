//! `memprof-db serve`

use std::convert::Infallible;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use tempfile::NamedTempFile;

use crate::base::notice::Notice;
use crate::base::shutdown::RemoveOnExit;
use crate::base::thread_pool;
use crate::cli::messages::{Failure, say, say_notice};
use crate::cli::{signals, source};
use crate::{Explorer, Selector};

/// How long a browser has to start and read the file that leads it to the page.
const REDIRECT_LIFETIME: Duration = Duration::from_secs(60);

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
        writeln!(io::stdout(), "{url}")?;
        let served = match &self.files[..] {
            [] => db.display().to_string(),
            [file] => file.to_string(),
            files => format!("{} files", files.len()),
        };
        say(format_args!("Serving {served} at that address, until Ctrl-C"));
        if self.open
            && let Err(error) = open_in_browser(&url)
        {
            warn_of_no_browser(&format!("cannot open a browser: {error}"));
        }
        Ok(explorer.run()?)
    }
}

/// Every user can read a process's arguments, and `url` holds the token. So the browser gets a
/// private file that redirects to it.
fn open_in_browser(url: &str) -> io::Result<()> {
    let redirect = write_redirect(url)?;
    let path = redirect.path().to_owned();
    let removal = RemoveOnExit::new(&path);
    signals::remove_on_termination(&path);
    // xdg-open may return before the browser has started, or only when it is closed.
    std::thread::Builder::new().spawn(move || {
        std::thread::sleep(REDIRECT_LIFETIME);
        drop((redirect, removal));
    })?;
    std::thread::Builder::new().spawn(move || {
        let opened =
            Command::new("xdg-open").arg(&path).stdin(Stdio::null()).stdout(Stdio::null()).status();
        if !opened.is_ok_and(|status| status.success()) {
            let _ = std::fs::remove_file(&path);
            warn_of_no_browser("xdg-open could not open a browser");
        }
    })?;
    Ok(())
}

/// A temporary file has the mode 0600 from the start.
fn write_redirect(url: &str) -> io::Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    builder.prefix("memprof-db-open-").suffix(".html");
    // A browser from a snap has a /tmp of its own, and may read only the files of the home folder
    // that are not hidden. One from Flatpak is handed the file wherever it is.
    let home = std::env::home_dir();
    let home = home.filter(|home| home.join("snap").is_dir() || Path::new("/snap/bin").is_dir());
    let in_home = home.and_then(|home| builder.tempfile_in(home).ok());
    let mut file = in_home.map_or_else(|| builder.tempfile(), Ok)?;
    writeln!(
        file,
        r#"<!doctype html>
<meta charset="utf-8">
<meta http-equiv="refresh" content="0; url={url}">
<title>memprof-db</title>
<a href="{url}">Open the explorer</a>"#
    )?;
    Ok(file)
}

fn warn_of_no_browser(problem: &str) {
    say_notice(&Notice::warning(problem, "paste the address into one"));
}
