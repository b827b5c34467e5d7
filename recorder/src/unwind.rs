//! Finds the stack of an allocation, without the lock.
//!
//! Most of a stack is the same as the one before. Once a frame is met again, the rest is only
//! checked, with the rules that were used then. That needs no search, and no hash is made again.

use core::ptr::null_mut;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicPtr};

use crate::blocks::mix;
use crate::cfi::{Registers, Rule};
use crate::layout::MAX_DEPTH;
use crate::modules::Place;
use crate::process::PROCESS;
use crate::system::{self, Full, PAGE};

const PLACE_BITS: u32 = 12;
const PAGES: usize = 256;
const UNWINDERS: usize = 256;
/// Threads start their search for an unwinder among this many.
const FIRST_CHOICES: usize = 64;

/// The registers at the entry of an allocation function.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Caller {
    /// It points at the return address.
    pub sp: *const u64,
    pub bp: u64,
}

impl Caller {
    pub fn registers(self) -> Registers {
        // SAFETY: the call has just pushed that word.
        let address = unsafe { *self.sp }.wrapping_sub(1);
        Registers { address, sp: self.sp as u64 + 8, bp: self.bp }
    }
}

#[derive(Clone, Copy)]
pub struct Frame {
    address: u64,
    sp: u64,
    rule: Rule,
    pub location: u64,
    /// A hash of its location and those of all its callers.
    pub path_hash: u64,
}

/// The outermost frame is first. `callers_hash` is the hash of the frame before that, or 0.
#[inline]
pub fn hash_paths(frames: &mut [Frame], mut callers_hash: u64) {
    for frame in frames {
        callers_hash = mix(callers_hash, frame.location);
        frame.path_hash = callers_hash;
    }
}

/// A pool. A thread borrows an unwinder for one call, so none has to be freed when a thread ends.
pub struct Unwinders([Slot; UNWINDERS]);

#[repr(align(64))]
struct Slot {
    is_taken: AtomicBool,
    unwinder: AtomicPtr<Unwinder>,
}

impl Unwinders {
    /// Calls `count` with the stack, whose outermost frame is first, unless the recording has stopped.
    #[inline]
    pub fn with_stack(&self, thread: u32, caller: Caller, count: impl FnOnce(&[Frame])) {
        let mut index = thread as usize % FIRST_CHOICES;
        while self.0[index].is_taken.swap(true, Acquire) {
            index = (index + 1) % UNWINDERS;
        }
        let slot = &self.0[index];
        let mut unwinder = slot.unwinder.load(Relaxed);
        if unwinder.is_null() {
            unwinder = new_unwinder();
            slot.unwinder.store(unwinder, Relaxed);
        }
        // SAFETY: all zeros is a valid unwinder, and we have taken its slot.
        if let Some(stack) = unsafe { unwinder.as_mut() }.and_then(|it| it.unwind(caller)) {
            count(stack);
        }
        slot.is_taken.store(false, Release);
    }
}

/// Null if there is no memory, which stops the recording.
#[cold]
fn new_unwinder() -> *mut Unwinder {
    let pages = PROCESS.record(|_| system::map_private(size_of::<Unwinder>(), 0));
    pages.map_or(null_mut(), |pages| pages.as_ptr().cast())
}

#[repr(C)]
struct Unwinder {
    /// The count of unloaded modules for which its caches hold.
    unloads: u32,
    depth: usize,
    memory: ReadablePages,
    /// The last stack, from its outermost frame.
    stack: [Frame; MAX_DEPTH],
    /// The frames that differ from those, from the leaf.
    fresh: [Frame; MAX_DEPTH],
    places: [Place; 1 << PLACE_BITS],
}

impl Unwinder {
    #[inline]
    fn unwind(&mut self, caller: Caller) -> Option<&[Frame]> {
        let unloads = PROCESS.unloads.load(Acquire);
        if unloads != self.unloads {
            self.unloads = unloads;
            self.depth = 0;
            self.places.iter_mut().for_each(|place| place.address = 0);
        }
        let mut registers = caller.registers();
        let mut fresh = 0;
        // How many frames of the last stack may yet be those of this one.
        let mut shared = self.depth;
        loop {
            while shared > 0 && self.stack[shared - 1].sp < registers.sp {
                shared -= 1;
            }
            if let [.., met] = &self.stack[..shared]
                && (met.sp, met.address) == (registers.sp, registers.address)
                && shared + fresh <= MAX_DEPTH
            {
                match self.first_difference(shared, registers) {
                    None => break,
                    Some(index) => shared = index,
                }
            }
            let Place { address, location, rule } = self.place(registers.address)?;
            self.fresh[fresh] = Frame { address, sp: registers.sp, rule, location, path_hash: 0 };
            fresh += 1;
            match rule.step(registers, |address| self.memory.read(address)) {
                Some(caller) if fresh < MAX_DEPTH => registers = caller,
                _ => {
                    shared = 0;
                    break;
                }
            }
        }
        self.depth = shared + fresh;
        let (kept, new) = self.stack[..self.depth].split_at_mut(shared);
        for (frame, found) in new.iter_mut().zip(self.fresh[..fresh].iter().rev()) {
            *frame = *found;
        }
        hash_paths(new, kept.last().map_or(0, |frame| frame.path_hash));
        Some(&self.stack[..self.depth])
    }

    /// Follows the first `count` frames of the last stack, from the innermost, whose registers are
    /// given. Returns the index of the first that is no longer there.
    #[inline]
    fn first_difference(&mut self, count: usize, mut registers: Registers) -> Option<usize> {
        for (index, [caller, frame]) in self.stack[..count].array_windows().enumerate().rev() {
            match frame.rule.step(registers, |address| self.memory.read(address)) {
                Some(next) if (next.sp, next.address) == (caller.sp, caller.address) => {
                    registers = next;
                }
                _ => return Some(index),
            }
        }
        // The outermost frame must still have no caller.
        self.stack[0].rule.step(registers, |address| self.memory.read(address)).map(|_| 0)
    }

    #[inline]
    fn place(&mut self, address: u64) -> Option<Place> {
        let index = address.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (u64::BITS - PLACE_BITS);
        let cached = &mut self.places[index as usize];
        if cached.address != address {
            *cached = find_place(address)?;
        }
        Some(*cached)
    }
}

#[inline(never)]
fn find_place(address: u64) -> Option<Place> {
    PROCESS.record(|recorder| -> Result<Place, Full> {
        recorder.modules.place(&mut recorder.heap.file, address)
    })
}

/// Pages that the kernel has said can be read, each by its last address. A table may be wrong, as
/// at the start of a coroutine, and that must not crash the program.
struct ReadablePages([u64; PAGES]);

impl ReadablePages {
    #[inline(always)]
    fn read(&mut self, address: u64) -> Option<u64> {
        // The lowest bits stay, so an address that is not aligned matches no page.
        let page = address | (PAGE as u64 - 8);
        let known = &mut self.0[address as usize / PAGE % PAGES];
        if *known != page {
            if !is_aligned_and_readable(address) {
                return None;
            }
            *known = page;
        }
        // SAFETY: the page can be read.
        Some(unsafe { (address as *const u64).read_volatile() })
    }
}

#[cold]
fn is_aligned_and_readable(address: u64) -> bool {
    address.is_multiple_of(8) && system::is_readable(address)
}
