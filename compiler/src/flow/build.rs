//! Builds the control-flow graphs of a kernel and of all that it calls.

use std::collections::BTreeMap;

use ptx_parser::isa::{Mod, Opcode};
use ptx_parser::tree::*;
use ptx_parser::{Space, Span, Type};
use rustc_hash::FxHashMap;

use super::effects::{self, Wait};
use super::{Block, BlockId, End, Kernel, Renaming, Routine, call_parts, synthesise};

/// CUDA's error for a call through a pointer to no function.
const INVALID_PC: u64 = 718;

impl<'m> Kernel<'m> {
    pub fn gather(module: &'m Module, name: &str) -> Result<Kernel<'m>, Problem> {
        let function = module.functions.iter().find(|function| function.name == name);
        let Some((function, code)) =
            function.and_then(|function| Some((function, function.code.as_ref()?)))
        else {
            return Err(Problem::invalid(Span::default(), format!("`{name}` has no body")));
        };
        let code = code.as_ref().map_err(Clone::clone)?;
        let mut kernel = Kernel {
            module,
            entry: Routine::default(),
            bounds: code.bounds,
            callees: BTreeMap::new(),
            variables: module.variables.clone(),
            flushes_subnormals: false,
            assumes_whole_rows: false,
            resume_points: None,
        };
        kernel.entry = kernel.routine(function, code)?;
        for block in &mut kernel.entry.blocks {
            if matches!(block.end, End::Return) {
                block.end = End::Exit;
            }
        }
        let mut called = kernel.entry.called();
        while let Some(id) = called.pop() {
            let function = &module.functions[id.index()];
            if let Some(code) = function.code.as_ref().filter(|_| !kernel.callees.contains_key(&id))
            {
                let routine = kernel.routine(function, code.as_ref().map_err(Clone::clone)?)?;
                called.extend(routine.called());
                kernel.callees.insert(id, routine);
            }
        }
        Ok(kernel)
    }

    fn routine(&mut self, function: &Function, code: &Code) -> Result<Routine, Problem> {
        let routine = Routine {
            name: function.name.clone(),
            span: function.span,
            results: code.results.clone(),
            parameters: code.parameters.clone(),
            registers: code.registers.clone(),
            variables: code.variables.clone(),
            ..Routine::default()
        };
        let mut builder =
            Builder { module: self.module, bounds: self.bounds, routine, current: 0, carry: None };
        builder.body(code)?;
        let mut routine = builder.routine;

        // Static variables outlive a call, and must stay single when their function is inlined.
        let is_static =
            |variable: &Variable| !matches!(variable.space, Space::Local | Space::Param);
        if routine.variables.iter().any(is_static) {
            let mut symbols = Vec::new();
            for variable in std::mem::take(&mut routine.variables) {
                let (list, symbol): (_, fn(u32) -> Symbol) = match is_static(&variable) {
                    true => (&mut self.variables, |at| Symbol::Global(GlobalId(at))),
                    false => (&mut routine.variables, |at| Symbol::Local(LocalId(at))),
                };
                symbols.push(symbol(list.len() as u32));
                list.push(variable);
            }
            Renaming { registers: &|register| register, first_block: 0, symbols }
                .routine(&mut routine);
        }
        Ok(routine)
    }
}

impl Routine {
    /// The functions that the routine calls.
    pub fn called(&self) -> Vec<FunctionId> {
        self.blocks
            .iter()
            .filter_map(|block| Some(call_parts(block.instructions.last()?)?.1))
            .collect()
    }
}

struct Builder<'m> {
    module: &'m Module,
    bounds: LaunchBounds,
    routine: Routine,
    current: BlockId,
    carry: Option<Reg>,
}

impl Builder<'_> {
    /// A block that returns, until it is given another end.
    fn new_block(&mut self) -> BlockId {
        self.routine.add_block(Vec::new(), End::Return)
    }

    fn block(&mut self) -> &mut Block {
        &mut self.routine.blocks[self.current]
    }

    fn finish(&mut self, end: End, next: BlockId) {
        self.block().end = end;
        self.current = next;
    }

    fn body(&mut self, code: &Code) -> Result<(), Problem> {
        self.current = self.new_block();
        let mut starts: FxHashMap<u32, BlockId> = FxHashMap::default();
        let targets = code.instructions.iter().filter_map(|instruction| {
            match &instruction.operands.last()?.value {
                Value::Labels(labels) => Some(labels),
                _ => None,
            }
        });
        for label in targets.flatten() {
            starts.entry(code.labels[label.index()]).or_insert_with(|| self.new_block());
        }
        for at in 0..=code.instructions.len() {
            if let Some(&block) = starts.get(&(at as u32)) {
                self.finish(End::Jump(block), block);
            }
            if let Some(instruction) = code.instructions.get(at) {
                self.instruction(instruction.clone(), &|label| {
                    starts[&code.labels[label.index()]]
                })?;
            }
        }
        Ok(())
    }

    fn instruction(
        &mut self,
        mut instruction: Instruction,
        block_at: &dyn Fn(&Label) -> BlockId,
    ) -> Result<(), Problem> {
        if effects::is_pure(&instruction) {
            self.name_carry(&mut instruction);
            self.block().instructions.push(instruction);
            return Ok(());
        }
        let targets: Vec<_> = match instruction.operands.last().map(|operand| &operand.value) {
            Some(Value::Labels(labels)) => labels.iter().map(block_at).collect(),
            _ => Vec::new(),
        };
        let (opcode, guard) = (instruction.opcode, instruction.guard.take());
        if opcode == Opcode::Bra && targets.len() != 1 {
            return Err(Problem::invalid(instruction.span, "`bra` takes one label, not a list"));
        }
        let ends_block = matches!(
            opcode,
            Opcode::Bra | Opcode::Brx | Opcode::Ret | Opcode::Exit | Opcode::Call | Opcode::Trap
        );
        if guard.is_none() && !ends_block {
            self.push(instruction);
            return Ok(());
        }

        let after = self.new_block();
        if let Some(guard) = guard {
            let taken = if opcode == Opcode::Bra { targets[0] } else { self.new_block() };
            self.finish(
                End::Branch { guard, taken, other: after },
                if opcode == Opcode::Bra { after } else { taken },
            );
        }
        let end = match opcode {
            Opcode::Bra if guard.is_some() => return Ok(()),
            Opcode::Bra => End::Jump(targets[0]),
            Opcode::Brx => {
                let index = self.routine.add_register(Type::U32);
                let destination =
                    Operand { ty: Type::U32, is_written: true, value: Value::Register(index) };
                self.push(synthesise(
                    Opcode::Mov,
                    &[],
                    vec![destination, instruction.operands[0].clone()],
                    instruction.span,
                ));
                let default = *targets.first().ok_or_else(|| {
                    Problem::invalid(instruction.span, "the list of targets is empty")
                })?;
                End::Switch { index, cases: (0..).zip(targets).collect(), default }
            }
            Opcode::Ret => End::Return,
            Opcode::Exit => End::Exit,
            Opcode::Call if call_parts(&instruction).is_none() => {
                self.indirect_call(&instruction, after)
            }
            _ => {
                self.push(instruction);
                if opcode == Opcode::Trap { End::Return } else { End::Jump(after) }
            }
        };
        self.finish(end, after);
        Ok(())
    }

    fn push(&mut self, mut instruction: Instruction) {
        // A count that is the whole block says nothing, and the hardware's barrier will do.
        if effects::wait(&instruction) == Some(Wait::Barrier) && !instruction.has(Mod::Arrive) {
            let threads = self
                .bounds
                .required_block
                .map(|block| block.map(u64::from).iter().product::<u64>().next_multiple_of(32));
            let count = usize::from(instruction.has(Mod::Red)) + 1;
            if threads.is_some_and(|threads| {
                instruction.operands[count].value == Value::Immediate(threads)
            }) {
                instruction.operands[count].value = Value::Absent;
            }
        }
        self.block().instructions.push(instruction);
    }

    /// Appends the carry that is read, then the carry that is written; either may be absent.
    fn name_carry(&mut self, instruction: &mut Instruction) {
        let reads = matches!(instruction.opcode, Opcode::Addc | Opcode::Subc | Opcode::Madc);
        let writes = instruction.has(Mod::Cc);
        if reads || writes {
            let carry = *self.carry.get_or_insert_with(|| self.routine.add_register(Type::Pred));
            for (is_used, is_written) in [(reads, false), (writes, true)] {
                let value = if is_used { Value::Register(carry) } else { Value::Absent };
                instruction.operands.push(Operand { ty: Type::Pred, is_written, value });
            }
        }
    }

    /// A function's address is just a number, so an indirect call is a switch over direct ones.
    fn indirect_call(&mut self, call: &Instruction, after: BlockId) -> End {
        let code =
            Operand { ty: Type::U32, is_written: false, value: Value::Immediate(INVALID_PC) };
        let trap = synthesise(Opcode::Trap, &[], vec![code], call.span);
        let default = self.routine.add_block(vec![trap], End::Return);
        let callee =
            call.operands.iter().enumerate().find_map(|(at, operand)| match &operand.value {
                Value::Indirect(register, prototype) => Some((at, *register, prototype)),
                _ => None,
            });
        let Some((at, index, prototype)) = callee else { return End::Jump(default) };
        let mut cases = Vec::new();
        for (function, id) in self.module.functions.iter().zip(0..) {
            let fits = function.prototype.as_ref().is_none_or(|own| own == &**prototype);
            if let Some(address) = function.address.filter(|_| function.is_indirect_target && fits)
            {
                let mut direct = call.clone();
                direct.operands[at].value = Value::Function(FunctionId(id));
                cases.push((address, self.routine.add_block(vec![direct], End::Jump(after))));
            }
        }
        End::Switch { index, cases, default }
    }
}
