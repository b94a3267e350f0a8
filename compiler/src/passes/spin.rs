//! Finds the loops in which a thread may be waiting for another to write memory.
//!
//! A loop is one of them if what it polls can decide whether it is left, unless it provably ends
//! while all other threads stand still.

use ptx_parser::Space;
use ptx_parser::isa::{Mod, Opcode};
use ptx_parser::tree::{Instruction, Reg, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::flow::{Block, BlockId, End, Graph, Loop, Routine, effects};

/// An instruction of the loop, and whether every round runs it.
type Step<'r> = (&'r Instruction, bool);

struct Body<'r> {
    routine: &'r Routine,
    graph: &'r Graph,
    candidate: &'r Loop,
    steps: Vec<Step<'r>>,
    writers: FxHashMap<Reg, Vec<Step<'r>>>,
    is_fenced: bool,
}

fn is_in_every_round(graph: &Graph, candidate: &Loop, block: BlockId) -> bool {
    let mut latches =
        graph.predecessors[candidate.head].iter().filter(|it| candidate.contains(**it));
    latches.all(|latch| graph.dominates(block, *latch))
}

fn address(access: &Instruction) -> Option<&Value> {
    access.operands.iter().map(|it| &it.value).find(|it| matches!(it, Value::Memory(_)))
}

/// Whether the loop may wait.
pub fn is_spin(routine: &Routine, graph: &Graph, candidate: &Loop) -> bool {
    let instructions = |block: &BlockId| &routine.blocks[*block].instructions;
    let all = || candidate.blocks.iter().flat_map(instructions);
    let is_fenced = all().any(effects::orders_memory);
    let mut body = Body {
        routine,
        graph,
        candidate,
        steps: Vec::new(),
        writers: FxHashMap::default(),
        is_fenced,
    };
    if !all().any(|it| body.polls(it)) {
        return false;
    }
    for block in &candidate.blocks {
        let is_steady = is_in_every_round(graph, candidate, *block);
        body.steps
            .extend(instructions(block).iter().map(|it| (it, is_steady && it.guard.is_none())));
    }
    for step in &body.steps {
        step.0.each_written(|register| body.writers.entry(register).or_default().push(*step));
    }
    body.is_left_by_polling() && !body.retries_a_swap() && !body.scans()
}

impl<'r> Body<'r> {
    fn polls(&self, it: &Instruction) -> bool {
        let is_shared = matches!(it.space(), None | Some(Space::Global | Space::Shared));
        effects::polls(it)
            || it.opcode == Opcode::Call && self.routine.calls_polling
            || it.opcode == Opcode::Ld && self.is_fenced && is_shared && !it.has(Mod::Nc)
    }

    /// The blocks that may leave the loop, each with whether every round runs it.
    fn exits(&self) -> impl Iterator<Item = (&'r Block, bool)> {
        let leaves = |block: &&BlockId| {
            self.graph.successors[**block].iter().any(|to| !self.candidate.contains(*to))
        };
        let describe = |block: &BlockId| {
            (&self.routine.blocks[*block], is_in_every_round(self.graph, self.candidate, *block))
        };
        self.candidate.blocks.iter().filter(leaves).map(describe)
    }

    /// Follows polled values through registers, memory and branches. A loop with no way out counts
    /// if it acts on them at all.
    fn is_left_by_polling(&self) -> bool {
        let (mut marked, mut is_in_memory, mut steers) = (FxHashSet::default(), false, false);
        let decides = |block: &Block, marked: &FxHashSet<Reg>| {
            block.end.condition().is_some_and(|it| marked.contains(&it))
        };
        loop {
            let before = (marked.len(), is_in_memory, steers);
            for &(it, is_steady) in &self.steps {
                // Unoptimised code keeps its variables in memory, and inlining copies `.param`s.
                let copies = it.operands.iter().any(|it| matches!(it.value, Value::Aggregate(_)));
                let uses_memory = copies || it.opcode == Opcode::Call || address(it).is_some();
                let mut is_marked = self.polls(it)
                    || steers && !is_steady
                    || is_in_memory && uses_memory && !it.has(Mod::Nc);
                it.each_read(|register| is_marked |= marked.contains(&register));
                if is_marked {
                    is_in_memory |=
                        copies || uses_memory && it.opcode != Opcode::Ld && !self.polls(it);
                    it.each_written(|register| _ = marked.insert(register));
                }
            }
            let mut blocks = self.candidate.blocks.iter().map(|it| &self.routine.blocks[*it]);
            steers |= blocks.any(|block| decides(block, &marked));
            if before == (marked.len(), is_in_memory, steers) {
                break;
            }
        }
        let mut exits = self.exits().peekable();
        steers
            && (exits.peek().is_none()
                || exits.any(|(it, is_steady)| !is_steady || decides(it, &marked)))
    }

    fn writers(&self, register: Reg) -> &[Step<'r>] {
        self.writers.get(&register).map_or(&[], |it| it)
    }

    fn is_invariant(&self, value: &Value) -> bool {
        let mut is_invariant = !matches!(value, Value::Special(_));
        value.each_register(&mut |register| is_invariant &= self.writers(register).is_empty());
        is_invariant
    }

    /// The one instruction that writes `value`, if it does so in every round.
    fn steady_writer(&self, value: &Value) -> Option<&'r Instruction> {
        match self.writers(value.register()?) {
            [(writer, true)] if writer.operands[0].value == *value => Some(writer),
            _ => None,
        }
    }

    /// The instruction that computes `value` in every round, behind any copies.
    fn source(&self, value: &Value) -> Option<&'r Instruction> {
        let first = self.steady_writer(value);
        let copied = |it: &&Instruction| self.steady_writer(&it.operands.get(1)?.value);
        // Copies may go round in a circle.
        let mut chain = std::iter::successors(first, copied).take(8);
        chain.find(|it| it.opcode != Opcode::Mov)
    }

    /// Whether `holds` of some comparison that must come out as it says for the loop to go on.
    fn goes_on_only_if(&self, holds: &dyn Fn(&Instruction, bool) -> bool) -> bool {
        self.exits().any(|(block, is_steady)| match block.end {
            End::Branch { guard, taken, .. } if is_steady => {
                let stays = self.candidate.contains(taken) != guard.negated;
                self.implies(&Value::Register(guard.predicate), stays, holds, 4)
            }
            _ => false,
        })
    }

    fn implies(
        &self,
        predicate: &Value,
        truth: bool,
        holds: &dyn Fn(&Instruction, bool) -> bool,
        depth: u32,
    ) -> bool {
        let Some(test) = self.source(predicate).filter(|_| depth > 0) else { return false };
        let operand =
            |at: usize, truth| self.implies(&test.operands[at].value, truth, holds, depth - 1);
        match (test.opcode, truth) {
            (Opcode::Setp, _) => test.operands[4].value == Value::Absent && holds(test, truth),
            (Opcode::And, true) | (Opcode::Or, false) => operand(1, truth) || operand(2, truth),
            (Opcode::Not, _) => operand(1, !truth),
            _ => false,
        }
    }

    /// Whether each round tries a compare-and-swap with just what was last seen at its address, and
    /// the loop goes on only if that failed. It then fails only when another thread got on.
    fn retries_a_swap(&self) -> bool {
        self.goes_on_only_if(&|test, truth| {
            let compared = [2, 3].map(|at| self.source(&test.operands[at].value));
            let Some(swap) = compared.into_iter().flatten().find(|it| it.has(Mod::Cas)) else {
                return false;
            };
            let is_seen = |it: Option<&Instruction>| {
                it.is_some_and(|it| {
                    (it.opcode == Opcode::Ld && self.polls(it) || std::ptr::eq(it, swap))
                        && address(it) == address(swap)
                })
            };
            let says_unequal = if truth { [Mod::Ne, Mod::Neu] } else { [Mod::Eq, Mod::Equ] };
            test.choice(&says_unequal).is_some()
                && self.is_invariant(&swap.operands[1].value)
                && compared.into_iter().chain([self.source(&swap.operands[2].value)]).all(is_seen)
        })
    }

    /// Whether the loop looks at a new address in each round, and counts its rounds up to a limit.
    /// A loop that polls one address for so many rounds is waiting all the same.
    fn scans(&self) -> bool {
        let moves_on = |poll: &Instruction| address(poll).is_some_and(|it| !self.is_invariant(it));
        let is_counter = |value: &Value| {
            self.source(value).is_some_and(|add| {
                let step = add.operands.get(2).map(|it| &it.value);
                add.opcode == Opcode::Add
                    && add.ty().is_integer()
                    && matches!(step, Some(Value::Immediate(by)) if by % 2 == 1)
                    && self.source(&add.operands[1].value).is_some_and(|it| std::ptr::eq(it, add))
            })
        };
        // An odd step takes the counter through all values, and so to its limit.
        let counts = |test: &Instruction, _| {
            let [a, b] = [2, 3].map(|at| &test.operands[at].value);
            is_counter(a) && self.is_invariant(b) || is_counter(b) && self.is_invariant(a)
        };
        self.steps.iter().all(|(it, _)| !self.polls(it) || moves_on(it))
            && self.goes_on_only_if(&counts)
    }
}
