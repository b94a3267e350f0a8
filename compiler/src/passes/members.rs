//! Which `.sync` instructions of a routine may meet each other. Each kind is a bit of a mask.

use ptx_parser::isa::Opcode;
use ptx_parser::tree::{Instruction, Reg};
use rustc_hash::FxHashMap;

use crate::flow::{BlockId, Graph, Routine, known_value};

/// The lower bits are left for other things that a block does.
pub const FIRST_KIND: usize = 8;
/// Kinds beyond this bit share it.
const LAST_KIND: usize = 63;

#[derive(Clone, Copy, PartialEq)]
enum Members {
    Constant(u64),
    /// The lanes that were active in this block, which every way to the instruction passes.
    ActiveIn(BlockId),
    Unknown,
}

pub struct Kinds<'r> {
    graph: &'r Graph,
    definitions: Vec<Option<&'r Instruction>>,
    /// The registers that only `activemask` writes, with its block and its place there.
    active_masks: FxHashMap<Reg, (BlockId, usize)>,
    known: Vec<(&'r Instruction, Members)>,
}

/// Whether lanes at these two instructions can meet each other.
pub fn is_same_kind(a: &Instruction, b: &Instruction) -> bool {
    a.opcode == b.opcode
        && a.types == b.types
        && a.modifiers.len() == b.modifiers.len()
        && a.modifiers.iter().all(|it| b.has(*it))
}

fn bit(at: usize) -> u64 {
    1 << (FIRST_KIND + at).min(LAST_KIND)
}

impl<'r> Kinds<'r> {
    pub fn new(routine: &'r Routine, graph: &'r Graph) -> Self {
        let (definitions, mut active_masks) = (routine.sole_definitions(), FxHashMap::default());
        for &block in &graph.order {
            let instructions = routine.blocks[block].instructions.iter().enumerate();
            for (at, mask) in instructions.filter(|(_, it)| it.opcode == Opcode::Activemask) {
                let register = mask.operands[0].value.register();
                let sole = register.filter(|it| definitions[it.index()].is_some());
                active_masks.extend(sole.map(|register| (register, (block, at))));
            }
        }
        Kinds { graph, definitions, active_masks, known: Vec::new() }
    }

    /// The kind of the instruction at this place.
    pub fn of(&mut self, instruction: &'r Instruction, block: BlockId, at: usize) -> u64 {
        let mask = &instruction.operands[instruction.operands.len() - 1].value;
        let members = match mask.register().and_then(|it| self.active_masks.get(&it)) {
            // With no branch since `activemask`, its lanes are together still.
            Some(&(source, before)) if source == block && before < at => return 0,
            Some(&(source, _)) if source != block && self.graph.dominates(source, block) => {
                Members::ActiveIn(source)
            }
            _ => known_value(mask, &self.definitions).map_or(Members::Unknown, Members::Constant),
        };
        let is_it =
            |(other, own): &(&Instruction, _)| is_same_kind(instruction, other) && members == *own;
        bit(self.known.iter().position(is_it).unwrap_or_else(|| {
            self.known.push((instruction, members));
            self.known.len() - 1
        }))
    }

    /// The kinds that one of `kinds` can meet across the branch in `block`. A mask that is taken
    /// after the branch names no lane of another side.
    pub fn partners(&self, kinds: u64, block: BlockId) -> u64 {
        let may_span = |(_, (_, members)): &(u64, &(_, Members))| match *members {
            Members::ActiveIn(source) => self.graph.dominates(source, block),
            _ => true,
        };
        let numbered = || (0..).map(bit).zip(&self.known).filter(may_span);
        let meets = |(a, a_members): &(&Instruction, Members)| {
            numbered().any(|(bit, (b, b_members))| {
                let differ =
                    matches!((a_members, b_members), (Members::Constant(a), Members::Constant(b)) if a != b);
                kinds & bit != 0 && is_same_kind(a, b) && !differ
            })
        };
        numbered().filter(|(_, kind)| meets(kind)).fold(0, |all, (bit, _)| all | bit)
    }
}
