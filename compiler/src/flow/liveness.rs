//! Which registers hold a value that may still be read, by walking back from each read.

use ptx_parser::tree::Reg;

use super::{Graph, Routine};

/// For each block, the registers that are live when it starts, in rising order.
pub fn live_in(routine: &Routine, graph: &Graph) -> Vec<Vec<Reg>> {
    let mut exposed_in = vec![Vec::new(); routine.registers.len()];
    let mut written_in = vec![Vec::new(); routine.registers.len()];
    for &id in &graph.order {
        let block = &routine.blocks[id];
        let mut read = |register: Reg, written_in: &[Vec<usize>]| {
            let exposed = &mut exposed_in[register.index()];
            if written_in[register.index()].last() != Some(&id) && exposed.last() != Some(&id) {
                exposed.push(id);
            }
        };
        for instruction in &block.instructions {
            instruction.each_read(|register| read(register, &written_in));
            // Under a guard the old value may survive.
            instruction.each_written(|register| match instruction.guard {
                Some(_) => read(register, &written_in),
                None => written_in[register.index()].push(id),
            });
        }
        block.end.condition().into_iter().for_each(|register| read(register, &written_in));
    }

    let mut live: Vec<Vec<Reg>> = vec![Vec::new(); routine.blocks.len()];
    let mut written_here = vec![None; routine.blocks.len()];
    for ((mut pending, written), register) in
        exposed_in.into_iter().zip(written_in).zip((0..).map(Reg))
    {
        written.into_iter().for_each(|block| written_here[block] = Some(register));
        while let Some(block) = pending.pop() {
            if live[block].last() != Some(&register) {
                live[block].push(register);
                pending.extend(
                    graph.predecessors[block]
                        .iter()
                        .filter(|from| written_here[**from] != Some(register)),
                );
            }
        }
    }
    live
}
