//! How far some long work is, for another thread that watches it and may cancel it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use crate::error::{Error, Result};

#[derive(Debug, Default)]
pub struct Progress {
    done: AtomicU64,
    expected: AtomicU64,
    is_cancelled: AtomicBool,
}

impl Progress {
    pub fn expect(&self, steps: u64) {
        self.expected.fetch_add(steps, Ordering::Relaxed);
    }

    /// Fails once the work is cancelled.
    pub fn advance(&self) -> Result<()> {
        self.done.fetch_add(1, Ordering::Relaxed);
        if self.is_cancelled.load(Ordering::Relaxed) {
            return Err(Error::argument("the work was cancelled", "ask again"));
        }
        Ok(())
    }
}

#[cfg(feature = "serve")]
impl Progress {
    /// From 0 to 1, or `None` if the work has not said how much there is.
    pub fn share(&self) -> Option<f64> {
        let expected = self.expected.load(Ordering::Relaxed);
        (expected > 0).then(|| self.done.load(Ordering::Relaxed) as f64 / expected as f64)
    }

    pub fn cancel(&self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
    }
}
