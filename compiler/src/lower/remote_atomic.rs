//! Integer atomics that may be on memory at the far end of PCIe.
//!
//! That link carries only addition, exchange and compare-and-swap, and the others are lost without a
//! sign. Under the runtime a table says which pages are remote, and a wave that touches none takes the
//! single instruction. Without the runtime nothing is known, so the operation is a loop.

use ptx_parser::supplied::{PAGE_BITS, PAGE_TABLE_ENTRIES, REMOTE_PAGES};
use quirks::Quirk;

use super::atomic::{ordering, scope, with_fences};
use crate::Linkage;
use crate::emit::Site;
use crate::ir::{Memory, Scope, Val};

/// What the operation that LLVM calls `name` leaves in memory, if PCIe does not carry it.
fn result<'a>(name: &str, old: Val<'a>, operand: Val<'a>) -> Val<'a> {
    match name {
        "and" => old & operand,
        "or" => old | operand,
        "xor" => old ^ operand,
        "min" | "umin" => old.min(operand, name == "min"),
        "max" | "umax" => old.max(operand, name == "max"),
        "uinc_wrap" => (old + 1).unless(old.uge(operand), 0),
        _ => (old - 1).unless(old.eq(0) | operand.ult(old), operand),
    }
}

/// Whether any lane's `pointer` may be remote. Pages can become so while a kernel runs.
fn may_be_remote<'a>(op: Site<'a, '_>, pointer: Val<'a>) -> Val<'a> {
    let (ir, table) = (op.ir, op.emitter.shared.patched_address(REMOTE_PAGES, Memory::Global));
    let page = (pointer.as_int() >> PAGE_BITS).zext(32) & (PAGE_TABLE_ENTRIES - 1);
    let load = format!("load atomic i8, $0 {}, align 1", Scope::Device.with("monotonic"));
    ir.wave_ballot(ir.instruction(&load, &[table.offset(page.zext(64))]).ne(0)).ne(0)
}

/// LLVM's `atomicrmw` of this `name`. Gives the old value.
pub fn read_modify_write<'a>(
    op: Site<'a, '_>,
    name: &str,
    pointer: Val<'a>,
    operand: Val<'a>,
) -> Val<'a> {
    let (ir, ordered) = (op.ir, scope(op).with(ordering(op)));
    let single = || {
        // Without this promise LLVM 22 makes a loop of it.
        let text = format!("atomicrmw {name} $0, $1 {ordered}, !amdgpu.no.remote.memory !{{}}");
        ir.instruction(&text, &[pointer, operand])
    };
    let is_cached = ir.target.has_remote_atomics && scope(op) != Scope::System;
    if pointer.points_to(Memory::Lds) || is_cached || matches!(name, "add" | "xchg") {
        return single();
    }
    let looped = || {
        let update = |old| result(name, old, operand);
        with_fences(op, || ir.update_atomically(pointer, operand.bits(), scope(op), update))
    };
    match op.emitter.shared.linkage {
        _ if !ir.backend.answers(Quirk::RemoteAtomic) => single(),
        Linkage::SelfContained => looped(),
        Linkage::Patched => ir.choose(may_be_remote(op, pointer), looped, single),
    }
}
