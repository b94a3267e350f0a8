//! Loads A and B from LDS straight into the matrix unit's layout.
//!
//! Each operand is traced back through copies, and around loops, to the `ldmatrix` instructions
//! that made it. A load in the unit's layout is put beside those, and its result is carried to the
//! product in registers of its own. The first loads and copies then usually die.

use ptx_parser::Type;
use ptx_parser::isa::{Mod, Opcode};
use ptx_parser::tree::{Address, Base, Instruction, Operand, Reg, Value};
use rustc_hash::FxHashMap;
use targets::TargetId;

use super::regions::Convergence;
use super::with;
use crate::flow::product::{Product, TRANSPOSED};
use crate::flow::{BlockId, Graph, Routine, effects, synthesise};
use crate::lower::Unit;

/// The most blocks that one operand is traced through.
const MOST_BLOCKS: usize = 64;

/// Where a tile is at some point of the trace.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Tile {
    Whole(Reg),
    Halves(Reg, Reg),
    /// The position of an `ldmatrix` in the block, and which of its matrices.
    Loaded(usize, u64),
}

/// The tiles of an operand, with the product that they are for as its side and types.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Wanted {
    tiles: Vec<Tile>,
    side: Mod,
    types: [Type; 4],
}

#[derive(Default)]
struct Plan {
    found: FxHashMap<(BlockId, Wanted), Operand>,
    /// Instructions to put before a position of a block.
    additions: Vec<(BlockId, usize, Instruction)>,
    registers: u32,
}

struct Tracer<'r> {
    routine: &'r Routine,
    graph: Graph,
    convergence: &'r Convergence,
    /// The block of each register that is computed once.
    home: Vec<Option<BlockId>>,
    plan: Plan,
    budget: usize,
}

fn writes(instruction: &Instruction, register: Reg) -> bool {
    let mut found = false;
    instruction.each_written(|written| found |= written == register);
    found
}

/// Where `tile` was before the instruction at `position` ran.
fn step_back(tile: Tile, instruction: &Instruction, position: usize) -> Option<Tile> {
    let is_touched = match tile {
        Tile::Whole(register) => writes(instruction, register),
        Tile::Halves(low, high) => writes(instruction, low) || writes(instruction, high),
        Tile::Loaded(..) => false,
    };
    if !is_touched {
        return Some(tile);
    }
    let registers = |at: usize| {
        instruction.operands[at]
            .value
            .elements()
            .iter()
            .map(Value::register)
            .collect::<Option<Vec<_>>>()
    };
    match (instruction.opcode, instruction.guard, tile) {
        (Opcode::Ldmatrix, _, Tile::Whole(register)) => {
            let first_code = if instruction.has(Mod::Trans) { TRANSPOSED } else { 0 };
            Some(Tile::Loaded(
                position,
                first_code + registers(0)?.iter().position(|it| *it == register)? as u64,
            ))
        }
        (Opcode::Mov, None, _) => match (tile, &registers(0)?[..], &registers(1)?[..]) {
            (Tile::Whole(_), [_], [from]) => Some(Tile::Whole(*from)),
            (Tile::Whole(_), [_], [low, high]) => Some(Tile::Halves(*low, *high)),
            (Tile::Halves(low, high), [first, second], [from])
                if (low, high) == (*first, *second) =>
            {
                Some(Tile::Whole(*from))
            }
            (Tile::Halves(low, high), [to], [from]) => {
                let renamed = |half| if half == *to { *from } else { half };
                Some(Tile::Halves(renamed(low), renamed(high)))
            }
            _ => None,
        },
        _ => None,
    }
}

impl Tracer<'_> {
    fn fresh(&mut self, count: usize) -> Operand {
        let first = self.routine.registers.len() as u32 + self.plan.registers;
        self.plan.registers += count as u32;
        let registers = (first..first + count as u32).map(|number| Value::Register(Reg(number)));
        Operand { ty: Type::B32, is_written: false, value: Value::Vector(registers.collect()) }
    }

    fn copy(&mut self, block: BlockId, position: usize, to: &Operand, from: Operand) {
        let operands = vec![Operand { is_written: true, ..to.clone() }, from];
        self.plan.additions.push((
            block,
            position,
            synthesise(Opcode::Mov, &[], operands, self.routine.span),
        ));
    }

    /// Registers that hold `wanted` in the unit's layout at `position` of `block`.
    fn trace(
        &mut self,
        block: BlockId,
        position: usize,
        mut wanted: Wanted,
        count: usize,
    ) -> Option<Operand> {
        let is_loaded = |tile: &Tile| matches!(tile, Tile::Loaded(..));
        for (at, instruction) in
            self.routine.blocks[block].instructions[..position].iter().enumerate().rev()
        {
            if wanted.tiles.iter().all(is_loaded) {
                break;
            }
            for tile in &mut wanted.tiles {
                *tile = step_back(*tile, instruction, at)?;
            }
        }
        let key = (block, wanted);
        if let Some(found) = self.plan.found.get(&key) {
            return Some(found.clone());
        }
        let result = self.fresh(count);
        self.plan.found.insert(key.clone(), result.clone());
        if key.1.tiles.iter().any(is_loaded) {
            return self.load(block, &key.1, &result).map(|()| result);
        }

        // All ways into the block fill the same registers, as the operands of a phi do.
        self.budget = self
            .budget
            .checked_sub(1)
            .filter(|_| block != 0 && self.convergence.is_together[block])?;
        let incoming = self.fresh(count);
        self.copy(block, 0, &result, incoming.clone());
        for from in self.graph.predecessors[block].clone() {
            let end = self.routine.blocks[from].instructions.len();
            let there = self
                .trace(from, end, key.1.clone(), count)
                .filter(|_| self.convergence.is_together[from])?;
            self.copy(from, end + 1, &incoming, there);
        }
        Some(result)
    }

    /// Plans the load, after the last `ldmatrix` that it stands for.
    fn load(&mut self, block: BlockId, wanted: &Wanted, result: &Operand) -> Option<()> {
        let loads: Vec<_> = wanted
            .tiles
            .iter()
            .map(|tile| if let Tile::Loaded(at, code) = tile { Some((*at, *code)) } else { None })
            .collect::<Option<_>>()?;
        let last = loads.iter().map(|(at, _)| *at).max()?;
        let before = &self.routine.blocks[block].instructions[..=last];
        let mut addresses = Vec::new();
        for (at, code) in &loads {
            let Value::Memory(address) = before[*at].operands[1].value else { return None };
            let is_harmless = |it: &Instruction| {
                effects::is_pure(it) || matches!(it.opcode, Opcode::Ldmatrix | Opcode::Mma)
            };
            let mut is_the_same = before[*at..].iter().all(is_harmless)
                && code / TRANSPOSED == loads[0].1 / TRANSPOSED;
            Value::Memory(address).each_register(&mut |register| {
                is_the_same &= !before[*at..].iter().any(|it| writes(it, register))
            });
            addresses.push(is_the_same.then_some(address)?);
        }
        let parts: Option<Vec<_>> =
            addresses.iter().map(|address| self.split(*address, before, block)).collect();
        let parts = parts.filter(|all| all.iter().all(|it| it.index == all[0].index));
        let modifiers = if parts.is_some() { &[wanted.side, Mod::Uni][..] } else { &[wanted.side] };
        let list = |values: Vec<Value>| Operand {
            ty: Type::U32,
            is_written: false,
            value: Value::Vector(values.into()),
        };
        let operands = vec![
            Operand { is_written: true, ..result.clone() },
            list(parts.unwrap_or(addresses).into_iter().map(Value::Memory).collect()),
            list(loads.iter().map(|(_, code)| Value::Immediate(*code)).collect()),
        ];
        let load = Instruction {
            types: wanted.types,
            ..synthesise(Opcode::Ldmatrix, modifiers, operands, before[last].span)
        };
        self.plan.additions.push((block, last + 1, load));
        Some(())
    }

    /// `address` as a base that an earlier block computed, plus a uniform index. Lanes can then
    /// exchange the base once, there, and not in each round of a loop.
    fn split(&self, address: Address, before: &[Instruction], block: BlockId) -> Option<Address> {
        let Address { base: Base::Register(register), index: None, .. } = address else {
            return None;
        };
        let mut parts = Address { base: Base::Zero, ..address };
        let mut terms = vec![(register, before.len())];
        while let Some((term, seen_at)) = terms.pop() {
            let last_write = before.iter().rposition(|it| writes(it, term));
            let is_narrow = self.routine.registers.get(term.index())?.bits() == 32;
            let home = self.home[term.index()]
                .filter(|home| *home != block && self.convergence.is_together[*home]);
            match last_write.map(|at| (at, &before[at])) {
                _ if !is_narrow || last_write >= Some(seen_at) => return None,
                _ if self.convergence.is_uniform[term.index()] && parts.index.is_none() => {
                    parts.index = Some((term, 1))
                }
                None if parts.base == Base::Zero && home.is_some() => {
                    parts.base = Base::Register(term)
                }
                Some((at, sum))
                    if sum.opcode == Opcode::Add
                        && sum.guard.is_none()
                        && sum.modifiers.is_empty()
                        && sum.ty().is_integer() =>
                {
                    for operand in &sum.operands[1..] {
                        match operand.value {
                            Value::Immediate(bits) => parts.offset += i64::from(bits as i32),
                            ref other => terms.push((other.register()?, at)),
                        }
                    }
                }
                _ => return None,
            }
        }
        Some(parts)
    }
}

pub fn load_into_unit(routine: &mut Routine, target: TargetId, convergence: &Convergence) {
    let (definitions, mut home) = (routine.sole_definitions(), vec![None; routine.registers.len()]);
    for (id, block) in routine.blocks.iter().enumerate() {
        // A copy has no code of its own: its value was made wherever its source was.
        let computes = |it: &&Instruction| {
            matches!(
                it.opcode,
                Opcode::Add
                    | Opcode::Sub
                    | Opcode::Mul
                    | Opcode::Mad
                    | Opcode::And
                    | Opcode::Or
                    | Opcode::Xor
                    | Opcode::Shl
            )
        };
        for instruction in block.instructions.iter().filter(computes) {
            instruction.each_written(|register| {
                home[register.index()] = definitions[register.index()].map(|_| id)
            });
        }
    }
    let mut tracer = Tracer {
        routine,
        graph: Graph::of(routine),
        convergence,
        home,
        plan: Plan::default(),
        budget: 0,
    };
    let mut replacements = Vec::new();
    for block in tracer.graph.order.clone() {
        for (position, instruction) in routine.blocks[block]
            .instructions
            .iter()
            .enumerate()
            .filter(|(_, it)| it.has(Mod::X2) && it.has(Mod::All))
        {
            let Some(product) = Product::of(instruction) else { continue };
            let Some(count) =
                Unit::find(target, instruction).and_then(|unit| unit.operand_registers(product))
            else {
                continue;
            };
            for (at, side) in [(1, Mod::A), (2, Mod::B)] {
                let tiles = instruction.operands[at]
                    .value
                    .elements()
                    .iter()
                    .map(|it| it.register().map(Tile::Whole))
                    .collect::<Option<_>>();
                let (additions, registers) = (tracer.plan.additions.len(), tracer.plan.registers);
                tracer.budget = MOST_BLOCKS;
                match tiles.and_then(|tiles| {
                    tracer.trace(
                        block,
                        position,
                        Wanted { tiles, side, types: product.types },
                        count,
                    )
                }) {
                    Some(operand) => replacements.push((block, position, at, side, operand)),
                    None => {
                        let first_undone = Reg(routine.registers.len() as u32 + registers);
                        tracer
                            .plan
                            .found
                            .retain(|_, it| it.value.elements()[0].register() < Some(first_undone));
                        tracer.plan.additions.truncate(additions);
                        tracer.plan.registers = registers;
                    }
                }
            }
        }
    }

    let Plan { mut additions, registers, .. } = tracer.plan;
    routine.registers.extend(std::iter::repeat_n(Type::B32, registers as usize));
    for (block, position, at, side, operand) in replacements {
        let product = &mut routine.blocks[block].instructions[position];
        product.operands[at] = operand;
        with(product, side);
    }
    additions.sort_by_key(|(block, position, _)| (*block, *position));
    let lengths: Vec<_> = routine.blocks.iter().map(|block| block.instructions.len()).collect();
    for (block, position, instruction) in additions.into_iter().rev() {
        routine.blocks[block].instructions.insert(position.min(lengths[block]), instruction);
    }
}
