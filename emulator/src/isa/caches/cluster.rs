//! The caches between one workgroup and memory.

use super::line::{self, Dirty, LINE, Line, Lines, pieces};
use super::{Layout, Reach, Writer};
use crate::memory::{Owner, View};

// Capacities in lines, none smaller than a chip's. A cache that fills up is emptied.
const NEAR_LINES: usize = 1 << 10;
const FAR_LINES: usize = 1 << 15;
const LINES_IN_FLIGHT: usize = 1 << 8;

pub(super) struct Held {
    dirty: Dirty,
    pub writer: Writer,
    /// Larger for later stores.
    pub order: u64,
}

#[derive(Default)]
pub(super) struct ComputeUnit {
    /// L0 on RDNA, L1 on CDNA.
    pub near: Lines<Line>,
    /// Stores on their way out, or the dirty lines of CDNA 3's L2.
    pub held: Lines<Held>,
}

pub(super) struct Cluster {
    layout: Layout,
    view: View,
    pub units: [ComputeUnit; 2],
    pub scalar: Lines<Line>,
    /// GL1 on RDNA 2 and 3, L2 on CDNA 3.
    pub far: Lines<Line>,
    last_writer: Option<Writer>,
    stores: u64,
}

fn insert(lines: &mut Lines<Line>, capacity: usize, address: u64, line: Line) {
    if lines.len() == capacity {
        lines.clear();
    }
    lines.insert(address, line);
}

impl Cluster {
    pub fn new(layout: Layout, device: usize) -> Cluster {
        let (units, scalar, far) = Default::default();
        Cluster {
            layout,
            view: View::new(device),
            units,
            scalar,
            far,
            last_writer: None,
            stores: 0,
        }
    }

    /// CDNA 3's L2 does not keep host memory or fine-grained memory.
    fn skips_far(&mut self, address: u64) -> bool {
        let mut owner = || self.view.find(address).map(|region| region.owner);
        !self.layout.has_far
            || self.layout.writes_back
                && !matches!(
                    owner(),
                    Some(Owner::Device(_) | Owner::Code(_) | Owner::Virtual(Some(_)))
                )
    }

    /// A line as a compute unit gets it on a miss. `address` is a checked one in it.
    fn fill(&mut self, unit: usize, line: u64, address: u64) -> Line {
        let mut data = self.far.get(&line).copied().unwrap_or_else(|| {
            // SAFETY: the access was checked.
            let data = unsafe { line::fetch(line) };
            if !self.skips_far(address) {
                insert(&mut self.far, FAR_LINES, line, data);
            }
            data
        });
        if let Some(held) = self.units[unit].held.get(&line) {
            held.dirty.overlay(&mut data);
        }
        data
    }

    /// The line around a checked address, through the scalar cache if `scalar`.
    pub fn read(&mut self, unit: usize, scalar: bool, reach: Reach, address: u64) -> Line {
        let line = address & !(LINE as u64 - 1);
        let cache = self.first_level(unit, scalar);
        if reach != Reach::Near {
            cache.remove(&line);
        } else if let Some(data) = cache.get(&line) {
            return *data;
        }
        let data = self.fill(unit, line, address);
        if reach == Reach::Near {
            insert(self.first_level(unit, scalar), NEAR_LINES, line, data);
        }
        data
    }

    fn first_level(&mut self, unit: usize, scalar: bool) -> &mut Lines<Line> {
        if scalar { &mut self.scalar } else { &mut self.units[unit].near }
    }

    /// Makes way for an access that goes to memory itself.
    pub fn bypass(&mut self, unit: usize, address: u64, bytes: usize) {
        for (line, ..) in pieces(address, bytes) {
            self.land(unit, line);
            self.units[unit].near.remove(&line);
            self.far.remove(&line);
        }
    }

    /// Takes a store to a checked address.
    pub fn store(&mut self, unit: usize, writer: Writer, address: u64, data: &[u8]) {
        let writes_back = self.layout.writes_back;
        self.stores += 1;
        for (line, within, part) in pieces(address, data.len()) {
            let ComputeUnit { near, held } = &mut self.units[unit];
            if let Some(cached) = near.get_mut(&line) {
                cached[within.clone()].copy_from_slice(&data[part.clone()]);
            }
            match held.get(&line) {
                Some(held) if held.writer != writer && !writes_back => self.land(unit, line),
                None if held.len() == if writes_back { FAR_LINES } else { LINES_IN_FLIGHT } => {
                    self.land_all(|_| true);
                }
                _ => {}
            }
            let held = self.units[unit].held.entry(line);
            let held = held.or_insert(Held { dirty: Dirty::CLEAN, writer, order: 0 });
            held.dirty.write(within, &data[part]);
            held.order = self.stores;
            if writes_back && self.skips_far(address) {
                self.land(unit, line);
            }
        }
    }

    /// Within one compute unit, a wave's store or atomic follows those of the workgroup's others.
    pub fn follow_others(&mut self, writer: Writer) {
        if !self.layout.spread
            && !self.layout.writes_back
            && self.last_writer.replace(writer) != Some(writer)
        {
            self.land_all(|held| {
                held.writer.workgroup == writer.workgroup && held.writer != writer
            });
        }
    }

    fn land(&mut self, unit: usize, line: u64) {
        if let Some(held) = self.units[unit].held.remove(&line) {
            land(&mut self.view, &mut self.far, line, &held.dirty);
        }
    }

    pub fn land_all(&mut self, chosen: impl Fn(&Held) -> bool) {
        for unit in &mut self.units {
            for (line, held) in unit.held.extract_if(|_, held| chosen(held)) {
                land(&mut self.view, &mut self.far, line, &held.dirty);
            }
        }
    }
}

fn land(view: &mut View, far: &mut Lines<Line>, line: u64, dirty: &Dirty) {
    if let Some(cached) = far.get_mut(&line) {
        dirty.overlay(cached);
    }
    // The program may have freed the memory meanwhile.
    if view.find(line + dirty.start()).is_some() {
        // SAFETY: each store was checked, and the view holds the page.
        unsafe { dirty.write_back(line) };
    }
}
