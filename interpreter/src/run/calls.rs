//! Calls. Arguments and results travel as bytes, since one side may have registers where the other
//! has `.param` variables.

use super::Context;
use super::thread::{Frame, Thread};
use crate::code::{Call, Callee, Passed};
use crate::finding::Stop;
use crate::word::from_bytes;

/// The least that a frame of a recursive function takes on a GPU, besides its variables.
const RETURN_ADDRESS_BYTES: u64 = 8;

impl Thread<'_> {
    fn gather(&mut self, places: &[Passed]) -> Vec<u8> {
        let mut bytes = Vec::new();
        for place in places {
            match *place {
                Passed::Slot(slot, size) => {
                    bytes.extend(&self.registers[slot].to_le_bytes()[..size])
                }
                Passed::Frame { offset, size } => {
                    bytes.extend(&self.stack.frame()[offset..][..size])
                }
                Passed::Padding(size) => bytes.resize(bytes.len() + size, 0),
            }
        }
        bytes
    }

    fn scatter(&mut self, places: &[Passed], mut bytes: &[u8]) {
        for place in places {
            let (Passed::Slot(_, size) | Passed::Frame { size, .. } | Passed::Padding(size)) =
                *place;
            let Some(part) = bytes.split_off(..size) else { return };
            match *place {
                Passed::Slot(slot, _) => self.registers[slot] = from_bytes(part),
                Passed::Frame { offset, .. } => {
                    self.stack.frame()[offset..][..size].copy_from_slice(part)
                }
                Passed::Padding(_) => {}
            }
        }
    }
}

impl<'l> Context<'_, 'l> {
    pub fn call(&mut self, call: &'l Call) -> Result<(), Stop> {
        let kernel = self.block.grid.kernel;
        let callee = match &call.callee {
            Callee::Indirect(pointer, prototype) => {
                let address = self.thread.registers[*pointer];
                let found = kernel.targets.get(&address).filter(|(_, its)| its == prototype);
                let message = || {
                    format!("a call through {address:#x}, which is no function of this prototype")
                };
                &found.ok_or_else(|| self.undefined(message()))?.0
            }
            known => known,
        };
        let arguments = self.thread.gather(&call.arguments);
        let function = match *callee {
            Callee::Direct(index) => &kernel.functions[index],
            Callee::System(system) => {
                let result = self.system_call(system, &arguments)?;
                self.thread.scatter(&call.results, &result.to_le_bytes());
                return Ok(());
            }
            Callee::Indirect(..) => return Ok(()),
        };
        let (stack, thread) = (self.thread.stack.mark(), &*self.thread);
        let active = thread.callers.iter().rev().map(|caller| caller.function);
        if [thread.function].into_iter().chain(active).any(|it| std::ptr::eq(it, function)) {
            self.charge_stack(function.local_bytes + RETURN_ADDRESS_BYTES)?;
        }
        let thread = &mut *self.thread;
        let registers = std::mem::take(&mut thread.registers);
        thread.callers.push(Frame {
            function: thread.function,
            next: thread.next,
            registers,
            call,
            stack,
        });
        thread.enter(self.block, function);
        thread.scatter(&function.parameters, &arguments);
        Ok(())
    }

    pub fn return_to_caller(&mut self) {
        let thread = &mut *self.thread;
        let results = thread.gather(&thread.function.results);
        if let Some(Frame { function, next, registers, call, stack }) = thread.callers.pop() {
            (thread.function, thread.next, thread.registers) = (function, next, registers);
            thread.stack.unwind(stack);
            thread.doubts.registers.retain(|&(depth, _), _| depth <= thread.callers.len());
            thread.doubts.stack.retain(|&offset, _| offset < thread.stack.bytes.len());
            thread.scatter(&call.results, &results);
        }
    }
}
