//! Lets one thread read and decompress a stream while another parses it.

use std::io::{self, Read};
use std::sync::mpsc::{Receiver, sync_channel};

const CHUNK_SIZE: usize = 128 << 10;
const WAITING_CHUNKS: usize = 4;

/// Gives `parse` the bytes of `source`, and then its error if it has one.
pub fn read_ahead<T: Send>(
    source: &mut dyn Read,
    parse: impl FnOnce(&mut dyn Read) -> T + Send,
) -> T {
    let (sender, chunks) = sync_channel(WAITING_CHUNKS);
    std::thread::scope(|scope| {
        let parser = scope.spawn(|| parse(&mut Chunks { chunks, current: io::Cursor::default() }));
        loop {
            let mut chunk = Vec::with_capacity(CHUNK_SIZE);
            let read = source.take(CHUNK_SIZE as u64).read_to_end(&mut chunk);
            let has_parser_stopped = sender.send(Ok(chunk)).is_err();
            match read {
                Ok(CHUNK_SIZE) if !has_parser_stopped => {}
                Ok(_) => break,
                Err(error) => {
                    // A parser that has stopped has no use for it.
                    let _ = sender.send(Err(error));
                    break;
                }
            }
        }
        drop(sender);
        parser.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

struct Chunks {
    chunks: Receiver<io::Result<Vec<u8>>>,
    current: io::Cursor<Vec<u8>>,
}

impl Read for Chunks {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.position() == self.current.get_ref().len() as u64 {
            let Ok(next) = self.chunks.recv() else { return Ok(0) };
            self.current = io::Cursor::new(next?);
        }
        self.current.read(buffer)
    }
}
