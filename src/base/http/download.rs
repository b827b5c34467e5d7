//! Reads what a server sends, up to a limit.

use std::io::Read;

/// Why a download did not arrive whole. In a message, its text follows the server's name.
#[derive(Debug, thiserror::Error)]
pub enum Incomplete {
    #[error("sends more than {0} bytes")]
    TooLarge(u64),
    #[error("{0}")]
    Stopped(String),
}

pub struct Download {
    bytes: Box<dyn Read>,
    announced_size: Option<u64>,
    max_size: u64,
    received: u64,
}

impl Download {
    pub fn new(bytes: impl Read + 'static, announced_size: Option<u64>, max_size: u64) -> Self {
        Self { bytes: Box::new(bytes), announced_size, max_size, received: 0 }
    }

    /// The next `length` bytes, or all that are left. At the end there are none.
    pub fn read(&mut self, length: u64) -> Result<Vec<u8>, Incomplete> {
        if self.announced_size.is_some_and(|size| size > self.max_size) {
            return Err(Incomplete::TooLarge(self.max_size));
        }
        let length = length.min(self.max_size.saturating_add(1));
        let mut piece = Vec::new();
        let outcome = self.bytes.by_ref().take(length).read_to_end(&mut piece);
        self.received += piece.len() as u64;
        if self.received > self.max_size {
            return Err(Incomplete::TooLarge(self.max_size));
        }
        let has_ended = (piece.len() as u64) < length;
        let lacks_bytes = self.announced_size.is_some_and(|size| self.received < size);
        if outcome.is_err() || has_ended && lacks_bytes {
            let of_size = self.announced_size.map_or(String::new(), |size| format!(" of {size}"));
            let problem = format!("stopped after {}{of_size} bytes", self.received);
            return Err(Incomplete::Stopped(problem));
        }
        Ok(piece)
    }
}
