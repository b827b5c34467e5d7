//! Streams of bytes between two threads, so that decompressing or writing overlaps other work.

use std::io::{self, Read, Write};
use std::sync::mpsc::{Receiver, SendError, SyncSender, sync_channel};

use super::threads::{self, Emit};

const READ_CHUNK_SIZE: usize = 128 << 10;
const WAITING_READS: usize = 4;
const WRITE_CHUNK_SIZE: usize = 1 << 20;
const WAITING_WRITES: usize = 8;

type Chunk = io::Result<Vec<u8>>;

/// Gives `parse` the bytes of `source`, and then its error if it has one. It parses on another
/// thread if there is one.
pub fn read_ahead<T: Send>(source: &mut dyn Read, parse: impl Fn(&mut dyn Read) -> T + Sync) -> T {
    let (sender, chunks) = sync_channel(WAITING_READS);
    let parse_chunks = || parse(&mut ChunkReader { chunks, current: io::Cursor::default() });
    // Sending fails only once the parser has stopped, and has no use for more.
    let (parsed, _) = threads::beside(parse_chunks, || send_chunks(source, sender));
    parsed.unwrap_or_else(|_| parse(source))
}

fn send_chunks(source: &mut dyn Read, sender: SyncSender<Chunk>) -> Result<(), SendError<Chunk>> {
    // If there is no parser, this fails while `source` is still unread.
    sender.send(Ok(Vec::new()))?;
    loop {
        let mut chunk = Vec::with_capacity(READ_CHUNK_SIZE);
        let read = source.take(READ_CHUNK_SIZE as u64).read_to_end(&mut chunk);
        sender.send(Ok(chunk))?;
        match read {
            Ok(READ_CHUNK_SIZE) => {}
            Ok(_) => return Ok(()),
            Err(error) => return sender.send(Err(error)),
        }
    }
}

struct ChunkReader {
    chunks: Receiver<Chunk>,
    current: io::Cursor<Vec<u8>>,
}

impl Read for ChunkReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.position() == self.current.get_ref().len() as u64 {
            let Ok(next) = self.chunks.recv() else { return Ok(0) };
            self.current = io::Cursor::new(next?);
        }
        self.current.read(buffer)
    }
}

/// Passes on to `out` what `fill` writes, which should come in large pieces.
pub fn write_behind(
    out: &mut (impl Write + Send),
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let (filled, written) = threads::pipeline(
        WAITING_WRITES,
        |emit| fill(&mut ChunkWriter(emit)),
        |chunk| out.write_all(&chunk),
    );
    // The writer's error comes first, since it makes `fill` fail too.
    written.and(filled)
}

struct ChunkWriter<'a>(Emit<'a, Vec<u8>>);

impl Write for ChunkWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let chunk = &bytes[..bytes.len().min(WRITE_CHUNK_SIZE)];
        if self.0(chunk.to_vec()).is_break() {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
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
