//! The hazards of RDNA 2 to 4 in wave32, but for RDNA 4's on scalar registers. The manuals give
//! the one for WMMA. The others are those that LLVM works around.

use super::Findings;
use super::effects::{Effects, Registers, Unit};
use crate::isa::syntax::Machine;
use crate::rules::Rule;

/// The field of `s_waitcnt_depctr` that counts the vector ALU's results.
const VECTOR_RESULTS: u16 = 0xf000;

/// A transcendental's result is safe to read after this many vector instructions, or after this
/// many transcendental ones.
const SAFE_AFTER: (u8, u8) = (6, 2);

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Pipeline {
    /// Wait states that must still pass after a float atomic.
    float_atomic: u8,
    /// Whether the last vector instruction, `v_nop` aside, was a `v_cmpx`.
    after_cmpx: bool,
    /// The result of the last vector instruction, if that was a WMMA.
    wmma: Option<Registers>,
    /// Results of transcendentals, with the counts of [`SAFE_AFTER`] since each.
    transcendental: Vec<(Registers, u8, u8)>,
}

impl Pipeline {
    pub fn issue(&mut self, machine: Machine, next: &Effects, findings: &mut Findings) {
        if machine.generation == 10 {
            return self.mode_after_atomic(next, findings);
        }
        if machine.rdna3_0 {
            self.transcendental_use(next, findings);
            // LLVM lets the addend overlap where a half of it does not matter.
            if next.starts_with(&["v_mad_u64_u32", "v_mad_i64_i32"])
                && [0, 1].iter().any(|&factor| next.read(factor).overlaps(next.result()))
            {
                findings.report(Rule::ForwardingHazard, || {
                    "the result of a 64-bit multiply-add overlaps a factor".into()
                });
            }
        }
        if next.unit != Unit::Vector {
            return;
        }
        if self.after_cmpx && next.starts_with(&["v_permlane"]) {
            findings.report(Rule::LaneHazard, || {
                "a permutation needs another vector instruction, and no `v_nop`, after `v_cmpx`"
                    .into()
            });
        }
        if &*next.name != "v_nop" {
            self.after_cmpx = next.starts_with(&["v_cmpx"]);
        }
        let is_wmma = next.starts_with(&["v_wmma"]);
        if let Some(result) = self.wmma.filter(|_| is_wmma)
            && (result.overlaps(next.read(0)) || result.overlaps(next.read(1)))
        {
            findings.report(Rule::MatrixHazard, || {
                format!("a factor is in {result}, the last WMMA's result, with no vector instruction between")
            });
        }
        self.wmma = is_wmma.then(|| next.result());
    }

    fn mode_after_atomic(&mut self, next: &Effects, findings: &mut Findings) {
        if self.float_atomic > 0 && &*next.name == "s_denorm_mode" {
            findings.report(Rule::ModeHazard, || {
                "`s_denorm_mode` needs 3 wait states after a float atomic".into()
            });
        }
        self.float_atomic = match () {
            () if next.name.contains("_atomic_f") => 3,
            () if next.unit == Unit::Vector || next.starts_with(&["s_waitcnt"]) => 0,
            () if &*next.name == "s_nop" => {
                self.float_atomic.saturating_sub((next.immediate & 15) as u8 + 1)
            }
            () => self.float_atomic.saturating_sub(1),
        };
    }

    fn transcendental_use(&mut self, next: &Effects, findings: &mut Findings) {
        if next.is_vector_memory() || next.unit == Unit::Lds || next.waits_for_alu(VECTOR_RESULTS) {
            self.transcendental.clear();
        }
        if next.unit != Unit::Vector {
            return;
        }
        self.transcendental.retain_mut(|(result, vector, transcendental)| {
            if next.reads.iter().any(|read| read.overlaps(*result)) {
                findings.report(Rule::ForwardingHazard, || {
                    format!("{result} is read right after a transcendental wrote it; wait until va_vdst is 0")
                });
            }
            *vector += 1;
            *transcendental += u8::from(next.is_transcendental());
            *vector < SAFE_AFTER.0 && *transcendental < SAFE_AFTER.1
        });
        if next.is_transcendental() {
            self.transcendental.push((next.result(), 0, 0));
        }
    }
}
