//! Shows on a terminal how far a slow transfer to or from a bucket is.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use indicatif::{ProgressBar, ProgressStyle};

use crate::base::storage::bucket::transfer::{Direction, NEW_WATCHER, Transfer, Watcher};

const PATIENCE: Duration = Duration::from_millis(500);

pub fn show_progress() {
    NEW_WATCHER.get_or_init(|| watcher);
}

/// The bar draws nothing unless standard error is a terminal, and clears itself when dropped.
fn watcher() -> Watcher {
    let started = Instant::now();
    let mut bar = None;
    Box::new(move |transfer| {
        if started.elapsed() > PATIENCE {
            let bar = bar.get_or_insert_with(|| new_bar().with_elapsed(started.elapsed()));
            bar.set_message(describe(transfer));
            bar.tick();
        }
    })
}

fn new_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {msg}, {elapsed}");
    ProgressBar::new_spinner()
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()))
}

fn describe(transfer: &Transfer) -> String {
    let verb = match transfer.direction {
        Direction::Fetching => "fetching",
        Direction::Sending => "sending",
        Direction::Deleting => return "deleting files".to_owned(),
    };
    let bytes = ByteSize(transfer.bytes_done.load(Relaxed) as u64);
    format!("{verb} {}/{} files, {bytes}", transfer.files_done.load(Relaxed), transfer.files)
}
