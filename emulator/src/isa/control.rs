//! Program flow and barriers.

use std::sync::Mutex;

use super::syntax::{Instruction, Kind};
use super::wave::VCC;
use super::{Class, Context, Lowered, Step, Stop, Wave, infallible};
use crate::fault::{self, Fault};
use crate::lock;

/// The global wave sync unit's barrier, which grid-wide syncs use on RDNA 2 and CDNA 2.
#[derive(Default)]
pub struct GlobalBarrier {
    /// The round, and how many waves have arrived in it.
    state: Mutex<(u64, u32)>,
}

fn jump(body: impl Fn(&mut Wave) + Send + Sync + 'static) -> Lowered {
    Lowered { ends_block: true, ..Lowered::new(Class::Control, infallible(body)) }
}

fn stopping(body: impl Fn(&mut Wave, &mut Context) -> Step + Send + Sync + 'static) -> Lowered {
    Lowered { ends_block: true, ..Lowered::new(Class::Control, Box::new(body)) }
}

pub fn lower(instruction: &Instruction) -> Option<Lowered> {
    let distance = |index| Some(i64::from(instruction.immediate(index)? as i16) * 4);
    macro_rules! branch {
        (|$wave:ident| $taken:expr) => {{
            let distance = distance(0)?;
            jump(move |$wave| {
                if $taken {
                    $wave.pc = $wave.pc.wrapping_add_signed(distance);
                }
            })
        }};
    }
    let is_workgroup_barrier = || instruction.immediate(0).is_some_and(|id| id as i16 == -1);
    Some(match instruction.name {
        "s_branch" => branch!(|wave| true),
        "s_cbranch_scc0" => branch!(|wave| !wave.scc()),
        "s_cbranch_scc1" => branch!(|wave| wave.scc()),
        "s_cbranch_vccz" => branch!(|wave| wave.mask(VCC) == 0),
        "s_cbranch_vccnz" => branch!(|wave| wave.mask(VCC) != 0),
        "s_cbranch_execz" => branch!(|wave| wave.exec() == 0),
        "s_cbranch_execnz" => branch!(|wave| wave.exec() != 0),
        "s_getpc_b64" => {
            let to = instruction.destination(0)?;
            Lowered { class: Class::Scalar, ..jump(move |wave| wave.set_pair(to, wave.pc)) }
        }
        "s_setpc_b64" => {
            let target = instruction.scalar(0, Kind::B64)?;
            jump(move |wave| wave.pc = target.read(wave))
        }
        "s_swappc_b64" => {
            let (link, target) = (instruction.destination(0)?, instruction.scalar(1, Kind::B64)?);
            jump(move |wave| {
                let target = target.read(wave);
                wave.set_pair(link, wave.pc);
                wave.pc = target;
            })
        }
        "s_call_b64" => {
            let (link, distance) = (instruction.destination(0)?, distance(1)?);
            jump(move |wave| {
                wave.set_pair(link, wave.pc);
                wave.pc = wave.pc.wrapping_add_signed(distance);
            })
        }
        "s_endpgm" => stopping(|_, _| Err(Stop::End)),
        "s_sleep" | "s_sleep_var" => stopping(|_, _| Err(Stop::Sleep)),
        "s_barrier" => stopping(|_, _| Err(Stop::Barrier)),
        "s_barrier_signal" if is_workgroup_barrier() => stopping(|_, _| Err(Stop::Arrive)),
        "s_barrier_wait" if is_workgroup_barrier() => stopping(|_, _| Err(Stop::Wait)),
        // With no debugger attached, the trap handler returns from a debug trap.
        "s_trap" if instruction.immediate(0)? == 3 => Lowered::nothing(Class::Control),
        "s_trap" => {
            stopping(|_, _| Err(Fault::new(fault::Kind::Trap, "the kernel trapped").into()))
        }
        // Each launch has a new barrier, and each arrival brings the count.
        "ds_gws_init" if instruction.flag("gds") => Lowered::nothing(Class::Control),
        "ds_gws_barrier" if instruction.flag("gds") => {
            let others = instruction.vgpr(0)?;
            stopping(move |wave, context| global_barrier(wave, context, others))
        }
        _ => return None,
    })
}

/// Repeats itself until the round is over.
fn global_barrier(wave: &mut Wave, context: &mut Context, others: u16) -> Step {
    const INSTRUCTION_BYTES: u64 = 8;
    let (round, arrived) = &mut *lock(&context.barrier.state);
    if wave.awaited_round.is_none() {
        context.changed_memory = true;
        wave.awaited_round = Some(*round);
        *arrived += 1;
        if *arrived > wave.lane(others, wave.exec().trailing_zeros() as usize % wave.lanes()) {
            (*round, *arrived) = (*round + 1, 0);
        }
    }
    if wave.awaited_round == Some(*round) {
        wave.pc -= INSTRUCTION_BYTES;
        return Err(Stop::Sleep);
    }
    wave.awaited_round = None;
    Ok(())
}
