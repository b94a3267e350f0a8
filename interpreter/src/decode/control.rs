//! Branches, calls, and the instructions that only steer the machine (9.7.12, 9.7.19).

use ptx_parser::isa::Opcode;
use ptx_parser::tree::Value;

use super::{Decoder, Linked};
use crate::code::{Call, Callee, Op, Slot};
use crate::finding::Kind;
use crate::run::SystemCall;

impl Linked<'_> {
    /// How to call a function of the module, if it or the driver defines it.
    pub fn callee(&self, index: usize) -> Option<Callee> {
        let function = &self.module.functions[index];
        match function.code {
            Some(_) => Some(Callee::Direct(self.first_function + index)),
            None => {
                SystemCall::named(&function.name, function.prototype.as_ref()?).map(Callee::System)
            }
        }
    }
}

impl Decoder<'_, '_> {
    pub fn control(&mut self) {
        match self.instruction.opcode {
            Opcode::Bra => {
                let (predicate, when) = match self.instruction.guard {
                    Some(guard) => (self.out.slots[guard.predicate.index()], !guard.negated),
                    None => (Slot::ZERO, false),
                };
                match *self.labels(0) {
                    [target] => self.jump(Op::Branch { predicate, when, target }),
                    _ => self.invalid("`bra` takes one label"),
                }
            }
            Opcode::Brx => {
                let index = self.source(0);
                self.jump(Op::Switch { index, targets: self.labels(1) });
            }
            Opcode::Call => self.call(),
            Opcode::Ret => self.out.push(Op::Return),
            Opcode::Exit => self.out.push(Op::Exit),
            Opcode::Trap | Opcode::Brkpt => {
                self.effect(|context| Err(context.fault(Kind::Trap, "the kernel trapped".into())));
            }
            Opcode::Nanosleep => self.effect(|context| {
                context.thread.give_way();
                Ok(())
            }),
            // Profiling, the budget of registers, and kernels that overlap: none is modelled.
            Opcode::Pmevent | Opcode::Setmaxnreg | Opcode::Griddepcontrol => {}
            _ => self.unknown(),
        }
    }

    fn labels(&self, operand: usize) -> Box<[u32]> {
        match &self.instruction.operands[operand].value {
            Value::Labels(labels) => labels.iter().map(|label| label.0).collect(),
            _ => Box::default(),
        }
    }

    fn jump(&mut self, op: Op) {
        self.out.jumps.push(self.out.function.ops.len());
        self.out.push(op);
    }

    fn call(&mut self) {
        let operands = &self.instruction.operands;
        let at = operands.iter().take_while(|operand| operand.is_written).count();
        let callee = match &operands[at].value {
            Value::Indirect(_, prototype) => {
                Callee::Indirect(self.source(at), (**prototype).clone())
            }
            Value::Function(id) => match self.out.linked.callee(id.index()) {
                Some(callee) => callee,
                None => {
                    return self.out.undefined(&self.out.linked.module.functions[id.index()].name);
                }
            },
            _ => return self.unknown(),
        };
        self.out.layout.calls_indirectly |= matches!(callee, Callee::Indirect(..));
        if let Callee::System(SystemCall::Malloc | SystemCall::Free) = callee {
            self.out.layout.latitude.machine = Some("the device's heap");
        }
        let (results, arguments) =
            (self.out.passed(&operands[..at]), self.out.passed(&operands[at + 1..]));
        self.out.push(Op::Call(Box::new(Call { callee, arguments, results })));
    }
}
