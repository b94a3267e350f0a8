//! Barriers of the block.
//!
//! The hardware has one, for all waves. When the whole block takes part it serves for every barrier
//! number, since only one of those can be in use at a time.

use ptx_parser::isa::Mod;

use crate::emit::Site;
use crate::ir::{Memory, Scope, Val};

/// What a thread adds to the count of a `.red` barrier: `.and` counts those that say no.
pub(super) fn vote<'a>(op: Site<'a, '_>) -> Val<'a> {
    if op.has(Mod::And) { !op.int(3) } else { op.int(3) }
}

pub(super) fn give_reduction<'a>(op: Site<'a, '_>, count: Val<'a>) {
    let result = match op.choice(&[Mod::And, Mod::Or]) {
        Some(Mod::And) => count.eq(0),
        Some(_) => count.ne(0),
        None => count,
    };
    op.set(0, result);
}

pub(super) fn atomic<'a>(operation: &str, pointer: Val<'a>, operand: Val<'a>) {
    pointer.ir.instruction(
        &format!("atomicrmw {operation} $0, $1 {}", Scope::Block.with("monotonic")),
        &[pointer, operand],
    );
}

pub(super) fn peek<'a>(pointer: Val<'a>) -> Val<'a> {
    pointer.ir.instruction(
        &format!("load atomic i32, $0 {}, align 4", Scope::Block.with("monotonic")),
        &[pointer],
    )
}

pub(super) fn poke<'a>(pointer: Val<'a>, value: Val<'a>) {
    pointer.ir.instruction(
        &format!("store atomic $0, $1 {}, align 4", Scope::Block.with("monotonic")),
        &[value, pointer],
    );
}

pub fn whole_block(op: Site) {
    let ir = op.ir;
    if !op.has(Mod::Red) {
        return ir.block_barrier();
    }
    let total = op.emitter.shared.helper("barrier_count", 4, Memory::Lds);
    poke(total, ir.u32(0));
    ir.block_barrier();
    let own = ir.ballot(vote(op)).count_ones();
    ir.when(ir.is_first_active(), || atomic("add", total, own));
    ir.block_barrier();
    give_reduction(op, peek(total));
    ir.block_barrier();
}
