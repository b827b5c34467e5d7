//! Tells which executable or library an address is in, and how to unwind from there.
//!
//! A module is looked at when a stack first has an address in it. `dlopen` is not replaced, since it
//! searches by its caller's run path. The loader frees its record of a module when it unloads it,
//! and that call of `free` tells us.

use alloc::vec::Vec;
use core::ffi::{CStr, c_char, c_int};
use core::slice;
use core::sync::atomic::Ordering::Release;

use hashbrown::HashTable;
use libc::{Elf64_Ehdr, Elf64_Phdr};

use crate::blocks::mix;
use crate::cfi::{Rule, Tables};
use crate::file::File;
use crate::layout::{kind, location};
use crate::process::PROCESS;
use crate::stacks::Numbers;
use crate::system::{self, Descriptor, Full};

/// The public start of the loader's record of a module.
#[repr(C)]
struct LinkMap {
    bias: u64,
    name: *const c_char,
}

/// What the C library knows of a loaded module.
#[repr(C)]
pub struct Object {
    flags: u64,
    start: u64,
    end: u64,
    link_map: *const LinkMap,
    /// The address of `.eh_frame_hdr`, or 0.
    unwind_index: u64,
    reserved: [u64; 7],
}

#[link(name = "c")]
unsafe extern "C" {
    /// Unlike `dl_iterate_phdr`, it takes no lock. It came with glibc 2.35.
    fn _dl_find_object(address: u64, found: *mut Object) -> c_int;
}

impl Object {
    pub fn at(address: u64) -> Option<Self> {
        // SAFETY: all zeros is valid, and the call only writes `found`.
        unsafe {
            let mut found = core::mem::zeroed();
            (_dl_find_object(address, &mut found) == 0).then_some(found)
        }
    }

    /// The same for all addresses of a module, while it is loaded.
    pub fn id(&self) -> usize {
        self.link_map as usize
    }

    /// The path by which it was loaded. That of the executable is empty.
    pub fn name(&self) -> &'static CStr {
        // SAFETY: a module that has a frame on our stack is not unloaded meanwhile.
        unsafe { CStr::from_ptr((*self.link_map).name) }
    }

    fn bias(&self) -> u64 {
        // SAFETY: as in `name`.
        unsafe { (*self.link_map).bias }
    }

    fn segments(&self) -> &'static [Elf64_Phdr] {
        let has_header = |address: &u64| {
            // SAFETY: the address is readable.
            system::is_readable(*address) && unsafe { *(*address as *const [u8; 4]) } == *b"\x7fELF"
        };
        // SAFETY: the kernel or the loader has mapped these headers, and has checked them.
        unsafe {
            if self.name().is_empty() {
                let count = libc::getauxval(libc::AT_PHNUM) as usize;
                return slice::from_raw_parts(libc::getauxval(libc::AT_PHDR) as *const _, count);
            }
            // If there are gaps in a module, `start` is only that of one segment.
            let Some(start) = [self.start, self.bias()].into_iter().find(has_header) else {
                return &[];
            };
            let header = &*(start as *const Elf64_Ehdr);
            let first = start + header.e_phoff;
            let is_mapped = system::is_readable(first);
            slice::from_raw_parts(
                first as *const _,
                if is_mapped { header.e_phnum.into() } else { 0 },
            )
        }
    }
}

/// What an address is, for a stack and for the unwinder.
#[derive(Clone, Copy)]
pub struct Place {
    pub address: u64,
    pub location: u64,
    pub rule: Rule,
}

#[derive(Clone, Copy)]
struct Module {
    id: usize,
    number: u64,
    bias: u64,
    segments: &'static [Elf64_Phdr],
}

impl Module {
    /// Its bytes from an address to the end of that segment.
    fn bytes_from(&self, address: u64) -> Option<&'static [u8]> {
        let linked = address.wrapping_sub(self.bias);
        let mut loaded = self.segments.iter().filter(|it| it.p_type == libc::PT_LOAD);
        let segment = loaded.find(|it| linked.wrapping_sub(it.p_vaddr) < it.p_memsz)?;
        let size = segment.p_vaddr + segment.p_memsz - linked;
        // SAFETY: the loader has mapped the whole segment.
        Some(unsafe { slice::from_raw_parts(address as *const u8, size as usize) })
    }

    fn build_id(&self) -> Option<&'static [u8]> {
        let mut notes = self.segments.iter().filter(|it| it.p_type == libc::PT_NOTE);
        notes.find_map(|notes| {
            let bytes = self.bytes_from(notes.p_vaddr.wrapping_add(self.bias))?;
            find_build_id(bytes.get(..notes.p_memsz as usize)?, notes.p_align.max(4) as usize)
        })
    }
}

fn find_build_id(mut notes: &[u8], alignment: usize) -> Option<&[u8]> {
    const BUILD_ID: usize = 3;
    loop {
        let field = |at: usize| Some(u32::from_le_bytes(*notes.get(at..)?.first_chunk()?) as usize);
        let (name_size, size, kind) = (field(0)?, field(4)?, field(8)?);
        let start = (12 + name_size).next_multiple_of(alignment);
        if kind == BUILD_ID && notes.get(12..12 + name_size)? == b"GNU\0" {
            return notes.get(start..start + size.min(u8::MAX.into()));
        }
        notes = notes.get((start + size).next_multiple_of(alignment)..)?;
    }
}

#[derive(Default)]
pub struct Modules {
    loaded: Vec<Module>,
    /// By a hash of the path and the build id, so a plugin that is loaded again keeps its stacks.
    numbers: Numbers,
    places: HashTable<Place>,
}

impl Modules {
    pub fn add_executable(&mut self, file: &mut File) -> Result<(), Full> {
        // SAFETY: the call has no conditions.
        let entry = unsafe { libc::getauxval(libc::AT_ENTRY) };
        self.module(file, &Object::at(entry).ok_or(Full)?).map(drop)
    }

    pub fn place(&mut self, file: &mut File, address: u64) -> Result<Place, Full> {
        let hash_of = |place: &Place| mix(place.address, 0);
        if let Some(place) = self.places.find(mix(address, 0), |it| it.address == address) {
            return Ok(*place);
        }
        let Some(object) = Object::at(address) else {
            return Ok(Place { address, location: location::UNKNOWN, rule: Rule::GUESS });
        };
        let module = self.module(file, &object)?;
        let rule = module.bytes_from(object.unwind_index).and_then(|index| {
            let tables = Tables { index, index_address: object.unwind_index };
            tables.rule(address, |start| module.bytes_from(start))
        });
        let linked = address.wrapping_sub(module.bias) & location::ADDRESS_MASK;
        let is_ours = (object.start..object.end).contains(&(Self::place as *const () as u64));
        let location = match is_ours {
            true => location::RECORDER,
            false => module.number << location::ADDRESS_BITS | linked,
        };
        let place = Place { address, location, rule: rule.unwrap_or(Rule::GUESS) };
        self.places.try_reserve(1, hash_of)?;
        self.places.insert_unique(hash_of(&place), place, hash_of);
        Ok(place)
    }

    /// Forgets a module, if this block was the loader's record of it.
    pub fn notice_free(&mut self, address: usize) {
        let Some(index) = self.loaded.iter().position(|it| it.id == address) else { return };
        let number = self.loaded.swap_remove(index).number;
        self.places.retain(|place| place.location >> location::ADDRESS_BITS != number);
        PROCESS.watched.change(address, -1);
        PROCESS.unloads.fetch_add(1, Release);
    }

    #[inline(never)]
    fn module(&mut self, file: &mut File, object: &Object) -> Result<Module, Full> {
        if let Some(module) = self.loaded.iter().find(|it| it.id == object.id()) {
            return Ok(*module);
        }
        let mut module =
            Module { id: object.id(), number: 0, bias: object.bias(), segments: object.segments() };
        let build_id = module.build_id().unwrap_or_default();
        let name = object.name().to_bytes();
        let mut number = |path: &[u8]| self.number(file, build_id, path);
        // The working directory may have changed since a module was loaded by a relative path.
        let by_map = match name {
            [b'/', ..] => None,
            _ => with_mapped_path(module.segments.as_ptr() as u64, &mut number),
        };
        module.number = by_map.unwrap_or_else(|| number(name))?.into();
        self.loaded.try_reserve(1)?;
        self.loaded.push(module);
        PROCESS.watched.change(module.id, 1);
        Ok(module)
    }

    fn number(&mut self, file: &mut File, build_id: &[u8], path: &[u8]) -> Result<u32, Full> {
        let hash = build_id.iter().chain(path).fold(0, |hash, byte| mix(hash, (*byte).into()));
        if let Some(number) = self.numbers.get(hash) {
            return Ok(number);
        }
        let number = self.numbers.len() + 1;
        if number == usize::from(u16::MAX) {
            return Err(Full);
        }
        file.append_bytes(kind::MODULE, &[&[build_id.len() as u8], build_id, path])?;
        self.numbers.insert(hash, number as u32)
    }
}

/// Calls `use_path` with the path of the file that is mapped at an address, if `/proc` tells.
fn with_mapped_path<T>(address: u64, mut use_path: impl FnMut(&[u8]) -> T) -> Option<T> {
    const LONGEST_LINE: usize = 2 * libc::PATH_MAX as usize;
    let mut buffer = Vec::new();
    buffer.try_reserve_exact(LONGEST_LINE).ok()?;
    buffer.resize(LONGEST_LINE, 0);
    Descriptor::open(c"/proc/self/maps", libc::O_RDONLY)?.find_line(&mut buffer, |line| {
        let words = line.split(|byte| b"- ".contains(byte));
        let mut numbers =
            words.map(|word| u64::from_str_radix(str::from_utf8(word).ok()?, 16).ok());
        let range = numbers.next()??..numbers.next()??;
        let path = &line[line.iter().position(|byte| *byte == b'/')?..];
        range.contains(&address).then(|| use_path(path))
    })
}
