//! Counts the blocks of each site, its bytes at the peak, and its bytes over time.
//!
//! Neither the peak nor the timeline takes a pass over all sites. Time is divided into epochs, and
//! each new peak or moment begins one. A site that has not changed since then still holds what it
//! held, so that is saved only when it is about to change.

use alloc::vec::Vec;
use core::sync::atomic::Ordering::Relaxed;

use crate::blocks::{Block, Blocks};
use crate::file::{File, Position};
use crate::layout::{Site, flag, kind};
use crate::setup;
use crate::system::{self, Full, TABLE_BYTES};

/// Moments are at least this far apart, and at least this share of the time so far. So their number
/// grows only with the logarithm of the duration.
const LEAST_MOMENT_MS: u64 = 4;
const MOMENTS_PER_DURATION: u64 = 64;

/// A new site last changed in epoch 0.
pub const FIRST_EPOCH: u64 = 1;

pub struct Heap {
    pub file: File,
    pub blocks: Blocks,
    started_ns: u64,
    live_bytes: u64,
    peak_bytes: u64,
    epoch: u64,
    /// The epoch that began at the last moment, and the sites that have changed since.
    moment_epoch: u64,
    changed: Vec<Position>,
    next_moment_ms: u64,
}

/// This clock moves every few milliseconds, and takes a fifth of the time of the precise one.
fn coarse_nanoseconds() -> u64 {
    system::nanoseconds(libc::CLOCK_MONOTONIC_COARSE)
}

impl Heap {
    pub fn new(file: File) -> Result<Self, Full> {
        Ok(Self {
            file,
            blocks: Blocks::new()?,
            started_ns: coarse_nanoseconds(),
            live_bytes: 0,
            peak_bytes: 0,
            epoch: FIRST_EPOCH,
            moment_epoch: FIRST_EPOCH,
            changed: Vec::new(),
            next_moment_ms: 0,
        })
    }

    /// Reads the clock, ahead of an event.
    #[inline]
    pub fn tick(&mut self) -> Result<u64, Full> {
        let now = coarse_nanoseconds().saturating_sub(self.started_ns) / 1_000_000;
        if now >= self.next_moment_ms {
            self.add_moment(now)?;
        }
        self.file.header().clock_ms = now;
        Ok(now)
    }

    #[inline]
    pub fn count_allocation(&mut self, block: &Block, now: u64) -> Result<(), Full> {
        let weight = u64::from(block.weight);
        let bytes = block.size * weight;
        let site = self.change(block.site)?;
        site.count += weight;
        site.bytes += bytes;
        site.live_count += weight;
        site.live_bytes += bytes;
        site.lifetime_balance = site.lifetime_balance.wrapping_sub(now * weight);
        site.min_size = site.min_size.min(block.size);
        site.max_size = site.max_size.max(block.size);
        self.live_bytes += bytes;
        if self.live_bytes > self.peak_bytes {
            self.peak_bytes = self.live_bytes;
            self.epoch += 1;
            let header = self.file.header();
            header.peak_epoch = self.epoch;
            header.peak_ms = now;
        }
        Ok(())
    }

    #[inline]
    pub fn count_free(&mut self, block: &Block, now: u64, is_temporary: bool) -> Result<(), Full> {
        let weight = u64::from(block.weight);
        let bytes = block.size * weight;
        let site = self.change(block.site)?;
        site.live_count -= weight;
        site.live_bytes -= bytes;
        site.temporary_count += u64::from(is_temporary);
        site.lifetime_balance = site.lifetime_balance.wrapping_add(now * weight);
        count_lifetime(site, block, now);
        self.live_bytes -= bytes;
        Ok(())
    }

    /// At the end, the live blocks have their lifetimes too.
    pub fn count_live_lifetimes(&mut self, now: u64) {
        for block in self.blocks.iter() {
            count_lifetime(self.file.site(block.site), block, now);
        }
        self.file.header().flags |= flag::LIVE_LIFETIMES;
    }

    pub fn note_own_bytes(&mut self) {
        self.file.header().own_bytes = (TABLE_BYTES.load(Relaxed) + self.file.size()) as u64;
    }

    /// Returns a site that is about to change.
    #[inline]
    fn change(&mut self, position: Position) -> Result<&mut Site, Full> {
        let peak_epoch = self.file.header().peak_epoch;
        let site = self.file.site(position);
        if site.epoch < peak_epoch {
            site.peak_bytes = site.live_bytes;
        }
        if site.epoch < self.moment_epoch {
            self.changed.try_reserve(1)?;
            self.changed.push(position);
        }
        site.epoch = self.epoch;
        Ok(site)
    }

    #[cold]
    fn add_moment(&mut self, now: u64) -> Result<(), Full> {
        // A daemon that has outlived the recording stops counting here.
        if setup::is_over() {
            return Err(Full);
        }
        self.changed.retain(|position| {
            let site = self.file.site(*position);
            core::mem::replace(&mut site.charted_bytes, site.live_bytes) != site.live_bytes
        });
        self.epoch += 1;
        self.moment_epoch = self.epoch;
        let last_event_ms = self.file.header().clock_ms;
        let count = self.changed.len();
        self.file.append(kind::MOMENT, count as u64, 3 + 2 * count, |file, start| {
            for (at, word) in (start..).zip([self.epoch, last_event_ms, now]) {
                *file.word(at) = word;
            }
            for (at, site) in (start + 3..).step_by(2).zip(self.changed.drain(..)) {
                *file.word(at) = site.into();
                *file.word(at + 1) = file.site(site).live_bytes;
            }
        })?;
        self.next_moment_ms = now + LEAST_MOMENT_MS.max(now / MOMENTS_PER_DURATION);
        self.note_own_bytes();
        Ok(())
    }
}

#[inline]
fn count_lifetime(site: &mut Site, block: &Block, now: u64) {
    let lifetime = (now as u32).wrapping_sub(block.born_ms);
    site.min_lifetime = site.min_lifetime.min(lifetime);
    site.max_lifetime = site.max_lifetime.max(lifetime);
}
