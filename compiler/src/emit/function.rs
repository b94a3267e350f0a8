//! One LLVM function: its frame, its blocks, and reading and writing its operands.

use std::cell::{Cell, OnceCell, RefCell};

use inkwell::basic_block::BasicBlock;
use inkwell::values::FunctionValue;
use ptx_parser::isa::{Opcode, Special};
use ptx_parser::tree::{Guard, Instruction, Operand, Problem, Reg, Value};

use super::registers::{self, Register};
use super::resumable::Scheduler;
use super::{Shared, Site};
use crate::flow::{BlockId, End, Graph, Loop, Routine, effects};
use crate::ir::{Ir, Scope, Val};
use crate::lower;
use crate::passes::early_end;
use crate::passes::provenance::Provenance;

pub struct Emitter<'a, 'k> {
    pub ir: &'a Ir<'a>,
    pub shared: &'k Shared<'a, 'k>,
    pub routine: &'k Routine,
    pub provenance: Provenance<'k>,
    /// Whether f32 subnormals are flushed while this function runs.
    pub flushes: bool,
    /// The start of the memory that `alloca` hands out, and the slot of its next free address.
    pub stack: OnceCell<(Val<'a>, Val<'a>)>,
    pub copies: RefCell<Vec<lower::PendingCopy<'a>>>,
    pub(super) registers: Vec<Register<'a>>,
    pub(super) variables: Vec<OnceCell<Val<'a>>>,
    pub(super) blocks: Vec<Option<BasicBlock<'a>>>,
    /// The back edges of spin loops, on which a wave looks whether it waits in vain.
    watched: Vec<(BlockId, BlockId)>,
    /// While it is set, writes to registers take effect only where it holds.
    guard: Cell<Option<Val<'a>>>,
}

impl<'a, 'k> Emitter<'a, 'k> {
    pub(super) fn function(
        shared: &'k Shared<'a, 'k>,
        routine: &'k Routine,
        function: FunctionValue<'a>,
    ) -> Result<(), Problem> {
        let (ir, kernel) = (shared.ir, shared.kernel);
        let is_entry = std::ptr::eq(routine, &kernel.entry);
        let graph = Graph::of(routine);
        let provenance = Provenance::new(kernel, routine, &graph, shared.has_windows);
        let mut is_direct = registers::written_once(routine, &graph);
        ir.begin(function);
        let points = kernel.resume_points.as_ref().filter(|_| is_entry);
        let scheduler =
            points.map(|points| Scheduler::new(ir, routine, &graph, points, &mut is_direct));
        let mut blocks = vec![None; routine.blocks.len()];
        graph.order.iter().for_each(|block| blocks[*block] = Some(ir.block()));
        let spins = shared.may_end_early.then(|| early_end::spin_loops(routine, &graph));
        let back_edges = |spin: Loop| spin.blocks.into_iter().map(move |from| (from, spin.head));
        let emitter = Emitter {
            ir,
            shared,
            routine,
            flushes: kernel.flushes_subnormals && !routine.keeps_subnormals,
            stack: OnceCell::new(),
            copies: RefCell::default(),
            registers: registers::allocate(ir, routine, &provenance, &is_direct),
            provenance,
            variables: vec![OnceCell::new(); routine.variables.len()],
            blocks,
            watched: spins.into_iter().flatten().flat_map(back_edges).collect(),
            guard: Cell::new(None),
        };

        let arguments: Vec<_> =
            function.get_param_iter().map(|argument| ir.val(argument)).collect();
        if let Some(general) = shared.general.filter(|_| is_entry) {
            let (other, own) = (ir.block(), ir.block());
            ir.branch((lower::special_register(shared, Special::Ntid(0)) & 31).ne(0), other, own);
            ir.enter(other);
            ir.call_function(general, &arguments);
            ir.ret(None);
            ir.enter(own);
        }
        if is_entry {
            emitter
                .variables
                .iter()
                .zip(arguments)
                .for_each(|(variable, argument)| _ = variable.set(argument));
        } else {
            emitter.receive_arguments(arguments);
        }
        if let Some(scheduler) = scheduler {
            return scheduler.emit(&emitter);
        }
        ir.jump(emitter.block(0));
        for &block in &graph.order {
            ir.enter(emitter.block(block));
            routine.blocks[block]
                .instructions
                .iter()
                .try_for_each(|instruction| emitter.instruction(instruction))?;
            emitter.end(block, |to| emitter.block(to), || emitter.return_results());
        }
        Ok(())
    }

    pub(super) fn block(&self, block: BlockId) -> BasicBlock<'a> {
        self.blocks[block].unwrap_or_else(|| self.ir.block())
    }

    pub(super) fn end(
        &self,
        from: BlockId,
        target: impl Fn(BlockId) -> BasicBlock<'a>,
        leave: impl FnOnce(),
    ) {
        lower::finish_copies(&self.copies.take());
        let end = &self.routine.blocks[from].end;
        let watched = end.successors().into_iter().filter(|to| self.watched.contains(&(from, *to)));
        let detours: Vec<_> = watched.map(|to| (to, self.ir.block())).collect();
        let block = |to| detours.iter().find(|it| it.0 == to).map_or_else(|| target(to), |it| it.1);
        match end {
            End::Jump(to) => self.ir.jump(block(*to)),
            End::Branch { guard, taken, other } => {
                let (then, otherwise) = if guard.negated { (other, taken) } else { (taken, other) };
                self.ir.branch(self.register(guard.predicate), block(*then), block(*otherwise));
            }
            End::Switch { index, cases, default } => {
                self.ir.switch(
                    self.register(*index).as_int(),
                    cases.iter().map(|(key, to)| (*key, block(*to))),
                    block(*default),
                );
            }
            End::Return | End::Exit => leave(),
        }
        for (to, detour) in detours {
            self.ir.enter(detour);
            self.shared.end_if_stopped(Scope::Device);
            self.ir.jump(target(to));
        }
    }

    pub fn site<'s>(&'s self, instruction: &'s Instruction) -> Site<'a, 's> {
        Site { ir: self.ir, emitter: self, instruction }
    }

    pub(super) fn instruction(&self, instruction: &Instruction) -> Result<(), Problem> {
        if !(effects::is_pure(instruction)
            || matches!(instruction.opcode, Opcode::CpAsync | Opcode::CpAsyncCommitGroup))
        {
            lower::finish_copies(&self.copies.take());
        }
        let holds = |Guard { predicate, negated }| {
            if negated { !self.register(predicate) } else { self.register(predicate) }
        };
        self.guard.set(instruction.guard.map(holds));
        // The pointer is computed first and stored last: the result may also be an operand.
        let derived = self.derive_pointer(instruction);
        if derived.is_none_or(|(register, _)| self.registers[register.index()].number.is_some()) {
            lower::instruction(self.site(instruction))?;
        }
        if let Some((register, pointer)) = derived {
            self.registers[register.index()]
                .pointer
                .iter()
                .for_each(|(place, _)| place.set(pointer));
        }
        self.guard.set(None);
        Ok(())
    }

    /// `new` where the instruction's guard holds, and elsewhere what `old` gives.
    pub(super) fn guarded(&self, new: Val<'a>, old: impl FnOnce() -> Val<'a>) -> Val<'a> {
        self.guard.get().map_or(new, |guard| guard.select(new, old().cast(new.ty())))
    }

    /// The register's bits, in whichever type they were last computed.
    pub fn register(&self, register: Reg) -> Val<'a> {
        let value = self.registers[register.index()]
            .places()
            .next()
            .map_or(self.ir.u32(0), |place| place.get(self.ir));
        if value.raw.is_pointer_value() { value.as_int() } else { value }
    }

    /// Writes `value`, extended or cut to the register's width.
    pub fn set_register(&self, register: Reg, value: Val<'a>, signed: bool) {
        let bits = self.routine.registers[register.index()].bits();
        let value = if value.bits() == bits { value } else { value.as_int().resize(bits, signed) };
        let Register { number, pointer } = &self.registers[register.index()];
        if let Some(place) = number {
            place.set(self.guarded(value, || place.get(self.ir)));
        }
        if let Some((place, memory)) = pointer {
            place.set(self.guarded(value.as_int().as_pointer(*memory), || place.get(self.ir)));
        }
    }

    /// A scalar operand as `bits` bits, of any type.
    pub fn read(&self, value: &Value, bits: u32) -> Val<'a> {
        let ir = self.ir;
        let whole = match value {
            Value::Register(register)
            | Value::Selected(register, _)
            | Value::Indirect(register, _) => self.register(*register),
            Value::Not(register) => !self.register(*register),
            Value::Sum(register, offset) => self.register(*register).as_int() + *offset,
            Value::Immediate(number) => ir.constant(bits, *number),
            Value::Special(special) => lower::special_register(self.shared, *special),
            Value::AddressOf(address) | Value::Memory(address) => {
                self.own_address(address).as_int()
            }
            Value::Function(id) => ir.constant(
                64,
                self.shared.kernel.module.functions[id.index()].address.unwrap_or_default(),
            ),
            Value::Absent | Value::Vector(_) | Value::Labels(_) | Value::Aggregate(_) => {
                ir.constant(bits, 0)
            }
        };
        if whole.bits() == bits { whole } else { whole.as_int().zext(bits) }
    }

    /// Each element of an operand, as an integer.
    pub fn read_elements(&self, operand: &Operand) -> Vec<Val<'a>> {
        operand
            .value
            .elements()
            .iter()
            .map(|element| self.read(element, operand.ty.bits()).as_int())
            .collect()
    }

    pub fn write_elements(&self, operand: &Operand, values: impl IntoIterator<Item = Val<'a>>) {
        for (element, value) in operand.value.elements().iter().zip(values) {
            if let Value::Register(register) | Value::Selected(register, _) = element {
                self.set_register(*register, value, operand.ty.is_signed());
            }
        }
    }
}
