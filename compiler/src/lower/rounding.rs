//! Rounding directions and subnormals.
//!
//! LLVM knows nothing of the wave's MODE register and would move arithmetic across a write to it.
//! So an operation that needs another mode is one block of assembly: switch, compute, switch back.

use ptx_parser::isa::Mod;
use ptx_parser::tree::Instruction;
use quirks::Quirk;
use targets::Family;

use crate::emit::Site;
use crate::ir::{Ir, Val};

/// Numbered as in the MODE register.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Rounding {
    Nearest = 0,
    Up = 1,
    Down = 2,
    Zero = 3,
}

const SUBNORMAL: u32 = 0x090;

impl Rounding {
    pub fn of(instruction: &Instruction) -> Rounding {
        match instruction.choice(&[Mod::Rz, Mod::Rzi, Mod::Rm, Mod::Rmi, Mod::Rp, Mod::Rpi]) {
            Some(Mod::Rz | Mod::Rzi) => Rounding::Zero,
            Some(Mod::Rm | Mod::Rmi) => Rounding::Down,
            Some(_) => Rounding::Up,
            None => Rounding::Nearest,
        }
    }

    /// Whether an inexact result of this sign gets the larger magnitude. Not for `Nearest`.
    pub fn goes_outward<'a>(self, is_negative: Val<'a>) -> Val<'a> {
        match self {
            Rounding::Up => !is_negative,
            Rounding::Down => is_negative,
            _ => is_negative.like(0),
        }
    }

    /// Corrects a result that was rounded to nearest, given how its magnitude missed the exact one.
    pub fn correct<'a>(
        self,
        nearest: Val<'a>,
        is_too_large: Val<'a>,
        is_too_small: Val<'a>,
    ) -> Val<'a> {
        let (bits, outward) = (nearest.to_bits(), self.goes_outward(nearest.is_negative()));
        (bits + (is_too_small & outward).zext(bits.bits())
            - (is_too_large & !outward).zext(bits.bits()))
        .as_float()
    }
}

/// Sets the wave's modes, given which of the two differ from what they are.
fn switch(ir: &Ir, rounding: Rounding, flushes: bool, [rounds, subnormals]: [bool; 2]) -> String {
    // Each has two bits for f32, then two for f16 and f64.
    let (round_mode, denorm_mode) = (rounding as u32 * 5, if flushes { 0xc } else { 0xf });
    // On RDNA 1, `s_denorm_mode` must keep away from float atomics, which LLVM would not see to.
    if ir.target.generation() == 9 || ir.target.family == Family::Rdna1 {
        // Two writes of MODE must be two wait states apart.
        let byte = denorm_mode << 4 | round_mode;
        return format!("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 8), {byte}\ns_nop 1\n");
    }
    let writes = [(rounds, "round", round_mode), (subnormals, "denorm", denorm_mode)];
    let needed = writes.into_iter().filter(|(differs, ..)| *differs);
    needed.map(|(_, name, mode)| format!("s_{name}_mode {mode}\n")).collect()
}

/// Covers the hazards between whatever LLVM puts before a block and the block's own instructions.
/// The switches leave three wait states on each side of the operation, which is enough for the rest.
fn lead_in(ir: &Ir, after_matrix: bool) -> String {
    let wait_states = match ir.target.generation() {
        _ if !ir.backend.answers(Quirk::AssemblyHazard) => 0,
        // For the result of a transcendental instruction.
        11 => return "s_waitcnt_depctr 0xfff\n".into(),
        12 if ir.target.family == Family::Cdna5 => return "v_nop\n".into(),
        9 if after_matrix && ir.target.matrix_wait_states > 0 => ir.target.matrix_wait_states - 3,
        _ => 0,
    };
    (0..wait_states)
        .step_by(8)
        .map(|done| format!("s_nop {}\n", (wait_states - done).min(8) - 1))
        .collect()
}

pub fn set_subnormal_mode<'a>(ir: &'a Ir<'a>, flushes: bool) {
    let text = lead_in(ir, false) + &switch(ir, Rounding::Nearest, flushes, [false, true]);
    ir.assembly(&text, "=s", ir.int(32), &[], true);
}

/// The text of a block in which `body` runs in the given mode.
fn in_block(op: Site, body: &str, rounding: Rounding, flushes: bool) -> String {
    let (ir, usual) = (op.ir, op.emitter.flushes);
    let differs = [rounding != Rounding::Nearest, flushes != usual];
    lead_in(ir, op.emitter.shared.has_products)
        + &switch(ir, rounding, flushes, differs)
        + body
        + &switch(ir, Rounding::Nearest, usual, differs)
}

/// One vector instruction, `mnemonic result, arguments...`, in the given mode.
pub fn in_mode<'a>(
    op: Site<'a, '_>,
    mnemonic: &str,
    result_bits: u32,
    arguments: &[Val<'a>],
    rounding: Rounding,
    flushes: bool,
) -> Val<'a> {
    let operands: Vec<_> = (0..=arguments.len()).map(|at| format!("${at}")).collect();
    let text = in_block(op, &format!("{mnemonic} {}\n", operands.join(", ")), rounding, flushes);
    let constraints = format!("=v{}", ",v".repeat(arguments.len()));
    op.ir.assembly(&text, &constraints, op.ir.float(result_bits), arguments, false)
}

/// `a / b` to the nearest. In a wave that flushes, the refinement of an f32 quotient needs subnormals.
/// LLVM would switch them on itself, and could then schedule one of our blocks into the gap.
pub fn nearest_quotient<'a>(op: Site<'a, '_>, a: Val<'a>, b: Val<'a>) -> Val<'a> {
    const REFINE: &str = "\
        v_fma_f32 $0, -$3, $5, 1.0\n\
        v_fma_f32 $1, $0, $5, $5\n\
        v_mul_f32 $2, $4, $1\n\
        v_fma_f32 $0, -$3, $2, $4\n\
        v_fma_f32 $2, $0, $1, $2\n\
        v_fma_f32 $0, -$3, $2, $4\n";
    if !op.emitter.flushes || a.bits() != 32 {
        return a / b;
    }
    let (ir, single) = (op.ir, a.ty());
    let scale = |of_numerator| {
        let pair = ir.context.struct_type(&[single, ir.int(1)], false);
        ir.call("llvm.amdgcn.div.scale.f32", Some(pair.into()), &[a, b, ir.bool(of_numerator)])
    };
    let (numerator, denominator) = (scale(true), scale(false).member(0));
    let refined = ir.assembly(
        &in_block(op, REFINE, Rounding::Nearest, false),
        "=&v,=&v,=&v,v,v,v",
        ir.context.struct_type(&[single; 3], false).into(),
        &[denominator, numerator.member(0), denominator.intrinsic("amdgcn.rcp", &[])],
        false,
    );
    let [remainder, reciprocal, quotient] = [0, 1, 2].map(|at| refined.member(at));
    let unscaled =
        remainder.intrinsic("amdgcn.div.fmas", &[reciprocal, quotient, numerator.member(1)]);
    unscaled.intrinsic("amdgcn.div.fixup", &[b, a])
}

/// `value` with subnormals turned into zeros of the same sign.
pub fn flushed<'a>(op: Site<'a, '_>, value: Val<'a>) -> Val<'a> {
    if op.emitter.flushes && value.element_bits() == 32 {
        return value.intrinsic("canonicalize", &[]);
    }
    value.unless(value.is_in_class(SUBNORMAL), value.like(0.0).copysign(value))
}

/// `value`, flushed if the instruction has `.ftz`.
pub fn as_asked<'a>(op: Site<'a, '_>, value: Val<'a>) -> Val<'a> {
    if op.has(Mod::Ftz) { flushed(op, value) } else { value }
}

/// An f64 as an f32.
pub fn narrow_double<'a>(
    op: Site<'a, '_>,
    value: Val<'a>,
    rounding: Rounding,
    flushes: bool,
) -> Val<'a> {
    if rounding == Rounding::Nearest && flushes == op.emitter.flushes {
        let nearest = value.resize_float(32);
        return if flushes { flushed(op, nearest) } else { nearest };
    }
    in_mode(op, "v_cvt_f32_f64", 32, &[value], rounding, flushes)
}

/// Of a result rounded down and rounded up, the one whose last bit is set. Rounding that again, to
/// a format at least two bits shorter, is the same as rounding the exact result once.
pub fn to_odd<'a>(compute: impl Fn(Rounding) -> Val<'a>) -> Val<'a> {
    let down = compute(Rounding::Down);
    down.to_bits().zext(1).select(down, compute(Rounding::Up))
}
