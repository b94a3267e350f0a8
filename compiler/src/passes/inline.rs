//! Inlines the functions in which a thread may wait or end, so that the later passes see all of
//! that in the kernel itself. LLVM decides about the rest.

use ptx_parser::isa::Opcode;
use ptx_parser::tree::{FunctionId, Instruction, LocalId, Operand, Problem, Reg, Symbol};
use rustc_hash::FxHashSet;

use crate::flow::{End, Kernel, Renaming, Routine, call_parts, effects, synthesise};

const MOST_INSTRUCTIONS: usize = 2_000_000;

/// The callees for which `holds`, and those that reach one.
fn reaching(
    kernel: &Kernel,
    holds: impl Fn(FunctionId, &Routine) -> bool,
) -> FxHashSet<FunctionId> {
    let mut found: FxHashSet<_> = kernel
        .callees
        .iter()
        .filter(|(id, routine)| holds(**id, routine))
        .map(|(id, _)| *id)
        .collect();
    let calls: Vec<_> =
        kernel.callees.iter().map(|(id, routine)| (*id, routine.called())).collect();
    loop {
        let before = found.len();
        for (id, called) in &calls {
            if called.iter().any(|callee| found.contains(callee)) {
                found.insert(*id);
            }
        }
        if found.len() == before {
            return found;
        }
    }
}

fn reachable_from(kernel: &Kernel, routine: &Routine) -> FxHashSet<FunctionId> {
    let (mut seen, mut pending) = (FxHashSet::default(), routine.called());
    while let Some(id) = pending.pop() {
        pending.extend(
            kernel
                .callees
                .get(&id)
                .filter(|_| seen.insert(id))
                .into_iter()
                .flat_map(Routine::called),
        );
    }
    seen
}

pub fn inline_waiting_functions(kernel: &mut Kernel) -> Result<(), Problem> {
    let must = reaching(kernel, |_, routine| {
        routine.instructions().any(|it| effects::wait(it).is_some())
            || routine.blocks.iter().any(|it| matches!(it.end, End::Exit))
    });
    let mut wanted = reaching(kernel, |id, routine| {
        must.contains(&id) || routine.instructions().any(effects::may_poll)
    });
    let polling = wanted.clone();
    for (id, routine) in &kernel.callees {
        if wanted.contains(id) && reachable_from(kernel, routine).contains(id) {
            if must.contains(id) {
                let message = format!(
                    "`{}` is recursive and reaches `exit`, a barrier or a warp instruction, which is not supported",
                    routine.name
                );
                return Err(Problem::unsupported(routine.span, message));
            }
            wanted.remove(id);
        }
    }

    let (mut block, mut added) = (0, 0);
    while block < kernel.entry.blocks.len() {
        let is_wanted = |call: &mut Instruction| {
            call_parts(call).is_some_and(|(_, callee, _)| wanted.contains(&callee))
        };
        if let Some(call) = kernel.entry.blocks[block].instructions.pop_if(is_wanted)
            && let Some((results, callee, arguments)) = call_parts(&call)
        {
            let callee = &kernel.callees[&callee];
            added += callee.instructions().count() + callee.blocks.len();
            if added > MOST_INSTRUCTIONS {
                let message = format!(
                    "inlining the functions that synchronise adds more than the limit of {MOST_INSTRUCTIONS} instructions"
                );
                return Err(Problem::unsupported(call.span, message));
            }
            splice(&mut kernel.entry, block, callee.clone(), results, arguments);
        }
        block += 1;
    }
    let still_called = reachable_from(kernel, &kernel.entry);
    kernel.callees.retain(|id, _| still_called.contains(id));
    for routine in kernel.callees.values_mut().chain([&mut kernel.entry]) {
        routine.calls_polling = routine.called().iter().any(|id| polling.contains(id));
    }
    Ok(())
}

/// Continues `block` with the body of `callee`.
fn splice(
    caller: &mut Routine,
    block: usize,
    mut callee: Routine,
    results: &[Operand],
    arguments: &[Operand],
) {
    let (first_block, first_variable) = (caller.blocks.len(), caller.variables.len());
    let symbols = (0..callee.variables.len())
        .map(|at| Symbol::Local(LocalId((first_variable + at) as u32)))
        .collect();
    let first_register = caller.registers.len() as u32;
    Renaming { registers: &|register| Reg(first_register + register.0), first_block, symbols }
        .routine(&mut callee);
    let copies = |to: &[Operand], from: &[Operand]| -> Vec<Instruction> {
        let copy = |(to, from): (&Operand, &Operand)| {
            let operands = vec![
                Operand { is_written: true, ..to.clone() },
                Operand { is_written: false, ..from.clone() },
            ];
            synthesise(Opcode::Mov, &[], operands, callee.span)
        };
        to.iter().zip(from).map(copy).collect()
    };
    caller.blocks[block].instructions.extend(copies(&callee.parameters, arguments));
    let returning = copies(results, &callee.results);
    let after = first_block + callee.blocks.len();
    for block in callee.blocks.iter_mut().filter(|block| matches!(block.end, End::Return)) {
        let is_trap = block.instructions.last().is_some_and(|last| last.opcode == Opcode::Trap);
        block.end = if is_trap { End::Exit } else { End::Jump(after) };
    }
    caller.registers.append(&mut callee.registers);
    caller.variables.append(&mut callee.variables);
    caller.blocks.append(&mut callee.blocks);
    let end = std::mem::replace(&mut caller.blocks[block].end, End::Jump(first_block));
    caller.add_block(returning, end);
}
