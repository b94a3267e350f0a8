//! Turns a function of one lane's values into a loop over 32 lanes that the host vectorises.
//!
//! The function's argument and result types say how the instruction's operands are read and
//! written, so an entry in the tables is one closure and nothing else.

use crate::isa::float::Half;
use crate::isa::syntax::Kind;
use crate::isa::wave::{Row, WIDTH};
use crate::isa::{Mode, vectorised};

/// The low and high words of an operand. The high ones matter only for 64 bits.
pub type Words<'a> = [&'a Row; 2];

pub struct Inputs<'a> {
    pub operands: [Words<'a>; 4],
    pub mode: Mode,
}

#[derive(Default)]
pub struct Outputs {
    pub words: [Row; 2],
    /// A carry or the result of a comparison: all ones where it is set.
    pub flags: Row,
}

type Kernel = Box<dyn Fn(&Inputs, &mut Outputs) + Send + Sync>;

vectorised!(fn kernel(inputs: &Inputs, outputs: &mut Outputs));

pub struct Operation {
    pub sources: Vec<Kind>,
    pub result: Option<Kind>,
    pub sets_flags: bool,
    /// Whether the mode may flush its subnormal operands, and its result.
    pub flushes: (bool, bool),
    pub kernel: Kernel,
}

impl Operation {
    pub fn flushing(self, operands: bool, result: bool) -> Operation {
        Operation { flushes: (operands, result), ..self }
    }
}

/// A type that one lane's operand can have.
pub trait Lane: Copy + 'static {
    const KIND: Kind;
    fn join(low: u32, high: u32) -> Self;
    fn split(self) -> u64;
}

macro_rules! lane_types {
    ($($type:ty: $kind:ident, |$bits:ident| $join:expr, |$value:ident| $split:expr;)*) => {$(
        impl Lane for $type {
            const KIND: Kind = Kind::$kind;

            #[inline(always)]
            fn join(low: u32, high: u32) -> Self {
                let $bits = u64::from(low) | u64::from(high) << 32;
                $join
            }

            #[inline(always)]
            fn split(self) -> u64 {
                let $value = self;
                $split
            }
        }
    )*};
}

/// A lane's bit of a mask that is an operand.
#[derive(Clone, Copy)]
pub struct Bit(pub bool);

lane_types! {
    Bit: Mask, |bits| Bit(bits as u32 != 0), |value| value.0.into();
    u16: B16, |bits| bits as u16, |value| value.into();
    i16: B16, |bits| bits as i16, |value| (value as u16).into();
    Half: F16, |bits| Half(bits as u16), |value| value.0.into();
    u32: B32, |bits| bits as u32, |value| value.into();
    i32: B32, |bits| bits as i32, |value| (value as u32).into();
    f32: F32, |bits| f32::from_bits(bits as u32), |value| value.to_bits().into();
    u64: B64, |bits| bits, |value| value;
    i64: I64, |bits| bits as i64, |value| value as u64;
    f64: F64, |bits| f64::from_bits(bits), |value| value.to_bits();
}

/// What one lane's function may return: a value, a flag, or both.
pub trait Outcome {
    const KIND: Option<Kind>;
    const FLAG: bool;
    fn store(self, outputs: &mut Outputs, lane: usize);
}

impl<T: Lane> Outcome for T {
    const KIND: Option<Kind> = Some(T::KIND);
    const FLAG: bool = false;

    #[inline(always)]
    fn store(self, outputs: &mut Outputs, lane: usize) {
        outputs.words[0][lane] = self.split() as u32;
        if size_of::<T>() == 8 {
            outputs.words[1][lane] = (self.split() >> 32) as u32;
        }
    }
}

impl Outcome for bool {
    const KIND: Option<Kind> = None;
    const FLAG: bool = true;

    #[inline(always)]
    fn store(self, outputs: &mut Outputs, lane: usize) {
        outputs.flags[lane] = if self { u32::MAX } else { 0 };
    }
}

impl<T: Lane> Outcome for (T, bool) {
    const KIND: Option<Kind> = Some(T::KIND);
    const FLAG: bool = true;

    #[inline(always)]
    fn store(self, outputs: &mut Outputs, lane: usize) {
        self.0.store(outputs, lane);
        self.1.store(outputs, lane);
    }
}

macro_rules! arities {
    ($($name:ident($($type:ident $index:literal),*);)*) => {$(
        /// The operation that applies a function of the mode and the operands to each lane.
        pub fn $name<$($type: Lane,)* R: Outcome>(
            function: impl Fn(Mode, $($type),*) -> R + Send + Sync + 'static,
        ) -> Operation {
            let kernel = kernel(
                #[inline(always)]
                move |inputs, outputs| {
                    let Inputs { operands, mode } = *inputs;
                    for lane in 0..WIDTH {
                        let result = function(
                            mode,
                            $($type::join(operands[$index][0][lane], operands[$index][1][lane])),*
                        );
                        result.store(outputs, lane);
                    }
                },
            );
            let (sources, flushes) = (vec![$($type::KIND),*], (true, true));
            Operation { sources, result: R::KIND, sets_flags: R::FLAG, flushes, kernel }
        }
    )*};
}

arities! {
    unary(A 0);
    binary(A 0, B 1);
    ternary(A 0, B 1, C 2);
    quaternary(A 0, B 1, C 2, D 3);
}
