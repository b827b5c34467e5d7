//! Runs each request on a thread of its own. The page can poll its progress, and it is cancelled
//! when the page stops waiting.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use tokio::sync::{Semaphore, oneshot};

use crate::base::progress::Progress;
use crate::base::threads;
use crate::error::{Error, ErrorKind, Result};

/// How many requests run at once. Others wait, which limits the memory in use.
const MAX_JOBS: usize = 4;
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

/// Cancels a job when it is dropped. hyper drops a request's future when its connection closes.
struct CancelOnDrop(Weak<Job>);

impl Drop for CancelOnDrop {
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

pub struct Jobs {
    /// The running jobs, by the names that the page gave them.
    named: Mutex<BTreeMap<String, Weak<Job>>>,
    permits: Arc<Semaphore>,
}

impl Default for Jobs {
    fn default() -> Self {
        Self { named: Mutex::default(), permits: Arc::new(Semaphore::new(MAX_JOBS)) }
    }
}

impl Jobs {
    pub async fn run(
        &self,
        name: String,
        time_limit: Option<Duration>,
        work: impl FnOnce(&Job) -> Result<String> + Send + 'static,
    ) -> Result<String> {
        let job = Arc::new(Job::default());
        let _cancel_on_drop = CancelOnDrop(Arc::downgrade(&job));
        self.remember(name, &job);
        let time_limit = time_limit.unwrap_or(Duration::MAX);
        let answer = tokio::time::timeout(time_limit, self.on_thread(move || work(&job))).await;
        answer.unwrap_or_else(|_| {
            Err(Error::refused(
                ErrorKind::Sql,
                format!("the query was stopped after {} s", time_limit.as_secs()),
                "filter on run_id, or use `memprof-db sql`, which has no limit",
            ))
        })
    }

    /// tokio's `spawn_blocking` would panic if no thread can be started.
    async fn on_thread(
        &self,
        work: impl FnOnce() -> Result<String> + Send + 'static,
    ) -> Result<String> {
        let permit = Arc::clone(&self.permits).acquire_owned().await;
        let (sender, answer) = oneshot::channel();
        let answer_and_leave = move || {
            // The page may have stopped waiting.
            let _ = sender.send(work());
            drop(permit);
        };
        std::thread::Builder::new().spawn(answer_and_leave).map_err(threads::cannot_start)?;
        answer.await.unwrap_or_else(|_| {
            let problem = "the work on this question ended without an answer";
            Err(Error::refused(ErrorKind::Io, problem, "this is a fault of memprof-db"))
        })
    }

    fn remember(&self, name: String, job: &Arc<Job>) {
        let mut jobs = lock(&self.named);
        jobs.retain(|_, job| job.strong_count() > 0);
        jobs.insert(name, Arc::downgrade(job));
    }

    /// How far a job is, from 0 to 1, if that is known.
    pub fn progress(&self, name: &str) -> Option<f64> {
        lock(&self.named).get(name)?.upgrade()?.progress.share()
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
