//! Tells the caller how a long upgrade is going.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rusqlite::Connection;

use crate::error::Result;

/// The time before the first report, and between two reports.
const INTERVAL: Duration = Duration::from_secs(2);
/// How many instructions SQLite runs between two looks at the clock.
const INSTRUCTIONS_PER_CHECK: i32 = 10_000;

/// What the upgrade of a warehouse from an earlier release is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum UpgradeStage {
    /// Another process is writing the file, and is probably upgrading it.
    Waiting,
    /// The file cannot be written, so it is being copied. The copy will be upgraded instead.
    Copying,
    /// The stored data is being changed.
    Migrating {
        /// The current step, counted from 1.
        step: usize,
        /// The number of steps. They are not equally long.
        steps: usize,
    },
}

pub type Listener = Arc<dyn Fn(UpgradeStage) + Send + Sync>;

/// Reports the stage of one upgrade every two seconds, so a quick one is never reported.
#[derive(Clone)]
pub struct UpgradeProgress {
    listener: Listener,
    state: Arc<Mutex<State>>,
}

struct State {
    stage: UpgradeStage,
    last_report: Instant,
}

impl UpgradeProgress {
    pub fn start(listener: &Listener) -> Self {
        let state = State { stage: UpgradeStage::Waiting, last_report: Instant::now() };
        Self { listener: Arc::clone(listener), state: Arc::new(Mutex::new(state)) }
    }

    pub fn enter(&self, stage: UpgradeStage) {
        self.state().stage = stage;
        self.report_if_due();
    }

    /// Goes on reporting the current stage for as long as `work` runs statements on `db`.
    pub fn during<T>(
        &self,
        db: &mut Connection,
        work: impl FnOnce(&Connection) -> Result<T>,
    ) -> Result<T> {
        let progress = self.clone();
        let should_interrupt = move || {
            progress.report_if_due();
            false
        };
        db.progress_handler(INSTRUCTIONS_PER_CHECK, Some(should_interrupt))?;
        let result = work(db);
        db.progress_handler(0, None::<fn() -> bool>)?;
        result
    }

    fn report_if_due(&self) {
        let mut state = self.state();
        if state.last_report.elapsed() >= INTERVAL {
            state.last_report = Instant::now();
            (self.listener)(state.stage);
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
