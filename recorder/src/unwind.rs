//! Finds the stack of an allocation, without the lock.
//!
//! Most of a stack is the same as the one before. Once a frame is met again, the rest is only
//! checked: the words that were read then must be unchanged. That needs no search and no hashing.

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
    registers: Registers,
    rule: Rule,
    pub location: u64,
    /// A hash of its location and those of all its callers.
    pub path_hash: u64,
    /// Whether its callers depend on its frame pointer. In most code, that register holds any value.
    needs_bp: bool,
    check: Check,
}

/// What must be unchanged for a frame to have the same caller as before.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
enum Check {
    WholeStep = 0,
    ReturnAddress,
    ReturnAddressAndBp,
}

impl Frame {
    fn new(registers: Registers, Place { location, rule, .. }: Place) -> Self {
        Self { registers, rule, location, path_hash: 0, needs_bp: false, check: Check::WholeStep }
    }

    /// Fills in what depends on its caller.
    #[inline]
    pub fn called_by(self, caller: Option<&Self>) -> Self {
        let caller_needs_bp = caller.is_some_and(|caller| caller.needs_bp);
        let keeps_bp = self.rule.keeps_bp();
        let check = match self.rule.is_plain() {
            true if caller_needs_bp && !keeps_bp => Check::ReturnAddressAndBp,
            true => Check::ReturnAddress,
            false => Check::WholeStep,
        };
        Self {
            path_hash: mix(caller.map_or(0, |caller| caller.path_hash), self.location),
            needs_bp: self.rule.reads_bp() || caller_needs_bp && keeps_bp,
            check,
            ..self
        }
    }

    #[inline]
    fn is_at(&self, Registers { address, sp, bp }: Registers) -> bool {
        let own = &self.registers;
        own.sp == sp && own.address == address && (own.bp == bp || !self.needs_bp)
    }

    /// Given that this frame is on the stack again.
    #[inline(always)]
    fn is_still_called_by(&self, caller: &Self, memory: &mut ReadablePages) -> bool {
        let Registers { address, sp, bp } = caller.registers;
        // SAFETY: it is called only for words of this frame, which were found readable before.
        let word = |address: u64| unsafe { (address as *const u64).read_volatile() };
        match self.check {
            Check::ReturnAddress => word(sp - 8) == address + 1,
            Check::ReturnAddressAndBp => {
                word(sp - 8) == address + 1 && word(self.rule.saved_bp_address(sp)) == bp
            }
            Check::WholeStep => self.step(memory).is_some_and(|found| caller.is_at(found)),
        }
    }

    #[inline(never)]
    fn step(&self, memory: &mut ReadablePages) -> Option<Registers> {
        self.rule.step(self.registers, |address| memory.read(address))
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
        // An atomic exchange costs as much as several frames.
        while !system::is_single_threaded() && self.0[index].is_taken.swap(true, Acquire) {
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
    let pages = PROCESS.record(|_| system::map_private(size_of::<Unwinder>()));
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
            while shared > 0 && self.stack[shared - 1].registers.sp < registers.sp {
                shared -= 1;
            }
            if self.stack[..shared].last().is_some_and(|frame| frame.is_at(registers))
                && shared + fresh <= MAX_DEPTH
            {
                match self.first_difference(shared) {
                    None => break,
                    Some(index) => shared = index,
                }
            }
            let place = self.place(registers.address)?;
            self.fresh[fresh] = Frame::new(registers, place);
            fresh += 1;
            match place.rule.step(registers, |address| self.memory.read(address)) {
                Some(caller) if fresh < MAX_DEPTH => registers = caller,
                _ => {
                    shared = 0;
                    break;
                }
            }
        }
        self.depth = shared + fresh;
        for (index, frame) in (shared..).zip(self.fresh[..fresh].iter().rev()) {
            self.stack[index] = frame.called_by(self.stack[..index].last());
        }
        Some(&self.stack[..self.depth])
    }

    /// Follows the first `count` frames of the last stack, from the innermost, which was met again.
    /// Returns the index of the first that is no longer there.
    #[inline]
    fn first_difference(&mut self, count: usize) -> Option<usize> {
        let mut pairs = self.stack[..count].array_windows();
        let changed =
            pairs.rposition(|[caller, frame]| !frame.is_still_called_by(caller, &mut self.memory));
        // The outermost frame must still have no caller.
        changed.or_else(|| self.stack[0].step(&mut self.memory).map(|_| 0))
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
