//! A process's file, mapped into its memory.

use core::ffi::{CStr, c_void};
use core::ptr::NonNull;
use core::sync::atomic::{Ordering::Release, fence};

use crate::layout::{Header, MAX_FILE_BYTES, Site};
use crate::system::{self, Descriptor, Full, PAGE};

const WORD: usize = size_of::<u64>();
/// The file's used part doubles, until it grows by this much at a time.
const LARGEST_STEP: usize = 1 << 20;

/// Where a record's content begins, in words from the start of the file.
pub type Position = u32;

pub struct File {
    /// It moves when the mapping grows.
    start: NonNull<c_void>,
    mapped: usize,
    /// The header has a copy, which the program could overwrite.
    length: usize,
    capacity: usize,
}

impl File {
    pub fn create(path: &CStr, header: Header) -> Result<Self, Full> {
        let capacity = MAX_FILE_BYTES.min(size_limit()) / PAGE * PAGE;
        if capacity == 0 {
            return Err(Full);
        }
        let flags = libc::O_RDWR | libc::O_CREAT | libc::O_EXCL;
        let descriptor = Descriptor::open(path, flags).ok_or(Full)?;
        descriptor.set_length(capacity)?;
        let start = descriptor.map_shared(PAGE)?;
        system::advise(start.as_ptr(), PAGE, libc::MADV_DONTFORK);
        // The kernel would otherwise fill the cache with zeros from further on in the hole.
        system::advise(start.as_ptr(), PAGE, libc::MADV_RANDOM);
        let mut file = Self { start, mapped: PAGE, length: size_of::<Header>(), capacity };
        file.reserve_disk(0, PAGE)?;
        *file.header() = Header { length: file.length as u64, ..header };
        Ok(file)
    }

    #[inline]
    pub fn header(&mut self) -> &mut Header {
        // SAFETY: the file begins with one.
        unsafe { self.start.cast().as_mut() }
    }

    /// `position` is that of a site's record.
    #[inline]
    pub fn site(&mut self, position: Position) -> &mut Site {
        // SAFETY: records are aligned to words, and any bits are a valid site.
        unsafe { self.start.cast::<u64>().add(position as usize).cast().as_mut() }
    }

    /// `position` is within a record.
    pub fn word(&mut self, position: Position) -> &mut u64 {
        // SAFETY: all records are mapped.
        unsafe { self.start.cast::<u64>().add(position as usize).as_mut() }
    }

    pub fn size(&self) -> usize {
        self.mapped
    }

    /// Adds a record with this many words of content, which `fill` writes.
    pub fn append(
        &mut self,
        kind: u8,
        argument: u64,
        words: usize,
        fill: impl FnOnce(&mut Self, Position),
    ) -> Result<Position, Full> {
        let end = self.length + (1 + words) * WORD;
        while end > self.mapped {
            self.grow()?;
        }
        let position = (self.length / WORD) as Position + 1;
        *self.word(position - 1) = argument << 8 | u64::from(kind);
        fill(self, position);
        // `record` may be reading, and must see only whole records.
        fence(Release);
        self.length = end;
        self.header().length = end as u64;
        Ok(position)
    }

    pub fn append_bytes(&mut self, kind: u8, parts: &[&[u8]]) -> Result<Position, Full> {
        let size: usize = parts.iter().map(|part| part.len()).sum();
        self.append(kind, size as u64, size.div_ceil(WORD), |file, position| {
            // SAFETY: the record has room for all parts.
            unsafe {
                let mut next = file.start.cast::<u64>().add(position as usize).cast::<u8>();
                for part in parts {
                    next.as_ptr().copy_from_nonoverlapping(part.as_ptr(), part.len());
                    next = next.add(part.len());
                }
            }
        })
    }

    #[cold]
    fn grow(&mut self) -> Result<(), Full> {
        let old = self.mapped;
        let new = (old + old.min(LARGEST_STEP)).min(self.capacity);
        if new == old {
            return Err(Full);
        }
        // SAFETY: nothing keeps a pointer into the mapping.
        let moved = unsafe { libc::mremap(self.start.as_ptr(), old, new, libc::MREMAP_MAYMOVE) };
        self.start = system::mapped(moved)?;
        self.mapped = new;
        self.reserve_disk(old, new - old)
    }

    /// On a full disk this fails, where the first write to a page would raise SIGBUS.
    fn reserve_disk(&mut self, offset: usize, size: usize) -> Result<(), Full> {
        let pages = self.start.as_ptr().wrapping_byte_add(offset);
        let is_reserved = system::advise(pages, size, libc::MADV_POPULATE_WRITE);
        // A kernel older than 5.14 does not know this advice.
        if is_reserved || system::errno() == libc::EINVAL { Ok(()) } else { Err(Full) }
    }
}

/// A file that grew past this would end the program by SIGXFSZ.
fn size_limit() -> usize {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: the call only writes `limit`.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    limit.rlim_cur as usize
}
