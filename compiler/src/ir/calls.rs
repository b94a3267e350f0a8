//! Calls, inline assembly, and instructions that are built from their text.

use std::mem::ManuallyDrop;

use inkwell::GlobalVisibility;
use inkwell::attributes::AttributeLoc;
use inkwell::builder::BuilderError;
use inkwell::context::ContextRef;
use inkwell::memory_buffer::MemoryBuffer;
use inkwell::module::{Linkage, Module};
use inkwell::values::{
    BasicMetadataValueEnum, BasicValueEnum, CallSiteValue, FunctionValue, InstructionValue,
};

use super::{Ir, Ty, Val};

impl<'a> Ir<'a> {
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
    pub(super) fn hold_loads(&self) {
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
                let parsed =
                    parse_instruction(self.module.get_context(), &parameters.join(", "), &body);
                let Some(template) = self.done(parsed) else { return self.u32(0) };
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

/// An instruction to be copied. It stands in a function of these `parameters`, which the context owns.
pub fn parse_instruction<'a>(
    context: ContextRef<'a>,
    parameters: &str,
    text: &str,
) -> Result<InstructionValue<'a>, String> {
    let source = format!("define void @f({parameters}) {{\n{text}\nret void\n}}\0");
    let buffer = MemoryBuffer::create_from_memory_range_copy(source.as_bytes(), "template");
    let module = context.create_module_from_ir(buffer).map_err(|error| error.to_string())?;
    let function = ManuallyDrop::<Module>::new(module).get_first_function();
    let first = function.and_then(|it| it.get_first_basic_block()?.get_first_instruction());
    first.ok_or_else(|| format!("`{text}` is no instruction"))
}

fn raw_arguments<'a>(arguments: &[Val<'a>]) -> Vec<BasicMetadataValueEnum<'a>> {
    arguments.iter().map(|argument| argument.raw.into()).collect()
}
