//! Special registers, and sleeping.

use ptx_parser::isa::Special;
use ptx_parser::supplied::TICK;
use targets::Family;

use crate::emit::{Shared, Site};
use crate::ir::{Ir, Memory, Val};

/// Offsets in the hidden arguments of code object version 5, and in a dispatch packet.
const BLOCK_COUNTS: usize = 0;
const BLOCK_SIZES: usize = 12;
const GRID_SYNC: usize = 88;
const PACKET_LDS_BYTES: u32 = 28;

fn thread<'a>(shared: &Shared<'a, '_>, axis: usize) -> Val<'a> {
    shared.ir.thread_id(
        axis,
        shared
            .kernel
            .bounds
            .required_block
            .map_or(shared.most_threads(), |block| block[axis].min(1024)),
    )
}

fn block_size<'a>(shared: &Shared<'a, '_>, axis: usize) -> Val<'a> {
    let ir = shared.ir;
    shared.kernel.bounds.required_block.map(|block| ir.u32(block[axis])).unwrap_or_else(|| {
        let size =
            ir.load_invariant(ir.launch_block("implicitarg").offset(BLOCK_SIZES + 2 * axis), 16);
        size.in_range(1..1025).zext(32)
    })
}

pub fn linear_thread<'a>(shared: &Shared<'a, '_>) -> Val<'a> {
    (thread(shared, 2) * block_size(shared, 1) + thread(shared, 1)) * block_size(shared, 0)
        + thread(shared, 0)
}

pub fn block_threads<'a>(shared: &Shared<'a, '_>) -> Val<'a> {
    block_size(shared, 0) * block_size(shared, 1) * block_size(shared, 2)
}

/// The fields of hardware registers that tell compute units apart: register, offset and width.
fn unit_fields(ir: &Ir) -> &'static [(u32, u32, u32)] {
    match ir.target.family {
        Family::Gcn5 | Family::Cdna1 | Family::Cdna2 => &[(4, 8, 8)],
        Family::Cdna3 | Family::Cdna4 => &[(4, 8, 8), (20, 0, 3)],
        _ => &[(23, 10, 4), (23, 16, 1), (23, 18, 3)],
    }
}

fn cycles<'a>(ir: &'a Ir<'a>) -> Val<'a> {
    // From gfx11 on, the shader's own counter is too short; this one steps as if at 2.5 GHz.
    if ir.target.generation() >= 11 {
        steady_counter(ir) * 25
    } else {
        ir.call("llvm.amdgcn.s.memtime", ir.int(64), &[])
    }
}

fn steady_counter<'a>(ir: &'a Ir<'a>) -> Val<'a> {
    ir.call("llvm.readsteadycounter", ir.int(64), &[])
}

fn nanoseconds<'a>(shared: &Shared<'a, '_>) -> Val<'a> {
    let ir = shared.ir;
    let usual = (1_000_000 << 32) / u64::from(ir.target.steady_counter_khz);
    (steady_counter(ir).zext(128) * shared.supplied(TICK, usual).zext(128)).field(32, 64)
}

pub fn special_register<'a>(shared: &Shared<'a, '_>, special: Special) -> Val<'a> {
    let ir = shared.ir;
    let own_bit = || ir.u32(1) << ir.lane();
    let all_lds = || ir.load_invariant(ir.launch_block("dispatch").offset(PACKET_LDS_BYTES), 32);
    // NVIDIA's headers find the barrier of a cooperative grid through `%envreg1` and `%envreg2`.
    // In any other launch they are zero, as HIP's own pointer for that barrier is.
    let grid_workspace = || {
        let hips = ir.load_invariant(ir.launch_block("implicitarg").offset(GRID_SYNC), 64);
        shared.helper("grid_workspace", 8, Memory::Global).as_int().unless(hips.eq(0), 0)
    };
    match special {
        Special::Tid(axis @ 0..3) => thread(shared, axis.into()),
        Special::Ntid(axis @ 0..3) => block_size(shared, axis.into()),
        Special::Ctaid(axis @ 0..3) => ir.block_id(axis.into()),
        Special::Nctaid(axis @ 0..3) => ir.load_invariant(
            ir.launch_block("implicitarg").offset(BLOCK_COUNTS + 4 * usize::from(axis)),
            32,
        ),
        Special::Tid(_) | Special::Ntid(_) | Special::Ctaid(_) | Special::Nctaid(_) => ir.u32(0),
        Special::LaneId => ir.lane(),
        Special::WarpId => linear_thread(shared) >> 5,
        Special::NWarpId => ir.u32(32),
        Special::SmId => {
            unit_fields(ir).iter().rev().fold(ir.u32(0), |id, (register, offset, width)| {
                id << *width
                    | ir.gcn("s.getreg", &[ir.u32(register | offset << 6 | (width - 1) << 11)])
            })
        }
        Special::NSmId => {
            ir.u32(1 << unit_fields(ir).iter().map(|(_, _, width)| width).sum::<u32>())
        }
        Special::GridId => ir.call("llvm.amdgcn.dispatch.id", ir.int(64), &[]),
        Special::LanemaskEq => own_bit(),
        Special::LanemaskLt => own_bit() - 1,
        Special::LanemaskLe => (own_bit() << 1) - 1,
        Special::LanemaskGe => -own_bit(),
        Special::LanemaskGt => -(own_bit() << 1),
        Special::Clock | Special::Clock64 => cycles(ir),
        Special::ClockHi => cycles(ir).field(32, 32),
        Special::GlobalTimer | Special::GlobalTimerLo => nanoseconds(shared),
        Special::GlobalTimerHi => nanoseconds(shared).field(32, 32),
        Special::EnvReg(1) => grid_workspace().field(32, 32),
        Special::EnvReg(2) => grid_workspace().field(0, 32),
        // The manual leaves their contents to the driver and the profiler.
        Special::EnvReg(_) | Special::PerformanceCounter => ir.u32(0),
        Special::TotalSmemSize => all_lds(),
        Special::DynamicSmemSize => all_lds() - shared.dynamic_shared().as_int(),
    }
}

/// A thread may sleep for anything from no time to twice what it asks. One step is 64 cycles.
pub fn sleep(op: Site) {
    let steps = op.int(0).known().map_or(1, |nanoseconds| (nanoseconds / 64).min(127));
    op.ir.gcn_effect("s.sleep", &[op.ir.u32(steps as u32)]);
}
