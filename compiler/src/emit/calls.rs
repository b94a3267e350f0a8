//! The calling convention: each argument and result travels by value, as 32-bit words.

use inkwell::types::{BasicType, FunctionType};
use ptx_parser::isa::Opcode;
use ptx_parser::supplied::HOST_CALLS;
use ptx_parser::tree::{Instruction, Operand, Problem, Symbol, Value};

use super::Emitter;
use crate::flow::{Routine, call_parts};
use crate::ir::{Ir, Memory, Ty, Val};
use crate::lower;
use crate::passes::early_end::RAISE;

/// The most words that travel as one integer. LLVM sees through that more easily than an array.
const INTEGER_WORDS: u32 = 4;

fn word_type<'a>(ir: &Ir<'a>, routine: &Routine, operand: &Operand) -> Ty<'a> {
    let bytes = match &operand.value {
        Value::Aggregate(id) => routine.variables[id.index()].size as u32,
        value => operand.ty.bytes() * value.elements().len() as u32,
    };
    match bytes.div_ceil(4) {
        words @ 1..=INTEGER_WORDS => ir.int(32 * words),
        words => ir.int(32).array_type(words).into(),
    }
}

fn result_type<'a>(ir: &Ir<'a>, routine: &Routine, results: &[Operand]) -> Option<Ty<'a>> {
    match &results.iter().map(|result| word_type(ir, routine, result)).collect::<Vec<_>>()[..] {
        [] => None,
        [single] => Some(*single),
        several => Some(ir.context.struct_type(several, false).into()),
    }
}

pub fn function_type<'a>(ir: &Ir<'a>, routine: &Routine) -> FunctionType<'a> {
    ir.function_type(
        result_type(ir, routine, &routine.results),
        routine.parameters.iter().map(|it| word_type(ir, routine, it)),
    )
}

impl<'a> Emitter<'a, '_> {
    fn to_words(&self, operand: &Operand) -> Val<'a> {
        let ty = word_type(self.ir, self.routine, operand);
        let packed = match &operand.value {
            Value::Aggregate(id) => return self.variable(Symbol::Local(*id)).load(ty, 4),
            Value::Vector(_) => self.ir.pack(&self.read_elements(operand)),
            scalar => self.read(scalar, operand.ty.bits()),
        };
        match ty {
            Ty::IntType(ty) => packed.as_int().zext(ty.get_bit_width()),
            _ => packed
                .split(packed.bits() as usize / 32)
                .into_iter()
                .zip(0..)
                .fold(self.ir.poison(ty), |all, (word, at)| all.with_member(at, word)),
        }
    }

    fn write_words(&self, operand: &Operand, words: Val<'a>) {
        if let Value::Aggregate(id) = operand.value {
            return self.variable(Symbol::Local(id)).store(words, 4);
        }
        let count = operand.value.elements().len();
        let bits = operand.ty.bits() * count as u32;
        let whole = match words.ty() {
            Ty::IntType(_) => words.zext(bits),
            _ => self.ir.pack(&(0..bits / 32).map(|at| words.member(at)).collect::<Vec<_>>()),
        };
        self.write_elements(operand, whole.split(count));
    }

    /// Copies between an argument and a formal whose types may differ, as an inlined call does.
    pub fn copy_words(&self, to: &Operand, from: &Operand) {
        self.write_words(to, self.to_words(from));
    }

    fn write_results(&self, results: &[Operand], returned: Val<'a>) {
        for (result, at) in results.iter().zip(0..) {
            self.write_words(
                result,
                if results.len() == 1 { returned } else { returned.member(at) },
            );
        }
    }

    /// In a function that keeps subnormals, the pins hold its arithmetic between the mode switches.
    fn pin(&self, words: Val<'a>) -> Val<'a> {
        if self.routine.keeps_subnormals { words.pinned() } else { words }
    }

    pub(super) fn receive_arguments(&self, arguments: Vec<Val<'a>>) {
        if self.routine.keeps_subnormals {
            lower::set_subnormal_mode(self.ir, false);
        }
        self.routine
            .parameters
            .iter()
            .zip(arguments)
            .for_each(|(parameter, words)| self.write_words(parameter, self.pin(words)));
    }

    pub(super) fn return_results(&self) {
        let results: Vec<_> =
            self.routine.results.iter().map(|result| self.pin(self.to_words(result))).collect();
        if self.routine.keeps_subnormals {
            lower::set_subnormal_mode(self.ir, true);
        }
        self.ir.ret(result_type(self.ir, self.routine, &self.routine.results).map(|ty| {
            match results[..] {
                [single] => single,
                _ => results
                    .iter()
                    .zip(0..)
                    .fold(self.ir.poison(ty), |all, (result, at)| all.with_member(at, *result)),
            }
        }));
    }

    pub fn call(&self, call: &Instruction) -> Result<(), Problem> {
        debug_assert_eq!(call.opcode, Opcode::Call);
        let Some((results, callee, arguments)) = call_parts(call) else {
            return self.site(call).refuse("in this form");
        };
        let ir = self.ir;
        let mut arguments: Vec<_> =
            arguments.iter().map(|argument| self.to_words(argument)).collect();
        if let Some(function) = self.shared.functions.get(&callee) {
            self.write_results(results, ir.call_function(*function, &arguments));
            return Ok(());
        }
        let name = self.shared.kernel.module.functions[callee.index()].name.as_str();
        let mut result = result_type(ir, self.routine, results);
        match (name, &mut arguments[..]) {
            (RAISE, [code]) => {
                self.shared.raise(*code);
                return Ok(());
            }
            (HOST_CALLS, []) => {
                self.write_results(results, self.shared.supplied(HOST_CALLS, 1));
                return Ok(());
            }
            ("__ockl_printf_append_string_n", [_, text, _, _]) => {
                *text = text.as_pointer(Memory::Flat)
            }
            ("__ockl_dm_alloc", _) => result = Some(ir.pointer(Memory::Global)),
            _ if name.starts_with("__ockl_") => {}
            _ => _ = self.shared.undefined.borrow_mut().insert(name.to_owned()),
        }
        let returned = ir.call(name, result, &arguments);
        self.write_results(
            results,
            if returned.raw.is_pointer_value() { returned.as_int() } else { returned },
        );
        Ok(())
    }
}
