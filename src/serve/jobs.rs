//! Work on other threads, which the page can watch, and which ends when the page stops waiting.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use crate::base::progress::Progress;
use crate::error::{Error, ErrorKind, Result};

/// An interrupt reaches only a statement that is running, so it is repeated.
const PAUSE_BETWEEN_INTERRUPTS: Duration = Duration::from_millis(20);

#[derive(Default)]
pub struct Job {
    pub progress: Progress,
    interrupters: Mutex<Vec<Box<dyn Fn() + Send>>>,
}

impl Job {
    pub fn on_cancel(&self, interrupter: Box<dyn Fn() + Send>) {
        lock(&self.interrupters).push(interrupter);
    }
}

/// Cancels a job when it is dropped, as happens to a request whose connection closes.
struct Waiter(Weak<Job>);

impl Drop for Waiter {
    fn drop(&mut self) {
        let job = self.0.clone();
        tokio::spawn(async move {
            while let Some(running) = job.upgrade() {
                running.progress.cancel();
                lock(&running.interrupters).iter().for_each(|interrupt| interrupt());
                drop(running);
                tokio::time::sleep(PAUSE_BETWEEN_INTERRUPTS).await;
            }
        });
    }
}

/// By the names that the page gave them.
#[derive(Default)]
pub struct Jobs(Mutex<BTreeMap<String, Weak<Job>>>);

impl Jobs {
    pub async fn run(
        &self,
        name: String,
        time_limit: Option<Duration>,
        work: impl FnOnce(&Job) -> Result<String> + Send + 'static,
    ) -> Result<String> {
        let job = Arc::new(Job::default());
        let _waiter = Waiter(Arc::downgrade(&job));
        self.remember(name, &job);
        let time_limit = time_limit.unwrap_or(Duration::MAX);
        match tokio::time::timeout(time_limit, tokio::task::spawn_blocking(move || work(&job)))
            .await
        {
            Ok(Ok(answer)) => answer,
            Ok(Err(error)) => Err(Error::refused(
                ErrorKind::Io,
                error.to_string(),
                "this is a fault of memprof-db",
            )),
            Err(_) => Err(Error::refused(
                ErrorKind::Sql,
                format!("the query was stopped after {} s", time_limit.as_secs()),
                "filter on run_id, or use `memprof-db sql`, which has no limit",
            )),
        }
    }

    fn remember(&self, name: String, job: &Arc<Job>) {
        let mut jobs = lock(&self.0);
        jobs.retain(|_, job| job.strong_count() > 0);
        jobs.insert(name, Arc::downgrade(job));
    }

    /// How far a job is, from 0 to 1, if that is known.
    pub fn share(&self, name: &str) -> Option<f64> {
        lock(&self.0).get(name)?.upgrade()?.progress.share()
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
