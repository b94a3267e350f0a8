//! Floating-point operations on values.

use inkwell::FloatPredicate;
use inkwell::values::{BasicValue, BasicValueEnum, FastMathFlags, InstructionOpcode as Op};

use super::Val;
use super::value::Like;

impl<'a> Like<'a> for f64 {
    fn like(self, other: Val<'a>) -> Val<'a> {
        other.splat(
            other.ir.val(other.ir.float(other.element_bits()).into_float_type().const_float(self)),
        )
    }
}

impl<'a> Val<'a> {
    pub fn compare_float(self, predicate: FloatPredicate, other: impl Like<'a>) -> Val<'a> {
        let (builder, other) = (self.ir.builder, other.like(self).raw);
        match self.raw {
            BasicValueEnum::VectorValue(left) => self.ir.built(builder.build_float_compare(
                predicate,
                left,
                other.into_vector_value(),
                "",
            )),
            left => self.ir.built(builder.build_float_compare(
                predicate,
                left.into_float_value(),
                other.into_float_value(),
                "",
            )),
        }
    }

    /// An ordered `<`.
    pub fn below(self, other: impl Like<'a>) -> Val<'a> {
        self.compare_float(FloatPredicate::OLT, other)
    }

    /// An ordered `>`.
    pub fn above(self, other: impl Like<'a>) -> Val<'a> {
        self.compare_float(FloatPredicate::OGT, other)
    }

    pub fn is_nan(self) -> Val<'a> {
        self.compare_float(FloatPredicate::UNO, self)
    }

    /// Whether the value is in one of `classes`, a mask as `llvm.is.fpclass` takes it.
    pub fn is_in_class(self, classes: u32) -> Val<'a> {
        self.ir.call(
            &format!("llvm.is.fpclass.{}", self.suffix()),
            self.shaped(self.ir.int(1)),
            &[self, self.ir.u32(classes)],
        )
    }

    /// Whether the sign bit is set.
    pub fn is_negative(self) -> Val<'a> {
        self.to_bits().slt(0)
    }

    pub fn is_constant(self) -> bool {
        self.raw.as_instruction_value().is_none()
    }

    pub fn fma(self, factor: impl Like<'a>, addend: Val<'a>) -> Val<'a> {
        self.intrinsic("fma", &[factor.like(self), addend])
    }

    /// This value times two to the power of `exponent`.
    pub fn ldexp(self, exponent: Val<'a>) -> Val<'a> {
        self.ir.call(&format!("llvm.ldexp.{}.i32", self.suffix()), self.ty(), &[self, exponent])
    }

    /// The mantissa in [0.5, 1) and the exponent. Zero, infinity and NaN are their own mantissa.
    pub fn frexp(self) -> (Val<'a>, Val<'a>) {
        let exponent = self.ir.call(
            &format!("llvm.amdgcn.frexp.exp.i32.{}", self.suffix()),
            self.ir.int(32),
            &[self],
        );
        (self.intrinsic("amdgcn.frexp.mant", &[]), exponent)
    }

    /// Each element widened, or narrowed to the nearest, to `bits`.
    pub fn resize_float(self, bits: u32) -> Val<'a> {
        self.convert(
            if bits < self.element_bits() { Op::FPTrunc } else { Op::FPExt },
            self.shaped(self.ir.float(bits)),
        )
    }

    /// Lets this sum or product merge with a neighbour into a fused multiply-add.
    pub fn may_fuse(self) -> Val<'a> {
        self.raw.as_instruction_value().map(|operation| {
            self.ir.done(operation.set_fast_math_flags(FastMathFlags::AllowContract))
        });
        self
    }
}
