//! A thin layer over inkwell in which lowerings read as formulas.
//!
//! Building cannot fail for a well-typed lowering, so nothing here returns `Result`: the first
//! failure is kept, and [`Ir::finish`] reports it as an internal error.

mod amdgpu;
mod control;
mod finish;
mod float;
mod lanes;
mod value;

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;

pub use amdgpu::Scope;
use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::builder::{Builder, BuilderError};
use inkwell::context::Context;
use inkwell::memory_buffer::MemoryBuffer;
use inkwell::module::{Linkage, Module};
use inkwell::types::{AnyType, BasicMetadataTypeEnum, BasicType, BasicTypeEnum, FunctionType};
use inkwell::values::{
    BasicMetadataValueEnum, BasicValue, BasicValueEnum, CallSiteValue, FunctionValue, GlobalValue,
    InstructionValue,
};
use inkwell::{AddressSpace, GlobalVisibility};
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
    pub fn new(context: &'a Context, builder: &'a Builder<'a>, target: TargetId) -> Self {
        let module = ManuallyDrop::new(context.create_module("carmine"));
        let ir = Ir {
            context,
            target,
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

    /// A name that nothing else in the module has. PTX names hold no dot.
    pub fn unique_name(&self, stem: &str) -> String {
        format!("{stem}.n{}", self.next_number.replace(self.next_number.get() + 1))
    }

    fn add_global(&self, name: &str, ty: Ty<'a>, memory: Memory, align: u64) -> GlobalValue<'a> {
        let global = self.module.add_global(ty, Some(memory.space()), name);
        global.set_alignment(align as u32);
        global
    }

    /// A global that the loader and the host can find by `name`, and that the host may overwrite.
    pub fn exported_global(
        &self,
        name: &str,
        ty: Ty<'a>,
        memory: Memory,
        align: u64,
    ) -> GlobalValue<'a> {
        self.module.get_global(name).unwrap_or_else(|| {
            let global = self.add_global(name, ty, memory, align);
            global.set_visibility(GlobalVisibility::Protected);
            global.set_externally_initialized(true);
            global
        })
    }

    pub fn private_global(
        &'a self,
        stem: &str,
        initial: Val<'a>,
        memory: Memory,
        align: u64,
    ) -> Val<'a> {
        let global = self.add_global(&self.unique_name(stem), initial.ty(), memory, align);
        global.set_linkage(Linkage::Internal);
        global.set_initializer(&initial.raw);
        global.set_constant(memory == Memory::Constant);
        self.val(global.as_pointer_value())
    }

    /// The LDS that a launch adds after the kernel's own.
    pub fn dynamic_lds(&'a self, align: u64) -> Val<'a> {
        self.val(
            self.add_global(&self.unique_name("dynamic_shared"), self.bytes(0), Memory::Lds, align)
                .as_pointer_value(),
        )
    }

    pub fn function_type(
        &self,
        result: Option<Ty<'a>>,
        parameters: impl IntoIterator<Item = Ty<'a>>,
    ) -> FunctionType<'a> {
        let parameters: Vec<BasicMetadataTypeEnum> =
            parameters.into_iter().map(Into::into).collect();
        result.map_or_else(
            || self.context.void_type().fn_type(&parameters, false),
            |ty| ty.fn_type(&parameters, false),
        )
    }

    pub fn add_function(
        &self,
        name: &str,
        ty: FunctionType<'a>,
        linkage: Linkage,
    ) -> FunctionValue<'a> {
        self.module.add_function(name, ty, Some(linkage))
    }

    pub fn last_function(&self) -> Option<FunctionValue<'a>> {
        self.module.get_last_function()
    }

    pub fn flag(&self, name: &str, value: u64) -> Attribute {
        self.context.create_enum_attribute(Attribute::get_named_enum_kind_id(name), value)
    }

    pub fn type_attribute(&self, name: &str, ty: Ty<'a>) -> Attribute {
        self.context
            .create_type_attribute(Attribute::get_named_enum_kind_id(name), ty.as_any_type_enum())
    }

    fn call_result(&'a self, call: Result<CallSiteValue<'a>, BuilderError>) -> Val<'a> {
        self.done(call)
            .and_then(|call| call.try_as_basic_value().basic())
            .map_or_else(|| self.u32(0), |raw| self.val(raw))
    }

    pub fn call_function(&'a self, function: FunctionValue<'a>, arguments: &[Val<'a>]) -> Val<'a> {
        self.call_result(self.builder.build_call(function, &raw_arguments(arguments), ""))
    }

    /// Calls an intrinsic or an external function, which is declared on first use.
    pub fn call(
        &'a self,
        name: &str,
        result: impl Into<Option<Ty<'a>>>,
        arguments: &[Val<'a>],
    ) -> Val<'a> {
        let function = self.module.get_function(name).unwrap_or_else(|| {
            let ty =
                self.function_type(result.into(), arguments.iter().map(|argument| argument.ty()));
            let function = self.add_function(name, ty, Linkage::External);
            if !name.starts_with("llvm.") {
                function.add_attribute(AttributeLoc::Function, self.flag("convergent", 0));
                function.as_global_value().set_visibility(GlobalVisibility::Hidden);
            }
            function
        });
        self.call_function(function, arguments)
    }

    /// Inline assembly. Unless `is_pinned`, LLVM may move, merge or drop it like arithmetic.
    pub fn assembly(
        &'a self,
        text: &str,
        constraints: &str,
        result: Ty<'a>,
        arguments: &[Val<'a>],
        is_pinned: bool,
    ) -> Val<'a> {
        let ty = self.function_type(Some(result), arguments.iter().map(|argument| argument.ty()));
        let code = self.context.create_inline_asm(
            ty,
            text.into(),
            constraints.into(),
            is_pinned,
            false,
            None,
            false,
        );
        let call = self.builder.build_indirect_call(ty, code, &raw_arguments(arguments), "");
        let flags: &[&str] = if is_pinned {
            &["nounwind", "convergent"]
        } else {
            &["nounwind", "willreturn", "memory"]
        };
        for (call, flag) in call.iter().flat_map(|call| flags.iter().map(move |flag| (call, flag)))
        {
            call.add_attribute(AttributeLoc::Function, self.flag(flag, 0));
        }
        self.call_result(call)
    }

    /// LLVM 19's back end sinks a load past fences and barriers, towards its use, unless it meets
    /// something that may store. To it this may; to the optimiser it touches none of our memory.
    fn hold_loads(&self) {
        const ONLY_INACCESSIBLE_MEMORY: u64 = 0b1100;
        let ty = self.function_type(None, []);
        let code = self.context.create_inline_asm(
            ty,
            String::new(),
            "~{memory}".into(),
            true,
            false,
            None,
            false,
        );
        let call = self.done(self.builder.build_indirect_call(ty, code, &[], ""));
        for flag in [
            self.flag("nounwind", 0),
            self.flag("willreturn", 0),
            self.flag("memory", ONLY_INACCESSIBLE_MEMORY),
        ] {
            call.iter().for_each(|call| call.add_attribute(AttributeLoc::Function, flag));
        }
    }

    /// Builds one instruction from its text, in which `$0`, `$1`... are its operands in LLVM's
    /// order. LLVM 19's C API cannot name a synchronisation scope, but its parser can.
    pub fn instruction(&'a self, text: &str, operands: &[Val<'a>]) -> Val<'a> {
        let (mut body, mut parameters) = (text.to_owned(), Vec::new());
        for (at, operand) in operands.iter().enumerate() {
            parameters.push(format!("{} %p{at}", operand.ty().print_to_string().to_string_lossy()));
            body = body.replace(&format!("${at}"), &parameters[at]);
        }
        let mut templates = self.templates.borrow_mut();
        let template = match templates.get(&body) {
            Some(template) => *template,
            None => {
                let source =
                    format!("define void @f({}) {{\n{body}\nret void\n}}\0", parameters.join(", "));
                let parsed = self.context.create_module_from_ir(
                    MemoryBuffer::create_from_memory_range_copy(source.as_bytes(), "template"),
                );
                let first = |module| {
                    ManuallyDrop::<Module>::new(module)
                        .get_first_function()?
                        .get_first_basic_block()?
                        .get_first_instruction()
                };
                let Some(template) = self.done(parsed).and_then(first) else { return self.u32(0) };
                *templates.entry(body).or_insert(template)
            }
        };
        let copy = template.explicit_clone();
        for (operand, at) in operands.iter().zip(0..) {
            copy.set_operand(at, operand.raw);
        }
        self.builder.insert_instruction(&copy, None);
        if copy.get_type().is_void_type() {
            return self.u32(0);
        }
        // SAFETY: the instruction is alive and, not being void, has a basic type.
        self.val(unsafe { BasicValueEnum::new(inkwell::values::AsValueRef::as_value_ref(&copy)) })
    }
}

fn raw_arguments<'a>(arguments: &[Val<'a>]) -> Vec<BasicMetadataValueEnum<'a>> {
    arguments.iter().map(|argument| argument.raw.into()).collect()
}
