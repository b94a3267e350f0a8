//! Runs a program directly, one thread at a time between the places where all meet.

use std::collections::HashSet;

use super::{Access, Condition, MEMORY_BYTES, Program, REGISTERS, STATE_BYTES, Statement, WIDTHS};
use crate::form::Type;
use crate::mask;
use crate::want::Want;

/// Drops the instructions for which the manual leaves some thread's result open, and gives the
/// output of the program that remains.
pub fn settle(program: &mut Program) -> Vec<u8> {
    loop {
        let mut open = HashSet::new();
        let output = run(program, &mut open);
        if open.is_empty() {
            return output;
        }
        drop_open(&mut program.body, &open);
    }
}

fn drop_open(block: &mut Vec<Statement>, open: &HashSet<usize>) {
    let is_open = |statement: &Statement| matches!(statement, Statement::Compute { id, .. } if open.contains(id));
    block.retain_mut(|statement| {
        match statement {
            Statement::Guarded(_, inner) => return !is_open(inner),
            Statement::If { then, otherwise, .. } => {
                [then, otherwise].into_iter().for_each(|block| drop_open(block, open))
            }
            Statement::Loop { body, .. } => drop_open(body, open),
            _ => {}
        }
        !is_open(statement)
    });
}

struct Thread {
    registers: Vec<u64>,
    memory: Vec<u8>,
    has_exited: bool,
}

/// A jump on its way out: the label, and whether to that loop's next round.
type Jump = (usize, bool);

fn run(program: &Program, open: &mut HashSet<usize>) -> Vec<u8> {
    let thread = |state: &[u8]| {
        let (registers, memory) = state.split_at(REGISTERS * WIDTHS.len() * 8);
        let registers = registers.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
        Thread { registers, memory: memory.into(), has_exited: false }
    };
    let mut threads: Vec<_> = program.input.chunks(STATE_BYTES).map(thread).collect();
    for statement in &program.body {
        if let &Statement::Exchange { register, distance, .. } = statement {
            let value =
                |thread: &Thread| (!thread.has_exited).then(|| thread.registers[register.0]);
            let values: Vec<_> = threads.iter().map(value).collect();
            for (own, thread) in threads.iter_mut().enumerate().filter(|(_, it)| !it.has_exited) {
                if let Some(&Some(value)) = values.get(own ^ distance) {
                    thread.registers[register.0] = value;
                }
            }
        } else {
            for thread in threads.iter_mut().filter(|thread| !thread.has_exited) {
                thread.has_exited = thread.execute(statement, open).is_err();
            }
        }
    }
    let state = |thread: Thread| {
        thread.registers.into_iter().flat_map(u64::to_le_bytes).chain(thread.memory)
    };
    threads.into_iter().flat_map(state).collect()
}

/// The one value that a result must have. The kernel replaces a NaN of one lane by zero.
fn only_value(want: &Want, output: Type) -> Option<u64> {
    let is_nan =
        |bits| !output.pair && output.format().is_some_and(|format| format.value(bits).is_nan());
    match want {
        Want::Nan(_) if !output.pair && output.format().is_some() => Some(0),
        Want::Bits(bits) => Some(if is_nan(*bits) { 0 } else { *bits }),
        Want::Pair(width, lanes) => {
            let [low, high] =
                [0, 1].map(|lane| only_value(&lanes[lane], Type { pair: true, ..output }));
            Some(low? & mask(*width) | high? << width)
        }
        _ => None,
    }
}

impl Thread {
    fn holds(&self, Condition(register, value): Condition) -> bool {
        (self.registers[register.0] != 0) == value
    }

    fn place(&mut self, access: &Access) -> &mut [u8] {
        let offset = self.registers[access.index.0] as usize & (MEMORY_BYTES - access.bytes);
        &mut self.memory[access.space * MEMORY_BYTES + offset..][..access.bytes]
    }

    fn block(&mut self, block: &[Statement], open: &mut HashSet<usize>) -> Result<(), Jump> {
        block.iter().try_for_each(|statement| self.execute(statement, open))
    }

    fn execute(&mut self, statement: &Statement, open: &mut HashSet<usize>) -> Result<(), Jump> {
        match statement {
            Statement::Compute { id, form, result, operands } => {
                let operands = [0, 1, 2, 3]
                    .map(|index| operands.get(index).map_or(0, |at| self.registers[at.0]));
                match only_value(&(form.model)(operands), form.output) {
                    Some(value) => self.registers[result.0] = value & mask(result.bits()),
                    None => drop(open.insert(*id)),
                }
            }
            Statement::Load { access, signed } => {
                let bits =
                    self.place(access).iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
                let value = Type::integer(access.bytes as u32 * 8, *signed).value(bits);
                self.registers[access.value.0] = value as u64 & mask(access.value.bits());
            }
            Statement::Store(access) => {
                let bytes = self.registers[access.value.0].to_le_bytes();
                self.place(access).copy_from_slice(&bytes[..access.bytes]);
            }
            Statement::Guarded(condition, inner) if self.holds(*condition) => {
                self.execute(inner, open)?
            }
            Statement::If { label, condition, then, otherwise } => {
                match self.block(if self.holds(*condition) { then } else { otherwise }, open) {
                    Err(jump) if jump.0 != *label => return Err(jump),
                    _ => {}
                }
            }
            Statement::Loop { label, count, body } => {
                for _ in 0..=self.registers[count.0] & 3 {
                    match self.block(body, open) {
                        Err(jump) if jump.0 != *label => return Err(jump),
                        Err((_, false)) => break,
                        _ => {}
                    }
                }
            }
            &Statement::Leave { condition, label, next_round } if self.holds(condition) => {
                return Err((label, next_round));
            }
            Statement::Guarded(..) | Statement::Leave { .. } | Statement::Exchange { .. } => {}
        }
        Ok(())
    }
}
