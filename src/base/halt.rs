//! Lets a program end at once, as on Ctrl-C, and know what it has kept.

use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

type Act = Arc<dyn Fn() + Send + Sync>;

struct Steps {
    unfinished: usize,
    is_halting: bool,
}

static STEPS: Mutex<Steps> = Mutex::new(Steps { unfinished: 0, is_halting: false });
static STEP_FINISHED: Condvar = Condvar::new();
static LAST_ACTS: Mutex<Vec<Act>> = Mutex::new(Vec::new());

/// Prepares this process to exit while other threads are at work. Call it only just before that.
///
/// It waits until every committed run has been reported, stops running queries, moves the
/// stored runs into the warehouse's own file, and removes unfinished output. Every later commit of a run or an output
/// blocks for ever.
#[cfg(feature = "cli")]
pub fn halt() {
    steps().is_halting = true;
    drop(STEP_FINISHED.wait_while(steps(), |steps| steps.unfinished > 0));
    // The latest first, as destructors would run.
    for act in last_acts().iter().rev() {
        act();
    }
}

/// While this lives, [`halt`] waits. Unlike a lock's guard, it can be handed to another thread.
pub(crate) struct Step(());

/// Blocks for ever once a halt has begun.
pub(crate) fn step() -> Step {
    let steps = STEP_FINISHED.wait_while(steps(), |steps| steps.is_halting);
    steps.unwrap_or_else(PoisonError::into_inner).unfinished += 1;
    Step(())
}

impl Drop for Step {
    fn drop(&mut self) {
        steps().unfinished -= 1;
        STEP_FINISHED.notify_all();
    }
}

fn steps() -> MutexGuard<'static, Steps> {
    STEPS.lock().unwrap_or_else(PoisonError::into_inner)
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
