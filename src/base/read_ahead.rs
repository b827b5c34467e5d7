//! Lets one thread read and decompress a stream while another parses it.

use std::io::{self, Read};
use std::sync::mpsc::{Receiver, sync_channel};

use super::threads;

const CHUNK_SIZE: usize = 128 << 10;
const WAITING_CHUNKS: usize = 4;

/// Gives `parse` the bytes of `source`, and then its error if it has one.
pub fn read_ahead<T: Send>(source: &mut dyn Read, parse: impl Fn(&mut dyn Read) -> T + Sync) -> T {
    let (sender, chunks) = sync_channel(WAITING_CHUNKS);
    std::thread::scope(|scope| {
        let parse_chunks = || parse(&mut Chunks { chunks, current: io::Cursor::default() });
        let Ok(parser) = threads::spawn(scope, parse_chunks) else { return parse(source) };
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
        threads::join(parser)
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
