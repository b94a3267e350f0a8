//! Ending a launch as CUDA does. A hardware trap would make HIP abort the process, so under the
//! runtime a wave that traps sets the context's stop word and ends. The others look at that word
//! wherever they may be waiting for it: in spin loops, and after barriers. Later kernels look at
//! it in their guard, which costs nothing until the runtime makes it their entry point.

use inkwell::module::Linkage as LlvmLinkage;
use ptx_parser::FAULT_VARIABLE;
use ptx_parser::supplied::{GUARD, GUARD_DISTANCE, GUARD_REGISTERS, GUARD_STOP, STOP};

use super::Shared;
use crate::Linkage;
use crate::ir::{Ir, Memory, Scope, Val};

fn store<'a>(value: Val<'a>, place: Val<'a>, scope: Scope) {
    let text = format!("store atomic $0, $1 {}, align 4", scope.with("monotonic"));
    place.ir.instruction(&text, &[value, place]);
}

/// LLVM would move its own `endpgm` to where the wave's other lanes have finished, and those may be
/// waiting. Assembly stays in place.
fn end_wave<'a>(ir: &'a Ir<'a>) {
    ir.fence(Scope::Block, "release");
    ir.assembly("s_endpgm", "=s", ir.int(32), &[], true);
}

impl<'a> Shared<'a, '_> {
    /// Ends the launch with a CUDA error code.
    pub fn raise(&self, code: Val<'a>) {
        let ir = self.ir;
        if self.linkage == Linkage::SelfContained {
            ir.call("llvm.trap", None, &[]);
            return;
        }
        ir.fence(Scope::System, "release");
        store(code, self.patched_address(FAULT_VARIABLE, Memory::Global), Scope::System);
        store(code, self.patched_address(STOP, Memory::Global), Scope::Device);
        end_wave(ir);
    }

    /// Ends the wave if one within `scope` has ended early.
    pub fn end_if_stopped(&self, scope: Scope) {
        if !self.may_end_early {
            return;
        }
        let (ir, word) = (self.ir, self.patched_address(STOP, Memory::Global));
        let load = format!("load atomic i32, $0 {}, align 4", scope.with("monotonic"));
        let code = ir.instruction(&load, &[word]);
        ir.when(ir.wave_ballot(code.ne(0)).ne(0), || {
            // The block's other waves look no further than their own cache.
            store(ir.u32(1), word, Scope::Device);
            end_wave(ir);
        });
    }
}

/// Defines the guard, unless the module has it. Nothing calls the function that holds it.
pub fn define_guard<'a>(ir: &'a Ir<'a>) {
    let holder = format!("{GUARD}.holder");
    if ir.has_function(&holder) {
        return;
    }
    let [low, high, word] = [3, 2, 1].map(|back| GUARD_REGISTERS - back);
    let (load, wait) = match ir.target.generation() {
        ..=10 => ("s_load_dword", "s_waitcnt lgkmcnt(0)"),
        11 => ("s_load_b32", "s_waitcnt lgkmcnt(0)"),
        _ => ("s_load_b32", "s_wait_kmcnt 0"),
    };
    let ([stop_low, stop_high], [near, far]) = (GUARD_STOP, GUARD_DISTANCE);
    let text = format!(
        ".p2align 8
        {GUARD}:
        s_mov_b32 s{low}, {stop_low}
        s_mov_b32 s{high}, {stop_high}
        {load} s{word}, s[{low}:{high}], 0
        {wait}
        s_cmp_eq_u32 s{word}, 0
        s_cbranch_scc1 .Lgo_on
        s_endpgm
        .Lgo_on:
        s_getpc_b64 s[{low}:{high}]
        s_add_u32 s{low}, s{low}, {near}
        s_addc_u32 s{high}, s{high}, {far}
        s_setpc_b64 s[{low}:{high}]"
    );
    ir.begin(ir.add_function(&holder, ir.function_type(None, []), LlvmLinkage::External));
    ir.assembly(&text, "=s", ir.int(32), &[], true);
    ir.ret(None);
}
