//! Global memory. What the host cannot reach in place is copied a page at a time, when first touched.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, MutexGuard};

use super::storage::Cells;
use super::{Heap, Storage, Written, describe, distance};
use crate::Kind;
use crate::sanitize::History;

pub const PAGE: u64 = 1 << 16;
/// The bytes whose history is kept, and locked, together.
const LINE: u64 = 1 << 10;
/// An address further than this from every allocation is not put down to any.
const NEAR: u64 = 1 << 24;

/// A range of global memory.
#[derive(Clone)]
pub struct Allocation {
    /// Its address.
    pub base: u64,
    /// Its size in bytes.
    pub size: u64,
    /// What reports call it.
    pub name: Arc<str>,
    /// Whether the program has freed it.
    pub is_freed: bool,
    /// Whether the program's host threads may write it while a kernel runs.
    pub is_host_visible: bool,
    /// Which of its bytes have been written; `None` if all count as written.
    pub written: Option<Arc<Written>>,
    is_in_place: bool,
}

impl Allocation {
    /// Memory that is reached through [`Memory::read`], and never written: see [`Page`].
    pub fn new(base: u64, size: u64, name: impl Into<Arc<str>>) -> Allocation {
        let name = name.into();
        Allocation {
            base,
            size,
            name,
            is_freed: false,
            is_host_visible: false,
            written: None,
            is_in_place: false,
        }
    }

    /// Has kernels read and write the host's memory at these addresses.
    ///
    /// # Safety
    /// Unless it is marked as freed, that memory is valid during every launch that gets this.
    pub unsafe fn in_place(self) -> Allocation {
        Allocation { is_in_place: true, ..self }
    }
}

/// Fills bytes from an address of the device, or says why not.
pub type Reader<'a> = dyn Fn(u64, &mut [u8]) -> Result<(), String> + Sync + 'a;

/// The global memory that a launch can reach.
#[derive(Clone, Copy)]
pub struct Memory<'a> {
    /// They do not overlap.
    pub allocations: &'a [Allocation],
    /// Reads the allocations that are not in place.
    pub read: &'a Reader<'a>,
    /// What `malloc` draws on.
    pub heap: &'a Heap,
}

/// A part of an allocation that a launch has changed in a copy. The caller may write it back.
#[derive(Debug)]
pub struct Page {
    /// Where it starts.
    pub address: u64,
    /// Its contents after the launch.
    pub bytes: Vec<u8>,
}

struct Resident {
    /// `None` in place.
    copy: Option<Storage>,
    /// What to add to an address to find its byte in this process.
    shift: u64,
    is_changed: AtomicBool,
    lines: OnceLock<Box<[Mutex<History>]>>,
}

/// With the cause, if it could not be read.
type LazyPage = OnceLock<Result<Resident, String>>;

struct Region<'l> {
    allocation: &'l Allocation,
    pages: OnceLock<Box<[LazyPage]>>,
}

impl Region<'_> {
    /// The part of the allocation that lies in its `nth` page.
    fn page(&self, nth: usize) -> (u64, usize) {
        let Allocation { base, size, .. } = *self.allocation;
        let start = (base / PAGE + nth as u64) * PAGE;
        (start.max(base), ((start + PAGE).min(base + size) - start.max(base)) as usize)
    }
}

/// Where an access to global memory leads.
#[derive(Clone, Copy)]
pub struct Place<'l> {
    pub allocation: &'l Allocation,
    pub address: u64,
    pub cells: Cells,
    page: &'l Resident,
}

impl<'l> Place<'l> {
    #[inline]
    pub fn note_change(self) {
        if !self.page.is_changed.load(Relaxed) {
            self.page.is_changed.store(true, Relaxed);
        }
    }

    /// The history of its line, and its offset in that.
    pub fn history(self) -> (MutexGuard<'l, History>, usize) {
        let lines =
            self.page.lines.get_or_init(|| (0..PAGE / LINE).map(|_| Mutex::default()).collect());
        let mut history = lines[(self.address % PAGE / LINE) as usize].lock();
        history.cover(LINE as usize);
        (history, (self.address % LINE) as usize)
    }
}

/// Global memory during one launch.
pub struct Global<'l> {
    /// In the order of their addresses.
    regions: Vec<Region<'l>>,
    read: &'l Reader<'l>,
    pub heap: &'l Heap,
}

impl<'l> Global<'l> {
    pub fn new(memory: &Memory<'l>, others: impl Iterator<Item = &'l Allocation>) -> Global<'l> {
        let all = memory.allocations.iter().chain(others).chain([&memory.heap.allocation]);
        let mut regions: Vec<_> =
            all.map(|allocation| Region { allocation, pages: OnceLock::new() }).collect();
        regions.sort_by_key(|region| (region.allocation.base, region.allocation.size));
        Global { regions, read: memory.read, heap: memory.heap }
    }

    /// `size` is a power of two. An error may bring the cause that [`Memory::read`] gave.
    #[inline(always)]
    pub fn place(&self, address: u64, size: usize) -> Result<Place<'_>, (Kind, Option<&str>)> {
        let before =
            &self.regions[..self.regions.partition_point(|it| it.allocation.base <= address)];
        let holds = |it: &&Region| {
            (address - it.allocation.base).saturating_add(size as u64) <= it.allocation.size
        };
        let region = before.last().filter(holds).ok_or((Kind::OutOfBounds, None))?;
        let allocation = region.allocation;
        if allocation.is_freed {
            return Err((Kind::UseAfterFree, None));
        }
        if address & (size as u64 - 1) != 0 {
            return Err((Kind::Misaligned, None));
        }
        if std::ptr::eq(allocation, &self.heap.allocation) {
            self.heap.check(address, size as u64).map_err(|kind| (kind, None))?;
        }
        let pages = region
            .pages
            .get_or_init(|| (0..allocation.size / PAGE + 2).map(|_| OnceLock::new()).collect());
        let nth = (address / PAGE - allocation.base / PAGE) as usize;
        let page = pages[nth].get_or_init(|| self.bring_in(region, nth));
        let page = page.as_ref().map_err(|cause| (Kind::NotJudged, Some(cause.as_str())))?;
        // SAFETY: the access is aligned and inside the allocation, and so inside one page of it.
        let cells = unsafe { Cells::new(address.wrapping_add(page.shift), size) };
        Ok(Place { allocation, address, cells, page })
    }

    #[cold]
    fn bring_in(&self, region: &Region, nth: usize) -> Result<Resident, String> {
        let mut page =
            Resident { copy: None, shift: 0, is_changed: false.into(), lines: OnceLock::new() };
        if !region.allocation.is_in_place {
            let (start, size) = region.page(nth);
            // The copy keeps the alignment of the original.
            let lead = start % 8;
            let mut copy = Storage::new(lead + size as u64);
            (self.read)(start, &mut copy.bytes_mut()[lead as usize..][..size])?;
            let copy = page.copy.insert(copy);
            page.shift = (copy.address() + lead).wrapping_sub(start);
        }
        Ok(page)
    }

    pub fn describe(&self, address: u64) -> String {
        let away = |it: &&Allocation| distance(address, it.base, it.size.saturating_sub(1));
        let nearest = self.regions.iter().map(|region| region.allocation).min_by_key(away);
        let described = nearest.filter(|it| away(it) < NEAR).and_then(|it| match it {
            _ if std::ptr::eq(it, &self.heap.allocation) => self.heap.describe(address),
            Allocation { base, size, name, is_freed, .. } => {
                let fate = if *is_freed { ", which was freed" } else { "" };
                Some(describe(address, *base, *size, &format!("{name} at {base:#x}{fate}")))
            }
        });
        described.unwrap_or_else(|| format!("the address, {address:#x}, is near no allocation"))
    }

    /// Ends the launch, and gives what it has changed in copies.
    pub fn into_changes(self) -> Vec<Page> {
        let mut changes = Vec::new();
        for mut region in self.regions {
            for (nth, page) in region.pages.take().into_iter().flatten().enumerate() {
                if let Some(Ok(Resident { copy: Some(mut copy), is_changed, .. })) =
                    page.into_inner()
                    && is_changed.into_inner()
                {
                    let (address, size) = region.page(nth);
                    changes.push(Page {
                        address,
                        bytes: copy.bytes_mut()[address as usize % 8..][..size].into(),
                    });
                }
            }
        }
        changes
    }
}
