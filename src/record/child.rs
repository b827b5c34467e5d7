//! Waits for the recorded command, and learns from the kernel how it ended.

use std::fmt;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ExitStatus};
use std::time::{Duration, Instant, SystemTime};

use nix::errno::Errno;
use nix::sys::wait::{Id, WaitPidFlag, waitid};
use nix::unistd::Pid;

use crate::base::guard::Guard;

/// How the command ended.
pub struct ChildExit {
    pub pid: u32,
    pub status: ExitStatus,
    /// Whether it started other processes and waited for them.
    pub had_children: bool,
    /// What the kernel last called it: the first 15 bytes of the name of its program or script.
    pub name: Vec<u8>,
    pub duration: Duration,
    pub ended: SystemTime,
    /// In bytes. That of a child for which it waited counts, if it is larger. `None` if the figure
    /// may be our own, which the process had until it became the command.
    pub max_rss: Option<u64>,
}

impl ChildExit {
    /// The exit status as a shell gives it.
    pub fn shell_status(&self) -> Option<i32> {
        self.status.code().or(self.status.signal().map(|signal| 128 + signal))
    }
}

impl fmt::Display for ChildExit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.status.signal() {
            Some(signal) => write!(f, "was killed by signal {signal}"),
            None => write!(f, "ended with status {}", self.status.code().unwrap_or_default()),
        }
    }
}

/// A process that has ended, and is not reaped yet. So its id is not given to another process, and
/// `/proc` still describes it.
pub struct Zombie {
    child: Child,
    duration: Duration,
    inherited_rss: u64,
}

impl Zombie {
    /// Waits until `child`, which has just been started, ends.
    pub fn wait_for(child: Child) -> Self {
        let start = Instant::now();
        let inherited_rss = max_rss(std::process::id().into()).unwrap_or(0);
        let pid = Pid::from_raw(child.id() as i32);
        let without_reaping = WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT;
        while waitid(Id::Pid(pid), without_reaping) == Err(Errno::EINTR) {}
        Self { child, duration: start.elapsed(), inherited_rss }
    }

    pub fn reap(self) -> io::Result<ChildExit> {
        let pid = self.child.id();
        let had_children = page_faults_of_children(pid).is_some_and(|faults| faults > 0);
        // Without /proc the name stays empty, and the profile's own is taken.
        let mut name = Guard::read(format!("/proc/{pid}/comm")).unwrap_or_default();
        name.pop_if(|last| *last == b'\n');

        // Only `wait4` gives the peak memory of one child, and nix has no wrapper for it.
        let mut status = 0;
        // SAFETY: all zeros is a valid `rusage`, and the call only writes it and `status`.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            Errno::result(libc::wait4(pid as i32, &mut status, 0, &mut usage))?;
            usage
        };
        Ok(ChildExit {
            pid,
            status: ExitStatus::from_raw(status),
            had_children,
            name,
            duration: self.duration,
            ended: SystemTime::now(),
            max_rss: Some(usage.ru_maxrss as u64 * 1024)
                .filter(|bytes| *bytes > self.inherited_rss),
        })
    }
}

/// Whether a process has a thread that has not ended.
pub fn is_running(pid: u64) -> bool {
    const STATE: usize = 0;
    const THREADS: usize = 17;
    // The first thread is a zombie from its own end on.
    status_fields(pid).is_some_and(|fields| {
        fields.get(STATE).is_some_and(|state| state != "Z")
            || fields.get(THREADS).is_some_and(|threads| threads != "1")
    })
}

/// The most bytes that a running process has had resident.
pub fn max_rss(pid: u64) -> Option<u64> {
    let status = Guard::read(format!("/proc/{pid}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let kibibytes = status.split_once("\nVmHWM:")?.1.split_whitespace().next()?;
    Some(kibibytes.parse::<u64>().ok()? * 1024)
}

fn page_faults_of_children(pid: u32) -> Option<u64> {
    const CMINFLT: usize = 8;
    status_fields(pid.into())?.get(CMINFLT)?.parse().ok()
}

/// The fields of `/proc/PID/stat` that follow the name.
fn status_fields(pid: u64) -> Option<Vec<String>> {
    let line = Guard::read(format!("/proc/{pid}/stat")).ok()?;
    let line = String::from_utf8_lossy(&line);
    Some(line.rsplit_once(')')?.1.split_whitespace().map(str::to_owned).collect())
}
