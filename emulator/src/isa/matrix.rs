//! The matrix units: WMMA on RDNA 3 and 4, MFMA on CDNA. Dense forms only. Both ignore EXEC.
//!
//! Each computes `D = A B + C` for some blocks of matrices whose elements are spread over a
//! wave's registers. Decoding lists where each element is, by the manuals' layout formulas.
//! Products of narrow floats are summed in f64 and rounded once; hardware keeps fewer bits.

use super::float::{Half, Minifloat, Real, brain_code, brain_value};
use super::syntax::{Instruction, Kind, Machine, Scalar, Value};
use super::{Class, Lowered, Mode, Wave, wide_op};
use crate::fault::{self, Fault};

/// The type of a matrix's elements.
#[derive(Clone, Copy)]
enum Element {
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
    fn named(name: &str, machine: Machine, signed: bool) -> Option<Element> {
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
            _ => Element::Mini(Minifloat::named(name, machine.cdna3)?),
        })
    }

    fn bits(self) -> usize {
        match self {
            Element::Double => 64,
            Element::Single | Element::Truncated => 32,
            Element::Half | Element::Brain => 16,
            Element::Mini(_) => 8,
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

    fn flush(self, values: &mut [f64]) {
        let least =
            if let Element::Half = self { Half(0x400).wide() } else { f32::MIN_POSITIVE.wide() };
        for value in values.iter_mut().filter(|value| value.abs() < least) {
            *value *= 0.0;
        }
    }
}

/// A lane, and an element's number among that lane's.
type Item = (usize, usize);

#[derive(Clone, Copy)]
struct Place {
    lane: u8,
    register: u16,
    shift: u8,
    negated: bool,
}

/// An operand: where each element is, block by block and row by row.
struct Matrix {
    element: Element,
    places: Vec<Place>,
    /// What every element is, if the operand is not in vector registers.
    uniform: Option<Scalar>,
}

impl Matrix {
    /// `negated` is for the elements in the low and in the high halves of registers.
    fn new(value: Value, element: Element, items: Vec<Item>, negated: [bool; 2]) -> Option<Matrix> {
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
    fn read(&self, wave: &Wave, values: &mut Vec<f64>) {
        values.resize(self.places.len(), 0.0);
        let uniform = self.uniform.map(|scalar| scalar.read(wave));
        for (value, place) in values.iter_mut().zip(&self.places) {
            let word = |next| u64::from(wave.lane(place.register + next, place.lane.into()));
            let code = match (uniform, self.element) {
                (Some(code), _) => code,
                (None, Element::Double) => word(0) | word(1) << 32,
                (None, _) => word(0) >> place.shift,
            };
            *value = self.element.value(code);
            if place.negated {
                *value = -*value;
            }
        }
    }

    #[inline(always)]
    fn write(&self, wave: &mut Wave, values: &[f64]) {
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

#[derive(Clone, Copy)]
struct Shape {
    blocks: usize,
    /// Of the result, which is square.
    size: usize,
    depth: usize,
}

impl Shape {
    /// Applies a layout to the block, row and column of each element of some matrices.
    fn items(
        self,
        rows: usize,
        columns: usize,
        layout: impl Fn(usize, usize, usize) -> Item,
    ) -> Vec<Item> {
        let all = 0..self.blocks * rows * columns;
        all.map(|at| layout(at / columns / rows, at / columns % rows, at % columns)).collect()
    }
}

/// Where `A[block][index][k]` is, and likewise `B[block][k][index]`.
fn input_item(machine: Machine, shape: Shape, bits: usize, [block, index, k]: [usize; 3]) -> Item {
    let per_lane = shape.depth * shape.size * shape.blocks / machine.lanes;
    match machine.generation {
        11 => (index, k),
        12 if bits == 16 => (index + 16 * (k / 4 % 2), k % 4 + 4 * (k / 8)),
        _ => (index + shape.size * (block + shape.blocks * (k / per_lane)), k % per_lane),
    }
}

/// Where `D[block][row][column]` is. On RDNA 3 an item is a whole register, whatever its type.
fn output_item(
    machine: Machine,
    shape: Shape,
    bits: usize,
    [block, row, column]: [usize; 3],
) -> Item {
    match machine.generation {
        11 => (column + 16 * (row % 2), row / 2 * (32 / bits)),
        12 => (column + 16 * (row / 8), row % 8),
        _ => {
            let height = if bits == 64 { 1 } else { 4 };
            let blocks = 64usize.div_ceil(shape.size * shape.size / height);
            let rows = 64 / blocks / shape.size;
            let groups = shape.size / (height * rows);
            let lane = column + shape.size * (row / height % rows + rows * (block % blocks));
            (lane, row % height + height * (row / (height * rows) + groups * (block / blocks)))
        }
    }
}

/// The result's type, the shape and the inputs' types, from such as `f32_16x16x4_4b_f16`.
fn parse_name(name: &str) -> Option<(&str, usize, usize, [&str; 2])> {
    let (result, rest) = name.trim_end_matches("_1k").split_once('_')?;
    let [size, _, rest] = rest.splitn(3, 'x').collect::<Vec<_>>()[..] else { return None };
    let (depth, types) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
    let mut types = types.split('_').filter(|word| word.starts_with(char::is_alphabetic));
    let first = types.next()?;
    Some((result, size.parse().ok()?, depth.parse().ok()?, [first, types.next().unwrap_or(first)]))
}

struct Product {
    shape: Shape,
    /// A, B, C and D.
    matrices: [Matrix; 4],
    absolute_addend: bool,
    clamp: bool,
    /// CDNA 2 flushes subnormals wherever the inputs are f16 or bf16.
    always_flushes: bool,
    /// The registers of which RDNA 3 needs a copy in each half of the wave.
    repeated: Vec<u16>,
}

pub fn lower(instruction: &Instruction) -> Option<Lowered> {
    let name = instruction.name;
    let name = name.strip_prefix("v_wmma_").or_else(|| name.strip_prefix("v_mfma_"))?;
    let product = Product::new(name, instruction)?;
    let Shape { blocks, size, depth } = product.shape;
    let op = wide_op(
        #[inline(always)]
        move |wave, context| {
            product.check(wave)?;
            product.run(wave, &mut context.matrices);
            Ok(())
        },
    );
    let multiply_adds = (blocks * size * size * depth) as u64;
    Some(Lowered { multiply_adds, ..Lowered::new(Class::Matrix, op) })
}

impl Product {
    fn new(name: &str, instruction: &Instruction) -> Option<Product> {
        let machine = instruction.machine;
        let (result, size, depth, inputs) = parse_name(name)?;
        let result = Element::named(result, machine, true)?;
        let Value::Vgpr(_, registers) = instruction.value(0)? else { return None };
        let blocks = match machine.generation {
            9 => usize::from(registers) * 32 * 64 / result.bits() / (size * size),
            _ => 1,
        };
        let shape = Shape { blocks, size, depth };
        let bit = |list, index| instruction.bit(list, index) == Some(true);
        // For f64, the bits that choose lanes of B negate instead.
        let double = matches!(result, Element::Double);
        if double && blocks > 1 {
            // Nothing at hand could confirm the layout of this one.
            return None;
        }
        let choice = instruction.number("blgp").unwrap_or(0) as usize;
        let negates = |index: usize| bit("neg", index) || (double && choice >> index & 1 == 1);

        let input = |index: usize| {
            let element = Element::named(inputs[index], machine, bit("neg_lo", index))?;
            let negated = match element {
                Element::Half | Element::Brain => [bit("neg_lo", index), bit("neg_hi", index)],
                _ => [negates(index); 2],
            };
            let at = |position| input_item(machine, shape, element.bits(), position);
            let mut items = match index {
                0 => shape.items(size, depth, |block, row, k| at([block, row, k])),
                _ => shape.items(depth, size, |block, k, column| at([block, column, k])),
            };
            let span = 64 >> instruction.number("cbsz").unwrap_or(0).min(4);
            let chosen = instruction.number("abid").unwrap_or(0) as usize;
            for (lane, _) in items.iter_mut().filter(|_| !double) {
                *lane = match (index, choice) {
                    (0, _) => (*lane % span + span * chosen) % 64,
                    (_, 0) => *lane,
                    (_, 1 | 2) => *lane % 32 + 32 * (choice - 1),
                    (_, 3) => (*lane + 16) % 64,
                    _ => *lane % 16 + 16 * (choice - 4),
                };
            }
            Matrix::new(instruction.value(1 + index)?, element, items, negated)
        };
        let upper =
            usize::from(machine.generation == 11 && result.bits() == 16 && bit("op_sel", 2));
        let output = |operand, negated| {
            let items = shape.items(size, size, |block, row, column| {
                let (lane, item) = output_item(machine, shape, result.bits(), [block, row, column]);
                (lane, item + upper)
            });
            Matrix::new(instruction.value(operand)?, result, items, [negated; 2])
        };
        let matrices =
            [input(0)?, input(1)?, output(3, negates(2) || bit("neg_lo", 2))?, output(0, false)?];
        let inputs = matrices[..2].iter().flat_map(|matrix| &matrix.places);
        let mut repeated: Vec<_> = inputs
            .filter(|place| machine.generation == 11 && place.lane == 0)
            .map(|place| place.register)
            .collect();
        repeated.dedup();
        let narrow = matches!(matrices[0].element, Element::Half | Element::Brain);
        Some(Product {
            shape,
            matrices,
            absolute_addend: bit("neg_hi", 2),
            clamp: matches!(result, Element::Integer { .. }) && instruction.flag("clamp"),
            always_flushes: narrow && machine.generation == 9 && !machine.cdna3,
            repeated,
        })
    }

    /// Halves that differ give an undefined result, so here they are a fault.
    fn check(&self, wave: &Wave) -> Result<(), Box<Fault>> {
        let differs =
            |&&register: &&u16| wave.row(register, 0)[..16] != wave.row(register, 0)[16..];
        self.repeated.iter().find(differs).map_or(Ok(()), |register| {
            let message =
                format!("WMMA needs lanes 16 to 31 of v{register} to repeat lanes 0 to 15");
            Err(Fault::new(fault::Kind::Instruction, message))
        })
    }

    #[inline(always)]
    fn run(&self, wave: &mut Wave, values: &mut [Vec<f64>; 3]) {
        let single = matches!(self.matrices[0].element, Element::Single);
        for (index, (matrix, values)) in self.matrices.iter().zip(&mut *values).enumerate() {
            matrix.read(wave, values);
            if self.always_flushes || (single && index < 2 && wave.mode.0 & Mode::KEEPS_SINGLE == 0)
            {
                matrix.element.flush(values);
            }
        }
        let ([a, b, sums], Shape { size, depth, .. }) = (values, self.shape);
        if self.absolute_addend {
            let sign = if self.matrices[2].places[0].negated { -1.0 } else { 1.0 };
            sums.iter_mut().for_each(|sum| *sum = sum.copysign(sign));
        }
        for (row, (sums, factors)) in
            sums.chunks_exact_mut(size).zip(a.chunks_exact(depth)).enumerate()
        {
            let block = &b[row / size * size * depth..];
            for (&factor, terms) in factors.iter().zip(block.chunks_exact(size)) {
                for (sum, &term) in sums.iter_mut().zip(terms) {
                    // With f32 inputs it is a chain of ordinary fused multiply-adds.
                    *sum = match single {
                        true => (factor as f32).mul_add(term as f32, *sum as f32).into(),
                        false => factor.mul_add(term, *sum),
                    };
                }
            }
        }
        if self.clamp {
            sums.iter_mut().for_each(|sum| *sum = sum.clamp(i32::MIN.into(), i32::MAX.into()));
        }
        if self.always_flushes {
            Element::Single.flush(sums);
        }
        self.matrices[3].write(wave, sums);
    }
}
