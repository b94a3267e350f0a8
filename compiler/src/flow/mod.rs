//! A kernel and the functions that it calls, as control-flow graphs of PTX instructions.
//!
//! Invariants, which [`Kernel::verify`] checks:
//! - only [`End`]s transfer control, and no branch leads to block 0;
//! - a guard stands only on an instruction that does nothing but write registers;
//! - every call is direct, and is the last instruction of its block;
//! - the carry flag is a register, named by extra operands after an instruction's own;
//! - a `trap` may have its error code as an operand;
//! - `mov.volatile` copies a predicate so that LLVM knows nothing of it;
//! - a routine's variables are in `.local` or `.param`; the rest belong to the kernel.

mod build;
pub mod effects;
mod graph;
mod liveness;
pub mod product;
mod rename;
mod verify;

use std::collections::BTreeMap;

pub use graph::{Graph, Loop, immediate_dominators};
pub use liveness::live_in;
use ptx_parser::isa::{Mod, Opcode};
use ptx_parser::tree::{
    FunctionId, Guard, Instruction, LaunchBounds, LocalId, Module, Operand, Reg, Value, Variable,
};
use ptx_parser::{Span, Type};
pub use rename::Renaming;

pub type BlockId = usize;

/// How a block ends.
#[derive(Debug, Clone)]
pub enum End {
    Jump(BlockId),
    Branch {
        guard: Guard,
        taken: BlockId,
        other: BlockId,
    },
    Switch {
        index: Reg,
        cases: Vec<(u64, BlockId)>,
        default: BlockId,
    },
    Return,
    /// The thread ends.
    Exit,
}

#[derive(Debug, Clone)]
pub struct Block {
    pub instructions: Vec<Instruction>,
    pub end: End,
}

/// One function.
#[derive(Debug, Clone, Default)]
pub struct Routine {
    pub name: String,
    pub span: Span,
    pub results: Vec<Operand>,
    pub parameters: Vec<Operand>,
    pub registers: Vec<Type>,
    pub variables: Vec<Variable>,
    /// The `.local` arrays that are kept as vectors. Only loads and stores name them.
    pub vector_arrays: Vec<LocalId>,
    pub blocks: Vec<Block>,
    /// In a kernel that flushes subnormals, the routine switches that off while it runs.
    pub keeps_subnormals: bool,
    /// Some function that it calls may poll memory.
    pub calls_polling: bool,
}

/// Where the lanes of a resumable kernel may stop and let others run.
#[derive(Debug, Clone, Default)]
pub struct ResumePoints {
    /// For each way to wait, the instruction that the scheduler runs for all lanes that wait so.
    /// Its operands are registers that nothing else uses.
    pub kinds: Vec<Instruction>,
    /// Blocks that hold a single waiting instruction, with its kind; or that are empty and gather
    /// the warp for an `.aligned` one. Each jumps to a block that nothing else leads to.
    pub waits: BTreeMap<BlockId, Option<usize>>,
    /// The heads of loops that poll memory.
    pub spins: Vec<BlockId>,
}

#[derive(Clone)]
pub struct Kernel<'m> {
    pub module: &'m Module,
    pub entry: Routine,
    pub bounds: LaunchBounds,
    /// The functions that the entry reaches and some file defines.
    pub callees: BTreeMap<FunctionId, Routine>,
    /// The module's variables, then the static ones that its functions declare.
    pub variables: Vec<Variable>,
    /// Whether the wave runs with f32 subnormals flushed.
    pub flushes_subnormals: bool,
    /// Whether it runs only in blocks whose rows are whole warps. Someone must check that.
    pub assumes_whole_rows: bool,
    pub resume_points: Option<ResumePoints>,
}

impl End {
    pub fn successors(&self) -> Vec<BlockId> {
        let mut successors = match self {
            End::Jump(to) => vec![*to],
            End::Branch { taken, other, .. } => vec![*taken, *other],
            End::Switch { cases, default, .. } => {
                cases.iter().map(|(_, to)| *to).chain([*default]).collect()
            }
            End::Return | End::Exit => Vec::new(),
        };
        successors.sort_unstable();
        successors.dedup();
        successors
    }

    /// Changes where the block goes.
    pub fn retarget(&mut self, new: impl Fn(BlockId) -> BlockId) {
        let targets = match self {
            End::Jump(to) => vec![to],
            End::Branch { taken, other, .. } => vec![taken, other],
            End::Switch { cases, default, .. } => {
                cases.iter_mut().map(|(_, to)| to).chain([default]).collect()
            }
            End::Return | End::Exit => Vec::new(),
        };
        targets.into_iter().for_each(|to| *to = new(*to));
    }

    /// The register that decides where to go.
    pub fn condition(&self) -> Option<Reg> {
        match self {
            End::Branch { guard, .. } => Some(guard.predicate),
            End::Switch { index, .. } => Some(*index),
            _ => None,
        }
    }
}

impl Routine {
    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.blocks.iter().flat_map(|block| &block.instructions)
    }

    pub fn add_register(&mut self, ty: Type) -> Reg {
        self.registers.push(ty);
        Reg(self.registers.len() as u32 - 1)
    }

    pub fn add_block(&mut self, instructions: Vec<Instruction>, end: End) -> BlockId {
        self.blocks.push(Block { instructions, end });
        self.blocks.len() - 1
    }

    /// Cuts a block after each instruction for which `is_last` holds, given it and the next one.
    pub fn split_block(
        &mut self,
        block: BlockId,
        is_last: impl Fn(&Instruction, Option<&Instruction>) -> bool,
    ) {
        for at in (0..self.blocks[block].instructions.len()).rev() {
            let Block { instructions, end } = &mut self.blocks[block];
            if is_last(&instructions[at], instructions.get(at + 1)) {
                let (rest, end) =
                    (instructions.split_off(at + 1), std::mem::replace(end, End::Exit));
                self.blocks[block].end = End::Jump(self.add_block(rest, end));
            }
        }
    }

    /// For each register, the instruction that writes it, if there is just one and it has no guard.
    pub fn sole_definitions(&self) -> Vec<Option<&Instruction>> {
        let mut counts = vec![0u8; self.registers.len()];
        let mut definitions = vec![None; self.registers.len()];
        for parameter in &self.parameters {
            parameter.value.each_register(&mut |register| counts[register.index()] = 1);
        }
        for instruction in self.instructions() {
            instruction.each_written(|register| {
                let is_first = std::mem::replace(&mut counts[register.index()], 1) == 0;
                definitions[register.index()] =
                    (is_first && instruction.guard.is_none()).then_some(instruction);
            });
        }
        definitions
    }
}

/// The value of an operand that is a constant, or a register that is only ever set to one.
pub fn known_value(value: &Value, definitions: &[Option<&Instruction>]) -> Option<u64> {
    let source = match value {
        Value::Register(register) => {
            let definition = definitions[register.index()]
                .filter(|it| it.opcode == Opcode::Mov && it.operands[0].value == *value)?;
            &definition.operands[1].value
        }
        other => other,
    };
    if let Value::Immediate(bits) = source { Some(*bits) } else { None }
}

impl Kernel<'_> {
    pub fn routines(&self) -> impl Iterator<Item = &Routine> {
        std::iter::once(&self.entry).chain(self.callees.values())
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.routines().flat_map(Routine::instructions)
    }
}

/// An instruction that a pass adds.
pub fn synthesise(
    opcode: Opcode,
    modifiers: &[Mod],
    operands: Vec<Operand>,
    span: Span,
) -> Instruction {
    let ty = operands.first().map_or(Type::B32, |operand| operand.ty);
    Instruction {
        opcode,
        modifiers: modifiers.iter().copied().collect(),
        types: [ty; 4],
        guard: None,
        operands,
        span,
    }
}

/// A direct call's results, callee and arguments.
pub fn call_parts(instruction: &Instruction) -> Option<(&[Operand], FunctionId, &[Operand])> {
    let results = instruction.operands.iter().take_while(|operand| operand.is_written).count();
    match (instruction.opcode, &instruction.operands.get(results)?.value) {
        (Opcode::Call, Value::Function(callee)) => {
            Some((&instruction.operands[..results], *callee, &instruction.operands[results + 1..]))
        }
        _ => None,
    }
}
