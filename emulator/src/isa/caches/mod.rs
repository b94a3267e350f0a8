//! Caches that keep stale lines, and hold back stores, for as long as the memory model allows.
//!
//! Each host thread of a launch has its own clusters of caches, and deals its workgroups out over
//! them. So neighbouring workgroups share nothing but memory, as if each were on another die. A
//! line stays until an instruction invalidates it. A store leaves when its wave waits for it, or
//! from CDNA 3's L2 when that is written back. A launch starts and ends with empty caches.

mod cluster;
mod line;
mod reach;

use cluster::Cluster;
use line::{LINE, Line, pieces};
pub use reach::Reach;
use targets::Processor;

use super::Wave;
use super::memory::Places;
use super::syntax::{Instruction, Machine};
use super::wave::{WIDTH, lanes_of};

const CLUSTERS: u64 = 8;

#[derive(Clone, Copy)]
struct Layout {
    /// Whether a workgroup's waves are on two compute units.
    spread: bool,
    has_far: bool,
    /// Whether the far cache keeps stores until it is told to write them back.
    writes_back: bool,
}

#[derive(Clone, Copy, PartialEq)]
struct Writer {
    workgroup: u64,
    wave: u32,
}

/// What a cache-control instruction does.
#[derive(Clone, Copy, Default)]
pub struct Control {
    near: bool,
    far: bool,
    scalar: bool,
    write_back: bool,
}

impl Control {
    pub fn parse(instruction: &Instruction) -> Option<Control> {
        let (none, coherent) = (Control::default(), Reach::is_coherent(instruction));
        Some(match instruction.name {
            "buffer_gl0_inv" | "buffer_wbinvl1" | "buffer_wbinvl1_vol" => {
                Control { near: true, ..none }
            }
            "buffer_gl1_inv" | "s_gl1_inv" => Control { far: true, ..none },
            "buffer_inv" | "global_inv" | "global_wbinv" => {
                Control { near: coherent, far: coherent, ..none }
            }
            "s_dcache_inv" | "s_dcache_inv_vol" => Control { scalar: true, ..none },
            "buffer_wbl2" => Control { write_back: coherent, ..none },
            // A single L2 stands for memory, and there are no scalar stores.
            "buffer_invl2" | "global_wb" | "s_dcache_wb" | "s_dcache_wb_vol" => none,
            _ => return None,
        })
    }
}

pub struct Caches {
    layout: Layout,
    clusters: Vec<Cluster>,
    /// The one whose turn it is.
    pub workgroup: u64,
    /// For each lane of a load, room for copies of the lines that it reads in place of memory.
    staged: Vec<[Line; 2]>,
}

impl Caches {
    pub fn new(target: &Processor, device: usize, spread: bool) -> Caches {
        let Machine { cdna3, generation, .. } = Machine::of(target);
        let layout =
            Layout { spread, has_far: cdna3 || matches!(generation, 10 | 11), writes_back: cdna3 };
        let clusters = (0..CLUSTERS).map(|_| Cluster::new(layout, device)).collect();
        Caches { layout, clusters, workgroup: 0, staged: vec![[[0; LINE]; 2]; WIDTH] }
    }

    /// A wave's cluster, its compute unit there, and its name.
    fn seat(&self, wave: &Wave) -> (usize, usize, Writer) {
        let unit = if self.layout.spread { wave.slot as usize % 2 } else { 0 };
        (
            (self.workgroup % CLUSTERS) as usize,
            unit,
            Writer { workgroup: self.workgroup, wave: wave.slot },
        )
    }

    /// Points a load's lanes at what the caches give them.
    #[inline(never)]
    pub fn load(&mut self, wave: &Wave, reach: Reach, places: &mut Places, bytes: usize) {
        let (cluster, unit, _) = self.seat(wave);
        let cluster = &mut self.clusters[cluster];
        let mut last = None;
        for lane in lanes_of(places.global.into()) {
            let address = &mut places.addresses[lane];
            if reach == Reach::Memory {
                cluster.bypass(unit, *address, bytes);
                continue;
            }
            // Neighbouring lanes mostly share their lines, and so a copy of them.
            let span = (*address / LINE as u64, (*address + bytes as u64 - 1) / LINE as u64);
            let copy = match last {
                Some((known, copy)) if known == span => copy,
                _ => stage(&mut self.staged[lane], *address, bytes, |at| {
                    cluster.read(unit, false, reach, at)
                }),
            };
            last = Some((span, copy));
            *address = copy + *address % LINE as u64;
        }
    }

    /// Where a scalar load of a checked address is to read.
    pub fn scalar_load(&mut self, wave: &Wave, reach: Reach, address: u64, bytes: usize) -> u64 {
        let (cluster, unit, _) = self.seat(wave);
        let cluster = &mut self.clusters[cluster];
        if reach == Reach::Memory {
            cluster.bypass(unit, address, bytes);
        }
        let copy =
            stage(&mut self.staged[0], address, bytes, |at| cluster.read(unit, true, reach, at));
        copy + address % LINE as u64
    }

    /// Makes way for an atomic, or a store that goes to memory itself.
    #[inline(never)]
    pub fn write_through(&mut self, wave: &Wave, places: &Places, bytes: usize) {
        let (cluster, unit, writer) = self.seat(wave);
        self.clusters[cluster].follow_others(writer);
        for lane in lanes_of(places.global.into()) {
            self.clusters[cluster].bypass(unit, places.addresses[lane], bytes);
        }
    }

    /// Takes the global lanes of a store, whose bytes `data` gives.
    #[inline(never)]
    pub fn store(
        &mut self,
        wave: &Wave,
        places: &Places,
        bytes: usize,
        data: &dyn Fn(usize) -> [u32; 4],
    ) {
        let (cluster, unit, writer) = self.seat(wave);
        self.clusters[cluster].follow_others(writer);
        for lane in lanes_of(places.global.into()) {
            let data: [u8; 16] = bytemuck::cast(data(lane));
            self.clusters[cluster].store(unit, writer, places.addresses[lane], &data[..bytes]);
        }
    }

    /// The wave has waited for its stores.
    pub fn settle(&mut self, wave: &mut Wave) {
        let (cluster, _, writer) = self.seat(wave);
        if std::mem::take(&mut wave.unsettled.held) && !self.layout.writes_back {
            self.clusters[cluster].land_all(|held| held.writer == writer);
        }
    }

    pub fn control(&mut self, wave: &Wave, control: Control) {
        let (cluster, unit, _) = self.seat(wave);
        let cluster = &mut self.clusters[cluster];
        if control.write_back {
            cluster.land_all(|_| true);
        }
        for (invalidated, lines) in [
            (control.near, &mut cluster.units[unit].near),
            (control.far, &mut cluster.far),
            (control.scalar, &mut cluster.scalar),
        ] {
            if invalidated {
                lines.clear();
            }
        }
    }

    /// Time passes, and stores that are on their way arrive: the later half of them, since a flag
    /// that overtakes its data is the worst order.
    pub fn age(&mut self) {
        for cluster in self.clusters.iter_mut().filter(|_| !self.layout.writes_back) {
            let held = cluster.units.iter().flat_map(|unit| unit.held.values());
            let mut orders: Vec<u64> = held.map(|held| held.order).collect();
            orders.sort_unstable();
            if let Some(&median) = orders.get(orders.len() / 2) {
                cluster.land_all(|held| held.order >= median);
            }
        }
    }
}

/// Copies the lines that an access touches, and returns the address of the copy.
fn stage(
    room: &mut [Line; 2],
    address: u64,
    bytes: usize,
    mut read: impl FnMut(u64) -> Line,
) -> u64 {
    for (copy, (line, within, _)) in room.iter_mut().zip(pieces(address, bytes)) {
        *copy = read(line + within.start as u64);
    }
    room.as_ptr() as u64
}

/// The end of a launch releases everything.
impl Drop for Caches {
    fn drop(&mut self) {
        self.clusters.iter_mut().for_each(|cluster| cluster.land_all(|_| true));
    }
}
