//! All of a workgroup's memory in one sparse space of keys. A global address is its own key.
//!
//! Nothing is allocated: a byte that was never written holds seeded junk, the same in every run.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::cell::{Cell, Marks, ones};
use super::globals::Globals;
use super::lanes::lanes_of;
use super::random::mix;

/// The flat addresses at which LDS and scratch appear.
pub const LDS: u64 = 1 << 48;
pub const SCRATCH: u64 = 2 << 48;
/// What the launch sets up.
pub const KERNEL_ARGUMENTS: u64 = 1 << 40;
pub const DISPATCH: u64 = KERNEL_ARGUMENTS + (1 << 30);
pub const QUEUE: u64 = DISPATCH + 0x1000;
/// Variables and functions lie in one window of 2 GiB, as in a code object.
pub const GLOBALS: u64 = 2 << 40;
/// Pointer arguments and pointers in memory have regions of this size, from the fourth on.
pub const REGION: u64 = 1 << 40;
pub const END_OF_GLOBAL: u64 = 1 << 47;
/// The areas that pointer arguments have in LDS end here, and those in scratch at the stack.
pub const END_OF_LDS: u64 = 0x1_0000;
pub const STACK: u64 = 0x8000;

pub const PAGE: usize = 64;
/// About 100 MB.
const MAX_PAGES: usize = 1 << 18;

/// What a pointer that is read from memory points to.
pub fn far_address(random: u64) -> u64 {
    (64 + random % 32) * REGION + (random >> 8 & 0xf_ffff_f000)
}

pub fn lds_key(address: u64) -> u64 {
    LDS | address & 0xffff_ffff
}

pub fn scratch_key(address: u64, thread: usize) -> u64 {
    SCRATCH | (thread as u64) << 32 | address & 0xffff_ffff
}

/// Wild addresses are kept apart from LDS and scratch.
pub fn global_key(address: u64) -> u64 {
    if address < LDS { address } else { address | 1 << 63 }
}

pub fn flat_key(address: u64, thread: usize) -> u64 {
    match address & !0xffff_ffff {
        LDS => address,
        SCRATCH => scratch_key(address, thread),
        _ => global_key(address),
    }
}

pub fn is_lds(key: u64) -> bool {
    key >> 48 == LDS >> 48
}

pub fn is_scratch(key: u64) -> bool {
    key >> 48 == SCRATCH >> 48
}

#[derive(Clone)]
pub struct Page {
    pub bytes: [u8; PAGE],
    pub poison: [u8; PAGE],
    pub marks: [Marks; PAGE],
    /// The thread that last wrote each byte.
    pub writers: [u16; PAGE],
    /// One bit for each byte that holds more than junk.
    pub defined: u64,
    pub written: u64,
}

pub type Pages = FxHashMap<u64, Box<Page>>;

/// Memory as a run finds it.
#[derive(Clone, Default)]
pub struct Image {
    pub seed: u64,
    pages: Pages,
}

impl Image {
    pub fn new(seed: u64) -> Self {
        Self { seed, pages: Pages::default() }
    }

    pub fn page(&self, number: u64, globals: &Globals) -> Box<Page> {
        self.pages.get(&number).cloned().unwrap_or_else(|| fresh_page(self.seed, number, globals))
    }

    pub fn set(&mut self, key: u64, size: u32, value: u128, globals: &Globals) {
        for (number, range, done) in spans(key, size) {
            let page =
                self.pages.entry(number).or_insert_with(|| fresh_page(self.seed, number, globals));
            page.defined |= mask_of(&range);
            page.bytes[range.clone()].copy_from_slice(&value.to_le_bytes()[done..][..range.len()]);
        }
    }
}

fn fresh_page(seed: u64, number: u64, globals: &Globals) -> Box<Page> {
    let mut page = Box::new(Page {
        bytes: [0; PAGE],
        poison: [0; PAGE],
        marks: [Marks::empty(); PAGE],
        writers: [0; PAGE],
        defined: 0,
        written: 0,
    });
    for (word, bytes) in (0..).zip(page.bytes.as_chunks_mut::<8>().0) {
        bytes.copy_from_slice(&mix(seed, number * 8 + word).to_le_bytes());
    }
    if globals.initialize(number * PAGE as u64, &mut page.bytes) {
        page.defined = u64::MAX;
    }
    page
}

/// Each page that `size` bytes at `key` lie on: its number, their range there, and how many of them
/// came before.
#[inline]
pub fn spans(key: u64, size: u32) -> impl Iterator<Item = (u64, Range<usize>, usize)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let (key, rest) = (key.wrapping_add(done as u64), size as usize - done);
        let (at, before) = (key as usize % PAGE, done);
        let end = PAGE.min(at + rest);
        done += end - at;
        (rest > 0).then_some((key / PAGE as u64, at..end, before))
    })
}

/// One bit for each of a page's bytes in `range`.
#[inline]
pub fn mask_of(range: &Range<usize>) -> u64 {
    u64::MAX >> (PAGE - range.len()) << range.start
}

/// Up to 16 bytes. A copy of a fixed length is much faster than one of just these.
#[inline]
fn number_in(bytes: &[u8; PAGE], range: &Range<usize>) -> u128 {
    let (start, mut window) = (range.start.min(PAGE - 16), [0; 16]);
    window.copy_from_slice(&bytes[start..start + 16]);
    u128::from_le_bytes(window) >> (8 * (range.start - start)) & ones(8 * range.len() as u32)
}

pub struct Memory<'a> {
    image: &'a Image,
    globals: &'a Globals,
    pub pages: Pages,
}

impl<'a> Memory<'a> {
    pub fn new(image: &'a Image, globals: &'a Globals) -> Self {
        Self { image, globals, pages: Pages::default() }
    }

    pub fn is_full(&self) -> bool {
        self.pages.len() > MAX_PAGES
    }

    /// Visits the [`spans`] of these bytes.
    #[inline]
    fn change(
        &mut self,
        key: u64,
        size: u32,
        mut visit: impl FnMut(&mut Page, Range<usize>, usize),
    ) {
        for (number, range, done) in spans(key, size) {
            let page =
                self.pages.entry(number).or_insert_with(|| self.image.page(number, self.globals));
            visit(page, range, done);
        }
    }

    /// The same without taking a copy of the image's pages.
    #[inline]
    fn look(&mut self, key: u64, size: u32, mut visit: impl FnMut(&Page, Range<usize>, usize)) {
        for (number, range, done) in spans(key, size) {
            if let Some(page) = self.pages.get(&number).or_else(|| self.image.pages.get(&number)) {
                visit(page, range, done);
            } else {
                let page = fresh_page(self.image.seed, number, self.globals);
                visit(self.pages.entry(number).or_insert(page), range, done);
            }
        }
    }

    /// Up to 16 bytes.
    #[inline]
    pub fn read(&mut self, key: u64, size: u32) -> u128 {
        let mut bits = 0;
        self.look(key, size, |page, range, done| {
            bits |= number_in(&page.bytes, &range) << (8 * done);
        });
        bits
    }

    /// Also gives one bit for each byte that holds only junk.
    #[inline]
    pub fn load(&mut self, key: u64, size: u32) -> (Cell, u32) {
        let (mut cell, mut junk) = (Cell::default(), 0);
        self.look(key, size, |page, range, done| {
            cell.bits |= number_in(&page.bytes, &range) << (8 * done);
            junk |= (((!page.defined & mask_of(&range)) >> range.start) as u32) << done;
            if page.written != 0 {
                cell.poison |= number_in(&page.poison, &range) << (8 * done);
                cell.marks = page.marks[range].iter().fold(cell.marks, |all, marks| all | *marks);
            }
        });
        (cell, junk)
    }

    pub fn store(&mut self, key: u64, size: u32, value: &Cell, thread: usize) {
        let (bytes, poison) = (value.bits.to_le_bytes(), value.poison.to_le_bytes());
        self.change(key, size, |page, range, done| {
            let touched = mask_of(&range);
            page.defined |= touched;
            page.written |= touched;
            for (from, to) in (done..).zip(range) {
                (page.bytes[to], page.poison[to]) = (bytes[from], poison[from]);
                (page.marks[to], page.writers[to]) = (value.marks, thread as u16);
            }
        });
    }

    /// Makes the junk among `size` bytes into those of `value`, as if they were there from the start.
    pub fn define(&mut self, key: u64, size: u32, value: u128) {
        self.change(key, size, |page, range, done| {
            for at in lanes_of(mask_of(&range) & !page.defined) {
                page.bytes[at] = value.to_le_bytes()[done + at - range.start];
            }
            page.defined |= mask_of(&range);
        });
    }
}

/// A buffer's descriptor.
#[derive(Clone, Copy)]
pub struct Descriptor(pub u128);

impl Descriptor {
    /// Whether it has no stride and no swizzle, and adds no lane's number.
    pub fn is_plain(self) -> bool {
        (self.0 >> 48) as u16 == 0 && self.0 >> (96 + 23) & 1 == 0
    }

    pub fn base(self) -> u64 {
        self.0 as u64 & (LDS - 1)
    }

    pub fn holds(self, offset: u64, size: u32) -> bool {
        (offset & 0xffff_ffff) + u64::from(size) <= u64::from((self.0 >> 64) as u32)
    }
}
