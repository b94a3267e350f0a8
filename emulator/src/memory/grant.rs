//! Which GPUs have a region in their page tables.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::Owner;

/// A set of devices has a bit for each.
pub const EVERY_DEVICE: u64 = u64::MAX;

pub struct Grant {
    readers: AtomicU64,
    writers: AtomicU64,
}

impl Grant {
    /// The set of one device. Beyond 64 of them, several share a bit.
    pub fn bit(device: usize) -> u64 {
        1 << (device % 64)
    }

    /// What a new region starts with.
    pub fn of(owner: Owner) -> Grant {
        let devices = match owner {
            Owner::Virtual(_) => 0,
            _ => owner.device().map_or(EVERY_DEVICE, Grant::bit),
        };
        Grant { readers: devices.into(), writers: devices.into() }
    }

    #[inline(always)]
    pub fn allows(&self, device: usize, writes: bool) -> bool {
        let devices = if writes { &self.writers } else { &self.readers };
        devices.load(Relaxed) & Grant::bit(device) != 0
    }

    /// Lets these devices, and no others, read and write.
    pub fn set(&self, devices: u64) {
        self.readers.store(devices, Relaxed);
        self.writers.store(devices, Relaxed);
    }

    /// Changes what one device may do.
    pub fn change(&self, device: usize, reads: bool, writes: bool) {
        let bit = Grant::bit(device);
        for (devices, may) in [(&self.readers, reads), (&self.writers, writes)] {
            devices.update(Relaxed, Relaxed, |old| if may { old | bit } else { old & !bit });
        }
    }
}
