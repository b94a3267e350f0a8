//! CDNA's required wait states: the instructions, or counts of `s_nop`, that must lie between two
//! that depend on each other. The numbers are those of the manuals' tables and of LLVM.

use std::sync::Arc;

use super::effects::{Effects, Registers, Unit};
use super::{Findings, matrix};
use crate::isa::syntax::Machine;
use crate::rules::Rule::{self, ForwardingHazard, LaneHazard, ModeHazard};

/// Instructions, oldest first, with the wait states since each.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Recent(Vec<(Arc<Effects>, u8)>);

/// The instructions before one that is about to issue.
pub struct Window<'a> {
    recent: &'a Recent,
    findings: &'a mut Findings,
}

impl Window<'_> {
    /// Requires wait states since the latest instruction for which `needed` gives a number.
    pub fn require(&mut self, rule: Rule, why: &str, needed: impl Fn(&Effects) -> Option<u8>) {
        let mut earlier = self.recent.0.iter().rev();
        if let Some((first, has, needed)) =
            earlier.find_map(|(first, age)| Some((first, *age, needed(first)?)))
            && has < needed
        {
            let Effects { name, offset, .. } = &**first;
            self.findings.report(rule, || {
                format!("{why}, which needs {needed} wait states after `{name}` at {offset:#x}, and has {has}")
            });
        }
    }

    /// The same, since the vector ALU wrote any of these registers.
    pub fn after_alu(&mut self, rule: Rule, why: &str, registers: Registers, needed: u8) {
        self.require(rule, why, |first| {
            (first.unit == Unit::Vector && first.writes_to(registers)).then_some(needed)
        });
    }
}

impl Recent {
    pub fn issue(&mut self, machine: Machine, next: &Arc<Effects>, findings: &mut Findings) {
        let window = &mut Window { recent: self, findings };
        match next.unit {
            Unit::Vector => vector(machine, next, window),
            Unit::Scalar => scalar(next, window),
            _ => memory(next, window),
        }
        matrix::check(machine, next, window);
        let states = if &*next.name == "s_nop" { (next.immediate & 15) as u8 + 1 } else { 1 };
        self.0.retain_mut(|(earlier, age)| {
            *age += states;
            *age < horizon(earlier)
        });
        if horizon(next) > 0 {
            self.0.push((next.clone(), 0));
        }
    }
}

/// No rule asks for more wait states after it.
fn horizon(first: &Effects) -> u8 {
    match first.unit {
        Unit::Vector if first.mfma.is_some() => 20,
        Unit::Vector => 5,
        _ if wide_data(first).is_some() || first.starts_with(&["s_setreg"]) => 2,
        _ => first.writes_to(Registers::M0).into(),
    }
}

/// The data of a store or atomic, if it is over 64 bits and so is read after the instruction issues.
fn wide_data(first: &Effects) -> Option<Registers> {
    let data = match first.starts_with(&["buffer_"]) {
        true if first.read(3).count != 0 => return None,
        true => first.read(0),
        false => first.read(1),
    };
    let stores = first.name.contains("_store") || first.name.contains("_atomic");
    (first.is_vector_memory() && stores && data.count > 2).then_some(data)
}

fn after_m0(next: &Effects, window: &mut Window) {
    if next.reads.last() == Some(&Registers::M0) {
        window.require(ForwardingHazard, "it uses a new M0", |first| {
            (first.unit == Unit::Scalar && first.writes_to(Registers::M0)).then_some(1)
        });
    }
}

fn scalar(next: &Effects, window: &mut Window) {
    if next.starts_with(&["s_getreg", "s_setreg"]) {
        window.require(ModeHazard, "it uses a hardware register that was just set", |first| {
            let same = (first.immediate ^ next.immediate) & 63 == 0;
            (first.starts_with(&["s_setreg"]) && same).then_some(2)
        });
    }
    if next.starts_with(&["s_movrel", "s_sendmsg"]) {
        after_m0(next, window);
    }
}

fn memory(next: &Effects, window: &mut Window) {
    if next.is_vector_memory() {
        for &read in next.reads.iter().filter(|read| !read.is_vector()) {
            window.after_alu(
                ForwardingHazard,
                "a memory access reads an SGPR from the vector ALU",
                read,
                5,
            );
        }
    }
    if next.unit != Unit::ScalarMemory {
        after_m0(next, window);
    }
}

fn vector(machine: Machine, next: &Effects, window: &mut Window) {
    let vector_reads = || next.reads.iter().copied().filter(|read| read.is_vector());
    if next.is_dpp {
        for read in vector_reads() {
            window.after_alu(LaneHazard, "DPP reads a new VGPR", read, 2);
        }
        window.after_alu(LaneHazard, "DPP runs under a new EXEC", Registers::EXEC, 5);
    }
    if next.starts_with(&["v_permlane"]) {
        for read in vector_reads() {
            window.after_alu(LaneHazard, "a permutation reads a new VGPR", read, 2);
        }
        window.after_alu(LaneHazard, "a permutation runs under a new EXEC", Registers::EXEC, 4);
    }
    if next.starts_with(&["v_readlane", "v_writelane"]) {
        window.after_alu(LaneHazard, "a new SGPR chooses the lane", next.read(1), 4);
    }
    if next.starts_with(&["v_div_fmas"]) {
        window.after_alu(ForwardingHazard, "it reads a new VCC", Registers::VCC, 4);
    }
    window.require(ForwardingHazard, "it overwrites the data of a wide store", |first| {
        next.writes_to(wide_data(first)?).then_some(1 + u8::from(machine.cdna3))
    });
    if machine.cdna3 {
        forwarding(next, window);
    }
}

/// What CDNA 3 no longer forwards from one vector instruction to the next.
fn forwarding(next: &Effects, window: &mut Window) {
    // A carry-in is forwarded. AMD's own assembly in rocBLAS takes a selection's mask for one.
    let carries = next.starts_with(&["v_addc", "v_subb", "v_cndmask"]);
    for (index, &read) in next.reads.iter().enumerate() {
        if !(read.is_vector() || carries && index == 2) {
            window.after_alu(ForwardingHazard, "it reads an SGPR from the vector ALU", read, 2);
        }
        if !next.is_transcendental() {
            window.require(ForwardingHazard, "it reads a transcendental result", |first| {
                (first.is_transcendental() && first.writes_to(read)).then_some(1)
            });
        }
        window.require(ForwardingHazard, "it reads a result that is shifted into place", |first| {
            (first.shifts_result && first.result().overlaps(read)).then_some(1)
        });
    }
    if next.starts_with(&["v_readlane", "v_readfirstlane"]) {
        window.after_alu(LaneHazard, "it reads a lane of a new VGPR", next.read(0), 1);
    }
    if next.starts_with(&["v_readlane", "v_readfirstlane", "v_writelane"]) {
        window.after_alu(LaneHazard, "it picks a lane under a new EXEC", Registers::EXEC, 4);
    }
}
