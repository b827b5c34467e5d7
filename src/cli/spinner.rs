//! Shows on a terminal that slow SQL is working, and says afterwards what would be quicker.

use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::flags::EngineArg;
use super::messages::say;
use crate::query::slowness::{self, Remedy};

const PATIENCE: Duration = Duration::from_secs(2);
const TICK: Duration = Duration::from_millis(100);

#[derive(Default)]
struct State {
    /// When the statement began. `None` while its rows are printed, and after the last one.
    started: Option<Instant>,
    bar: Option<ProgressBar>,
    was_shown: bool,
}

impl State {
    fn tick(&mut self) {
        let Some(elapsed) = self.started.map(|it| it.elapsed()).filter(|it| *it > PATIENCE) else {
            return;
        };
        self.was_shown = true;
        let new_bar = || {
            let style = ProgressStyle::with_template("{spinner} working, {elapsed}");
            let style = style.unwrap_or_else(|_| ProgressStyle::default_spinner());
            ProgressBar::new_spinner().with_style(style).with_elapsed(elapsed)
        };
        self.bar.get_or_insert_with(new_bar).tick();
    }

    fn hide(&mut self) {
        self.started = None;
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
        }
    }
}

/// Standard output, for results. A spinner turns on standard error while none has come for long.
pub struct Spinner(Arc<Mutex<State>>);

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

fn tick_while_alive(state: &Weak<Mutex<State>>) {
    while state.upgrade().map(|state| lock(&state).tick()).is_some() {
        std::thread::sleep(TICK);
    }
}

impl Spinner {
    pub fn start() -> Self {
        let state =
            Arc::new(Mutex::new(State { started: Some(Instant::now()), ..State::default() }));
        if io::stderr().is_terminal() {
            let state = Arc::downgrade(&state);
            // Without a thread there is no spinner, which does no harm.
            let _ = std::thread::Builder::new().spawn(move || tick_while_alive(&state));
        }
        Self(state)
    }

    /// Ends it. If it was shown, this says what would make the SQL quicker.
    pub fn advise(self, sql: &str, engine: &EngineArg) {
        let was_shown = lock(&self.0).was_shown;
        drop(self);
        if !was_shown {
            return;
        }
        match slowness::remedy(sql) {
            Some(Remedy::FunctionCosts) => say(
                "note: the view function_costs has these sums ready, for each run and function; `.schema function_costs` explains it",
            ),
            Some(Remedy::DuckDb) if engine.is_sqlite() && cfg!(feature = "duckdb") => {
                say("note: such a scan is far faster with --engine duckdb");
            }
            Some(Remedy::DuckDb) if engine.is_sqlite() => say(
                "note: such a scan is far faster with --engine duckdb, which this build lacks; install with `--features duckdb-bundled`",
            ),
            _ => {}
        }
    }
}

impl Write for Spinner {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        lock(&self.0).hide();
        io::stdout().write(bytes)
    }

    /// A result has ended, so the next statement begins.
    fn flush(&mut self) -> io::Result<()> {
        lock(&self.0).hide();
        io::stdout().flush()?;
        lock(&self.0).started = Some(Instant::now());
        Ok(())
    }
}

impl Drop for Spinner {
    fn drop(&mut self) {
        lock(&self.0).hide();
    }
}
