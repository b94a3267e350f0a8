//! The order of the passes.

use std::sync::LazyLock;

use inkwell::context::Context;
use ptx_parser::tree::{Module, Problem};
use ptx_parser::{Diagnostic, Program, Source, Unit};
use quirks::Backend;

use crate::flow::Kernel;
use crate::ir::Ir;
use crate::passes::Hazards;
use crate::{Blocks, KernelFacts, KernelReport, Linkage, Options, Output, emit, passes};

/// `vprintf`, `malloc` and the other functions that PTX leaves to the driver.
static SYSTEM_LIBRARY: LazyLock<Result<Program, Diagnostic>> = LazyLock::new(|| {
    Program::new(vec![Source::new("system.ptx", include_bytes!("system.ptx").into())])
});

fn translate<'a>(
    ir: &'a Ir<'a>,
    module: &Module,
    name: &str,
    options: &Options,
    blocks: Blocks,
) -> Result<KernelFacts, Problem> {
    let mut kernel = Kernel::gather(module, name)?;
    passes::inline_waiting_functions(&mut kernel)?;
    if options.linkage == Linkage::Patched {
        passes::hasten_traps(&mut kernel);
    }
    let hazards = passes::settle_hazards(&mut kernel, options.target.wave_size())?;
    passes::promote_local_arrays(&mut kernel);
    passes::choose_subnormal_mode(&mut kernel);
    let finish = |kernel: &mut Kernel, hazards: Hazards| {
        let uses_unit = passes::use_matrix_unit(kernel, options.target, hazards.any());
        if hazards.any() {
            passes::place_resume_points(kernel, hazards);
        }
        debug_assert_eq!(kernel.verify(), Ok(()));
        uses_unit
    };
    let is_shape_free = kernel.bounds.required_block.is_none();
    let shape_matters = hazards.in_whole_rows != hazards.in_any_block;
    match blocks {
        Blocks::WholeRows => {
            kernel.assumes_whole_rows = is_shape_free;
            kernel.assumes_whole_rows &=
                finish(&mut kernel, hazards.in_whole_rows) || shape_matters;
            emit::kernel(ir, &kernel, None, options)
        }
        Blocks::Any if shape_matters && !hazards.in_whole_rows.any() => {
            let mut general = kernel.clone();
            finish(&mut general, hazards.in_any_block);
            finish(&mut kernel, hazards.in_whole_rows);
            emit::kernel(ir, &kernel, Some(&general), options)
        }
        Blocks::Any => {
            finish(&mut kernel, hazards.in_any_block);
            emit::kernel(ir, &kernel, None, options)
        }
    }
}

/// Compiles the kernels of `unit` into one LLVM module. A kernel that cannot be translated is
/// reported and left out; `Err` is for what spoils them all.
pub fn compile(unit: &Unit, options: &Options) -> Result<Output, Diagnostic> {
    compile_for(unit, options, Backend::of(options.target), Blocks::Any)
}

/// The same for a chosen code generator of the target, whose faults the IR then avoids, and for
/// chosen shapes of block.
pub fn compile_for(
    unit: &Unit,
    options: &Options,
    backend: Backend,
    blocks: Blocks,
) -> Result<Output, Diagnostic> {
    let options = &Options { target: backend.target, ..*options };
    let mut unit = unit.clone();
    SYSTEM_LIBRARY.as_ref().map_err(Clone::clone)?.supply(&mut unit)?;
    let module = unit.check();
    let report =
        |name: &String| KernelReport { name: name.clone(), outcome: Ok(KernelFacts::default()) };
    let mut kernels: Vec<_> = unit.kernels().iter().map(report).collect();

    // A refusal can leave half a function behind, so the others are then built again without it.
    loop {
        let context = Context::create();
        let builder = context.create_builder();
        let ir = Ir::new(&context, &builder, backend);
        let mut is_whole = true;
        for report in kernels.iter_mut().filter(|report| report.outcome.is_ok()) {
            let before = ir.last_function();
            report.outcome = translate(&ir, &module, &report.name, options, blocks)
                .map_err(|problem| unit.diagnose(&problem));
            is_whole &= report.outcome.is_ok() || ir.last_function() == before;
        }
        if is_whole {
            let bytes = ir.finish(options.goal)?;
            return Ok(Output {
                kernels,
                ir: bytes,
                needs_device_libraries: ir.needs_device_libraries(),
            });
        }
    }
}
