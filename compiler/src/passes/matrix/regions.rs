//! Which lanes are there when each product runs.

use ptx_parser::tree::Reg;
use targets::TargetId;

use super::suits;
use crate::flow::{BlockId, Graph, Kernel, Loop};
use crate::passes::divergence::{Split, splits};
use crate::passes::uniformity::Level;

/// Blocks that the same lanes run throughout, as far as their products go: a loop, or one block.
pub struct Region {
    pub head: BlockId,
    pub blocks: Vec<BlockId>,
    /// The heads of the loops in it that the same lanes run throughout; none for a single block.
    pub steady_loops: Vec<BlockId>,
    /// Whether both warps of a wave64 are known to be there.
    pub is_whole_wave: bool,
}

/// What the analysis of divergence found.
pub struct Convergence {
    /// For each block, whether the lanes that a load in the unit's layout needs are all there.
    pub is_together: Vec<bool>,
    /// For each register, whether those lanes all have the same value in it.
    pub is_uniform: Vec<bool>,
}

pub fn analyse(
    kernel: &Kernel,
    target: TargetId,
    is_resumable: bool,
) -> (Vec<Region>, Convergence) {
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
        // A product is `.aligned`, so a warp that cannot get past one is whole.
        let leaves = |block: &&BlockId| {
            graph.successors[**block].iter().any(|to| *to == it.head || !it.contains(*to))
        };
        let is_unavoidable = |product: &BlockId| {
            multiplies[*product]
                && it.blocks.iter().filter(leaves).all(|end| graph.dominates(*product, *end))
        };
        let is_warp_whole = control[it.head] <= Level::Warp
            || control[it.head] == Level::Row && it.blocks.iter().any(is_unavoidable);
        is_warp_whole && !(target.wave_size() == 64 && parts_the_wave())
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
