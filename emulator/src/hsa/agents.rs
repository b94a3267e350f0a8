//! The system, its agents and their instruction sets.

use std::ffi::c_void;

use super::{Agent, Answer, Error, Out, Status, pools, settings};
use crate::isa::{Machine, real_time_tick_ns};
use crate::{complain, signal, watcher};

/// Few, because programs size their grids by it and every workgroup costs host time.
const COMPUTE_UNITS: u32 = 8;
/// Scratch is allocated for each launch, so no amount of it is held for a queue.
const SCRATCH_LIMIT: u64 = 0;
const NANOSECONDS_PER_SECOND: u64 = 1_000_000_000;

#[unsafe(no_mangle)]
extern "C" fn hsa_init() -> Status {
    watcher::finish_handlers_at_exit();
    crate::settings::get().map(drop).map_err(|problem| {
        complain(problem);
        Error::NOT_INITIALIZED
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_system_get_info(attribute: u32, answer: Answer) -> Status {
    match attribute {
        0 | 1 => answer.give(1u16),                  // version
        2 => answer.give(signal::now()),             // timestamp
        3 => answer.give(NANOSECONDS_PER_SECOND),    // timestamp frequency
        0x201..=0x204 | 0x206 => answer.give(false), // SVM, MWAITX, DMA-BUF, XNACK
        0x205 => answer.give(true),                  // virtual memory
        _ => Err(Error::ARGUMENT),
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_system_extension_supported(_: u16, _: u16, _: u16, has: Out<bool>) -> Status {
    has.set(false)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_agent_extension_supported(
    _: u16,
    _: Agent,
    _: u16,
    _: u16,
    has: Out<bool>,
) -> Status {
    has.set(false)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_iterate_agents(
    visit: extern "C" fn(Agent, *mut c_void) -> Status,
    data: *mut c_void,
) -> Status {
    visit(Agent::CPU, data)?;
    (0..settings()?.devices.len()).try_for_each(|device| visit(Agent::of_device(device), data))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_agent_get_info(agent: Agent, attribute: u32, answer: Answer) -> Status {
    match attribute {
        16 | 0xa004 => answer.give(agent.0 as u32 - 1), // node
        17 => answer.give(u32::from(agent != Agent::CPU)), // device type
        0 if agent == Agent::CPU => answer.give_text("CPU", 64),
        _ => gpu_info(agent, attribute, answer),
    }
}

fn gpu_info(agent: Agent, attribute: u32, answer: Answer) -> Status {
    let (device, target) = agent.gpu()?;
    let cdna = target.generation() == 9;
    match attribute {
        0 => answer.give_text(target.name, 64),
        1 => answer.give_text("AMD", 64),
        4 => answer.give(0u32), // the base profile
        6 => answer.give(target.wave_size()),
        7 => answer.give([1024u16; 3]), // workgroup dimensions
        8 => answer.give(1024u32),      // workgroup size
        14 => answer.give(1u32 << 17),  // packets in a queue
        18 => answer.give([32u32 << 10, 4 << 20, 0, 0]), // cache sizes
        20 => answer.give([0u8; 128]),  // extensions
        21 | 22 => answer.give(1u16),   // version
        0xa000 | 0xa00f | 0xa012 => answer.give(0u32), // chip id, PCI domain, revision
        0xa001 => answer.give(64u32),   // cache line
        0xa002 | 0xa014 => answer.give(COMPUTE_UNITS),
        0xa003 | 0xa008 => answer.give(1000u32), // clocks, in MHz
        0xa006 => answer.give((device as u32 + 1) << 8), // PCI bus
        0xa007 => answer.give(256u32),           // memory bus width
        0xa009 => answer.give_text(&format!("Carmine emulator ({})", target.name), 64),
        0xa00a => answer.give(32u32), // waves per compute unit
        0xa00b => answer.give(if cdna { 4u32 } else { 2 }), // SIMDs per compute unit
        0xa00e => answer.give([0usize; 2]), // HDP flush registers
        0xa010 => answer.give(true),  // cooperative queues
        0xa011 => answer.give_text(&format!("GPU-{:016x}", 0xca00 + device), 21),
        0xa013 => answer.give(false), // direct host access
        0xa015 => answer.give(pools::available(device)),
        0xa016 => answer.give(NANOSECONDS_PER_SECOND / real_time_tick_ns(Machine::of(&target))),
        0xa10a => answer.give(2u32),                   // copy engines
        0xa111 => answer.give(1u32),                   // chiplets
        0xa114 => answer.give([0u8; 8]),               // memory properties
        0xa116 | 0xa117 => answer.give(SCRATCH_LIMIT), // the greatest, and the current one
        _ => Err(Error::ARGUMENT),
    }
}

/// No copy engine is better than another, and an empty set says so.
#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_get_preferred_copy_engine(
    _to: Agent,
    _from: Agent,
    engines: Out<u32>,
) -> Status {
    engines.set(0)
}

/// An agent has one instruction set, which shares its handle.
#[unsafe(no_mangle)]
extern "C" fn hsa_agent_iterate_isas(
    agent: Agent,
    visit: extern "C" fn(Agent, *mut c_void) -> Status,
    data: *mut c_void,
) -> Status {
    visit(agent, data)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_isa_get_info_alt(isa: Agent, attribute: u32, answer: Answer) -> Status {
    let name = isa.gpu()?.1.isa_name();
    match attribute {
        0 => answer.give(name.len() as u32 + 1),
        1 => answer.give_text(&name, name.len() + 1),
        _ => Err(Error::ARGUMENT),
    }
}
