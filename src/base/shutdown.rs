//! Lets the process exit while other threads are at work, as on Ctrl-C, when no destructor runs.

use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

type Hook = Arc<dyn Fn() + Send + Sync>;

struct CriticalSections {
    open: usize,
    is_shutting_down: bool,
}

static SECTIONS: Mutex<CriticalSections> =
    Mutex::new(CriticalSections { open: 0, is_shutting_down: false });
static SECTION_CLOSED: Condvar = Condvar::new();
static HOOKS: Mutex<Vec<Hook>> = Mutex::new(Vec::new());

fn sections() -> MutexGuard<'static, CriticalSections> {
    SECTIONS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn hooks() -> MutexGuard<'static, Vec<Hook>> {
    HOOKS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Waits for every [`CriticalSection`] to end, and then runs every [`ExitHook`].
///
/// Exit right after it: from now on, a thread that would commit a run or an output blocks for ever.
#[cfg(feature = "cli")]
pub fn prepare() {
    sections().is_shutting_down = true;
    drop(SECTION_CLOSED.wait_while(sections(), |sections| sections.open > 0));
    // The latest first, as destructors would run.
    for hook in hooks().iter().rev() {
        hook();
    }
}

/// Work that Ctrl-C must not cut in two, such as committing a run and reporting it. It lasts until
/// this is dropped. Unlike a lock's guard, it can be handed to another thread.
pub struct CriticalSection(());

/// Blocks for ever once a shutdown has begun.
pub fn critical_section() -> CriticalSection {
    let sections = SECTION_CLOSED.wait_while(sections(), |sections| sections.is_shutting_down);
    sections.unwrap_or_else(PoisonError::into_inner).open += 1;
    CriticalSection(())
}

impl Drop for CriticalSection {
    fn drop(&mut self) {
        sections().open -= 1;
        SECTION_CLOSED.notify_all();
    }
}

/// A function that a shutdown calls. Dropping this unregisters it.
pub struct ExitHook(Hook);

impl ExitHook {
    pub fn new(hook: impl Fn() + Send + Sync + 'static) -> Self {
        let hook: Hook = Arc::new(hook);
        hooks().push(Arc::clone(&hook));
        Self(hook)
    }
}

impl Drop for ExitHook {
    fn drop(&mut self) {
        hooks().retain(|hook| !Arc::ptr_eq(hook, &self.0));
    }
}

/// An [`ExitHook`] that removes a temporary file or folder.
pub struct RemoveOnExit {
    _hook: ExitHook,
}

impl RemoveOnExit {
    pub fn new(path: &Path) -> Self {
        let path = path.to_owned();
        let remove = move || {
            // Readers ignore temporary names, so a file that stays does no harm.
            let _ = std::fs::remove_file(&path).or_else(|_| std::fs::remove_dir_all(&path));
        };
        Self { _hook: ExitHook::new(remove) }
    }
}

impl Drop for RemoveOnExit {
    fn drop(&mut self) {
        // During a shutdown this blocks, so that the thread does not report its file as missing.
        drop(critical_section());
    }
}
