//! Lets one thread make a stream while another hands it to the kernel.

use std::io::{self, Write};
use std::sync::mpsc::{SyncSender, sync_channel};

use super::threads;

const WAITING_CHUNKS: usize = 8;

/// Passes on to `out` what `fill` writes, which should come in large pieces.
pub fn write_behind(
    out: &mut (impl Write + Send),
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let (sender, chunks) = sync_channel::<Vec<u8>>(WAITING_CHUNKS);
    let written = std::thread::scope(|scope| {
        let write_all = || chunks.into_iter().try_for_each(|chunk| out.write_all(&chunk));
        let Ok(writer) = threads::spawn(scope, write_all) else { return Err(fill) };
        let filled = fill(&mut Chunks(sender));
        // The writer's error comes first, since it makes `fill` fail too.
        Ok(threads::join(writer).and(filled))
    });
    // Without another thread, this one does both.
    written.unwrap_or_else(|fill| fill(out))
}

struct Chunks(SyncSender<Vec<u8>>);

impl Write for Chunks {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        const MOST: usize = 1 << 20;
        let chunk = &bytes[..bytes.len().min(MOST)];
        self.0.send(chunk.to_vec()).map_err(io::Error::other)?;
        Ok(chunk.len())
    }

    /// [`write_behind`] waits for the last chunk when it ends.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_bytes_arrive_or_the_writers_own_error_comes_back() {
        let bytes = Vec::from_iter((0..20 << 20).map(|index| (index % 251) as u8));
        let mut copy = Vec::new();
        write_behind(&mut copy, |out| out.write_all(&bytes)).unwrap();
        assert!(copy == bytes);
        for length in [11, bytes.len()] {
            let failed = write_behind(&mut &mut [0; 10][..], |out| out.write_all(&bytes[..length]));
            assert_eq!(failed.unwrap_err().kind(), io::ErrorKind::WriteZero);
        }
    }
}
