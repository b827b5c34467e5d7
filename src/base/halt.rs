//! Lets a program end at once, as on Ctrl-C, and know what it has kept.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard};

type Act = Arc<dyn Fn() + Send + Sync>;

static STEPS: RwLock<()> = RwLock::new(());
static LAST_ACTS: Mutex<Vec<Act>> = Mutex::new(Vec::new());

/// Prepares this process to exit while other threads are at work. Call it only just before that.
///
/// It waits until a run that is being committed has been reported, stops running queries, moves the
/// stored runs into the warehouse's own file, and removes unfinished output. Every later commit of a run or an output
/// blocks for ever.
pub fn halt() {
    std::mem::forget(STEPS.write());
    // The latest first, as destructors would run.
    for act in last_acts().iter().rev() {
        act();
    }
}

/// While the result lives, [`halt`] waits.
pub(crate) fn step() -> RwLockReadGuard<'static, ()> {
    STEPS.read().unwrap_or_else(PoisonError::into_inner)
}

fn last_acts() -> MutexGuard<'static, Vec<Act>> {
    LAST_ACTS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Something that [`halt`] does, for as long as this lives.
pub(crate) struct LastAct(Act);

impl LastAct {
    pub fn new(act: impl Fn() + Send + Sync + 'static) -> Self {
        let act: Act = Arc::new(act);
        last_acts().push(Arc::clone(&act));
        Self(act)
    }
}

impl Drop for LastAct {
    fn drop(&mut self) {
        last_acts().retain(|act| !Arc::ptr_eq(act, &self.0));
    }
}

/// A file or folder that [`halt`] removes for as long as this lives.
pub(crate) struct Draft {
    _removal: LastAct,
}

impl Draft {
    pub fn at(path: &Path) -> Self {
        let path = path.to_owned();
        let remove = move || {
            // What cannot be removed has a name that no reader looks at.
            let _ = std::fs::remove_file(&path).or_else(|_| std::fs::remove_dir_all(&path));
        };
        Self { _removal: LastAct::new(remove) }
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        // After a halt, the error of a draft that has vanished is not worth reporting.
        let _step = step();
    }
}
