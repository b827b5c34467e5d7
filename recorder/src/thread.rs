//! What each thread keeps: whether it is inside the recorder, and where its next sample falls.

use core::arch::{asm, global_asm};
use core::cell::Cell;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicU32, compiler_fence};

use crate::system;

/// It starts as all zeros.
#[repr(C)]
pub struct Thread {
    /// The bytes that are yet to be allocated before the next sample. Always 0 without sampling.
    countdown: Cell<usize>,
    /// The bytes from that sample to the end of its window.
    rest_of_window: Cell<usize>,
    random: Cell<u64>,
    /// The block that it allocated last, unless it has freed any since.
    pub last_block: Cell<usize>,
    number: Cell<u32>,
    is_busy: Cell<bool>,
}

// Stable Rust reaches a library's thread-local variables through a function that may call `malloc`.
// This one has a fixed distance from the thread pointer instead.
global_asm!(
    ".pushsection .tbss,\"awT\",@nobits",
    ".globl recorder_thread",
    ".hidden recorder_thread",
    ".balign 8",
    "recorder_thread: .zero {size}",
    ".popsection",
    size = const size_of::<Thread>(),
);

impl Thread {
    #[inline(always)]
    pub fn current() -> &'static Self {
        let thread: *const Self;
        // SAFETY: this is the address of the variable above, and `Cell` keeps it from other threads.
        unsafe {
            asm!(
                "mov {0}, fs:0",
                "add {0}, [rip + recorder_thread@gottpoff]",
                out(reg) thread,
                options(pure, nomem, nostack),
            );
            &*thread
        }
    }

    /// Whether a call comes from within the recorder or the allocator, or from a signal handler that
    /// has interrupted those. Such a call is only handed on.
    #[inline]
    pub fn is_busy(&self) -> bool {
        self.is_busy.get()
    }

    #[inline]
    pub fn while_busy<T>(&self, work: impl FnOnce() -> T) -> T {
        let was_busy = self.is_busy.replace(true);
        compiler_fence(SeqCst);
        let result = work();
        compiler_fence(SeqCst);
        self.is_busy.set(was_busy);
        result
    }

    /// From 1, in the order in which threads ask.
    #[inline]
    pub fn number(&self) -> u32 {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        if self.number.get() == 0 {
            self.number.set(COUNT.fetch_add(1, Relaxed).wrapping_add(1));
        }
        self.number.get()
    }

    /// Whether no sample falls into a block of this size. A block counts as one byte larger, so that
    /// an empty one can be sampled.
    #[inline(always)]
    pub fn skips(&self, size: usize) -> bool {
        let countdown = self.countdown.get();
        if size < countdown {
            self.countdown.set(countdown - size - 1);
        }
        size < countdown
    }

    /// For how many blocks one that was not skipped stands. That may be 0.
    ///
    /// The allocated bytes are divided into windows of one period, and one random byte of each is
    /// a sample. So every byte has the same chance, whatever the program's pattern.
    pub fn weight(&self, size: usize, period: usize) -> u32 {
        // No countdown is this long, so such a block is always seen.
        if size >= 2 * period {
            return 1;
        }
        if self.random.get() == 0 {
            self.random.set(system::nanoseconds(libc::CLOCK_REALTIME) ^ self as *const _ as u64);
            self.draw_sample(period);
        }
        let span = size + 1;
        let mut rest = span;
        let mut samples = 0;
        while self.countdown.get() < rest {
            samples += 1;
            rest -= self.countdown.get() + 1;
            self.draw_sample(period);
        }
        self.countdown.set(self.countdown.get() - rest);
        // Rounding at random keeps the mean.
        ((samples * period + self.random_below(span)) / span) as u32
    }

    /// A forked child would otherwise sample just as its parent does.
    pub fn forget_samples(&self) {
        self.countdown.set(0);
        self.rest_of_window.set(0);
        self.random.set(0);
    }

    fn draw_sample(&self, period: usize) {
        let offset = self.random_below(period);
        self.countdown.set(self.rest_of_window.replace(period - 1 - offset) + offset);
    }

    fn random_below(&self, bound: usize) -> usize {
        self.random.set(self.random.get().wrapping_add(0x9E37_79B9_7F4A_7C15));
        let state = self.random.get();
        crate::blocks::mix(state, state.rotate_left(32)) as usize % bound
    }
}
