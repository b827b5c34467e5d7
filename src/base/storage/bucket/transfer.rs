//! Runs requests on a thread of their own while the caller waits, and tells how far they are.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use tokio::runtime::{Builder, Handle};

use crate::base::threads::cannot_start;
use crate::error::{Error, ErrorKind, Result};

const TICK: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Fetching,
    Sending,
    Deleting,
}

/// It is called ten times a second during one transfer, and dropped at its end.
pub type Watcher = Box<dyn FnMut(&Transfer)>;

/// The command sets this, to show progress wherever a bucket is used.
pub static NEW_WATCHER: OnceLock<fn() -> Watcher> = OnceLock::new();

#[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only the command shows progress"))]
pub struct Transfer {
    pub direction: Direction,
    pub files: usize,
    pub files_done: AtomicUsize,
    pub bytes_done: AtomicUsize,
}

impl Transfer {
    pub(super) fn new(direction: Direction, files: usize) -> Arc<Self> {
        Arc::new(Self { direction, files, files_done: 0.into(), bytes_done: 0.into() })
    }

    pub(super) fn add_file(&self) {
        self.files_done.fetch_add(1, Ordering::Relaxed);
    }

    pub(super) fn add_bytes(&self, bytes: usize) {
        self.bytes_done.fetch_add(bytes, Ordering::Relaxed);
    }

    pub(super) fn watch<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Result<T> {
        let mut watcher = NEW_WATCHER.get().map(|new| new());
        wait_for(work, || watcher.iter_mut().for_each(|watcher| watcher(self)))
    }
}

/// Unlike tokio's `block_on`, this also works for a caller that is within a runtime of its own.
pub(super) fn wait_for<T: Send + 'static>(
    work: impl Future<Output = T> + Send + 'static,
    mut tick: impl FnMut(),
) -> Result<T> {
    let (sender, result) = mpsc::channel();
    runtime()?.spawn(async move { sender.send(work.await).is_ok() });
    loop {
        match result.recv_timeout(TICK) {
            Ok(result) => return Ok(result),
            Err(RecvTimeoutError::Timeout) => tick(),
            Err(RecvTimeoutError::Disconnected) => {
                let hint = "check the cloud's environment variables for stray characters";
                return Err(Error::refused(ErrorKind::Io, "the bucket's client failed", hint));
            }
        }
    }
}

/// One for the whole process, started on first use.
fn runtime() -> Result<Handle> {
    static RUNNING: Mutex<Option<Handle>> = Mutex::new(None);
    let mut running = RUNNING.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(handle) = &*running {
        return Ok(handle.clone());
    }
    let runtime = Builder::new_current_thread().enable_all().build().map_err(cannot_start)?;
    let handle = runtime.handle().clone();
    let drive = move || runtime.block_on(std::future::pending::<()>());
    std::thread::Builder::new().spawn(drive).map_err(cannot_start)?;
    Ok(running.insert(handle).clone())
}
