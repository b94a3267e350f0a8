//! Renumbers the registers, variables and blocks of a routine.

use ptx_parser::tree::{Base, Guard, Operand, Reg, Symbol, Value};

use super::{End, Routine};

pub struct Renaming<'r> {
    pub registers: &'r dyn Fn(Reg) -> Reg,
    pub first_block: usize,
    /// What each of the routine's variables becomes.
    pub symbols: Vec<Symbol>,
}

impl Renaming<'_> {
    fn register(&self, register: &mut Reg) {
        *register = (self.registers)(*register);
    }

    fn value(&self, value: &mut Value) {
        match value {
            Value::Register(register)
            | Value::Not(register)
            | Value::Sum(register, _)
            | Value::Selected(register, _) => self.register(register),
            Value::AddressOf(address) | Value::Memory(address) => {
                match &mut address.base {
                    Base::Register(register) => self.register(register),
                    Base::Variable(symbol) => {
                        if let Symbol::Local(id) = *symbol {
                            *symbol = self.symbols[id.index()];
                        }
                    }
                    Base::Zero => {}
                }
                address.index.iter_mut().for_each(|(register, _)| self.register(register));
            }
            Value::Vector(elements) => elements.iter_mut().for_each(|element| self.value(element)),
            Value::Aggregate(id) => {
                if let Symbol::Local(new) = self.symbols[id.index()] {
                    *id = new;
                }
            }
            _ => {}
        }
    }

    fn operands(&self, operands: &mut [Operand]) {
        operands.iter_mut().for_each(|operand| self.value(&mut operand.value));
    }

    pub fn routine(&self, routine: &mut Routine) {
        self.operands(&mut routine.results);
        self.operands(&mut routine.parameters);
        for block in &mut routine.blocks {
            for instruction in &mut block.instructions {
                self.operands(&mut instruction.operands);
                instruction.guard.iter_mut().for_each(|guard| self.register(&mut guard.predicate));
            }
            if let End::Branch { guard: Guard { predicate: condition, .. }, .. }
            | End::Switch { index: condition, .. } = &mut block.end
            {
                self.register(condition);
            }
            block.end.retarget(|to| to + self.first_block);
        }
    }
}
