//! Rounding directions and subnormals.
//!
//! LLVM knows nothing of the wave's MODE register and would move arithmetic across a write to it.
//! So an operation that needs another mode is one block of assembly: switch, compute, switch back.

use ptx_parser::isa::Mod;
use ptx_parser::tree::Instruction;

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

/// MODE's low byte: the rounding of f32, that of f16 and f64, then the same for subnormals.
fn mode_byte(rounding: Rounding, flushes: bool) -> u32 {
    rounding as u32 * 5 + if flushes { 0xc0 } else { 0xf0 }
}

/// Two writes of MODE must be two cycles apart on gfx9.
fn write_mode(byte: u32) -> String {
    format!("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 8), {byte}\ns_nop 1")
}

pub fn set_subnormal_mode<'a>(ir: &'a Ir<'a>, flushes: bool) {
    ir.assembly(&write_mode(mode_byte(Rounding::Nearest, flushes)), "=s", ir.int(32), &[], true);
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
    let (ir, usual) = (op.ir, op.emitter.flushes);
    let changes_subnormals = flushes != usual;
    let (enter, leave) = if ir.target.generation() >= 10 && !changes_subnormals {
        (format!("s_round_mode {}", rounding as u32 * 5), "s_round_mode 0".to_owned())
    } else {
        (write_mode(mode_byte(rounding, flushes)), write_mode(mode_byte(Rounding::Nearest, usual)))
    };
    // LLVM cannot see into the block to guard it against gfx11's hazard on transcendental results.
    let wait = if ir.target.generation() == 11 { "s_waitcnt_depctr 0xfff\n" } else { "" };
    let operands: Vec<_> = (0..=arguments.len()).map(|at| format!("${at}")).collect();
    let text = format!("{wait}{enter}\n{mnemonic} {}\n{leave}", operands.join(", "));
    // LLVM's division keeps subnormals for a while, and this must not land in the middle of that.
    let is_pinned = usual && enter.starts_with("s_setreg");
    ir.assembly(
        &text,
        &format!("=v{}", ",v".repeat(arguments.len())),
        ir.float(result_bits),
        arguments,
        is_pinned,
    )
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
