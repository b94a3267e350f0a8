//! The copy engines.

use super::{Agent, Array, Error, Out, Status};
use crate::fault;
use crate::signal::{self, Condition, Signal};
use crate::watcher::{COPIES, Job};

type Dependencies = Array<Option<&'static Signal>>;

/// Copies on the caller's thread if nothing is to be waited for, which is the usual case.
fn schedule(
    agents: [Agent; 2],
    dependencies: &[Option<&'static Signal>],
    completion: Option<&'static Signal>,
    copy: impl Fn() + Send + 'static,
) -> Status {
    let completion = completion.ok_or(Error::SIGNAL)?;
    let mut job = Job {
        signals: dependencies.iter().flatten().copied().collect(),
        condition: Condition::ZERO,
        action: Box::new(move |_| {
            let started = signal::now();
            if !agents.iter().flat_map(|agent| agent.gpu()).any(|(gpu, _)| fault::is_halted(gpu)) {
                copy();
            }
            completion.complete(started);
            false
        }),
    };
    match job.ready() {
        Some(value) => _ = (job.action)(value),
        None => COPIES.submit(job),
    }
    Ok(())
}

fn copy(to: usize, from: usize, size: usize) {
    // SAFETY: HIP has checked both ranges, and keeps them until the copy is complete.
    unsafe { std::ptr::copy(from as *const u8, to as *mut u8, size) }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_memory_copy(to: usize, from: usize, size: usize) -> Status {
    copy(to, from, size);
    Ok(())
}

macro_rules! linear_copies {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(
            to: usize,
            to_agent: Agent,
            from: usize,
            from_agent: Agent,
            size: usize,
            count: u32,
            dependencies: Dependencies,
            completion: Option<&'static Signal>,
        ) -> Status {
            let (agents, dependencies) = ([to_agent, from_agent], dependencies.of(count as usize));
            schedule(agents, dependencies, completion, move || copy(to, from, size))
        }
    )*};
}

// The second only adds arguments that choose an engine.
linear_copies!(hsa_amd_memory_async_copy hsa_amd_memory_async_copy_on_engine);

#[derive(Clone, Copy)]
#[repr(C)]
struct Pitched {
    base: usize,
    pitch: usize,
    slice: usize,
}

impl Pitched {
    fn at(self, point: [u32; 3]) -> Pitched {
        let [x, y, z] = point.map(|coordinate| coordinate as usize);
        Pitched { base: self.base + x + y * self.pitch + z * self.slice, ..self }
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_async_copy_rect(
    to: &Pitched,
    to_offset: &[u32; 3],
    from: &Pitched,
    from_offset: &[u32; 3],
    &[width, height, depth]: &[u32; 3],
    agent: Agent,
    _direction: u32,
    count: u32,
    dependencies: Dependencies,
    completion: Option<&'static Signal>,
) -> Status {
    let (to, from) = (to.at(*to_offset), from.at(*from_offset));
    schedule([agent; 2], dependencies.of(count as usize), completion, move || {
        for row in (0..depth).flat_map(|z| (0..height).map(move |y| [0, y, z])) {
            copy(to.at(row).base, from.at(row).base, width as usize);
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_copy_engine_status(_: Agent, _: Agent, free: Out<u32>) -> Status {
    free.set(0b11)
}
