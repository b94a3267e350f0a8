//! The wait states around CDNA's matrix and dot-product instructions.

use std::cell::Cell;

use super::effects::{Effects, Registers, Unit};
use super::wait_states::Window;
use crate::isa::matrix::parse_name;
use crate::isa::syntax::{Instruction, Machine};
use crate::rules::Rule::MatrixHazard;

/// The manuals' three kinds of MFMA. CDNA 2 runs f32 inputs as it does the narrow ones.
#[derive(Clone, Copy, PartialEq)]
enum Pipe {
    Narrow,
    Single,
    Double,
}

#[derive(Clone, Copy)]
pub struct Mfma {
    pipe: Pipe,
    /// Of four cycles each. For f64, the size of the result instead.
    passes: u8,
}

const ADDEND: usize = 2;

impl Mfma {
    pub fn parse(instruction: &Instruction) -> Option<Mfma> {
        let name = instruction.name.strip_prefix("v_mfma_")?;
        let (_, size, depth, [input, _]) = parse_name(name.trim_start_matches("scale_"))?;
        let cdna3 = instruction.machine.cdna3;
        let has_bytes =
            ["cbsz", "blgp"].iter().any(|format| instruction.number(format).unwrap_or(0) < 2);
        let (pipe, passes) = match input {
            "f64" => (Pipe::Double, size),
            "f32" if cdna3 => (Pipe::Single, size / 2),
            "f8f6f4" if has_bytes => (Pipe::Narrow, size / 2),
            _ if cdna3 && size > 4 && (depth >= 8 || input == "xf32") => (Pipe::Narrow, size / 4),
            _ => (Pipe::Narrow, size / 2),
        };
        Some(Mfma { pipe, passes: passes as u8 })
    }

    /// Until its result is in the registers, for the ALU and as a factor.
    fn latency(self, machine: Machine) -> u8 {
        match self.pipe {
            Pipe::Double if self.passes == 4 => 6,
            Pipe::Double => {
                if machine.cdna4 {
                    19
                } else {
                    11
                }
            }
            Pipe::Single => self.passes + 2,
            Pipe::Narrow => self.passes + 3 + u8::from(machine.cdna4 && self.passes > 2),
        }
    }

    /// Until `next` may add to its result: to exactly that, or to registers that overlap it.
    fn before_adding(self, machine: Machine, next: Mfma, exactly: bool) -> u8 {
        match (self.pipe, next.pipe) {
            (Pipe::Double, Pipe::Double) if exactly => {
                if self.passes == 4 && next.passes == 4 {
                    4
                } else {
                    0
                }
            }
            _ if exactly => {
                if machine.cdna3 && self.passes == 2 {
                    2
                } else {
                    0
                }
            }
            (Pipe::Double | Pipe::Single, Pipe::Narrow) => 0,
            (Pipe::Double, _) if self.passes == 4 => 4,
            (Pipe::Double, _) => {
                if machine.cdna4 {
                    17
                } else {
                    9
                }
            }
            (Pipe::Single, _) => self.passes,
            (Pipe::Narrow, Pipe::Narrow) => {
                self.passes + u8::from(machine.cdna3) + u8::from(machine.cdna4)
            }
            (Pipe::Narrow, _) => self.passes + 1 + u8::from(machine.cdna4 && self.passes > 2),
        }
    }
}

pub fn check(machine: Machine, next: &Effects, window: &mut Window) {
    match (next.unit, next.mfma) {
        (Unit::Scalar | Unit::ScalarMemory, _) => {}
        (_, Some(mfma)) => before_mfma(machine, next, mfma, window),
        (_, None) => before_other(machine, next, window),
    }
}

fn is_dot(effects: &Effects) -> bool {
    effects.starts_with(&["v_dot"])
}

fn writing(first: &Effects, registers: Registers) -> Option<Mfma> {
    first.mfma.filter(|_| first.writes_to(registers))
}

fn before_mfma(machine: Machine, next: &Effects, mfma: Mfma, window: &mut Window) {
    window.after_alu(MatrixHazard, "an MFMA runs under a new EXEC", Registers::EXEC, 4);
    for (index, &read) in next.reads.iter().enumerate() {
        window.require(MatrixHazard, "an MFMA reads a result of the vector ALU", |first| {
            let is_plain = first.unit == Unit::Vector && first.mfma.is_none() && !is_dot(first);
            (is_plain && first.writes_to(read)).then_some(2)
        });
        window.require(MatrixHazard, "an MFMA reads the result of another", |first| {
            let earlier = writing(first, read)?;
            Some(match index {
                ADDEND => earlier.before_adding(machine, mfma, first.result() == read),
                _ => earlier.latency(machine),
            })
        });
    }
}

fn before_other(machine: Machine, next: &Effects, window: &mut Window) {
    let is_memory = next.unit != Unit::Vector;
    for (index, &read) in next.reads.iter().enumerate() {
        window.require(MatrixHazard, "it reads a dot product", |first| {
            let accumulates = first.name == next.name && index == ADDEND;
            (is_dot(first) && first.writes_to(read)).then_some(if accumulates { 0 } else { 3 })
        });
        window.require(MatrixHazard, "it reads the result of an MFMA", |first| {
            Some(match writing(first, read)? {
                Mfma { pipe: Pipe::Double, passes: 4 } if is_memory => 9,
                Mfma { pipe: Pipe::Double, .. } if is_memory => 18,
                mfma => mfma.latency(machine),
            })
        });
    }
    if is_memory && !machine.cdna3 {
        // An erratum: with an f64 MFMA between, the hardware leaves out its own wait.
        let after_double = Cell::new(false);
        window.require(MatrixHazard, "it reads a new VGPR past an f64 MFMA", |first| {
            after_double
                .set(after_double.get() || first.mfma.is_some_and(|it| it.pipe == Pipe::Double));
            let feeds = next.reads.iter().any(|&read| read.is_vector() && first.writes_to(read));
            (after_double.get() && first.unit == Unit::Vector && feeds).then_some(2)
        });
    }
    for &written in &next.writes {
        window.require(MatrixHazard, "it overwrites a dot product", |first| {
            (is_dot(first) && first.writes_to(written)).then_some(if first.name == next.name {
                0
            } else {
                3
            })
        });
        window.require(MatrixHazard, "it overwrites the result of an MFMA", |first| {
            // CDNA 4's manual has 19 here after f64, as for reading. LLVM keeps CDNA 3's 11.
            let mfma = writing(first, written)?;
            let cdna4 = machine.cdna4 && mfma.pipe != Pipe::Double;
            Some(mfma.latency(Machine { cdna4, ..machine }))
        });
        window.require(MatrixHazard, "it overwrites what an MFMA is adding to", |first| {
            let mfma = first.mfma.filter(|mfma| mfma.pipe == Pipe::Narrow)?;
            first.read(ADDEND).overlaps(written).then_some(mfma.passes - 1)
        });
    }
    if next.starts_with(&["v_fma_f64", "v_fmac_f64"]) {
        window.require(MatrixHazard, "it shares its pipeline with an f64 MFMA", |first| {
            first.mfma.filter(|mfma| mfma.pipe == Pipe::Double).map(|_| 2)
        });
    }
}
