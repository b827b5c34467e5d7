//! Holds a new process back from becoming its command, until a profiler has attached to it.

use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::thread::{self, JoinHandle};

/// `attach` gets the process's id, on a thread of its own, because `spawn` returns only after
/// `exec`. If it fails, so does `spawn`.
pub fn hold<T: Send + 'static>(
    command: &mut Command,
    attach: impl FnOnce(u32) -> io::Result<T> + Send + 'static,
) -> io::Result<JoinHandle<io::Result<T>>> {
    let (mut ours, mut theirs) = UnixStream::pair()?;
    let our_end = ours.as_raw_fd();
    let wait = move || {
        // SAFETY: this is the new process's copy of our end. With that open it would never see us go.
        unsafe { libc::close(our_end) };
        theirs.write_all(&std::process::id().to_ne_bytes())?;
        theirs.read_exact(&mut [0])
    };
    // SAFETY: `wait` only closes, writes and reads, which is allowed between `fork` and `exec`.
    unsafe { command.pre_exec(wait) };
    thread::Builder::new().spawn(move || {
        let mut process = [0; 4];
        ours.read_exact(&mut process)?;
        let attached = attach(u32::from_ne_bytes(process))?;
        ours.write_all(&[1])?;
        Ok(attached)
    })
}
