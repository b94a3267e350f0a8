//! The globals and functions of a module.

use inkwell::GlobalVisibility;
use inkwell::attributes::Attribute;
use inkwell::module::Linkage;
use inkwell::types::{AnyType, BasicMetadataTypeEnum, BasicType, FunctionType};
use inkwell::values::{FunctionValue, GlobalValue};

use super::{Ir, Memory, Ty, Val};

impl<'a> Ir<'a> {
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

    pub fn has_function(&self, name: &str) -> bool {
        self.module.get_function(name).is_some()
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
}
