//! Checks the invariants that [`super`] lists. Debug builds run it after the passes.

use ptx_parser::Space;
use ptx_parser::isa::Opcode;

use super::{Kernel, Routine, call_parts, effects};

impl Kernel<'_> {
    pub fn verify(&self) -> Result<(), String> {
        self.routines().try_for_each(|routine| {
            verify(routine).map_err(|broken| format!("{}: {broken}", routine.name))
        })
    }
}

fn verify(routine: &Routine) -> Result<(), &'static str> {
    let require = |holds: bool, broken| if holds { Ok(()) } else { Err(broken) };
    require(
        routine.variables.iter().all(|it| matches!(it.space, Space::Local | Space::Param)),
        "a static variable",
    )?;
    for block in &routine.blocks {
        require(
            block.end.successors().iter().all(|to| (1..routine.blocks.len()).contains(to)),
            "a branch to no block",
        )?;
        for (instruction, place) in block.instructions.iter().zip(1..) {
            let opcode = instruction.opcode;
            require(
                !matches!(opcode, Opcode::Bra | Opcode::Brx | Opcode::Ret | Opcode::Exit),
                "a branch inside a block",
            )?;
            require(
                instruction.guard.is_none() || effects::is_pure(instruction),
                "a guard on an effect",
            )?;
            let is_proper_call =
                call_parts(instruction).is_some() && place == block.instructions.len();
            require(opcode != Opcode::Call || is_proper_call, "a misplaced or indirect call")?;
            let mut is_declared = true;
            for operand in &instruction.operands {
                operand.value.each_register(&mut |register| {
                    is_declared &= register.index() < routine.registers.len()
                });
            }
            require(is_declared, "an undeclared register")?;
        }
    }
    Ok(())
}
