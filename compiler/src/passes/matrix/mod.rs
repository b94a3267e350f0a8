//! Moves matrix products to the target's matrix unit. `flow::product` lists the forms this adds.
//!
//! The multiplying is cheap there and changing layouts is not, so this pass pairs products into
//! the unit's 16 by 16, loads operands straight into its layout, and leaves accumulators in that
//! layout for as long as only products touch them.

mod loads;
mod pairs;
mod regions;
mod residence;
mod whole_wave;

use ptx_parser::isa::{Mod, Opcode};
use ptx_parser::tree::Instruction;
use targets::TargetId;

use crate::flow::Kernel;
use crate::flow::product::Product;
use crate::lower::Unit;

fn with(instruction: &mut Instruction, modifier: Mod) {
    instruction.modifiers = instruction.modifiers.iter().copied().chain([modifier]).collect();
}

fn suits(instruction: &Instruction, target: TargetId) -> bool {
    // A fragment of the wrong length is left for the lowering to report.
    let has_registers = |product: Product| {
        let given = instruction.operands.iter().map(|operand| operand.value.elements().len());
        given.zip(product.registers()).all(|(given, needed)| {
            given == needed || instruction.opcode == Opcode::WmmaMma && given > needed
        })
    };
    Unit::find(target, instruction).is_some() && Product::of(instruction).is_some_and(has_registers)
}

/// Says whether anything was moved.
pub fn use_matrix_unit(kernel: &mut Kernel, target: TargetId, is_resumable: bool) -> bool {
    // The warps of a resumable wave go their own ways, and MFMA needs both.
    if is_resumable && target.wave_size() == 64
        || !kernel.entry.instructions().any(|it| suits(it, target))
    {
        return false;
    }
    let (mut regions, mut convergence) = regions::analyse(kernel, target, is_resumable);
    let routine = &mut kernel.entry;
    for region in &mut regions {
        if !region.is_whole_wave {
            whole_wave::keep_fallback(routine, region);
        }
        for &block in &region.blocks {
            let instructions = &mut routine.blocks[block].instructions;
            instructions
                .iter_mut()
                .filter(|it| suits(it, target))
                .for_each(|product| with(product, Mod::All));
            pairs::pair_products(instructions);
        }
    }
    // Of the blocks and registers that were added, nothing is known.
    convergence.is_together.resize(routine.blocks.len(), false);
    convergence.is_uniform.resize(routine.registers.len(), false);
    loads::load_into_unit(routine, target, &convergence);
    residence::keep_accumulators_in_unit(routine, &regions);
    true
}
