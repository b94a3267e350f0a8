//! Moves matrix products to the target's matrix unit. `flow::product` lists the forms this adds.
//!
//! The multiplying is cheap there and changing layouts is not, so this pass pairs products into
//! the unit's 16 by 16, loads operands straight into its layout, and leaves accumulators in that
//! layout for as long as only products touch them.

mod loads;
mod pairs;
mod residence;
mod whole_wave;

use ptx_parser::isa::{Mod, Opcode};
use ptx_parser::tree::{Instruction, Reg};
use targets::TargetId;

use self::loads::Convergence;
use super::divergence::{Split, splits};
use super::uniformity::Level;
use crate::flow::product::Product;
use crate::flow::{BlockId, Graph, Kernel, Loop};
use crate::lower::Unit;

/// Blocks that the same lanes run throughout, as far as their products go: a loop, or one block.
struct Region {
    head: BlockId,
    blocks: Vec<BlockId>,
    /// The heads of the loops in it that the same lanes run throughout; none for a single block.
    steady_loops: Vec<BlockId>,
    /// Whether both warps of a wave64 are known to be there.
    is_whole_wave: bool,
}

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

fn analyse(kernel: &Kernel, target: TargetId, is_resumable: bool) -> (Vec<Region>, Convergence) {
    let routine = &kernel.entry;
    let graph = Graph::of(routine);
    let loops = graph.loops();
    let (splits, uniformity) = splits(kernel, routine, &graph, &loops, |_| true);
    let multiplies: Vec<_> = routine
        .blocks
        .iter()
        .map(|block| block.instructions.iter().any(|it| suits(it, target)))
        .collect();
    let mut control = vec![Level::Wave; routine.blocks.len()];
    let covered =
        |split: &Split| split.sides.iter().flat_map(|side| side.blocks.clone()).collect::<Vec<_>>();
    for split in &splits {
        covered(split)
            .into_iter()
            .for_each(|block| control[block] = control[block].max(split.level));
    }

    let is_steady = |it: &&Loop| {
        let parts_products = |split: &Split| {
            covered(split).iter().any(|block| *block == it.head || multiplies[*block])
        };
        let parts_the_wave =
            || splits.iter().filter(|split| it.contains(split.block)).any(parts_products);
        control[it.head] < Level::Lane && !(target.wave_size() == 64 && parts_the_wave())
    };
    let may_keep = !is_resumable && graph.is_reducible();
    let steady: Vec<_> = loops
        .iter()
        .filter(|it| may_keep && it.blocks.iter().any(|block| multiplies[*block]))
        .filter(is_steady)
        .collect();
    let has_whole_waves = kernel
        .bounds
        .required_block
        .is_some_and(|block| block.map(u64::from).iter().product::<u64>() % 64 == 0);
    let mut regions: Vec<Region> = Vec::new();
    for &block in graph.order.iter().filter(|block| multiplies[**block]) {
        if !regions.iter().any(|known| known.blocks.binary_search(&block).is_ok()) {
            let outermost = steady.iter().find(|it| it.contains(block));
            let (head, blocks) =
                outermost.map_or((block, vec![block]), |it| (it.head, it.blocks.clone()));
            let steady_loops = steady
                .iter()
                .map(|it| it.head)
                .filter(|head| outermost.is_some_and(|it| it.contains(*head)))
                .collect();
            let is_whole_wave =
                target.wave_size() == 32 || has_whole_waves && control[head] == Level::Wave;
            regions.push(Region { head, blocks, steady_loops, is_whole_wave });
        }
    }
    // On wave32, a `Row` value is the same in a warp only in the usual launch shape.
    let tolerated = if target.wave_size() == 32 { Level::Warp } else { Level::Wave };
    let may_be_together = !is_resumable && (target.wave_size() == 32 || has_whole_waves);
    let convergence = Convergence {
        is_together: control.iter().map(|level| may_be_together && *level <= tolerated).collect(),
        is_uniform: (0..routine.registers.len() as u32)
            .map(|register| uniformity.level(Reg(register)) <= tolerated)
            .collect(),
    };
    (regions, convergence)
}

pub fn use_matrix_unit(kernel: &mut Kernel, target: TargetId, is_resumable: bool) {
    // The warps of a resumable wave go their own ways, and MFMA needs both.
    if is_resumable && target.wave_size() == 64
        || !kernel.entry.instructions().any(|it| suits(it, target))
    {
        return;
    }
    let (mut regions, mut convergence) = analyse(kernel, target, is_resumable);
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
}
