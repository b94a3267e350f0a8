//! Builds the LLVM functions of a kernel: their frames, registers and control flow. What single
//! instructions become is the business of `lower`.

mod addresses;
mod calls;
mod function;
mod registers;
mod resumable;
mod shared;
mod site;
mod traps;

use inkwell::GlobalVisibility;
use inkwell::attributes::AttributeLoc;
use inkwell::module::Linkage as LlvmLinkage;
use inkwell::values::FunctionValue;
use ptx_parser::supplied::WHOLE_ROWS;
use ptx_parser::tree::Problem;
use targets::Family;

pub use function::Emitter;
pub use shared::Shared;
pub use site::Site;

use crate::flow::product::Product;
use crate::flow::{Kernel, Routine};
use crate::ir::{Ir, Memory};
use crate::{KernelFacts, Linkage, Options};

const AMDGPU_KERNEL_CONVENTION: u32 = 91;
/// A lower limit on registers is raised to this, as ptxas does.
const FEWEST_REGISTERS: u32 = 24;
/// Calls and matrix instructions need many registers at once, which cannot go to memory.
const FEWEST_REGISTERS_FOR_WIDE_OPERANDS: u32 = 64;

/// `general` is the version to run in its place when the block's rows are not whole warps.
pub fn kernel<'a, 'k>(
    ir: &'a Ir<'a>,
    kernel: &'k Kernel<'k>,
    general: Option<&'k Kernel<'k>>,
    options: &Options,
) -> Result<KernelFacts, Problem> {
    let mut shared = Shared::new(ir, kernel, options.linkage);
    let entry = declare_entry(&shared);
    for (id, routine) in &kernel.callees {
        let ty = calls::function_type(ir, routine);
        let function = ir.add_function(&ir.unique_name(&routine.name), ty, LlvmLinkage::Internal);
        describe(&shared, function, routine);
        shared.functions.insert(*id, function);
    }
    if let Some(limit) = options.max_registers {
        limit_registers(&shared, entry, limit);
    }
    if let Some(general) = general {
        let name = ir.unique_name(&general.entry.name);
        let function = ir.add_function(&name, entry.get_type(), LlvmLinkage::Internal);
        function.add_attribute(AttributeLoc::Function, ir.flag("alwaysinline", 0));
        describe(&shared, function, &general.entry);
        shared.kernel = general;
        Emitter::function(&shared, &general.entry, function)?;
        (shared.kernel, shared.general) = (kernel, Some(function));
    }
    if kernel.assumes_whole_rows {
        shared.slot(WHOLE_ROWS);
    }
    Emitter::function(&shared, &kernel.entry, entry)?;
    for (id, routine) in &kernel.callees {
        Emitter::function(&shared, routine, shared.functions[id])?;
    }
    shared.check_fit()?;
    if options.linkage == Linkage::Patched {
        traps::define_guard(ir);
    }
    Ok(KernelFacts {
        resumable: kernel.resume_points.is_some(),
        undefined: shared.undefined.take().into_iter().collect(),
    })
}

/// Every parameter is a reference into the argument buffer, which so has PTX's layout.
fn declare_entry<'a>(shared: &Shared<'a, '_>) -> FunctionValue<'a> {
    let (ir, routine) = (shared.ir, &shared.kernel.entry);
    let parameters = &routine.variables[..routine.parameters.len()];
    let ty = ir.function_type(None, parameters.iter().map(|_| ir.pointer(Memory::Constant)));
    let function = ir.add_function(&routine.name, ty, LlvmLinkage::External);
    function.set_call_conventions(AMDGPU_KERNEL_CONVENTION);
    function.as_global_value().set_visibility(GlobalVisibility::Protected);
    for (parameter, at) in parameters.iter().zip(0..) {
        function.add_attribute(
            AttributeLoc::Param(at),
            ir.type_attribute("byref", ir.bytes(parameter.size)),
        );
        function.add_attribute(AttributeLoc::Param(at), ir.flag("align", parameter.align));
    }
    // This puts the shape in the code object's metadata, for whoever launches it.
    if let Some(block) = shared.kernel.bounds.required_block {
        let shape = ir.context.metadata_node(&block.map(|length| ir.u32(length).raw.into()));
        function
            .as_global_value()
            .set_metadata(shape, ir.context.get_kind_id("reqd_work_group_size"));
    }
    describe(shared, function, routine);
    function
}

fn limit_registers<'a>(shared: &Shared<'a, '_>, entry: FunctionValue<'a>, limit: u32) {
    let (ir, kernel) = (shared.ir, shared.kernel);
    let mut count = limit.max(FEWEST_REGISTERS);
    // Where accumulation registers are in the same file, LLVM allows twice what it is told.
    if matches!(ir.target.family, Family::Cdna2 | Family::Cdna3 | Family::Cdna4) {
        count /= 2;
    }
    if !kernel.callees.is_empty() || has_products(&kernel.entry) {
        count = count.max(FEWEST_REGISTERS_FOR_WIDE_OPERANDS);
    }
    // No target has more, and LLVM's doubling could overflow.
    let count = count.min(256).to_string();
    let attribute = ir.context.create_string_attribute("amdgpu-num-vgpr", &count);
    for function in shared.functions.values().chain([&entry]) {
        function.add_attribute(AttributeLoc::Function, attribute);
    }
}

fn has_products(routine: &Routine) -> bool {
    routine.instructions().any(|it| Product::of(it).is_some())
}

fn describe<'a>(shared: &Shared<'a, '_>, function: FunctionValue<'a>, routine: &Routine) {
    let ir = shared.ir;
    let say = |key, value: &str| {
        function
            .add_attribute(AttributeLoc::Function, ir.context.create_string_attribute(key, value))
    };
    let flags = [("convergent", true), ("nounwind", true), ("noinline", routine.keeps_subnormals)];
    for (flag, _) in flags.into_iter().filter(|(_, is_set)| *is_set) {
        function.add_attribute(AttributeLoc::Function, ir.flag(flag, 0));
    }
    // PTX may load from address 0 of any state space.
    function.add_attribute(AttributeLoc::Function, ir.flag("null_pointer_is_valid", 0));
    let most = shared.most_threads();
    let least = if shared.kernel.bounds.required_block.is_some() { most } else { 1 };
    say("amdgpu-flat-work-group-size", &format!("{least},{most}"));
    // With room for more than 256 registers, LLVM 19 would keep MFMA's sums in a file of their own.
    if ir.is_wave64() && most <= 256 && has_products(routine) {
        say("amdgpu-waves-per-eu", "2");
    }
    say("uniform-work-group-size", "true");
    if shared.kernel.flushes_subnormals && !routine.keeps_subnormals {
        say("denormal-fp-math-f32", "preserve-sign,preserve-sign");
    }
}
