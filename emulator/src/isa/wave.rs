//! The state of one wave.

use std::ops::{Deref, DerefMut};

use super::checks::History;
use super::float::Rounding;
use super::memory::Unsettled;
use crate::memory::POISON;

// Places in the scalar file. Those below 128 are the hardware's own numbers.
pub const VCC: u8 = 106;
pub const TTMP: u8 = 108;
pub const M0: u8 = 124;
pub const EXEC: u8 = 126;
pub const FLAT_SCRATCH: u8 = 128;
/// Takes what is written to `null`.
pub const DISCARD: u8 = 130;
pub const SCC: u8 = 253;

/// Accumulator registers are numbered from here.
pub const FIRST_AGPR: u16 = 256;

const POISON_WORD: u32 = u32::from_ne_bytes([POISON; 4]);

/// Lanes in a [`Row`]. A wave64 is two halves of this size.
pub const WIDTH: usize = 32;

/// One vector register of one half of a wave.
#[derive(Clone, Copy, Default, Hash)]
#[repr(align(64))]
pub struct Row(pub [u32; WIDTH]);

impl Deref for Row {
    type Target = [u32; WIDTH];

    #[inline(always)]
    fn deref(&self) -> &[u32; WIDTH] {
        &self.0
    }
}

impl DerefMut for Row {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [u32; WIDTH] {
        &mut self.0
    }
}

/// The indices of a mask's set bits.
#[inline(always)]
pub fn lanes_of(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// How many vector registers of each kind there are, or are needed.
#[derive(Clone, Copy, Default, Hash)]
pub struct Allotment {
    pub vgprs: u16,
    pub agprs: u16,
}

/// The MODE register.
#[derive(Clone, Copy, Default, Hash)]
pub struct Mode(pub u32);

impl Mode {
    // Set where subnormal inputs are kept. The next bit up is for outputs.
    pub const KEEPS_SINGLE: u32 = 1 << 4;
    pub const KEEPS_HALF_AND_DOUBLE: u32 = 1 << 6;

    #[inline(always)]
    pub fn rounding(self, single: bool) -> Rounding {
        match self.0 >> if single { 0 } else { 2 } & 3 {
            0 => Rounding::Nearest,
            1 => Rounding::Up,
            2 => Rounding::Down,
            _ => Rounding::TowardZero,
        }
    }

    pub fn clamps_nan_to_zero(self) -> bool {
        self.0 & 1 << 8 != 0
    }

    /// Whether a signalling NaN wins in min and max, and output scaling is off.
    #[inline(always)]
    pub fn is_ieee(self) -> bool {
        self.0 & 1 << 9 != 0
    }

    /// Whether f16 and fp8 results overflow to the largest finite value.
    #[inline(always)]
    pub fn saturates(self) -> bool {
        self.0 & 1 << 23 != 0
    }
}

#[derive(Hash)]
pub struct Wave {
    pub sgprs: [u32; 256],
    /// While a block runs, the address after it. After a fault, that of the instruction.
    pub pc: u64,
    pub mode: Mode,
    /// Its number in its workgroup.
    pub slot: u32,
    /// The round of the global barrier that it waits to see the end of.
    pub awaited_round: Option<u64>,
    pub allotment: Allotment,
    /// 1 for wave32, 2 for wave64.
    pub halves: usize,
    /// Lane after lane, each `scratch_stride` bytes.
    pub scratch: Vec<u8>,
    pub scratch_stride: u32,
    pub history: History,
    pub unsettled: Unsettled,
    /// Half after half, each `registers` long.
    rows: Vec<Row>,
    registers: usize,
}

impl Wave {
    pub fn new(lanes: u32, allotment: Allotment, scratch_bytes: u32) -> Wave {
        let halves = lanes as usize / WIDTH;
        let registers = match allotment.agprs {
            0 => allotment.vgprs,
            agprs => FIRST_AGPR + agprs,
        };
        let scratch_stride = scratch_bytes.next_multiple_of(4);
        Wave {
            sgprs: [0; 256],
            pc: 0,
            mode: Mode::default(),
            slot: 0,
            awaited_round: None,
            allotment,
            halves,
            scratch: vec![0; (scratch_stride * lanes) as usize],
            scratch_stride,
            history: History::EMPTY,
            unsettled: Unsettled::default(),
            registers: registers.into(),
            rows: vec![Row::default(); usize::from(registers) * halves],
        }
    }

    /// Poisons all of it, for a new start.
    pub fn reset(&mut self, pc: u64, mode: Mode, exec: u64) {
        let poison = Row([POISON_WORD; WIDTH]);
        for half in self.rows.chunks_exact_mut(self.registers) {
            half[..usize::from(self.allotment.vgprs)].fill(poison);
            half.get_mut(usize::from(FIRST_AGPR)..).unwrap_or_default().fill(poison);
        }
        self.sgprs.fill(POISON_WORD);
        self.scratch.fill(POISON);
        self.set_pair(EXEC, exec);
        self.set_scc(false);
        self.history = History::EMPTY;
        self.unsettled.settle(true, true);
        (self.pc, self.mode, self.awaited_round) = (pc, mode, None);
    }

    pub fn lanes(&self) -> usize {
        self.halves * WIDTH
    }

    #[inline(always)]
    pub fn sgpr(&self, index: u8) -> u32 {
        self.sgprs[usize::from(index)]
    }

    #[inline(always)]
    pub fn set_sgpr(&mut self, index: u8, value: u32) {
        self.sgprs[usize::from(index)] = value;
    }

    #[inline(always)]
    pub fn pair(&self, index: u8) -> u64 {
        u64::from(self.sgpr(index)) | u64::from(self.sgpr(index.wrapping_add(1))) << 32
    }

    #[inline(always)]
    pub fn set_pair(&mut self, index: u8, value: u64) {
        self.set_sgpr(index, value as u32);
        self.set_sgpr(index.wrapping_add(1), (value >> 32) as u32);
    }

    /// A mask with a bit for each lane: one register in wave32, two in wave64.
    #[inline(always)]
    pub fn mask(&self, index: u8) -> u64 {
        if self.halves == 1 { self.sgpr(index).into() } else { self.pair(index) }
    }

    #[inline(always)]
    pub fn set_mask(&mut self, index: u8, value: u64) {
        if self.halves == 1 {
            self.set_sgpr(index, value as u32)
        } else {
            self.set_pair(index, value)
        }
    }

    #[inline(always)]
    pub fn exec(&self) -> u64 {
        self.mask(EXEC)
    }

    /// Whether all lanes are active.
    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.exec().count_ones() as usize == self.halves * WIDTH
    }

    #[inline(always)]
    pub fn scc(&self) -> bool {
        self.sgpr(SCC) != 0
    }

    #[inline(always)]
    pub fn set_scc(&mut self, value: bool) {
        self.set_sgpr(SCC, value.into());
    }

    #[inline(always)]
    pub fn row(&self, register: u16, half: usize) -> &Row {
        &self.rows[half * self.registers + usize::from(register)]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, register: u16, half: usize) -> &mut Row {
        &mut self.rows[half * self.registers + usize::from(register)]
    }

    #[inline(always)]
    pub fn rows_mut(&mut self, first: u16, count: usize, half: usize) -> &mut [Row] {
        &mut self.rows[half * self.registers + usize::from(first)..][..count]
    }

    #[inline(always)]
    pub fn lane(&self, register: u16, lane: usize) -> u32 {
        self.row(register, lane / WIDTH)[lane % WIDTH]
    }

    #[inline(always)]
    pub fn set_lane(&mut self, register: u16, lane: usize, value: u32) {
        self.row_mut(register, lane / WIDTH)[lane % WIDTH] = value;
    }

    /// Writes the lanes of a row that are set in `active`.
    #[inline(always)]
    pub fn merge(&mut self, register: u16, half: usize, active: u32, values: &Row) {
        let row = self.row_mut(register, half);
        if active == u32::MAX {
            *row = *values;
            return;
        }
        for lane in 0..WIDTH {
            let keep = if active & 1 << lane == 0 { u32::MAX } else { 0 };
            row[lane] = row[lane] & keep | values[lane] & !keep;
        }
    }
}
