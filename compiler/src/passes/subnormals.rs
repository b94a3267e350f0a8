//! Picks the wave's mode for f32 subnormals. PTX chooses per instruction, AMD per wave.
//!
//! The majority decides. In a wave that keeps subnormals, a `.ftz` instruction flushes by hand. In
//! one that flushes, an addition or multiplication without `.ftz` switches the mode around itself,
//! and anything more involved moves to a function that does.

use ptx_parser::Type;
use ptx_parser::isa::{Mod, Opcode};
use ptx_parser::tree::{FunctionId, Instruction, Operand, Reg, Value};

use crate::flow::{End, Kernel, Renaming, Routine, synthesise};

/// What an instruction that is moved to a function costs, counted in mode switches.
const CALL_COST: usize = 8;

#[derive(PartialEq)]
enum Need {
    Nothing,
    Flush,
    KeepInline,
    KeepInFunction,
}

fn need(instruction: &Instruction) -> Need {
    use Opcode::*;
    let [ty, source, ..] = instruction.types;
    let is_single = ty.element() == Type::F32;
    let is_brain = ty.element() == Type::Bf16;
    let compares_singles = matches!(source.element(), Type::F32 | Type::Bf16);
    if instruction.has(Mod::Ftz) && (is_single || source == Type::F32) {
        return Need::Flush;
    }
    let is_sensitive = match instruction.opcode {
        Add | Sub | Mul | Mad | Fma if instruction.has(Mod::Sat) => is_single,
        Add | Sub | Mul | Mad | Fma if is_single || is_brain => return Need::KeepInline,
        Div | Rcp | Sqrt | Rsqrt | Lg2 | Ex2 => is_single,
        Min | Max | Setp => is_single || is_brain,
        Set | Slct => compares_singles,
        Cvt => {
            let is_directed = instruction.choice(&[Mod::Rm, Mod::Rp, Mod::Rmi, Mod::Rpi]).is_some();
            let keeps_value = ty == Type::F64 || is_single && instruction.has(Mod::Sat);
            compares_singles && (is_directed || keeps_value)
                || source == Type::F64 && is_single && instruction.has(Mod::Sat)
        }
        _ => false,
    };
    if is_sensitive { Need::KeepInFunction } else { Need::Nothing }
}

pub fn choose_subnormal_mode(kernel: &mut Kernel) {
    let (mut flushing, mut keeping) = (0, 0);
    for instruction in kernel.instructions() {
        match need(instruction) {
            Need::Nothing => {}
            Need::Flush => flushing += 1,
            Need::KeepInline => keeping += 1,
            Need::KeepInFunction => keeping += CALL_COST,
        }
    }
    kernel.flushes_subnormals = flushing > keeping;
    if !kernel.flushes_subnormals || keeping == 0 {
        return;
    }

    let first_id = kernel.module.functions.len();
    let mut helpers = Vec::new();
    for routine in std::iter::once(&mut kernel.entry).chain(kernel.callees.values_mut()) {
        for block in 0..routine.blocks.len() {
            for instruction in routine.blocks[block]
                .instructions
                .iter_mut()
                .filter(|it| need(it) == Need::KeepInFunction)
            {
                let id = FunctionId((first_id + helpers.len()) as u32);
                helpers.push((id, outline(instruction, &routine.registers, id)));
            }
            routine.split_block(block, |instruction, next| {
                instruction.opcode == Opcode::Call && next.is_some()
            });
        }
    }
    kernel.callees.extend(helpers);
}

/// Turns `instruction` into a call of function `id`, which is returned and does the same.
fn outline(instruction: &mut Instruction, types: &[Type], id: FunctionId) -> Routine {
    let (mut read, mut written) = (Vec::new(), Vec::new());
    instruction.each_read(|register| read.push(register));
    instruction.each_written(|register| written.push(register));
    // Under a guard the old values may come back.
    read.extend(written.iter().filter(|_| instruction.guard.is_some()));
    read.sort_unstable();
    read.dedup();
    let operands = |registers: &[Reg], is_written| -> Vec<Operand> {
        registers
            .iter()
            .map(|it| Operand { ty: types[it.index()], is_written, value: Value::Register(*it) })
            .collect()
    };
    let callee = Operand { ty: Type::B64, is_written: false, value: Value::Function(id) };
    let call = synthesise(
        Opcode::Call,
        &[],
        [operands(&written, true), vec![callee], operands(&read, false)].concat(),
        instruction.span,
    );

    let mut helper = Routine {
        name: "keep_subnormals".to_owned(),
        results: operands(&written, false),
        parameters: operands(&read, false),
        keeps_subnormals: true,
        ..Routine::default()
    };
    helper.add_block(vec![std::mem::replace(instruction, call)], End::Return);
    let used = [read, written].concat();
    helper.registers = used.iter().map(|it| types[it.index()]).collect();
    let renumber =
        |register| Reg(used.iter().position(|it| *it == register).unwrap_or_default() as u32);
    Renaming { registers: &renumber, first_block: 0, symbols: Vec::new() }.routine(&mut helper);
    helper
}
