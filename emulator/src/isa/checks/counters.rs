//! Wait counters. An operation is known to be complete only when a wait proves it.
//!
//! After a wait for N, at most N operations are outstanding. So one is complete if N later ones
//! are bound to complete after it. Scalar loads complete in any order, and so do flat accesses on
//! CDNA. A flat access is on two counters at once.

use super::Findings;
use super::effects::{Effects, Registers, Unit};
use crate::isa::syntax::{Instruction, Machine, Value};
use crate::rules::Rule;

/// Operations of one kind. Messages share the scalar loads' counter, and before RDNA 4 so does the
/// LDS. CDNA has one counter for loads and stores.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Queue {
    Load,
    Store,
    Lds,
    Scalar,
    Message,
}

impl Queue {
    fn place(self) -> usize {
        (self as usize).min(Queue::Scalar as usize)
    }

    fn counter(self, machine: Machine) -> &'static str {
        let names = match machine.generation {
            9 => ["vmcnt", "vmcnt", "lgkmcnt", "lgkmcnt"],
            10 | 11 => ["vmcnt", "vscnt", "lgkmcnt", "lgkmcnt"],
            _ => ["loadcnt", "storecnt", "dscnt", "kmcnt"],
        };
        names[self.place()]
    }

    /// The most that its counter holds. A wave stalls rather than go beyond.
    fn capacity(self, machine: Machine) -> u8 {
        match (self, machine.generation) {
            (Queue::Lds | Queue::Scalar, 9) => 15,
            (Queue::Scalar | Queue::Message, 12) => 31,
            _ => 63,
        }
    }
}

/// How many operations of each queue a wait leaves outstanding.
#[derive(Clone, Copy)]
pub struct Wait([Option<u8>; 4]);

impl Wait {
    pub fn parse(instruction: &Instruction) -> Option<Wait> {
        let machine = instruction.machine;
        let field = |low: u32, bits: u32| (instruction.word >> low & ((1 << bits) - 1)) as u8;
        let (low, high, any) = (field(0, 6), field(8, 6), u8::MAX);
        // These add a register to the count.
        let count = if instruction.value(0) == Some(Value::Null) { low } else { any };
        let split = field(14, 2) << 4 | field(0, 4);
        let counts = match (instruction.name.strip_prefix("s_wait")?, machine.generation) {
            ("cnt", 9) => [split, split, field(8, 4), field(8, 4)],
            ("cnt", 10) => [split, any, high, high],
            ("cnt", 11) => [field(10, 6), any, field(4, 6), field(4, 6)],
            ("cnt" | "_idle", _) => [0; 4],
            ("cnt_vmcnt", _) => [count, any, any, any],
            ("cnt_vscnt", _) => [any, count, any, any],
            ("cnt_lgkmcnt", _) => [any, any, count, count],
            ("_loadcnt", _) => [low, any, any, any],
            ("_storecnt", _) => [any, low, any, any],
            ("_dscnt", _) => [any, any, low, any],
            ("_kmcnt", _) => [any, any, any, field(0, 5)],
            ("_loadcnt_dscnt", _) => [high, any, low, any],
            ("_storecnt_dscnt", _) => [any, high, low, any],
            _ => return None,
        };
        Some(Wait([Queue::Load, Queue::Store, Queue::Lds, Queue::Scalar].map(|queue| {
            Some(counts[queue as usize]).filter(|count| *count < queue.capacity(machine))
        })))
    }

    pub fn on(self, queue: Queue) -> Option<u8> {
        self.0[queue.place()]
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Operation {
    offset: u32,
    /// What it will write. None for a write-back.
    registers: Option<Registers>,
    queue: Queue,
    /// How many later operations complete after it, or None if it keeps no order.
    followers: Option<u8>,
    is_flat: bool,
}

/// The loads and write-backs that may not be complete.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Outstanding(Vec<Operation>);

impl Outstanding {
    pub fn issue(&mut self, machine: Machine, next: &Effects, findings: &mut Findings) {
        if let Some(wait) = next.wait {
            return self.0.retain(|it| {
                wait.on(it.queue).is_none_or(|left| it.followers.unwrap_or(0) < left)
            });
        }
        for earlier in &self.0 {
            earlier.check(machine, next, findings);
        }
        let is_flat = next.unit == Unit::Flat;
        let is_write_back = is_write_back(machine, next);
        // Its own kind comes back in order, so only the latest matters. That bounds the state.
        self.0.retain(|it| it.registers.map_or(!is_write_back, |it| it != next.result()));
        for queue in queues(machine, next).into_iter().flatten() {
            let in_order = queue != Queue::Scalar && !(is_flat && machine.generation == 9);
            for earlier in self.0.iter_mut().filter(|it| in_order && it.queue == queue) {
                earlier.followers = earlier.followers.map(|count| count + 1);
            }
            self.0.retain(|it| it.followers != Some(it.queue.capacity(machine)));
            let registers = Some(next.result()).filter(|result| result.count != 0);
            if registers.is_some() || is_write_back {
                let (offset, followers) = (next.offset, in_order.then_some(0));
                self.0.push(Operation { offset, registers, queue, followers, is_flat });
            }
        }
    }
}

impl Operation {
    fn check(&self, machine: Machine, next: &Effects, findings: &mut Findings) {
        let Operation { offset, queue, .. } = *self;
        let remedy =
            || format!("wait until {} is {}", queue.counter(machine), self.followers.unwrap_or(0));
        let Some(registers) = self.registers else {
            if publishes(machine, next) {
                findings.report(Rule::WriteBackWait, || {
                    format!(
                        "this may be seen before the write-back at {offset:#x} is done; {}",
                        remedy()
                    )
                });
            }
            return;
        };
        // Results arrive in order within a queue, except for RDNA 4's vector loads. A flat load's
        // way through the LDS is an operation of its own.
        let follows = match (queue, next.unit) {
            (Queue::Load, Unit::VectorMemory) => machine.generation < 12,
            (Queue::Lds, Unit::Lds) => !self.is_flat,
            _ => false,
        };
        let verb = match () {
            () if next.reads.iter().any(|read| read.overlaps(registers)) => "read",
            () if next.writes_to(registers) && !follows => "overwritten",
            () => return,
        };
        findings.report(Rule::LoadWait, || {
            format!("{registers} is {verb} before the load at {offset:#x} is done; {}", remedy())
        });
    }
}

fn queues(machine: Machine, next: &Effects) -> [Option<Queue>; 2] {
    let loads =
        !next.writes.is_empty() || next.name.contains("_load") || &*next.name == "global_inv";
    let memory = if loads || machine.generation == 9 { Queue::Load } else { Queue::Store };
    match next.unit {
        Unit::VectorMemory if next.starts_with(&["buffer_gl"]) => [None; 2],
        Unit::VectorMemory => [Some(memory), None],
        Unit::Flat => [Some(memory), Some(Queue::Lds)],
        Unit::Lds => [Some(Queue::Lds).filter(|_| !next.starts_with(&["ds_gws", "ds_nop"])), None],
        Unit::ScalarMemory => [Some(Queue::Scalar), None],
        _ => [next.starts_with(&["s_sendmsg_rtn"]).then_some(Queue::Message), None],
    }
}

/// Those of a narrower scope have nothing to write back.
fn is_write_back(machine: Machine, next: &Effects) -> bool {
    match &*next.name {
        "buffer_wbl2" => next.is_coherent || !machine.cdna3,
        "global_wb" | "global_wbinv" => next.is_system_wide,
        _ => false,
    }
}

/// Whether it can be the second half of a release. CDNA 2's atomic stores look like any other.
fn publishes(machine: Machine, next: &Effects) -> bool {
    let marks_stores = machine.cdna3 || machine.generation >= 12;
    let stores =
        next.starts_with(&["global_store", "flat_store"]) && (next.is_coherent || !marks_stores);
    stores
        || next.name.contains("_atomic")
        || matches!(&*next.name, "s_barrier" | "s_barrier_signal" | "ds_gws_barrier")
}
