//! `cvt` and `cvt.pack` (9.7.9.21 and 9.7.9.22).

use ptx_parser::Type;
use ptx_parser::isa::{Mod, Opcode};
use ptx_parser::tree::Instruction;

use super::Decoder;
use crate::float::{Format, Rounding, arithmetic};
use crate::word::{Integer, mask};

/// A conversion of one number from or to a floating-point format.
#[derive(Clone, Copy)]
struct Conversion {
    to: Type,
    from: Type,
    to_format: Format,
    from_format: Format,
    rounding: Rounding,
    is_to_integral: bool,
    ftz: bool,
    saturates: bool,
    rectifies: bool,
    stays_finite: bool,
}

fn is_pair(ty: Type) -> bool {
    ty.name().ends_with("x2")
}

impl Conversion {
    fn of(instruction: &Instruction) -> Conversion {
        let [to, from, ..] = instruction.types;
        Conversion {
            to,
            from,
            to_format: Format::of(to),
            from_format: Format::of(from),
            rounding: Rounding::of(instruction),
            is_to_integral: instruction.choice(&[Mod::Rni, Mod::Rzi, Mod::Rmi, Mod::Rpi]).is_some(),
            ftz: instruction.has(Mod::Ftz),
            saturates: instruction.has(Mod::Sat),
            rectifies: instruction.has(Mod::Relu),
            stays_finite: instruction.has(Mod::Satfinite),
        }
    }

    #[inline]
    fn read(&self, bits: u64) -> f64 {
        let value = match self.from {
            Type::Ue8m0x2 if bits & 0xff == 0xff => f64::NAN,
            Type::Ue8m0x2 => 2f64.powi((bits & 0xff) as i32 - 127),
            from => {
                self.from_format.value(self.from_format.flush(bits, self.ftz && from == Type::F32))
            }
        };
        if self.is_to_integral { self.rounding.to_integer(value) } else { value }
    }

    #[inline]
    fn write(&self, value: f64) -> u64 {
        match self.to {
            Type::Ue8m0x2 => self.power_of_two(value.abs()),
            Type::Tf32 => self.finish(self.to_format.round(value, self.rounding)) << 13,
            _ => self.finish(self.to_format.round(value, self.rounding)),
        }
    }

    #[inline]
    fn finish(&self, bits: u64) -> u64 {
        let format = self.to_format;
        let bits = format.flush(bits, self.ftz && self.to == Type::F32);
        let bits = if self.stays_finite { format.make_finite(bits) } else { bits };
        match bits {
            _ if self.saturates => format.saturate(bits),
            _ if self.rectifies => format.rectify(bits),
            _ => bits,
        }
    }

    /// `ue8m0` is a biased exponent alone. It has no zero and no infinity, and 255 is its NaN.
    fn power_of_two(&self, magnitude: f64) -> u64 {
        if magnitude.is_nan() {
            return 0xff;
        }
        let is_raised = self.rounding == Rounding::Up && magnitude.to_bits() & mask(52) != 0;
        let exponent = (magnitude.to_bits() >> 52) as i64 + i64::from(is_raised) - 1023 + 127;
        exponent.clamp(0, if self.stays_finite { 0xfe } else { 0xff }) as u64
    }
}

impl Decoder<'_, '_> {
    pub fn convert(&mut self) {
        let conversion = Conversion::of(self.instruction);
        let Conversion { to, from, .. } = conversion;
        let (target, source) = (Integer::of(to), Integer::of(from));
        match (to.is_float(), from.is_float()) {
            _ if self.instruction.opcode == Opcode::CvtPack => self.compute(move |[a, b, c]| {
                let field =
                    |word| target.saturate(Integer::S32.value(word)) as u64 & mask(target.bits);
                (c << target.bits | field(a)) << target.bits | field(b)
            }),
            (false, false) if conversion.saturates => {
                self.compute(move |[a]| target.saturate(source.value(a)) as u64)
            }
            (false, false) => self.compute(move |[a]| target.extend(source.extend(a))),
            (false, true) => {
                let is_wide = from == Type::F64 || target.bits == 64;
                let of_nan = if is_wide { target.extend(1 << (target.bits - 1)) } else { 0 };
                self.compute(move |[a]| match conversion.read(a) {
                    value if value.is_nan() => of_nan,
                    value => target.saturate(value as i128) as u64,
                });
            }
            (true, false) => self.compute(move |[a]| {
                let Conversion { to_format, rounding, .. } = conversion;
                conversion.finish(arithmetic::from_integer(to_format, source.value(a), rounding))
            }),
            (true, true) if is_pair(to) => {
                let (to_shift, from_shift) =
                    (to.bits() / 2, is_pair(from).then(|| from.bits() / 2));
                self.compute(move |[a, b]| {
                    let (high, low) = from_shift.map_or((a, b), |shift| (a >> shift, a));
                    let convert = |bits| conversion.write(conversion.read(bits));
                    convert(high) << to_shift | convert(low)
                });
            }
            (true, true) => self.compute(move |[a]| conversion.write(conversion.read(a))),
        }
    }
}
