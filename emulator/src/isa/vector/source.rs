//! Fetching a vector operation's operands, with their modifiers and the flushing of subnormals.
//!
//! All but the plainest case is kept out of line: inlined, its set-up makes every instruction slow.

use super::lanes::{Lane, Words};
use crate::isa::float::{Half, Real};
use crate::isa::syntax::{Kind, Scalar};
use crate::isa::wave::{Row, WIDTH};
use crate::isa::{Mode, Wave};

#[derive(Clone, Copy)]
pub enum Origin {
    Vgpr(u16),
    Scalar(Scalar),
    /// A bit for each lane.
    Mask(Scalar),
    Staged,
    /// Masks of the lanes below each lane, in one half of a wave64.
    LanesBelow {
        half: usize,
    },
}

/// Some bits of a word.
#[derive(Clone, Copy, PartialEq)]
pub struct Field {
    pub shift: u32,
    pub bits: u32,
}

impl Field {
    pub const WORD: Field = Field { shift: 0, bits: 32 };

    pub fn half(high: bool) -> Field {
        Field { shift: if high { 16 } else { 0 }, bits: 16 }
    }

    #[inline(always)]
    pub fn mask(self) -> u32 {
        u32::MAX >> (32 - self.bits) << self.shift
    }

    #[inline(always)]
    pub fn extract(self, word: u32, signed: bool) -> u32 {
        let top = word << (32 - self.bits - self.shift);
        if signed { (top as i32 >> (32 - self.bits)) as u32 } else { top >> (32 - self.bits) }
    }
}

/// What is done to an operand on its way in, in this order.
#[derive(Clone, Copy, PartialEq)]
pub struct Edit {
    pub field: Field,
    pub sign_extend: bool,
    /// From f16 to f32.
    pub widen: bool,
    pub absolute: bool,
    pub negate: bool,
}

impl Edit {
    pub const NONE: Edit = Edit {
        field: Field::WORD,
        sign_extend: false,
        widen: false,
        absolute: false,
        negate: false,
    };
}

#[derive(Clone, Copy)]
pub struct Source {
    /// The registers of its low and high words, if they can be read where they are.
    pub plain: Option<[u16; 2]>,
    origin: Origin,
    kind: Kind,
    edit: Option<Edit>,
    pub wide: bool,
    /// The bit of the mode without which it is flushed, if any.
    pub keeps: u32,
}

/// The bit of the mode that keeps subnormal inputs of a kind.
pub fn keep_bit(kind: Kind) -> u32 {
    match kind {
        Kind::F32 => Mode::KEEPS_SINGLE,
        Kind::F16 | Kind::F64 => Mode::KEEPS_HALF_AND_DOUBLE,
        _ => 0,
    }
}

impl Source {
    pub fn new(origin: Origin, kind: Kind, edit: Edit, may_flush: bool) -> Source {
        let keeps = if may_flush { keep_bit(kind) } else { 0 };
        let edit = (edit != Edit::NONE).then_some(edit);
        let wide = kind.bits() == 64;
        let plain = match (origin, edit) {
            (Origin::Vgpr(first), None) => Some([first, first + u16::from(wide)]),
            _ => None,
        };
        Source { plain, origin, kind, edit, wide, keeps }
    }

    #[inline(always)]
    pub fn fetch<'a>(
        &self,
        wave: &'a Wave,
        half: usize,
        staged: &[Row; 2],
        room: &'a mut [Row; 2],
    ) -> Words<'a> {
        let flushes = self.keeps & !wave.mode.0 != 0;
        if let Some([low, high]) = self.plain
            && !flushes
        {
            return [wave.row(low, half), wave.row(high, half)];
        }
        // SAFETY: `host_is_supported` holds.
        unsafe { self.prepare(wave, half, staged, room, flushes) };
        [&room[0], &room[1]]
    }

    #[inline(never)]
    #[target_feature(enable = "avx2")]
    fn prepare(
        &self,
        wave: &Wave,
        half: usize,
        staged: &[Row; 2],
        [low, high]: &mut [Row; 2],
        flushes: bool,
    ) {
        match self.origin {
            Origin::Vgpr(register) => {
                *low = *wave.row(register, half);
                if self.wide {
                    *high = *wave.row(register + 1, half);
                }
            }
            Origin::Scalar(scalar) => {
                let value = scalar.read(wave);
                low.fill(value as u32);
                if self.wide {
                    high.fill((value >> 32) as u32);
                }
            }
            Origin::Mask(scalar) => {
                let mask = (scalar.read(wave) >> (half * WIDTH)) as u32;
                for lane in 0..WIDTH {
                    low[lane] = mask & 1 << lane;
                }
            }
            Origin::Staged => [*low, *high] = *staged,
            Origin::LanesBelow { half: counted } => {
                for lane in 0..WIDTH {
                    low[lane] = (((1u64 << (half * WIDTH + lane)) - 1) >> (counted * WIDTH)) as u32;
                }
            }
        }
        if let Some(edit) = &self.edit {
            self.apply(edit, low, high);
        }
        if flushes {
            flush(self.kind, low, high);
        }
    }

    #[inline(always)]
    fn apply(&self, edit: &Edit, low: &mut Row, high: &mut Row) {
        if edit.field != Field::WORD {
            for lane in 0..WIDTH {
                low[lane] = edit.field.extract(low[lane], edit.sign_extend);
            }
        }
        if edit.widen {
            for lane in 0..WIDTH {
                low[lane] = Half(low[lane] as u16).single().to_bits();
            }
        }
        if edit.absolute || edit.negate {
            let sign = 1 << ((self.kind.bits() - 1) % 32);
            let (clear, flip) = (sign * u32::from(edit.absolute), sign * u32::from(edit.negate));
            let row = if self.wide { high } else { low };
            for lane in 0..WIDTH {
                row[lane] = row[lane] & !clear ^ flip;
            }
        }
    }
}

#[inline(always)]
pub fn flush(kind: Kind, low: &mut Row, high: &mut Row) {
    if kind == Kind::F64 {
        return update(low, high, f64::flushed);
    }
    let (exponent, sign) = if kind == Kind::F16 { (0x7c00, 0x8000) } else { (0xff << 23, 1 << 31) };
    for lane in 0..WIDTH {
        low[lane] &= if low[lane] & exponent == 0 { sign } else { u32::MAX };
    }
}

#[inline(never)]
pub fn update<T: Lane>(low: &mut Row, high: &mut Row, function: impl Fn(T) -> T) {
    for lane in 0..WIDTH {
        let value = function(T::join(low[lane], high[lane])).split();
        (low[lane], high[lane]) = (value as u32, (value >> 32) as u32);
    }
}
