//! `cp.async`. AMD GPUs have no such copy, so it is a load and a store, put off until the next
//! instruction that could notice. Neighbouring copies then have their loads in flight together.

use ptx_parser::Space;
use ptx_parser::tree::Problem;

use crate::emit::Site;
use crate::ir::Val;

/// A copy that has been asked for and not yet done.
pub struct PendingCopy<'a> {
    to: Val<'a>,
    from: Val<'a>,
    bytes: u32,
    /// How many of the bytes come from the source. The rest are zeros, and must not be read.
    wanted: Val<'a>,
}

pub fn start(op: Site) -> Result<(), Problem> {
    let Some(bytes @ (4 | 8 | 16)) = op.int(2).known().map(|bytes| bytes as u32) else {
        return Err(Problem::invalid(op.span, "`cp.async` copies 4, 8 or 16 bytes"));
    };
    let wanted = match op.optional(3) {
        Some(ignores) if ignores.bits() == 1 => ignores.select(op.ir.u32(0), bytes),
        given => given.unwrap_or(op.ir.u32(bytes)),
    };
    let from = op.emitter.pointer(&op.operands[1].value, Some(Space::Global));
    op.emitter.copies.borrow_mut().push(PendingCopy { to: op.pointer(0), from, bytes, wanted });
    Ok(())
}

pub fn finish_copies(copies: &[PendingCopy]) {
    for group in copies
        .chunks(8)
        .flat_map(|batch| batch.chunk_by(|a, b| (a.bytes, a.wanted.raw) == (b.bytes, b.wanted.raw)))
    {
        let PendingCopy { bytes, wanted, .. } = group[0];
        let (ir, ty) = (wanted.ir, wanted.ir.vector(wanted.ty(), bytes as usize / 4));
        let whole = || {
            let data: Vec<_> = group.iter().map(|copy| copy.from.load(ty, bytes)).collect();
            group.iter().zip(data).for_each(|(copy, data)| copy.to.store(data, bytes));
            wanted
        };
        let partial = || {
            group.iter().for_each(|copy| copy.to.store(ir.zero(ty), bytes));
            // Usually all is copied or nothing, and LLVM then finds that this never runs.
            ir.when(wanted.ne(0) & wanted.ult(bytes), || {
                ir.repeat([wanted], |[left]| {
                    group.iter().for_each(|copy| {
                        copy.to
                            .offset(left - 1)
                            .store(copy.from.offset(left - 1).load(ir.int(8), 1), 1)
                    });
                    ([left - 1], left.ugt(1))
                });
            });
            wanted
        };
        ir.choose(wanted.uge(bytes), whole, partial);
    }
}
