//! CDNA 4's conversions between narrow and wider floats, with a power of two as a scale: a narrow
//! value times the scale is the wide one. Those that round stochastically are refused, since the
//! manual does not say how they use their random bits.

use crate::isa::float::{Half, Minifloat, Real, brain_code, brain_value, scale_value};
use crate::isa::syntax::{Instruction, Kind, Operand, Scalar, Value};
use crate::isa::wave::lanes_of;
use crate::isa::{Mode, Op, Wave, infallible};

#[derive(Clone, Copy)]
enum Format {
    Single,
    Half,
    Brain,
    Narrow(Minifloat),
}

impl Format {
    fn named(name: &str) -> Option<Format> {
        Some(match name {
            "f32" => Format::Single,
            "f16" => Format::Half,
            "bf16" => Format::Brain,
            _ => Format::Narrow(Minifloat::named(name, false)?),
        })
    }

    fn bits(self) -> usize {
        match self {
            Format::Single => 32,
            Format::Half | Format::Brain => 16,
            Format::Narrow(format) => format.bits(),
        }
    }

    fn value(self, mode: Mode, code: u64) -> f64 {
        match self {
            Format::Single if mode.0 & Mode::KEEPS_SINGLE == 0 => f32::from_code(code).flushed(),
            Format::Single => f32::from_code(code),
            Format::Half => Half::from_code(code).single(),
            Format::Brain => brain_value(code as u16),
            Format::Narrow(format) => format.value(code as u8),
        }
        .into()
    }

    fn code(self, mode: Mode, value: f64) -> u64 {
        match self {
            Format::Single => f32::nearest(value).code(),
            Format::Half => Half::nearest(value).code(),
            Format::Brain => brain_code(value).into(),
            Format::Narrow(format) => format.code(value, mode.saturates()).into(),
        }
    }
}

/// An operand, as a string of bits in each lane.
#[derive(Clone, Copy)]
struct Bits {
    operand: Operand,
    scalar: Option<Scalar>,
}

impl Bits {
    /// `needed` is how many bits are to be read. Constants are taken only as one f32.
    fn new(operand: Operand, format: Format, needed: usize) -> Option<Bits> {
        let is_single = matches!(format, Format::Single);
        let fits = match operand.value {
            Value::Vgpr(_, count) => needed <= 32 * usize::from(count),
            Value::Float(_) => is_single,
            _ => needed <= 32,
        };
        let scalar = operand.value.scalar(Kind::F32);
        (fits && (is_single || !(operand.negate || operand.absolute)))
            .then_some(Bits { operand, scalar })
    }

    fn read(self, wave: &Wave, lane: usize, at: usize) -> u64 {
        match self.operand.value {
            Value::Vgpr(first, count) => {
                let word = |index: usize| {
                    u64::from(wave.lane(first + (index as u16).min(count - 1), lane))
                };
                (word(at / 32) | word(at / 32 + 1) << 32) >> (at % 32)
            }
            _ => self.scalar.map_or(0, |scalar| scalar.read(wave)) >> at,
        }
    }

    fn modified(self, value: f64) -> f64 {
        let value = if self.operand.absolute { value.abs() } else { value };
        if self.operand.negate { -value } else { value }
    }
}

/// `name` is what follows `v_cvt_scalef32_`, such as `pk_fp8_f32`.
pub fn lower(name: &str, instruction: &Instruction) -> Option<Op> {
    let (count, to, from) = match name.split('_').collect::<Vec<_>>()[..] {
        [to, from] => (1, to, from),
        ["pk", to, from] => (2, to, from),
        ["pk32" | "2xpk16", to, from] => (32, to, from),
        _ => return None,
    };
    let (to, from) = (Format::named(to)?, Format::named(from)?);
    // `op_sel` chooses among the places in a register: its low bits a source's, its high bits a result's.
    let selections = instruction.list("op_sel").unwrap_or(vec![0; 4]);
    let [&low, &high, &third, &last] =
        [selections.first()?, selections.get(1)?, selections.get(2)?, selections.last()?];
    let read_at = usize::from(if count * from.bits() == 8 { low + 2 * high } else { low })
        * count
        * from.bits();
    let write_at = match count * to.bits() {
        8 => 8 * usize::from(third + 2 * last),
        16 => 16 * usize::from(last),
        _ => 0,
    };
    // Where there are two sources, the elements come from them in turn.
    let inputs = instruction.operands.len().checked_sub(2).filter(|inputs| *inputs > 0)?;
    let source = |index| {
        Bits::new(instruction.operand(index)?, from, read_at + count / inputs * from.bits())
    };
    let sources: Vec<Bits> = (1..=inputs).map(source).collect::<Option<_>>()?;
    let scale = Bits::new(instruction.operand(inputs + 1)?, Format::Single, 32)?;
    let first = instruction.vgpr(0)?;
    Some(infallible(move |wave| {
        for lane in lanes_of(wave.exec()) {
            let scale = scale_value((scale.read(wave, lane, 0) >> 23) as u8);
            let mut codes = [0; 32];
            for (index, code) in codes[..count].iter_mut().enumerate() {
                let source = sources[index % inputs];
                let bits = source.read(wave, lane, read_at + index / inputs * from.bits());
                let value = source.modified(from.value(wave.mode, bits));
                let scaled = if let Format::Narrow(_) = to { value / scale } else { value * scale };
                *code = to.code(wave.mode, scaled);
            }
            for (index, &code) in codes[..count].iter().enumerate() {
                deposit(wave, lane, first, write_at + index * to.bits(), to.bits(), code);
            }
        }
    }))
}

/// Writes some bits of the registers from `first` on, and keeps the others.
fn deposit(wave: &mut Wave, lane: usize, first: u16, at: usize, bits: usize, code: u64) {
    let (mask, code) = (((1u64 << bits) - 1) << (at % 32), code << (at % 32));
    for word in (0..2).filter(|word| (mask >> (32 * word)) as u32 != 0) {
        let register = first + (at / 32 + word) as u16;
        let kept = wave.lane(register, lane) & !(mask >> (32 * word)) as u32;
        wave.set_lane(register, lane, kept | (code >> (32 * word)) as u32);
    }
}
