//! Rewrites the instructions that LLVM's back end would get wrong. It runs after the last pass,
//! since passes make such instructions too, and would undo the rewriting.

mod canonical;
mod known_bits;

use inkwell::builder::{Builder, BuilderError};
use inkwell::module::Module;
use inkwell::types::BasicType;
use inkwell::values::{BasicValue, BasicValueEnum, InstructionOpcode as Op, InstructionValue};

fn operand(instruction: InstructionValue, at: u32) -> Option<BasicValueEnum> {
    instruction.get_operand(at)?.value()
}

fn constant(value: BasicValueEnum) -> Option<u64> {
    let BasicValueEnum::IntValue(integer) = value else { return None };
    integer.get_zero_extended_constant()
}

fn is_integer(value: BasicValueEnum, bits: u32) -> bool {
    matches!(value, BasicValueEnum::IntValue(it) if it.get_type().get_bit_width() == bits)
}

/// The same value, of which LLVM knows nothing.
fn hidden<'a>(
    module: &Module<'a>,
    builder: &Builder<'a>,
    value: BasicValueEnum<'a>,
) -> Result<BasicValueEnum<'a>, BuilderError> {
    let (context, ty) = (module.get_context(), value.get_type());
    let ty = ty.fn_type(&[ty.into()], false);
    let code =
        context.create_inline_asm(ty, String::new(), "=v,0".into(), false, false, None, false);
    let call = builder.build_indirect_call(ty, code, &[value.into()], "")?;
    Ok(call.try_as_basic_value().basic().unwrap_or(value))
}

/// `w`, if `amount` is the 32-bit `32 - w`.
fn field_width(amount: BasicValueEnum) -> Option<BasicValueEnum> {
    let source = amount.as_instruction_value().filter(|it| it.get_opcode() == Op::Sub)?;
    let is_from_32 = is_integer(amount, 32) && constant(operand(source, 0)?) == Some(32);
    operand(source, 1).filter(|_| is_from_32)
}

/// Whether each element of `value` is one of two constants, by a condition of its own.
fn is_packed_choice(value: BasicValueEnum) -> bool {
    let select = value.as_instruction_value().filter(|it| it.get_opcode() == Op::Select);
    let [condition, then, otherwise] = [0, 1, 2].map(|at| operand(select?, at));
    let is_constant =
        |it: Option<BasicValueEnum>| it.and_then(|it| it.as_instruction_value()).is_none();
    condition.is_some_and(BasicValueEnum::is_vector_value)
        && is_constant(then)
        && is_constant(otherwise)
}

/// What must take the place of an operand, if anything must.
fn replacement<'a>(
    module: &Module<'a>,
    builder: &Builder<'a>,
    instruction: InstructionValue<'a>,
    at: u32,
) -> Option<Result<BasicValueEnum<'a>, BuilderError>> {
    let (opcode, value) = (instruction.get_opcode(), operand(instruction, at)?);
    let hide = || {
        builder.position_before(&instruction);
        hidden(module, builder, value)
    };
    match (opcode, at) {
        (Op::Call, 0) => canonical::is_at_risk(instruction, value).then(hide),
        // It moves arithmetic into such a choice, even through a cast that joins the elements.
        (Op::BitCast, 0) => is_packed_choice(value).then(hide),
        // Once it has split a 64-bit `or` in two, it folds `x | -1` to `x`. A sum can become one.
        (Op::Or | Op::Add, _) if is_integer(value, 64) && constant(value).is_none() => {
            known_bits::has_word_of_ones(value).then(hide)
        }
        // It takes shifts by `32 - w` for a bit field, but the hardware's field of 32 bits is empty.
        (Op::LShr | Op::AShr, 1) => field_width(value).map(|width| {
            builder.position_before(&instruction);
            let (negated, ty) =
                (builder.build_int_neg(width.into_int_value(), "")?, value.get_type());
            Ok(builder.build_and(negated, ty.into_int_type().const_int(31, false), "")?.into())
        }),
        _ => None,
    }
}

pub fn avoid(module: &Module) -> Result<(), BuilderError> {
    let builder = module.get_context().create_builder();
    let blocks = module.get_functions().flat_map(|function| function.get_basic_block_iter());
    for instruction in blocks.flat_map(|block| block.get_instructions()) {
        for at in 0..instruction.get_num_operands().min(2) {
            if let Some(value) = replacement(module, &builder, instruction, at) {
                instruction.set_operand(at, value?);
            }
        }
    }
    Ok(())
}
