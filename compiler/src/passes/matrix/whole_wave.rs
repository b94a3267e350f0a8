//! MFMA writes all 64 lanes whatever is active, so it may run only when both warps are there.

use ptx_parser::Type;
use ptx_parser::isa::{Mod, Opcode};
use ptx_parser::tree::{Guard, Operand, Value};

use super::regions::Region;
use crate::flow::{End, Routine, synthesise};

/// Copies the region, and enters the copy when only half of the wave comes.
pub fn keep_fallback(routine: &mut Routine, region: &mut Region) {
    // The head's place goes to the test, so that all ways in, and the kernel's start, lead there.
    let (test, head) = (region.head, routine.blocks.len());
    routine.blocks.push(routine.blocks[test].clone());
    region.blocks.retain(|block| *block != test);
    region.blocks.push(head);
    region.head = head;
    region.steady_loops.iter_mut().filter(|it| **it == test).for_each(|it| *it = head);
    for &block in region.blocks.iter().filter(|_| !region.steady_loops.is_empty()) {
        routine.blocks[block].end.retarget(|to| if to == test { head } else { to });
    }

    let first_copy = routine.blocks.len();
    let copy_of = |block| region.blocks.binary_search(&block).map_or(block, |at| first_copy + at);
    for &block in &region.blocks {
        let mut copy = routine.blocks[block].clone();
        copy.end.retarget(copy_of);
        routine.blocks.push(copy);
    }
    let predicate = routine.add_register(Type::Pred);
    let result = Operand { ty: Type::Pred, is_written: true, value: Value::Register(predicate) };
    routine.blocks[test].instructions =
        vec![synthesise(Opcode::Activemask, &[Mod::All], vec![result], routine.span)];
    routine.blocks[test].end = End::Branch {
        guard: Guard { predicate, negated: false },
        taken: head,
        other: copy_of(head),
    };
}
