//! Atomic operations and fences.

use ptx_parser::Type;
use ptx_parser::isa::{Mod, Opcode};
use ptx_parser::tree::Problem;

use super::remote_atomic::read_modify_write;
use super::rounding::Rounding;
use super::{float, narrow};
use crate::emit::Site;
use crate::ir::{Memory, Scope, Val};

/// A launch without clusters has one block in each, but the wider scope is right for both.
pub fn scope(op: Site) -> Scope {
    match op.choice(&[Mod::Cta, Mod::Sys]) {
        Some(Mod::Cta) => Scope::Block,
        Some(_) => Scope::System,
        None => Scope::Device,
    }
}

pub fn ordering(op: Site) -> &'static str {
    match op.choice(&[Mod::Acquire, Mod::Release, Mod::AcqRel, Mod::Sc]) {
        Some(Mod::Acquire) => "acquire",
        Some(Mod::Release) => "release",
        Some(Mod::AcqRel) => "acq_rel",
        Some(_) => "seq_cst",
        None => "monotonic",
    }
}

pub fn fence(op: Site) {
    let ordering = match ordering(op) {
        _ if op.opcode == Opcode::Membar => "seq_cst",
        "monotonic" => "acq_rel",
        named => named,
    };
    op.ir.fence(scope(op), ordering);
}

/// Runs `relaxed` between the fences that the instruction's ordering asks for.
pub fn with_fences<T>(op: Site, relaxed: impl FnOnce() -> T) -> T {
    let fence = |modifier, ordering| {
        (op.has(modifier) || op.has(Mod::AcqRel)).then(|| op.ir.fence(scope(op), ordering))
    };
    fence(Mod::Release, "release");
    let outcome = relaxed();
    fence(Mod::Acquire, "acquire");
    outcome
}

/// What a floating-point atomic makes of one element of memory. Both are given as bits.
fn combine<'a>(op: Site<'a, '_>, old: Val<'a>, operand: Val<'a>, flushes: bool) -> Val<'a> {
    let is_brain = op.ty().element() == Type::Bf16;
    let values = [old, operand]
        .map(|bits| if is_brain { narrow::from_brain(bits) } else { bits.as_float() });
    if op.has(Mod::Add) {
        let sum = float::rounded(op, Opcode::Add, &values, Rounding::Nearest, flushes);
        return if is_brain { narrow::to_brain(sum, Rounding::Nearest) } else { sum.to_bits() };
    }
    // As integers, so that the wave's subnormal mode does not matter.
    let [old_key, new_key] = [old, operand].map(|bits| bits ^ bits.sar(15) >> 1);
    let is_better = if op.has(Mod::Min) { new_key.slt(old_key) } else { old_key.slt(new_key) };
    (values[0].is_nan() | is_better & !values[1].is_nan()).select(operand, old)
}

/// Runs `update` on the value at `pointer` through a compare-and-swap of the word that holds it.
fn update_word<'a>(
    op: Site<'a, '_>,
    pointer: Val<'a>,
    bits: u32,
    update: impl FnOnce(Val<'a>) -> Val<'a>,
) -> Val<'a> {
    if bits >= 32 {
        return op.ir.update_atomically(pointer, bits, scope(op), update);
    }
    let byte = pointer.as_int().zext(32) & 2;
    let shift = byte << 3;
    let part = |word: Val<'a>| (word >> shift).zext(16);
    let merge =
        |word: Val<'a>| word & !(word.like(0xffff) << shift) | update(part(word)).zext(32) << shift;
    part(op.ir.update_atomically(pointer.offset(-byte), 32, scope(op), merge))
}

/// The hardware's own float atomics do nothing on host memory, and vary in how they treat
/// subnormals. So outside LDS they are loops, as they are by default in HIP.
fn float_atomic<'a>(op: Site<'a, '_>, pointer: Val<'a>, operand: Val<'a>) -> Val<'a> {
    let (ir, ty, in_lds) = (op.ir, op.ty(), pointer.points_to(Memory::Lds));
    if in_lds && (ty == Type::F64 || ty == Type::F32 && !op.emitter.flushes) {
        return ir
            .instruction(
                &format!("atomicrmw fadd $0, $1 {}", scope(op).with("monotonic")),
                &[pointer, operand.as_float()],
            )
            .to_bits();
    }
    let count = (ty.bits() / ty.element().bits()) as usize;
    update_word(op, pointer, ty.bits(), |old| {
        let updated = |flushes| {
            let pairs = old.split(count).into_iter().zip(operand.split(count));
            ir.pack(
                &pairs.map(|(old, operand)| combine(op, old, operand, flushes)).collect::<Vec<_>>(),
            )
            .as_int()
        };
        // NVIDIA's hardware flushes f32 subnormals in global memory, and not in shared memory.
        match ty {
            Type::F32 if pointer.points_to(Memory::Flat) => ir
                .call("llvm.amdgcn.is.shared", ir.int(1), &[pointer])
                .select(updated(false), updated(true)),
            _ => updated(ty == Type::F32 && !in_lds),
        }
    })
}

pub fn atomic(op: Site) -> Result<(), Problem> {
    if op.ty() == Type::B128 {
        return op.refuse("on 128 bits: AMD GPUs have no such atomic");
    }
    let (ir, first) = (op.ir, usize::from(op.opcode == Opcode::Atom));
    let (pointer, operands) = (op.destination(first)?, op.vector(first + 1));
    let ordered = scope(op).with(ordering(op));
    let old = if op.ty().is_float() {
        let each = operands.iter().zip(0u32..);
        with_fences(op, || {
            each.map(|(operand, at)| {
                float_atomic(op, pointer.offset(at * op.ty().bytes()), *operand)
            })
            .collect()
        })
    } else if op.has(Mod::Cas) {
        let on_failure =
            if op.has(Mod::Acquire) || op.has(Mod::AcqRel) { "acquire" } else { "monotonic" };
        vec![
            ir.instruction(
                &format!("cmpxchg $0, $1, $2 {ordered} {on_failure}"),
                &[pointer, operands[0], op.int(3)],
            )
            .member(0),
        ]
    } else {
        let operations =
            [Mod::Add, Mod::And, Mod::Or, Mod::Xor, Mod::Inc, Mod::Dec, Mod::Min, Mod::Max];
        let name = match op.choice(&operations) {
            Some(Mod::Inc) => "uinc_wrap",
            Some(Mod::Dec) => "udec_wrap",
            Some(Mod::Min) if !op.is_signed() => "umin",
            Some(Mod::Max) if !op.is_signed() => "umax",
            Some(same) => same.name(),
            None => "xchg",
        };
        vec![read_modify_write(op, name, pointer, operands[0])]
    };
    if op.opcode == Opcode::Atom {
        op.set_vector(0, old);
    }
    Ok(())
}
