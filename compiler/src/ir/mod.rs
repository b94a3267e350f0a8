//! A thin layer over inkwell in which lowerings read as formulas.
//!
//! Building cannot fail for a well-typed lowering, so nothing here returns `Result`: the first
//! failure is kept, and [`Ir::finish`] reports it as an internal error.

mod amdgpu;
mod calls;
mod control;
mod finish;
mod float;
mod lanes;
mod pointer;
mod symbols;
mod value;

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;

pub use amdgpu::Scope;
pub use calls::parse_instruction;
use inkwell::AddressSpace;
use inkwell::builder::{Builder, BuilderError};
use inkwell::context::Context;
use inkwell::module::Module;
use inkwell::types::BasicTypeEnum;
use inkwell::values::{BasicValue, BasicValueEnum, InstructionValue};
use quirks::Backend;
use rustc_hash::FxHashMap;
use targets::TargetId;
pub use value::Val;

pub type Ty<'a> = BasicTypeEnum<'a>;

/// AMDGPU's address spaces.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Memory {
    Flat = 0,
    Global = 1,
    Lds = 3,
    Constant = 4,
    Scratch = 5,
}

impl Memory {
    pub fn pointer_bits(self) -> u32 {
        if matches!(self, Memory::Lds | Memory::Scratch) { 32 } else { 64 }
    }

    fn space(self) -> AddressSpace {
        AddressSpace::from(self as u16)
    }
}

/// One LLVM module being built.
pub struct Ir<'a> {
    pub context: &'a Context,
    pub target: TargetId,
    pub backend: Backend,
    builder: &'a Builder<'a>,
    /// Values borrow the `Ir` for as long as it lives, so the context frees the module instead.
    module: ManuallyDrop<Module<'a>>,
    templates: RefCell<FxHashMap<String, InstructionValue<'a>>>,
    failure: RefCell<Option<String>>,
    next_number: Cell<u32>,
    /// The instruction that the builder stands before, unless it is at the end of a block.
    before: Cell<Option<InstructionValue<'a>>>,
}

impl<'a> Ir<'a> {
    pub fn new(context: &'a Context, builder: &'a Builder<'a>, backend: Backend) -> Self {
        let module = ManuallyDrop::new(context.create_module("carmine"));
        let ir = Ir {
            context,
            target: backend.target,
            backend,
            builder,
            module,
            templates: RefCell::default(),
            failure: RefCell::default(),
            next_number: Cell::new(0),
            before: Cell::new(None),
        };
        ir.describe_target();
        ir
    }

    fn fail(&self, why: impl ToString) {
        self.failure.borrow_mut().get_or_insert_with(|| why.to_string());
    }

    fn done<T>(&self, built: Result<T, impl ToString>) -> Option<T> {
        built.map_err(|error| self.fail(error)).ok()
    }

    pub fn val(&'a self, raw: impl BasicValue<'a>) -> Val<'a> {
        Val { ir: self, raw: raw.as_basic_value_enum() }
    }

    fn built(&'a self, built: Result<impl BasicValue<'a>, BuilderError>) -> Val<'a> {
        self.done(built).map_or_else(|| self.u32(0), |raw| self.val(raw))
    }

    pub fn int(&self, bits: u32) -> Ty<'a> {
        let width = std::num::NonZeroU32::new(bits).ok_or("an integer of no bits");
        self.done(width.and_then(|bits| self.context.custom_width_int_type(bits)))
            .unwrap_or(self.context.bool_type())
            .into()
    }

    pub fn float(&self, bits: u32) -> Ty<'a> {
        match bits {
            16 => self.context.f16_type().into(),
            32 => self.context.f32_type().into(),
            _ => self.context.f64_type().into(),
        }
    }

    pub fn pointer(&self, memory: Memory) -> Ty<'a> {
        self.context.ptr_type(memory.space()).into()
    }

    pub fn bytes(&self, count: u64) -> Ty<'a> {
        self.context.i8_type().array_type(count as u32).into()
    }

    pub fn vector(&self, element: Ty<'a>, length: usize) -> Ty<'a> {
        match element {
            Ty::FloatType(ty) => ty.vec_type(length as u32).into(),
            other => other.into_int_type().vec_type(length as u32).into(),
        }
    }

    pub fn constant(&'a self, bits: u32, value: u64) -> Val<'a> {
        self.val(
            self.int(bits)
                .into_int_type()
                .const_int(value & (u64::MAX >> 64u32.saturating_sub(bits)), false),
        )
    }

    pub fn u32(&'a self, value: u32) -> Val<'a> {
        self.constant(32, value.into())
    }

    pub fn bool(&'a self, value: bool) -> Val<'a> {
        self.constant(1, value.into())
    }

    pub fn zero(&'a self, ty: Ty<'a>) -> Val<'a> {
        self.val(ty.const_zero())
    }

    /// A value that nothing may depend on.
    pub fn poison(&'a self, ty: Ty<'a>) -> Val<'a> {
        let raw: BasicValueEnum = match ty {
            Ty::IntType(ty) => ty.get_poison().into(),
            Ty::FloatType(ty) => ty.get_poison().into(),
            Ty::PointerType(ty) => ty.get_poison().into(),
            Ty::VectorType(ty) => ty.get_poison().into(),
            Ty::ArrayType(ty) => ty.get_poison().into(),
            other => other.const_zero(),
        };
        self.val(raw)
    }

    /// A vector of `elements`.
    pub fn pack(&'a self, elements: &[Val<'a>]) -> Val<'a> {
        let empty = self.poison(self.vector(elements[0].ty(), elements.len()));
        elements
            .iter()
            .zip(0..)
            .fold(empty, |vector, (element, at)| vector.with_element(self.u32(at), *element))
    }
}
