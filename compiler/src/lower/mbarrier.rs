//! `mbarrier` objects. Their layout is opaque, so this one is ours.
//!
//! Bits 0 to 19 hold the pending count, 20 to 39 the expected count, 40 to 62 the signed count of
//! transactions, and bit 63 the parity of the phase. libcu++ reads that parity too.

use ptx_parser::Space;
use ptx_parser::isa::{Mod, Opcode};

use crate::emit::Site;
use crate::ir::{Scope, Val};

const COUNT: u64 = (1 << 20) - 1;
const EXPECTED: u32 = 20;
const TRANSACTIONS: u32 = 40;
const PHASE: u64 = 1 << 63;

fn object<'a>(op: Site<'a, '_>, at: usize) -> Val<'a> {
    op.emitter.pointer(&op.operands[at].value, Some(Space::Shared))
}

/// Counts arrivals and transactions, completes the phase if that ends it, and gives the old state.
fn advance<'a>(
    op: Site<'a, '_>,
    at: usize,
    arrivals: Val<'a>,
    dropped: Val<'a>,
    transactions: Val<'a>,
) -> Val<'a> {
    if !op.has(Mod::Relaxed) {
        op.ir.fence(Scope::Block, "release");
    }
    op.ir.update_atomically(object(op, at), 64, Scope::Block, |old| {
        let counts = (old + (transactions.sext(64) << TRANSACTIONS)
            - (dropped.zext(64) << EXPECTED)
            - arrivals.zext(64))
            & !PHASE;
        let is_complete = (counts & !(COUNT << EXPECTED)).eq(0);
        is_complete.select(counts | counts >> EXPECTED | !old & PHASE, counts | old & PHASE)
    })
}

pub fn initialise(op: Site) {
    let count = op.int(1).zext(64) & COUNT;
    object(op, 0).store(count << EXPECTED | count, 8);
}

pub fn arrive<'a>(op: Site<'a, '_>) -> Val<'a> {
    let (zero, one) = (op.ir.u32(0), op.ir.u32(1));
    let (arrivals, transactions) = if op.has(Mod::ExpectTx) {
        (one, op.int(2))
    } else {
        (op.optional(2).unwrap_or(one), zero)
    };
    advance(
        op,
        1,
        arrivals,
        if op.opcode == Opcode::MbarrierArriveDrop { arrivals } else { zero },
        transactions,
    )
}

pub fn count_transactions(op: Site) {
    let zero = op.ir.u32(0);
    advance(
        op,
        0,
        zero,
        zero,
        if op.opcode == Opcode::MbarrierExpectTx { op.int(1) } else { -op.int(1) },
    );
}

/// The copies are done already. Without `.noinc`, the arrival only undoes its own increment.
pub fn arrive_after_copies(op: Site) {
    if op.has(Mod::Noinc) {
        advance(op, 0, op.ir.u32(1), op.ir.u32(0), op.ir.u32(0));
    }
}

pub fn test<'a>(op: Site<'a, '_>) -> Val<'a> {
    let ordered = Scope::Block.with(if op.has(Mod::Relaxed) { "monotonic" } else { "acquire" });
    let state =
        op.ir.instruction(&format!("load atomic i64, $0 {ordered}, align 8"), &[object(op, 1)]);
    state.slt(0).ne(if op.has(Mod::Parity) { op.int(2).zext(1) } else { op.int(2).slt(0) })
}

pub fn pending_count<'a>(op: Site<'a, '_>) -> Val<'a> {
    (op.int(1) & COUNT).zext(32)
}
