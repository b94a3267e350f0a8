//! Lets threads that leave the kernel finish their work before the others go on.
//!
//! A barrier also waits for threads to exit, and then what they did is done. But a wave runs the
//! lanes that branch away for good last of all. So their way out is made to rejoin the branch, and
//! they exit from there.

use ptx_parser::Type;
use ptx_parser::isa::{Mod, Opcode};
use ptx_parser::tree::{Guard, Operand, Value};

use super::paths;
use crate::flow::{Block, BlockId, End, Routine, synthesise};

/// Ways out are copied, until they have added this many times the kernel's own size.
const MOST_GROWTH: usize = 2;

/// Treats each edge from a branch to a way out. Those that it cannot treat are left as they are.
pub fn hasten_exits(routine: &mut Routine, edges: &[(BlockId, BlockId)]) {
    let size = |routine: &Routine, block: &BlockId| routine.blocks[*block].instructions.len() + 1;
    let own: usize = (0..routine.blocks.len()).map(|block| size(routine, &block)).sum();
    let mut budget = MOST_GROWTH * own;
    for &(from, start) in edges {
        let End::Branch { taken, other, .. } = routine.blocks[from].end else { continue };
        let way_out: Vec<_> = paths::walk(routine, start, is_end).collect();
        let cost = way_out.iter().map(|block| size(routine, block)).sum();
        let Some(left) = budget.checked_sub(cost) else { return };
        budget = left;
        rejoin(routine, from, &way_out, if taken == start { other } else { taken });
    }
}

fn is_end(block: &Block) -> bool {
    matches!(block.end, End::Return | End::Exit)
}

fn rejoin(routine: &mut Routine, from: BlockId, way_out: &[BlockId], onward: BlockId) {
    let (span, [is_done, leaves]) =
        (routine.span, [(); 2].map(|()| routine.add_register(Type::Pred)));
    let copy = |modifiers, to, value| {
        let operand = |is_written, value| Operand { ty: Type::Pred, is_written, value };
        let operands = vec![operand(true, Value::Register(to)), operand(false, value)];
        synthesise(Opcode::Mov, modifiers, operands, span)
    };
    let exit = routine.add_block(Vec::new(), End::Exit);
    // LLVM cannot see through a volatile copy, and so cannot take the two ways apart again.
    let join = routine.add_block(
        vec![copy(&[Mod::Volatile], leaves, Value::Register(is_done))],
        End::Branch {
            guard: Guard { predicate: leaves, negated: false },
            taken: exit,
            other: onward,
        },
    );
    let done = routine.add_block(vec![copy(&[], is_done, Value::Immediate(1))], End::Jump(join));
    let start = paths::copy(routine, way_out, is_end, done);
    let branch = &mut routine.blocks[from];
    branch.instructions.push(copy(&[], is_done, Value::Immediate(0)));
    branch.end.retarget(|to| if to == onward { join } else { start });
}
