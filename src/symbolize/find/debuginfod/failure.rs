//! The ways in which a download fails.

use std::io;
use std::time::Duration;

use crate::base::http::HttpError;
use crate::base::http::download::Incomplete;

/// Why a download failed. In a message, its text follows the server's name.
#[derive(Debug, thiserror::Error)]
pub enum DownloadError {
    #[error("answered 404")]
    NotFound,
    #[error("has a file of more than {0} bytes (DEBUGINFOD_MAXSIZE)")]
    TooLarge(u64),
    #[error("took more than {} s (DEBUGINFOD_MAXTIME)", .0.as_secs_f64())]
    TooSlow(Duration),
    #[error("timed out after {} s (DEBUGINFOD_TIMEOUT)", .0.as_secs_f64())]
    TimedOut(Duration),
    #[error("needs the cache, which cannot be written: {0}")]
    Cache(io::Error),
    #[error("was not asked, since no thread could be started: {0}")]
    NoThread(io::Error),
    /// The server works, but did not give us this file.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Interrupted(String),
    #[error("{0}")]
    Unreachable(String),
    /// The settings for this server are wrong.
    #[error("{0}")]
    Unusable(String),
}

impl From<Incomplete> for DownloadError {
    fn from(error: Incomplete) -> Self {
        match error {
            Incomplete::TooLarge(max_size) => Self::TooLarge(max_size),
            Incomplete::Stopped(problem) => Self::Interrupted(problem),
        }
    }
}

impl From<HttpError> for DownloadError {
    fn from(error: HttpError) -> Self {
        match error {
            HttpError::BadRedirect(problem) => Self::Refused(problem),
            HttpError::Unreachable(problem) => Self::Unreachable(problem),
            HttpError::Unusable(problem) => Self::Unusable(problem),
        }
    }
}

impl DownloadError {
    pub fn is_worth_retrying(&self) -> bool {
        matches!(self, Self::Interrupted(_) | Self::Unreachable(_))
    }

    /// Whether requests for other files would fail too.
    pub fn rules_out_server(&self) -> bool {
        matches!(self, Self::TimedOut(_) | Self::Unreachable(_) | Self::Unusable(_))
    }
}
