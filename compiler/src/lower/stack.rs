//! `alloca`, `stacksave` and `stackrestore`.

use super::LAUNCH_FAILED;
use crate::emit::Site;
use crate::ir::Val;

/// What `alloca` can hand out in one function of one thread.
const STACK_BYTES: u32 = 4096;

/// LLVM 19 has no dynamic stack for AMD GPUs, so a function that needs one carries it in its frame.
fn stack<'a>(op: Site<'a, '_>) -> (Val<'a>, Val<'a>) {
    *op.emitter.stack.get_or_init(|| {
        let (memory, top) =
            (op.ir.slot(op.ir.bytes(STACK_BYTES.into()), 16), op.ir.slot(op.ir.int(32), 4));
        op.ir.at_entry(|| top.store(memory.as_int() + STACK_BYTES, 4));
        (memory, top)
    })
}

pub fn stack_pointer<'a>(op: Site<'a, '_>) -> Val<'a> {
    stack(op).1.load(op.ir.int(32), 4)
}

pub fn restore_stack(op: Site) {
    stack(op).1.store(op.int(0).zext(32), 4);
}

pub fn allocate<'a>(op: Site<'a, '_>) -> Val<'a> {
    let ((memory, slot), top, bytes) = (stack(op), stack_pointer(op), op.int(1));
    let start =
        (top - bytes.zext(32)) & -op.optional(2).map_or(op.ir.u32(8), |align| align.umax(8));
    let overflows = bytes.ugt(STACK_BYTES) | (start - memory.as_int()).ugt(STACK_BYTES);
    op.ir.when(overflows, || op.emitter.shared.raise(op.ir.u32(LAUNCH_FAILED)));
    slot.store(start, 4);
    start
}
