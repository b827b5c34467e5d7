//! The state of the process's recording, and the one lock that orders its events.
//!
//! All of it lies in pages that the kernel zeroes in a forked child. So however a child was made,
//! and whoever held the lock then, it starts afresh, and knows nothing of the blocks that it inherits.

use core::cell::UnsafeCell;
use core::fmt::Write;
use core::mem::MaybeUninit;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU8, AtomicU32};

use crate::file::File;
use crate::heap::{FIRST_EPOCH, Heap};
use crate::layout::{Header, MAGIC, SUFFIX, VERSION, flag};
use crate::lifecycle;
use crate::modules::Modules;
use crate::setup::{self, Path};
use crate::stacks::Stacks;
use crate::system::{self, Full, TABLE_BYTES};
use crate::unwind::Unwinders;

const NEW: u8 = 0;
const RECORDING: u8 = 1;
const STOPPED: u8 = 2;

#[repr(C, align(4096))]
pub struct Process {
    pub watched: Watched,
    pub unwinders: Unwinders,
    /// How often a module was unloaded.
    pub unloads: AtomicU32,
    stage: AtomicU8,
    locked: Locked,
}

/// It has cache lines of its own, since it is written at each event.
#[repr(C, align(64))]
struct Locked {
    mutex: UnsafeCell<libc::pthread_mutex_t>,
    recorder: UnsafeCell<MaybeUninit<Recorder>>,
}

pub struct Recorder {
    pub heap: Heap,
    pub stacks: Stacks,
    pub modules: Modules,
}

// SAFETY: the mutex guards the recorder, and the rest is atomic.
unsafe impl Sync for Process {}

// SAFETY: all zeros is an unlocked mutex, and valid for the other fields.
pub static PROCESS: Process = unsafe { core::mem::zeroed() };

impl Process {
    /// Runs `work` under the lock, and makes the process's file first if it has none. The thread
    /// must be marked as busy. Gives `None` if the recording has stopped, as it does when `work` fails.
    #[inline]
    pub fn record<T>(&self, work: impl FnOnce(&mut Recorder) -> Result<T, Full>) -> Option<T> {
        if self.is_stopped() {
            return None;
        }
        self.lock();
        if self.stage.load(Relaxed) == NEW {
            self.stage.store(self.start().map_or(STOPPED, |()| RECORDING), Relaxed);
        }
        let mut result = None;
        if !self.is_stopped() {
            // SAFETY: `start` has written it, and we hold the lock.
            let recorder = unsafe { (*self.locked.recorder.get()).assume_init_mut() };
            result = work(recorder).ok();
            if result.is_none() {
                let reason = if setup::is_over() { 0 } else { flag::INCOMPLETE };
                recorder.heap.file.header().flags |= reason;
                self.stage.store(STOPPED, Relaxed);
            }
        }
        // SAFETY: we hold the lock.
        unsafe { libc::pthread_mutex_unlock(self.locked.mutex.get()) };
        result
    }

    #[inline]
    pub fn is_stopped(&self) -> bool {
        self.stage.load(Relaxed) == STOPPED
    }

    #[inline]
    fn lock(&self) {
        // SAFETY: the mutex is valid, and a busy thread does not come here a second time.
        unsafe { libc::pthread_mutex_lock(self.locked.mutex.get()) };
    }

    #[cold]
    fn start(&self) -> Result<(), Full> {
        let counters = setup::counters().ok_or(Full)?;
        let heap = self.create_heap(counters.files.fetch_add(1, Relaxed)).inspect_err(|_| {
            counters.lost_processes.fetch_add(1, Relaxed);
        })?;
        let recorder = Recorder { heap, stacks: Stacks::default(), modules: Modules::default() };
        // SAFETY: we hold the lock.
        let Recorder { heap, modules, .. } =
            unsafe { (*self.locked.recorder.get()).write(recorder) };
        let file = &mut heap.file;
        let described =
            modules.add_executable(file).and_then(|()| lifecycle::describe_program(file));
        described.inspect_err(|_| file.header().flags |= flag::INCOMPLETE)
    }

    fn create_heap(&self, number: u64) -> Result<Heap, Full> {
        let pages = core::ptr::from_ref(self).cast_mut().cast();
        if !system::advise(pages, size_of::<Self>(), libc::MADV_WIPEONFORK) {
            return Err(Full);
        }
        TABLE_BYTES.store(0, Relaxed);
        let mut path = Path::of(&[setup::folder()]).ok_or(Full)?;
        write!(path, "{number}{SUFFIX}").or(Err(Full))?;
        let header = Header {
            magic: MAGIC,
            version: VERSION,
            pid: system::pid(),
            // SAFETY: the call has no conditions.
            parent_pid: unsafe { libc::getppid() } as u64,
            started_ns: system::nanoseconds(libc::CLOCK_REALTIME),
            sample_period: setup::sample_period() as u64,
            peak_epoch: FIRST_EPOCH,
            ..Header::default()
        };
        Heap::new(File::create(path.as_c_str(), header)?)
    }
}

/// A filter for the addresses whose release matters: sampled blocks, and the loader's records of
/// modules. It counts them by a hash, so most calls of `free` need no lock to pass.
pub struct Watched([AtomicU8; 1 << 16]);

impl Watched {
    #[inline(always)]
    pub fn may_hold(&self, address: usize) -> bool {
        self.counter(address).load(Relaxed) != 0
    }

    /// Called under the lock, with 1 or -1. A counter that is full stays so.
    pub fn change(&self, address: usize, by: i8) {
        let counter = self.counter(address);
        let count = counter.load(Relaxed);
        if count != u8::MAX {
            counter.store(count.saturating_add_signed(by), Relaxed);
        }
    }

    #[inline(always)]
    fn counter(&self, address: usize) -> &AtomicU8 {
        &self.0[usize::from((address >> 4 ^ address >> 20) as u16)]
    }
}
