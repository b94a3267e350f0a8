//! A matrix in a wave's registers, read and written as f64.

use super::layout::Item;
use crate::isa::Wave;
use crate::isa::float::{Half, Minifloat, Real, brain_code, brain_value};
use crate::isa::syntax::{Kind, Machine, Scalar, Value};

/// The type of a matrix's elements.
#[derive(Clone, Copy)]
pub enum Element {
    Double,
    Single,
    /// An f32 of which only 10 bits of fraction count.
    Truncated,
    Half,
    Brain,
    Mini(Minifloat),
    Integer {
        bits: usize,
        signed: bool,
    },
}

impl Element {
    pub fn named(name: &str, machine: Machine, signed: bool) -> Option<Element> {
        Some(match name {
            "f64" => Element::Double,
            "f32" => Element::Single,
            "xf32" => Element::Truncated,
            "f16" => Element::Half,
            "bf16" => Element::Brain,
            "i32" => Element::Integer { bits: 32, signed: true },
            "i8" => Element::Integer { bits: 8, signed: true },
            "iu8" => Element::Integer { bits: 8, signed },
            "iu4" => Element::Integer { bits: 4, signed },
            _ => Element::Mini(Minifloat::named(name, machine.has_own_minifloats())?),
        })
    }

    pub fn bits(self) -> usize {
        match self {
            Element::Double => 64,
            Element::Single | Element::Truncated => 32,
            Element::Half | Element::Brain => 16,
            Element::Mini(format) => format.bits(),
            Element::Integer { bits, .. } => bits,
        }
    }

    /// The value in the low bits of `code`.
    #[inline(always)]
    fn value(self, code: u64) -> f64 {
        match self {
            Element::Double => f64::from_code(code),
            Element::Single => f32::from_code(code).wide(),
            Element::Truncated => f32::from_code(code & !0x1fff).wide(),
            Element::Half => Half::from_code(code).wide(),
            Element::Brain => brain_value(code as u16).wide(),
            Element::Mini(format) => format.value(code as u8).wide(),
            Element::Integer { bits, signed: true } => {
                ((code as i64) << (64 - bits) >> (64 - bits)) as f64
            }
            Element::Integer { bits, signed: false } => (code & ((1 << bits) - 1)) as i64 as f64,
        }
    }

    #[inline(always)]
    fn code(self, value: f64) -> u64 {
        match self {
            Element::Double => value.code(),
            Element::Half => Half::nearest(value).code(),
            Element::Brain => brain_code(value).into(),
            Element::Integer { .. } => value as i64 as u64,
            _ => f32::nearest(value).code(),
        }
    }

    pub fn flush(self, values: &mut [f64]) {
        let least =
            if let Element::Half = self { Half(0x400).wide() } else { f32::MIN_POSITIVE.wide() };
        for value in values.iter_mut().filter(|value| value.abs() < least) {
            *value *= 0.0;
        }
    }
}

#[derive(Clone, Copy)]
pub struct Place {
    pub lane: u8,
    pub register: u16,
    shift: u8,
    pub negated: bool,
}

/// An operand: where each element is, block by block and row by row.
pub struct Matrix {
    pub element: Element,
    pub places: Vec<Place>,
    /// What every element is, if the operand is not in vector registers.
    uniform: Option<Scalar>,
}

impl Matrix {
    /// `negated` is for the elements in the low and in the high halves of registers.
    pub fn new(
        value: Value,
        element: Element,
        items: Vec<Item>,
        negated: [bool; 2],
    ) -> Option<Matrix> {
        let (first, uniform) = match (value, element) {
            (Value::Vgpr(first, _), _) => (first, None),
            (Value::Float(_), Element::Brain) => return None,
            (_, Element::Double) => (0, Some(value.scalar(Kind::F64)?)),
            (_, Element::Half) => (0, Some(value.scalar(Kind::F16)?)),
            _ => (0, Some(value.scalar(Kind::B32)?)),
        };
        let place = |(lane, item): Item| {
            let (word, shift) = (item * element.bits() / 32, item * element.bits() % 32);
            let negated = negated[shift / 16];
            Place { lane: lane as u8, register: first + word as u16, shift: shift as u8, negated }
        };
        Some(Matrix { element, places: items.into_iter().map(place).collect(), uniform })
    }

    #[inline(always)]
    pub fn read(&self, wave: &Wave, values: &mut Vec<f64>) {
        values.resize(self.places.len(), 0.0);
        let (uniform, bits) = (self.uniform.map(|scalar| scalar.read(wave)), self.element.bits());
        for (value, place) in values.iter_mut().zip(&self.places) {
            let word = |next| u64::from(wave.lane(place.register + next, place.lane.into()));
            let code = match (uniform, self.element) {
                (Some(code), _) => code,
                (None, Element::Double) => word(0) | word(1) << 32,
                (None, _) if place.shift > 26 && bits == 6 => {
                    (word(0) | word(1) << 32) >> place.shift
                }
                (None, _) => word(0) >> place.shift,
            };
            *value = self.element.value(code);
            if place.negated {
                *value = -*value;
            }
        }
    }

    #[inline(always)]
    pub fn write(&self, wave: &mut Wave, values: &[f64]) {
        for (&value, &Place { lane, register, shift, .. }) in values.iter().zip(&self.places) {
            let (code, lane) = (self.element.code(value), usize::from(lane));
            let word = match self.element.bits() {
                16 => wave.lane(register, lane) & !(0xffff << shift) | (code as u32) << shift,
                _ => code as u32,
            };
            wave.set_lane(register, lane, word);
            if let Element::Double = self.element {
                wave.set_lane(register + 1, lane, (code >> 32) as u32);
            }
        }
    }
}
