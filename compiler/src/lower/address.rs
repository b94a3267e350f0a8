//! Generic addresses: `cvta` and `isspacep`.

use ptx_parser::Space;
use ptx_parser::isa::Mod;
use ptx_parser::tree::GlobalId;

use crate::emit::Site;
use crate::ir::{Memory, Val};

/// Global, constant and parameter addresses are generic ones already.
pub fn convert_address<'a>(op: Site<'a, '_>) -> Val<'a> {
    let memory = op.emitter.provenance.window(&op);
    match memory.pointer_bits() {
        64 => op.int(1),
        _ if op.has(Mod::To) => op.int(1).zext(32).zext(64),
        _ => op
            .emitter
            .value_as_pointer(&op.operands[1].value, memory)
            .in_memory(Memory::Flat)
            .as_int(),
    }
}

pub fn is_in_space<'a>(op: Site<'a, '_>) -> Val<'a> {
    let (ir, address, shared) = (op.ir, op.int(1), op.emitter.shared);
    let in_window = |name| ir.call(name, ir.int(1), &[address.as_pointer(Memory::Flat)]);
    let within = |start: Val<'a>, bytes: u64| (address - start.as_int()).ult(bytes);
    let constants = shared
        .kernel
        .variables
        .iter()
        .zip(0..)
        .filter(|(it, _)| it.space == Space::Const && !it.is_extern);
    let is_constant = || {
        constants.clone().fold(ir.bool(false), |any, (it, id)| {
            any | within(shared.variable(GlobalId(id)), it.size)
        })
    };
    match op.space() {
        Some(Space::Shared) => in_window("llvm.amdgcn.is.shared"),
        Some(Space::Local) => in_window("llvm.amdgcn.is.private"),
        Some(Space::Const) => is_constant(),
        // The hidden arguments start at the next multiple of 8 after the kernel's own.
        Some(Space::Param) => {
            let entry = &shared.kernel.entry;
            let bytes = entry.variables[..entry.parameters.len()]
                .iter()
                .fold(0u64, |end, it| end.next_multiple_of(it.align) + it.size);
            within(
                ir.launch_block("implicitarg").offset(-(bytes.next_multiple_of(8) as i64)),
                bytes,
            )
        }
        _ => {
            !(in_window("llvm.amdgcn.is.shared")
                | in_window("llvm.amdgcn.is.private")
                | is_constant())
        }
    }
}
