//! Rewrites the instructions that LLVM's back end would get wrong; `quirks` has the table. It runs
//! after the last pass, since passes make such instructions too, and would undo the rewriting.

mod canonical;
mod carries;
mod inspect;
mod known_bits;
mod operands;
mod ordering;
mod phis;

use inkwell::builder::{Builder, BuilderError};
use inkwell::module::Module;
use inkwell::types::BasicType;
use inkwell::values::{BasicValueEnum, InstructionValue};
use quirks::{Backend, Quirk};

/// Adds instructions to a finished module.
struct Rewriter<'a, 'm> {
    module: &'m Module<'a>,
    builder: Builder<'a>,
    backend: Backend,
}

impl<'a> Rewriter<'a, '_> {
    /// The same value, of which LLVM knows nothing.
    fn hidden(&self, value: BasicValueEnum<'a>) -> Result<BasicValueEnum<'a>, BuilderError> {
        let (context, ty) = (self.module.get_context(), value.get_type());
        let ty = ty.fn_type(&[ty.into()], false);
        let code =
            context.create_inline_asm(ty, String::new(), "=v,0".into(), false, false, None, false);
        let call = self.builder.build_indirect_call(ty, code, &[value.into()], "")?;
        Ok(call.try_as_basic_value().basic().unwrap_or(value))
    }
}

pub fn avoid(module: &Module, backend: Backend) -> Result<(), String> {
    let rewriter = Rewriter { module, builder: module.get_context().create_builder(), backend };
    let blocks = module.get_functions().flat_map(|function| function.get_basic_block_iter());
    let instructions: Vec<InstructionValue> = blocks.flat_map(|it| it.get_instructions()).collect();
    for instruction in instructions {
        rewriter.guard_operands(instruction).map_err(|error| error.to_string())?;
        if backend.answers(Quirk::HoistedPhi) {
            rewriter.guard_phi(instruction).map_err(|error| error.to_string())?;
        }
        rewriter.guard_ordering(instruction)?;
    }
    Ok(())
}
