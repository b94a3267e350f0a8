//! The kernel descriptor, which says how a wave starts. LLVM's AMDGPU user guide defines it.

use targets::Processor;

use crate::code_object::DESCRIPTOR_BYTES;
use crate::isa::{Allotment, Mode};

/// What the first scalar registers hold, in order, each if its property bit is set.
#[derive(Clone, Copy)]
pub enum UserData {
    ScratchResource,
    Packet,
    Queue,
    Arguments,
    DispatchId,
    FlatScratch,
    ScratchSize,
}

#[derive(Clone, Copy)]
pub struct Descriptor {
    /// From the descriptor to the first instruction.
    pub entry_offset: i64,
    pub registers: Allotment,
    pub mode: Mode,
    pub wave_size: u32,
    /// WGP mode: a workgroup's waves may be on either compute unit of a pair.
    pub spread: bool,
    /// The first word of the arguments to put in registers, and how many.
    pub preloaded: (u64, u64),
    resources: u32,
    properties: u32,
}

fn field(word: u32, low: u32, bits: u32) -> u32 {
    word >> low & ((1 << bits) - 1)
}

impl Descriptor {
    pub fn parse(bytes: &[u8; DESCRIPTOR_BYTES], target: &Processor) -> Descriptor {
        let word = |offset: usize| u32::from_le_bytes(bytes.as_chunks().0[offset / 4]);
        let (rsrc3, rsrc1, rsrc2, properties) = (word(44), word(48), word(52), word(56));
        let total = (field(rsrc1, 0, 6) + 1) * 8;
        // CDNA splits one file between ordinary and accumulator registers.
        let split = if target.generation() == 9 { (field(rsrc3, 0, 6) + 1) * 4 } else { 256 };
        let vgprs = total.min(split);
        // RDNA 4 has no bits for these two. It always clamps a NaN to zero.
        let (clamps_nan, ieee) = match target.generation() {
            12 => (1, 0),
            _ => (field(rsrc1, 21, 1), field(rsrc1, 23, 1)),
        };
        let saturates = field(rsrc1, 26, 1);
        let preloaded = (field(properties, 23, 9).into(), field(properties, 16, 7).into());
        // Firmware that preloads arguments skips a header meant for firmware that does not.
        let header = if preloaded.1 == 0 { 0 } else { 256 };
        Descriptor {
            entry_offset: (i64::from(word(20)) << 32 | i64::from(word(16))).wrapping_add(header),
            registers: Allotment { vgprs: vgprs as u16, agprs: (total - vgprs).min(256) as u16 },
            mode: Mode(field(rsrc1, 12, 8) | clamps_nan << 8 | ieee << 9 | saturates << 23),
            wave_size: if field(properties, 10, 1) == 1 { 32 } else { 64 },
            spread: target.generation() >= 10 && field(rsrc1, 29, 1) == 1,
            preloaded,
            resources: rsrc2,
            properties,
        }
    }

    pub fn has_dynamic_stack(&self) -> bool {
        field(self.properties, 11, 1) == 1
    }

    pub fn user_data(&self) -> impl Iterator<Item = UserData> {
        use UserData::*;
        let all = [ScratchResource, Packet, Queue, Arguments, DispatchId, FlatScratch, ScratchSize];
        (0..).zip(all).filter(|(bit, _)| field(self.properties, *bit, 1) == 1).map(|(_, data)| data)
    }

    /// Where the registers that the hardware fills begin.
    pub fn user_sgprs(&self) -> usize {
        field(self.resources, 1, 5) as usize
    }

    pub fn wants_group_id(&self, axis: usize) -> bool {
        field(self.resources, 7 + axis as u32, 1) == 1
    }

    pub fn wants_group_info(&self) -> bool {
        field(self.resources, 10, 1) == 1
    }

    pub fn wants_scratch(&self) -> bool {
        field(self.resources, 0, 1) == 1
    }

    /// How many coordinates of its thread id a lane is given.
    pub fn thread_id_axes(&self) -> usize {
        (field(self.resources, 11, 2) as usize + 1).min(3)
    }
}
