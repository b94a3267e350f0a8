//! Every range of addresses that a kernel may touch. Device addresses are host addresses.

mod grant;
mod mapping;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

pub use grant::{EVERY_DEVICE, Grant};
pub use mapping::{Mapping, PAGE, POISON, poisoned_file};

use crate::lock;

#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    /// From a GPU's pool.
    Device(usize),
    /// From a GPU's pool of memory that is coherent while a kernel runs.
    FineGrained(usize),
    /// A code object loaded on a GPU.
    Code(usize),
    /// From a pool of the CPU, or one of the emulator's own structures.
    Host,
    /// The program's own memory, locked for the GPU.
    Pinned,
    /// Mapped through the virtual memory interface, from a GPU's pool or the CPU's.
    Virtual(Option<usize>),
}

impl Owner {
    /// The GPU that holds the memory, unless the host does.
    pub fn device(self) -> Option<usize> {
        match self {
            Owner::Device(device) | Owner::FineGrained(device) | Owner::Code(device) => {
                Some(device)
            }
            Owner::Virtual(device) => device,
            Owner::Host | Owner::Pinned => None,
        }
    }
}

pub struct Region {
    pub start: u64,
    pub end: u64,
    pub owner: Owner,
    pub grant: Grant,
    /// Keeps the pages for as long as a running kernel has the region in its [`View`].
    pub pages: Option<Mapping>,
}

impl Region {
    fn contains(&self, address: u64) -> bool {
        (self.start..self.end).contains(&address)
    }
}

struct Regions {
    /// Disjoint, by start.
    allocated: BTreeMap<u64, Arc<Region>>,
    /// These may overlap each other and the allocated ones.
    pinned: Vec<Arc<Region>>,
}

static REGIONS: Mutex<Regions> =
    Mutex::new(Regions { allocated: BTreeMap::new(), pinned: Vec::new() });

/// Lets kernels use a mapping until [`release`], and returns its address.
pub fn register(pages: Mapping, owner: Owner) -> u64 {
    let start = pages.address();
    let end = start + pages.length() as u64;
    let region = Region { start, end, owner, grant: Grant::of(owner), pages: Some(pages) };
    lock(&REGIONS).allocated.insert(start, Arc::new(region));
    start
}

/// Lets kernels use memory that someone else keeps mapped.
pub fn lend(start: u64, length: usize, owner: Owner) -> Arc<Region> {
    let end = start.saturating_add(length as u64);
    let region = Arc::new(Region { start, end, owner, grant: Grant::of(owner), pages: None });
    let mut regions = lock(&REGIONS);
    if owner == Owner::Pinned {
        regions.pinned.push(region.clone());
    } else {
        regions.allocated.insert(start, region.clone());
    }
    region
}

/// Forgets the region that starts at `start`.
pub fn release(start: u64) -> Option<Arc<Region>> {
    lock(&REGIONS).allocated.remove(&start)
}

/// Undoes one pinning of `start`. The call does not say which, so the longest is kept.
pub fn unpin(start: u64) -> Option<Arc<Region>> {
    let pinned = &mut lock(&REGIONS).pinned;
    let matching = pinned.iter().enumerate().filter(|(_, region)| region.start == start);
    let (index, _) = matching.min_by_key(|(_, region)| region.end)?;
    Some(pinned.swap_remove(index))
}

pub fn find(address: u64) -> Option<Arc<Region>> {
    find_among(address, |_| true)
}

fn find_among(address: u64, wanted: impl Fn(&Region) -> bool) -> Option<Arc<Region>> {
    let regions = lock(&REGIONS);
    let below = regions.allocated.range(..=address).next_back().map(|(_, region)| region);
    let candidates = below.into_iter().chain(&regions.pinned);
    let holders = candidates.filter(|region| region.contains(address) && wanted(region));
    holders.max_by_key(|region| region.end).cloned()
}

/// Where an address that a device may not use lies, in words.
pub fn describe(address: u64, device: usize, writes: bool) -> String {
    let regions = lock(&REGIONS);
    let near = address.saturating_sub(1 << 20)..address.saturating_add(1 << 20);
    let distance = |region: &Region| {
        region.start.saturating_sub(address).max(address.saturating_sub(region.end))
    };
    let all = regions.allocated.values().chain(&regions.pinned);
    let nearest = all.filter(|region| region.start < near.end && near.start < region.end);
    let Some(region) = nearest.min_by_key(|region| distance(region)) else {
        return "outside any allocation".into();
    };
    let place = match address {
        _ if address < region.start => format!("{} bytes before", region.start - address),
        _ if address >= region.end => format!("{} bytes past the end of", address - region.end),
        _ if !region.grant.allows(device, false) => {
            format!("in memory that device {device} was never granted,")
        }
        _ if !region.grant.allows(device, writes) => "in read-only memory,".into(),
        _ => "across the end of".into(),
    };
    format!("{place} the allocation of {} bytes at {:#x}", region.end - region.start, region.start)
}

/// The regions that one thread of a launch has used lately, so that it seldom takes the lock.
pub struct View {
    pub device: usize,
    recent: Vec<Arc<Region>>,
}

impl View {
    pub fn new(device: usize) -> View {
        View { device, recent: Vec::new() }
    }

    /// The region at an address, if the device may read it.
    #[inline]
    pub fn find(&mut self, address: u64) -> Option<&Region> {
        match self.recent.iter().position(|region| region.contains(address)) {
            Some(index) => Some(&self.recent[index]),
            None => self.fetch(address),
        }
    }

    #[cold]
    fn fetch(&mut self, address: u64) -> Option<&Region> {
        if self.recent.len() == 32 {
            self.recent.remove(0);
        }
        self.recent.push(find_among(address, |region| region.grant.allows(self.device, false))?);
        self.recent.last().map(Arc::as_ref)
    }
}
