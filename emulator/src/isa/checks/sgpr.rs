//! RDNA 4's rule for scalar registers: once the vector ALU has read one of a pair, a new value in
//! the pair may be read only after `s_wait_alu`. The manual gives the rule, and LLVM the
//! instructions that also do such a wait.

use super::Findings;
use super::effects::{Effects, Registers, Unit};
use crate::isa::wave::M0;
use crate::rules::Rule;

// Fields of `s_wait_alu`.
const SCALAR_WRITES: u16 = 0x1;
const VECTOR_WRITES_OF_VCC: u16 = 0x2;
const VECTOR_WRITES: u16 = 0xe00;

const EVEN: u128 = u128::MAX / 3;
const VCC: u128 = 3 << Registers::VCC.first;

/// Sets of scalar registers.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Scalars {
    read_by_vector: u128,
    written_by_scalar: u128,
    written_by_vector: u128,
}

/// M0 and EXEC are not subject to the rule.
fn set(operands: &[Registers]) -> u128 {
    let numbered = operands.iter().filter(|operand| operand.first < M0.into());
    numbered.fold(0, |all, it| all | ((1 << it.count.min(32)) - 1) << it.first)
}

impl Scalars {
    pub fn issue(&mut self, next: &Effects, findings: &mut Findings) {
        let drains = next.unit == Unit::ScalarMemory || next.starts_with(&["buffer_"]);
        if drains || next.waits_for_alu(SCALAR_WRITES) {
            self.written_by_scalar = 0;
        }
        if drains || next.waits_for_alu(VECTOR_WRITES_OF_VCC) {
            self.written_by_vector &= !VCC;
        }
        if drains || next.waits_for_alu(VECTOR_WRITES) {
            self.written_by_vector &= VCC;
        }
        let (reads, writes) = (set(&next.reads), set(&next.writes));
        match next.unit {
            Unit::Scalar => {
                // The scalar ALU waits by itself for the vector ALU's writes.
                for group in [VCC, !VCC].into_iter().filter(|group| reads & group != 0) {
                    self.written_by_vector &= !group;
                }
            }
            Unit::Vector => self.read_by_vector |= reads | (reads & EVEN) << 1 | reads >> 1 & EVEN,
            _ => return,
        }
        for (unsettled, writer, field) in [
            (self.written_by_scalar, "scalar", "sa_sdst"),
            (self.written_by_vector & VCC, "vector", "va_vcc"),
            (self.written_by_vector & !VCC, "vector", "va_sdst"),
        ] {
            if unsettled & reads != 0 {
                let register =
                    Registers { first: (unsettled & reads).trailing_zeros() as u16, count: 1 };
                findings.report(Rule::SgprHazard, || {
                    format!(
                        "{register} is read after the {writer} ALU wrote it, and the vector ALU has \
                         read its pair before; wait until {field} is 0"
                    )
                });
            }
        }
        if writes & VCC != 0 {
            self.written_by_scalar &= !VCC;
            self.written_by_vector &= !VCC;
        }
        match next.unit {
            Unit::Scalar => self.written_by_scalar |= writes & self.read_by_vector,
            _ => self.written_by_vector |= writes & self.read_by_vector,
        }
    }
}
