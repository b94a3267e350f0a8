//! What instructions do besides computing a value.

use ptx_parser::Space;
use ptx_parser::isa::{Mod, Opcode};
use ptx_parser::tree::{Instruction, Operand, Value};

/// How an instruction waits for other threads.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    /// For the lanes in its last operand, which may be at another instruction of its kind.
    Members,
    /// For threads of the block, which may be at another barrier instruction.
    Barrier,
    /// For its warp, all of which comes to this very instruction.
    Aligned,
}

pub fn wait(instruction: &Instruction) -> Option<Wait> {
    use Opcode::*;
    match instruction.opcode {
        Shfl | Vote | Match | Redux | Elect | BarWarp if instruction.has(Mod::Sync) => {
            Some(Wait::Members)
        }
        Bar | Barrier => Some(Wait::Barrier),
        Mma | WmmaLoad | WmmaStore | WmmaMma | Ldmatrix | Stmatrix | Movmatrix => {
            Some(Wait::Aligned)
        }
        _ => None,
    }
}

/// A barrier's number and its optional thread count.
pub fn barrier_operands(barrier: &Instruction) -> (&Operand, &Operand) {
    let first = usize::from(barrier.has(Mod::Red));
    (&barrier.operands[first], &barrier.operands[first + 1])
}

/// Whether only some of the block's threads need come to this barrier.
pub fn is_counted_barrier(instruction: &Instruction) -> bool {
    wait(instruction) == Some(Wait::Barrier)
        && barrier_operands(instruction).1.value != Value::Absent
}

/// Whether running the instruction and discarding its results goes unnoticed.
pub fn is_pure(instruction: &Instruction) -> bool {
    matches!(instruction.opcode, Opcode::Mov | Opcode::Cvta | Opcode::Isspacep)
        || matches!(
            instruction.opcode.family(),
            Ok("Arithmetic"
                | "Integer"
                | "Bits and logic"
                | "Floating point"
                | "Comparison and selection"
                | "Conversion"
                | "Video")
        )
}

/// Whether a load or store goes to the cache that the whole device shares.
pub fn bypasses_cache(access: &Instruction) -> bool {
    access.has(Mod::Cg) && !access.has(Mod::Nc)
}

/// Whether the instruction reads what another thread may be about to write.
pub fn polls(instruction: &Instruction) -> bool {
    match instruction.opcode {
        Opcode::Ld => {
            instruction.choice(&[Mod::Volatile, Mod::Relaxed, Mod::Acquire, Mod::Cv]).is_some()
                || bypasses_cache(instruction)
        }
        opcode => {
            matches!(opcode, Opcode::Atom | Opcode::MbarrierTestWait | Opcode::MbarrierTryWait)
        }
    }
}

/// Whether the instruction makes a loop read memory afresh.
pub fn orders_memory(instruction: &Instruction) -> bool {
    matches!(instruction.opcode, Opcode::Membar | Opcode::Fence | Opcode::Nanosleep)
}

/// Whether the instruction writes memory that another thread can read.
pub fn publishes(instruction: &Instruction) -> bool {
    use Opcode::*;
    match instruction.opcode {
        St => !matches!(instruction.space(), Some(Space::Local | Space::Param)),
        Atom | Red | Call | CpAsync | WmmaStore | Stmatrix | CpAsyncMbarrierArrive => true,
        MbarrierInit | MbarrierArrive | MbarrierArriveDrop | MbarrierCompleteTx => true,
        _ => false,
    }
}

/// Whether a loop that holds the instruction may be polling: a fence makes plain loads do so.
pub fn may_poll(instruction: &Instruction) -> bool {
    polls(instruction) || orders_memory(instruction)
}

/// Whether the instruction reads memory that another thread can write.
pub fn observes(instruction: &Instruction) -> bool {
    let is_own = matches!(instruction.space(), Some(Space::Local | Space::Param | Space::Const));
    instruction.opcode == Opcode::Ld && !is_own && !instruction.has(Mod::Nc)
}
