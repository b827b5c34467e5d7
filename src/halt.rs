//! Lets a program end at once, as on Ctrl-C, and know what it has kept.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard};

static STEPS: RwLock<()> = RwLock::new(());
static DRAFTS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Prepares this process to exit while other threads are at work. Call it only just before that.
///
/// It waits until a run that is being committed has been reported, and removes unfinished
/// output. Every later commit of a run or an output blocks for ever.
pub fn halt() {
    std::mem::forget(STEPS.write());
    for draft in drafts().iter() {
        // What cannot be removed has a name that no reader looks at.
        let _ = std::fs::remove_file(draft).or_else(|_| std::fs::remove_dir_all(draft));
    }
}

/// While the result lives, [`halt`] waits.
pub(crate) fn step() -> RwLockReadGuard<'static, ()> {
    STEPS.read().unwrap_or_else(PoisonError::into_inner)
}

fn drafts() -> MutexGuard<'static, Vec<PathBuf>> {
    DRAFTS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A file or folder that [`halt`] removes for as long as this lives.
pub(crate) struct Draft(PathBuf);

impl Draft {
    pub fn at(path: &Path) -> Self {
        drafts().push(path.to_owned());
        Self(path.to_owned())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        // After a halt, the error of a draft that has vanished is not worth reporting.
        let _step = step();
        drafts().retain(|path| *path != self.0);
    }
}
