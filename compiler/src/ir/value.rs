//! Values, with operators for integer arithmetic and casts.

use std::ops;

use inkwell::IntPredicate;
use inkwell::types::VectorType;
use inkwell::values::{BasicValue, BasicValueEnum, InstructionOpcode as Op};

use super::{Ir, Memory, Ty};

/// An LLVM value. Operations on it append instructions where the builder stands.
#[derive(Clone, Copy)]
pub struct Val<'a> {
    pub ir: &'a Ir<'a>,
    pub raw: BasicValueEnum<'a>,
}

/// A value, or a Rust number that becomes a constant of the other operand's type.
pub trait Like<'a>: Copy {
    fn like(self, other: Val<'a>) -> Val<'a>;
}

impl<'a> Like<'a> for Val<'a> {
    fn like(self, _: Val<'a>) -> Val<'a> {
        self
    }
}

macro_rules! integers {
    ($($ty:ty)*) => {$(
        impl<'a> Like<'a> for $ty {
            fn like(self, other: Val<'a>) -> Val<'a> {
                other.splat(other.ir.constant(other.element_bits(), self as u64))
            }
        }
    )*};
}
integers!(i32 u32 i64 u64 usize);

macro_rules! operators {
    ($($name:ident $method:ident $integer:ident $float:ident,)*) => {$(
        impl<'a, T: Like<'a>> ops::$name<T> for Val<'a> {
            type Output = Val<'a>;

            fn $method(self, other: T) -> Val<'a> {
                self.binary(if self.is_float() { Op::$float } else { Op::$integer }, other)
            }
        }
    )*};
}
operators! {
    Add add Add FAdd, Sub sub Sub FSub, Mul mul Mul FMul, Div div UDiv FDiv, Rem rem URem FRem,
    BitAnd bitand And And, BitOr bitor Or Or, BitXor bitxor Xor Xor, Shl shl Shl Shl, Shr shr LShr LShr,
}

impl<'a> ops::Not for Val<'a> {
    type Output = Val<'a>;

    fn not(self) -> Val<'a> {
        self ^ -1
    }
}

impl<'a> ops::Neg for Val<'a> {
    type Output = Val<'a>;

    fn neg(self) -> Val<'a> {
        match self.raw {
            BasicValueEnum::FloatValue(value) => {
                self.ir.built(self.ir.builder.build_float_neg(value, ""))
            }
            BasicValueEnum::VectorValue(value) if self.is_float() => {
                self.ir.built(self.ir.builder.build_float_neg(value, ""))
            }
            _ => self.like(0) - self,
        }
    }
}

macro_rules! comparisons {
    ($($method:ident $predicate:ident,)*) => {$(
        pub fn $method(self, other: impl Like<'a>) -> Val<'a> {
            self.compare(IntPredicate::$predicate, other)
        }
    )*};
}

macro_rules! binary_intrinsics {
    ($($method:ident)*) => {$(
        pub fn $method(self, other: impl Like<'a>) -> Val<'a> {
            self.intrinsic(stringify!($method), &[other.like(self)])
        }
    )*};
}

fn element<'a>(ty: Ty<'a>) -> Ty<'a> {
    if let Ty::VectorType(vector) = ty { vector.get_element_type() } else { ty }
}

fn bits(ty: Ty) -> u32 {
    match ty {
        Ty::IntType(ty) => ty.get_bit_width(),
        Ty::FloatType(ty) => ty.get_bit_width(),
        Ty::VectorType(ty) => ty.get_size() * bits(ty.get_element_type()),
        Ty::PointerType(ty)
            if [Memory::Lds.space(), Memory::Scratch.space()].contains(&ty.get_address_space()) =>
        {
            32
        }
        _ => 64,
    }
}

impl<'a> Val<'a> {
    comparisons! { eq EQ, ne NE, ult ULT, ule ULE, ugt UGT, uge UGE, slt SLT, sge SGE, }
    binary_intrinsics! { umin umax smin smax minnum maxnum copysign }

    pub fn ty(self) -> Ty<'a> {
        self.raw.get_type()
    }

    pub fn bits(self) -> u32 {
        bits(self.ty())
    }

    pub fn element_bits(self) -> u32 {
        bits(element(self.ty()))
    }

    pub fn is_float(self) -> bool {
        element(self.ty()).is_float_type()
    }

    /// The value of an integer constant.
    pub fn known(self) -> Option<u64> {
        if let BasicValueEnum::IntValue(value) = self.raw {
            value.get_zero_extended_constant()
        } else {
            None
        }
    }

    /// `number` in this value's type.
    pub fn like(self, number: impl Like<'a>) -> Val<'a> {
        number.like(self)
    }

    /// A scalar constant in this value's shape.
    pub(super) fn splat(self, constant: Val<'a>) -> Val<'a> {
        match self.ty() {
            Ty::VectorType(ty) => {
                self.ir.val(VectorType::const_vector(&vec![constant.raw; ty.get_size() as usize]))
            }
            _ => constant,
        }
    }

    /// A scalar type in this value's shape.
    pub(super) fn shaped(self, scalar: Ty<'a>) -> Ty<'a> {
        if let Ty::VectorType(ty) = self.ty() {
            self.ir.vector(scalar, ty.get_size() as usize)
        } else {
            scalar
        }
    }

    /// How an overloaded intrinsic's name spells this value's type.
    pub fn suffix(self) -> String {
        let scalar = format!("{}{}", if self.is_float() { 'f' } else { 'i' }, self.element_bits());
        if let Ty::VectorType(ty) = self.ty() {
            format!("v{}{scalar}", ty.get_size())
        } else {
            scalar
        }
    }

    /// `llvm.<name>` overloaded on this value's type, which is also that of the result.
    pub fn intrinsic(self, name: &str, rest: &[Val<'a>]) -> Val<'a> {
        self.ir.call(
            &format!("llvm.{name}.{}", self.suffix()),
            self.ty(),
            &[&[self], rest].concat(),
        )
    }

    pub fn binary(self, op: Op, other: impl Like<'a>) -> Val<'a> {
        self.ir.built(self.ir.builder.build_binop(op, self.raw, other.like(self).raw, ""))
    }

    pub fn compare(self, predicate: IntPredicate, other: impl Like<'a>) -> Val<'a> {
        let (builder, other) = (self.ir.builder, other.like(self).raw);
        match self.raw {
            BasicValueEnum::VectorValue(left) => self.ir.built(builder.build_int_compare(
                predicate,
                left,
                other.into_vector_value(),
                "",
            )),
            left => self.ir.built(builder.build_int_compare(
                predicate,
                left.into_int_value(),
                other.into_int_value(),
                "",
            )),
        }
    }

    /// `then` where this predicate holds, and elsewhere `otherwise`.
    pub fn select(self, then: Val<'a>, otherwise: impl Like<'a>) -> Val<'a> {
        let (builder, otherwise) = (self.ir.builder, otherwise.like(then));
        match (self.known(), self.raw) {
            (Some(0), _) => otherwise,
            (Some(_), _) => then,
            (_, BasicValueEnum::VectorValue(mask)) => {
                self.ir.built(builder.build_select(mask, then.raw, otherwise.raw, ""))
            }
            (_, condition) => self.ir.built(builder.build_select(
                condition.into_int_value(),
                then.raw,
                otherwise.raw,
                "",
            )),
        }
    }

    /// This value, but `replacement` where `condition` holds.
    pub fn unless(self, condition: Val<'a>, replacement: impl Like<'a>) -> Val<'a> {
        condition.select(replacement.like(self), self)
    }

    /// An arithmetic shift to the right.
    pub fn sar(self, amount: impl Like<'a>) -> Val<'a> {
        self.binary(Op::AShr, amount)
    }

    pub fn min(self, other: impl Like<'a>, signed: bool) -> Val<'a> {
        if signed { self.smin(other) } else { self.umin(other) }
    }

    pub fn max(self, other: impl Like<'a>, signed: bool) -> Val<'a> {
        if signed { self.smax(other) } else { self.umax(other) }
    }

    /// The magnitude; that of the least integer is itself.
    pub fn abs(self) -> Val<'a> {
        if self.is_float() {
            self.intrinsic("fabs", &[])
        } else {
            self.intrinsic("abs", &[self.ir.bool(false)])
        }
    }

    pub fn count_ones(self) -> Val<'a> {
        self.intrinsic("ctpop", &[])
    }

    pub fn leading_zeros(self) -> Val<'a> {
        self.intrinsic("ctlz", &[self.ir.bool(false)])
    }

    pub fn trailing_zeros(self) -> Val<'a> {
        self.intrinsic("cttz", &[self.ir.bool(false)])
    }

    pub fn convert(self, op: Op, ty: Ty<'a>) -> Val<'a> {
        if self.ty() == ty {
            self
        } else {
            self.ir.built(self.ir.builder.build_cast(op, self.raw, ty, ""))
        }
    }

    /// The same bits as another type.
    pub fn cast(self, ty: Ty<'a>) -> Val<'a> {
        self.convert(Op::BitCast, ty)
    }

    /// All the bits as one integer; for a pointer, its address.
    pub fn as_int(self) -> Val<'a> {
        self.convert(
            if self.raw.is_pointer_value() { Op::PtrToInt } else { Op::BitCast },
            self.ir.int(self.bits()),
        )
    }

    /// The bits of each element as an integer.
    pub fn to_bits(self) -> Val<'a> {
        self.cast(self.shaped(self.ir.int(self.element_bits())))
    }

    /// The bits of each element as a float.
    pub fn as_float(self) -> Val<'a> {
        self.cast(self.shaped(self.ir.float(self.element_bits())))
    }

    /// Each element truncated or extended to `bits`.
    pub fn resize(self, bits: u32, signed: bool) -> Val<'a> {
        let op = match (bits < self.element_bits(), signed) {
            (true, _) => Op::Trunc,
            (false, true) => Op::SExt,
            (false, false) => Op::ZExt,
        };
        self.convert(op, self.shaped(self.ir.int(bits)))
    }

    pub fn zext(self, bits: u32) -> Val<'a> {
        self.resize(bits, false)
    }

    pub fn sext(self, bits: u32) -> Val<'a> {
        self.resize(bits, true)
    }

    /// `width` bits from `offset` up, as an integer of that width.
    pub fn field(self, offset: u32, width: u32) -> Val<'a> {
        if offset == 0 { self.zext(width) } else { (self >> offset).zext(width) }
    }

    /// The bits in `count` equal pieces, lowest first.
    pub fn split(self, count: usize) -> Vec<Val<'a>> {
        if count == 1 {
            vec![self.as_int()]
        } else {
            self.cast(self.ir.vector(self.ir.int(self.bits() / count as u32), count)).elements()
        }
    }

    /// The elements of a vector; a scalar is its own only element.
    pub fn elements(self) -> Vec<Val<'a>> {
        let BasicValueEnum::VectorValue(vector) = self.raw else { return vec![self] };
        (0..vector.get_type().get_size()).map(|at| self.element(self.ir.u32(at))).collect()
    }

    pub fn element(self, at: Val<'a>) -> Val<'a> {
        self.ir.built(self.ir.builder.build_extract_element(
            self.raw.into_vector_value(),
            at.raw.into_int_value(),
            "",
        ))
    }

    pub fn with_element(self, at: Val<'a>, element: Val<'a>) -> Val<'a> {
        self.ir.built(self.ir.builder.build_insert_element(
            self.raw.into_vector_value(),
            element.raw,
            at.raw.into_int_value(),
            "",
        ))
    }

    /// A member of a struct or an array.
    pub fn member(self, at: u32) -> Val<'a> {
        match self.raw {
            BasicValueEnum::ArrayValue(array) => {
                self.ir.built(self.ir.builder.build_extract_value(array, at, ""))
            }
            other => self.ir.built(self.ir.builder.build_extract_value(
                other.into_struct_value(),
                at,
                "",
            )),
        }
    }

    pub fn with_member(self, at: u32, member: Val<'a>) -> Val<'a> {
        match self.raw {
            BasicValueEnum::ArrayValue(array) => {
                self.ir.built(self.ir.builder.build_insert_value(array, member.raw, at, ""))
            }
            other => self.ir.built(self.ir.builder.build_insert_value(
                other.into_struct_value(),
                member.raw,
                at,
                "",
            )),
        }
    }

    fn annotated(self, kind: &str, numbers: &[Val<'a>]) -> Val<'a> {
        let numbers: Vec<_> = numbers.iter().map(|number| number.raw.into()).collect();
        let (node, kind) =
            (self.ir.context.metadata_node(&numbers), self.ir.context.get_kind_id(kind));
        self.raw.as_instruction_value().map(|source| self.ir.done(source.set_metadata(node, kind)));
        self
    }

    /// Promises that this loaded or returned value lies in `range`.
    pub fn in_range(self, range: ops::Range<u32>) -> Val<'a> {
        self.annotated("range", &[self.like(range.start), self.like(range.end)])
    }

    /// Promises that nothing changes the memory of this load during the launch.
    pub fn invariant(self) -> Val<'a> {
        self.annotated("invariant.load", &[])
    }
}
